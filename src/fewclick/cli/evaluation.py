"""`evaluate`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import fewclick
from fewclick.cli.field_options import Excluded, Radius
from fewclick.cli.field_summaries import comparison_summary
from fewclick.cli.options import AsJson, ClassesFile, Kernels, Units, UpForModel, app
from fewclick.cli.summaries import score_summary
from fewclick.cli.terminal import say, watching
from fewclick.core.errors import InputError


@app.command()
def evaluate(
    predicted: Annotated[list[str], Argument(metavar="PREDICTED...", help="Labelled scans: files, folders or globs.")],
    truth: Annotated[Path, Option(metavar="DIR", help="Scans of the same names, with the true classes.")],
    classes: ClassesFile = None,
    as_json: AsJson = False,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Write a page of tables and pictures.")] = None,
    models: Annotated[
        list[Path] | None,
        Option("--model", metavar="MODEL", help="Examine it in the report. Repeatable, earliest first."),
    ] = None,
    by_object: Annotated[bool, Option("--objects", help="Score objects too.")] = False,
    before: Annotated[
        Path | None, Option(metavar="DIR", help="The scans before refining: count the objects fixed and broken.")
    ] = None,
    exclude: Excluded = None,
    radius: Radius = None,
    units: Units = None,
    up: UpForModel = None,
    backend: Kernels = "auto",
) -> None:
    """Score labelled scans against the truth."""
    from fewclick.api.evaluation import check_report_target

    named, objects = fewclick.read_classes(classes) if classes else None, None
    if (exclude or radius is not None) and not (by_object or before):
        raise InputError("--exclude and --radius are about objects; add --objects or --before")
    if models and not report:
        raise InputError("--model is for the report; add --report FILE.html")
    if report:
        check_report_target(report)
    with watching() as progress:
        if by_object or before:
            objects = fewclick.evaluate_objects(
                predicted,
                truth,
                named,
                before=before,
                exclude=exclude or (),
                radius_m=radius,
                units=units,
                up=up or "z",
                progress=progress,
            )
        if report:
            score = fewclick.evaluate_with_report(
                report,
                predicted,
                truth,
                named,
                objects=objects,
                models=models or (),
                backend=backend,
                units=units,
                up=up,
                progress=progress,
            )
        else:
            score = fewclick.evaluate(predicted, truth, named, progress)
    if as_json:
        say(json.dumps(asdict(score) | ({"objects": asdict(objects)} if objects else {})))
    else:
        say(score_summary(score) + (f"\n\n{comparison_summary(objects, before is not None)}" if objects else ""))
