"""`evaluate`."""

import json
from dataclasses import asdict, astuple
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import fewclick
from fewclick.cli.options import AsJson, ClassesFile, Excluded, Kernels, Radius, Units, UpForModel, app
from fewclick.cli.parsing import optional_classes
from fewclick.cli.terminal import say, watching
from fewclick.cli.wording import counted, score_summary, table
from fewclick.core.errors import InputError

if TYPE_CHECKING:
    from fewclick.core.metrics import ObjectComparison


@app.command()
def evaluate(
    predicted: Annotated[list[str], Argument(metavar="PREDICTED", help="Labelled scans: files, folders or globs.")],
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

    named, objects = optional_classes(classes), None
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
        return
    say(score_summary(score))
    if objects:
        say("\n" + _objects_summary(objects, compared=before is not None))


def _objects_summary(objects: "ObjectComparison", compared: bool) -> str:
    stages = {"before": objects.before, "after": objects.after} if compared else {"predicted": objects.after}
    rows = [[counted(objects.objects, "object"), "accuracy", "precision", "recall", "F1"]]
    rows += [[stage, *(f"{value:.1f}" for value in astuple(scores))] for stage, scores in stages.items()]
    lines = table(rows, "<>>>>")
    if compared:
        right = "right before", f"{objects.kept_right:,}", f"{objects.broken:,} broken"
        wrong = "wrong before", f"{objects.fixed:,} fixed", f"{objects.still_wrong:,}"
        lines += ["", *table([("", "right after", "wrong after"), right, wrong], "<>>")]
    if compared and objects.fixed_by_confidence:
        bins = ["confidence from", *(f"{at / 10:.1f}" for at in range(10))]
        counts = ["fixed", *map(str, objects.fixed_by_confidence)], ["broken", *map(str, objects.broken_by_confidence)]
        lines += ["", *table([bins, *counts], "<" + ">" * 10)]
    return "\n".join(lines)
