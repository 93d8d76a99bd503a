"""`predict`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import fewclick
from fewclick.cli.options import PRIOR_HELP, Kernels, ModelFile, Scans, Together, Units, UpForModel, app
from fewclick.cli.parsing import listed
from fewclick.cli.terminal import complain, say, watching
from fewclick.core.errors import InputError
from fewclick.core.rule import Rule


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
    prior: Annotated[str | None, Option("--prior", metavar="PRIOR", help=PRIOR_HELP)] = None,
    rule: Annotated[Rule, Option(help="With --prior: paper is the update as published.")] = "default",
    scene_type: Annotated[str | None, Option(metavar="T", help="With --prior: inferred if not given.")] = None,
    changes: Annotated[Path | None, Option(metavar="CSV", help="With --prior: list its changes and causes.")] = None,
    units: Units = None,
    up: UpForModel = None,
    together: Together = False,
    backend: Kernels = "auto",
    cluster: Annotated[str | None, Option(metavar="ADDRESS", help="Of a Dask scheduler to work on.")] = None,
) -> None:
    """Label every point, and change nothing else."""
    from fewclick.api.batch import predict_each
    from fewclick.field.changes import ChangeRow, write_changes
    from fewclick.io.atomic import check_writable
    from fewclick.io.finding import find_scans
    from fewclick.io.outputs import mirror_in

    model = fewclick.Model.load(model_file)
    # A class of the model may have a comma in its name.
    kept = [word for text in keep or () for word in ([text] if text in model.classes.names else listed(text))]
    if changes:
        if prior is None or changes.suffix.lower() != ".csv":
            raise InputError("--changes needs --prior, and a name that ends in .csv")
        paths = find_scans(scans)
        check_writable(changes, [*paths, *mirror_in(out, paths)])
    failed, rows = False, list[ChangeRow]()
    with watching() as progress:
        for outcome in predict_each(
            model,
            scans,
            out,
            confidence=confidence,
            probabilities=probabilities,
            keep=kept,
            prior=prior,
            rule=rule,
            scene_type=scene_type,
            units=units,
            up=up,
            together=together,
            backend=backend,
            cluster=cluster,
            again=changes is not None,
            progress=progress,
        ):
            if outcome.error:
                complain(outcome.error)
                failed = True
            elif outcome.skipped:
                say(f"{outcome.output}: already finished")
            else:
                clicked = f", {outcome.clicked:,} of them clicked" if outcome.clicked else ""
                corrected = f"; objects that the prior changed: {len(outcome.changes):,}" if prior else ""
                say(f"{outcome.output}: {outcome.points:,} points{clicked}{corrected}")
                rows += outcome.changes
    if changes:
        write_changes(changes, rows)
    raise typer.Exit(2 if failed else 0)
