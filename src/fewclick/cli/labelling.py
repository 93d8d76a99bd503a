"""`predict`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import fewclick
from fewclick.cli.options import Kernels, ModelFile, Scans, Together, Units, UpForModel, app, listed
from fewclick.cli.terminal import complain, say, watching


@app.command()
def predict(
    model_file: ModelFile,
    scans: Scans,
    out: Annotated[Path, Option(metavar="DIR", help="Where the labelled scans go, under their own names.")],
    confidence: Annotated[bool, Option("--confidence", help="Add fewclick_confidence and fewclick_entropy.")] = False,
    probabilities: Annotated[bool, Option("--probabilities", help="Add fewclick_p<code> for each class.")] = False,
    keep: Annotated[
        list[str] | None, Option(metavar="CLASS,...", help="Leave the points that already have these classes.")
    ] = None,
    units: Units = None,
    up: UpForModel = None,
    together: Together = False,
    backend: Kernels = "auto",
) -> None:
    """Label every point, and change nothing else."""
    from fewclick.api.batch import predict_each

    model, failed = fewclick.Model.load(model_file), False
    with watching() as progress:
        for outcome in predict_each(
            model,
            scans,
            out,
            confidence=confidence,
            probabilities=probabilities,
            keep=[word for own in keep or () for word in ([own] if own in model.classes.names else listed(own))],
            units=units,
            up=up,
            together=together,
            backend=backend,
            progress=progress,
        ):
            if outcome.error:
                complain(outcome.error)
                failed = True
            elif outcome.skipped:
                say(f"{outcome.output}: already finished")
            else:
                clicked = f", {outcome.clicked:,} of them clicked" if outcome.clicked else ""
                say(f"{outcome.output}: {outcome.points:,} points{clicked}")
    raise typer.Exit(2 if failed else 0)
