"""`evaluate`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import fewclick
from fewclick.cli.field_options import Excluded, Radius
from fewclick.cli.field_summaries import comparison_summary
from fewclick.cli.options import AsJson, ClassesFile, Units, UpAxis, app
from fewclick.cli.summaries import score_summary
from fewclick.cli.terminal import say, watching
from fewclick.core.errors import InputError


@app.command()
def evaluate(
    predicted: Annotated[list[str], Argument(metavar="PREDICTED...", help="Labelled scans: files, folders or globs.")],
    truth: Annotated[Path, Option(metavar="DIR", help="Scans of the same names, with the true classes.")],
    classes: ClassesFile = None,
    as_json: AsJson = False,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Write a page with every table.")] = None,
    by_object: Annotated[bool, Option("--objects", help="Score objects too.")] = False,
    before: Annotated[
        Path | None, Option(metavar="DIR", help="The scans before refining: count the objects fixed and broken.")
    ] = None,
    exclude: Excluded = None,
    radius: Radius = None,
    units: Units = None,
    up: UpAxis = "z",
) -> None:
    """Score labelled scans against the truth."""
    from fewclick.api.evaluation import confusion_of
    from fewclick.core.metrics import score_confusion
    from fewclick.report.scores import check_report_target, save_report

    named, objects = fewclick.read_classes(classes) if classes else None, None
    if (exclude or radius is not None) and not (by_object or before):
        raise InputError("--exclude and --radius are about objects; add --objects or --before")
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
                up=up,
                progress=progress,
            )
        confusion = confusion_of(predicted, truth, progress)
    score = score_confusion(confusion, named)
    if report:
        save_report(report, confusion, named, objects)
    if as_json:
        say(json.dumps(asdict(score) | ({"objects": asdict(objects)} if objects else {})))
    else:
        say(score_summary(score) + (f"\n\n{comparison_summary(objects, before is not None)}" if objects else ""))
