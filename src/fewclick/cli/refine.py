"""`refine`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

import fewclick
from fewclick.cli.options import PRIOR_HELP, ClassesFile, Radius, Scans, Units, UpAxis, app
from fewclick.cli.parsing import check_table_target, optional_classes
from fewclick.cli.terminal import attempt_all, say, watching
from fewclick.cli.wording import counted
from fewclick.core.progress import tracked
from fewclick.core.rule import Rule

if TYPE_CHECKING:
    from fewclick.field.changes import ChangeRow
    from fewclick.field.refinement import Refined

_MOST_CHANGES = 10


@app.command()
def refine(
    scans: Scans,
    prior_name: Annotated[str, Option("--prior", metavar="PRIOR", help=PRIOR_HELP)],
    out: Annotated[Path, Option(metavar="DIR", help="Where the corrected scans go, under their own names.")],
    classes: ClassesFile = None,
    scene_type: Annotated[str | None, Option(metavar="T", help="Inferred for each scan if not given.")] = None,
    rule: Annotated[Rule, Option(help="paper is the update as published.")] = "default",
    probabilities: Annotated[
        Path | None, Option(metavar="NPY|DIR", help="Points by classes, instead of the fields fewclick_p<code>.")
    ] = None,
    labels: Annotated[Path | None, Option(metavar="FILE", help="Clicks, whose objects are never changed.")] = None,
    changes: Annotated[Path | None, Option(metavar="CSV", help="List every change and its causes here.")] = None,
    radius: Radius = None,
    units: Units = None,
    up: UpAxis = "z",
) -> None:
    """Correct doubtful objects in any network's prediction by what stands near them."""
    from fewclick.api.refining import clicked_points, probability_files, write_refined
    from fewclick.api.sources import scan_names
    from fewclick.field.changes import ChangeRow, change_rows, write_changes
    from fewclick.io.finding import find_scans
    from fewclick.io.outputs import plan_outputs

    paths, prior = find_scans(scans), fewclick.read_prior(prior_name)
    scene_type = None if scene_type is None else prior.find_scene_type(scene_type)
    named, arrays = optional_classes(classes), probability_files(paths, probabilities)
    outputs, names, rows = plan_outputs(paths, out), scan_names([*paths]), list[ChangeRow]()
    if changes:
        check_table_target(changes, [*paths, *outputs, classes, labels])
    clicked = clicked_points([*paths], fewclick.read_labels(labels), prior, units, up) if labels else None

    def correct(at: int) -> None:
        scan = fewclick.read(paths[at], units=units, up=up)
        refined = fewclick.refine(
            scan,
            prior,
            arrays[at],
            classes=named,
            clicked=clicked[at] if clicked else None,
            rule=rule,
            scene_type=scene_type,
            radius_m=radius,
        )
        write_refined(outputs[at], scan, refined)
        own = list(change_rows(names[at], refined.changes, scan))
        rows.extend(own)
        say(_summary(str(outputs[at]), refined, own))

    with watching() as progress:
        done = attempt_all(tracked(range(len(paths)), "Refining", progress), correct)
    if changes and done:
        write_changes(changes, rows)
    raise typer.Exit(0 if len(done) == len(paths) else 2)


def _summary(output: str, refined: "Refined", rows: "list[ChangeRow]") -> str:
    """The largest changes first."""
    assert refined.before.members is not None
    about = f"radius {refined.before.members.radius_m:g} m"
    if refined.scene_type:
        about += f", as {refined.scene_type}"
    lines = [f"{output}: changed {len(rows):,} of {counted(len(refined.before), 'object')} ({about})"]
    for change, row in sorted(zip(refined.changes, rows, strict=True), key=lambda own: -own[0].points)[:_MOST_CHANGES]:
        where = ", ".join(f"{float(value):.8g}" for value in row[2:5])
        what = f"{change.before} ({change.confidence_before:.2f}) -> {change.after} ({change.confidence_after:.2f})"
        lines.append(f"  {what}, {counted(change.points, 'point')} at {where}; beside {change.because}")
    if len(rows) > _MOST_CHANGES:
        lines.append(f"  and {len(rows) - _MOST_CHANGES:,} smaller; --changes FILE.csv lists them all")
    return "\n".join(lines)
