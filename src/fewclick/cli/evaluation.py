"""`evaluate`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import fewclick
from fewclick.cli.options import (
    AsJson,
    ClassesFile,
    app,
)
from fewclick.cli.summaries import score_summary
from fewclick.cli.terminal import say, watching


@app.command()
def evaluate(
    predicted: Annotated[list[str], Argument(metavar="PREDICTED...", help="Labelled scans: files, folders or globs.")],
    truth: Annotated[Path, Option(metavar="DIR", help="Scans of the same names, with the true classes.")],
    classes: ClassesFile = None,
    as_json: AsJson = False,
) -> None:
    """Score labelled scans against the truth."""
    with watching() as progress:
        score = fewclick.evaluate(predicted, truth, fewclick.read_classes(classes) if classes else None, progress)
    say(json.dumps(asdict(score)) if as_json else score_summary(score))
