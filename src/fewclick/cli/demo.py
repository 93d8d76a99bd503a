"""`demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import fewclick
from fewclick.cli.options import Seed, Steps, app
from fewclick.cli.terminal import say, watching
from fewclick.cli.wording import score_summary


@app.command()
def demo(
    out: Annotated[Path, Option(metavar="DIR", help="Where its files go.")] = Path("fewclick-demo"),
    seed: Seed = 0,
    steps: Steps = None,
) -> None:
    """Generate a scan, simulate clicks, train, label it and score it."""
    with watching() as progress:
        result = fewclick.demo(out, seed=seed, steps=steps, progress=progress)
    say(f"{result.clicks} simulated clicks labelled {result.points:,} points. Against the truth:")
    say(score_summary(result.score))
    say(f"Labelled scan: {result.labelled_scan}\nPicture:       {result.picture}")
