"""`train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

import fewclick
from fewclick.cli.options import (
    LABELS_HELP,
    Changes,
    ClassesFile,
    Devices,
    Kernels,
    Merges,
    Minutes,
    Scans,
    Seed,
    Steps,
    Together,
    Units,
    UpAxis,
    app,
)
from fewclick.cli.parsing import class_codes, merged_codes, optional_classes, recipe_settings
from fewclick.cli.terminal import mention, say, watching
from fewclick.cli.wording import table
from fewclick.core.errors import InputError
from fewclick.core.ranks import launched_rank

if TYPE_CHECKING:
    from fewclick.quick.assessment import Assessment

_MOST_DOUBTS = 50


@app.command()
def train(
    scans: Scans,
    out: Annotated[Path, Option(metavar="MODEL", help="The model file to write, such as site.safetensors.")],
    labels: Annotated[Path | None, Option(metavar="FILE", help=LABELS_HELP)] = None,
    classes: ClassesFile = None,
    own_classes: Annotated[
        bool, Option("--own-classes", help="Instead of --labels: learn the classes that the scans already have.")
    ] = False,
    merges: Merges = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="CODE,...", help="With --own-classes: these mean unlabelled.")
    ] = None,
    recipe: Annotated[
        Literal["default", "quick", "paper"], Option(help="quick takes seconds; paper is GaIA as published.")
    ] = "default",
    seed: Seed = 0,
    steps: Steps = None,
    minutes: Minutes = None,
    start_from: Annotated[Path | None, Option("--from", metavar="MODEL", help="Continue from this model.")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on with a run that was stopped.")] = False,
    voxel_size: Annotated[float | None, Option(metavar="METRES", help="Instead of the derived one.")] = None,
    without: Annotated[
        list[str] | None, Option(metavar="SIGNAL", help="Ignore rgb, intensity, nir or returns. Repeatable.")
    ] = None,
    changes: Changes = None,
    units: Units = None,
    up: UpAxis = "z",
    together: Together = False,
    backend: Kernels = "auto",
    devices: Devices = None,
    log: Annotated[
        Path | None, Option(metavar="DIR", help="Write each step's loss, as CSV and for TensorBoard.")
    ] = None,
) -> None:
    """Learn classes from a few clicks."""
    from fewclick.io.atomic import check_writable
    from fewclick.io.bundle import check_replaceable
    from fewclick.io.finding import find_scans

    if own_classes == (labels is not None) or ((merges or ignore) and not own_classes):
        raise InputError("give either --labels, or --own-classes with any --merge and --ignore")
    paths, checkpoint = find_scans(scans), Path(f"{out}.checkpoint")
    for target in (out, checkpoint):
        check_writable(target, [*paths, *filter(None, [labels, classes, start_from])])
        check_replaceable(target)
    try:
        with watching() as progress:
            if labels:
                clicks = fewclick.read_labels(labels, classes)
            else:
                merged, ignored = merged_codes(merges), [code for text in ignore or () for code in class_codes(text)]
                known = optional_classes(classes)
                clicks = fewclick.labels_in(paths, known, merge=merged, ignore=ignored, progress=progress)
            model = fewclick.train(
                paths,
                clicks,
                recipe=recipe,
                settings=recipe_settings(changes),
                seed=seed,
                steps=steps,
                minutes=minutes,
                start_from=fewclick.Model.load(start_from) if start_from else None,
                voxel_size_m=voxel_size,
                without=without or (),
                units=units,
                up=up,
                together=together,
                checkpoint=checkpoint,
                resume=resume,
                backend=backend,
                devices=devices,
                log=log,
                progress=progress,
            )
    except KeyboardInterrupt:
        if checkpoint.exists():
            mention("Stopped. To go on, run the same command with --resume.")
        raise
    if not launched_rank().leads:
        return
    model.save(out)
    if model.network:
        checkpoint.unlink(missing_ok=True)
    if model.assessment:
        say(_summary(model.assessment, labels))
    codes = ", ".join(f"{code} {name}" for code, name in zip(model.classes.codes, model.classes.names, strict=True))
    say(f"Saved {out}, with classes {codes}.")


def _summary(assessment: "Assessment", labels: Path | None) -> str:
    rows = [("class", "clicks", "found", "points", "")]
    for own in assessment.classes:
        advice = "weak: click more" + (f"; taken for {own.mistaken_for}" if own.mistaken_for else "")
        rows.append((own.name, str(own.clicks), str(own.found), f"{own.share:.1%}", advice if own.weak else ""))
    elsewhere = "" if assessment.unseen_accuracy is None else f", and {assessment.unseen_accuracy:.0%} in similar ones"
    lines = [
        "Each click was held out, and is 'found' if the others predict it:",
        *table(rows, "<>>><"),
        f"Of points like your clicks, roughly {assessment.accuracy:.0%} will be right in the clicked scans{elsewhere}.",
    ]
    if labels:  # people click clear examples, and the others are what goes wrong
        lines.append("Points unlike any click do worse: look at the result, and click its mistakes.")
    if labels and (doubts := assessment.doubts):
        lines.append(f"These clicks in {labels} may be wrong, and count for less:")
        lines += [f"  row {own.row}: '{own.given}' looks like '{own.likely}'" for own in doubts[:_MOST_DOUBTS]]
        if len(doubts) > _MOST_DOUBTS:
            lines.append(f"  and {len(doubts) - _MOST_DOUBTS} more")
    return "\n".join(lines)
