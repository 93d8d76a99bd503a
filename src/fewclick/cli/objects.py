"""`objects`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

import fewclick
from fewclick.cli.options import ClassesFile, Excluded, LeastPoints, Radius, Reach, Scans, Units, UpAxis, app
from fewclick.cli.parsing import check_table_target, optional_classes
from fewclick.cli.terminal import attempt_all, say, watching
from fewclick.cli.wording import counted, table
from fewclick.core.errors import InputError
from fewclick.core.progress import tracked

if TYPE_CHECKING:
    from fewclick.field.objects import Objects


@app.command()
def objects(
    scans: Scans,
    out: Annotated[Path, Option(metavar="CSV", help="One row an object: class, centre, box, confidence.")],
    classes: ClassesFile = None,
    exclude: Excluded = None,
    radius: Radius = None,
    reach: Reach = None,
    least_points: LeastPoints = 10,
    smallest: Annotated[int, Option(metavar="N", min=1, help="Drop objects of fewer points, as fragments.")] = 1,
    ids: Annotated[Path | None, Option(metavar="DIR", help="Write the scans here, with fewclick_object.")] = None,
    plot: Annotated[Path | None, Option(metavar="PNG", help="Draw one scan's objects and neighbours.")] = None,
    units: Units = None,
    up: UpAxis = "z",
) -> None:
    """List the objects in labelled scans: how many of each class, and where."""
    from fewclick.api.classified import CLASS_FIELDS, measured, without
    from fewclick.api.inventory import ObjectRow, object_ids, object_rows, reach_for, write_objects
    from fewclick.api.sources import scan_names
    from fewclick.core.classes import every_class
    from fewclick.io.finding import find_scans
    from fewclick.io.outputs import plan_outputs

    paths, named = find_scans(scans), optional_classes(classes)
    without(named or every_class(), exclude or ())  # an unknown name is refused once, and not for each scan
    check_table_target(out, [*paths, classes])
    if plot:
        from fewclick.report.field import check_picture_target, save_graph_plot

        check_picture_target(plot)
        if len(paths) > 1:
            raise InputError(f"--plot draws one scan, and {len(paths)} were given")
    outputs = plan_outputs(paths, ids, adds_fields=True) if ids else []
    names, rows = scan_names([*paths]), list[ObjectRow]()

    def take_stock(at: int) -> None:
        scan = fewclick.read(paths[at], units=units, up=up) if ids else measured(paths[at], units, up, CLASS_FIELDS)
        found = fewclick.find_objects(
            scan, classes=named, exclude=exclude or (), radius_m=radius, least_points=least_points, smallest=smallest
        )
        reach_m = reach_for(found) if reach is None else reach
        rows.extend(object_rows(names[at], scan, found, reach_m))
        if outputs:
            fewclick.write(outputs[at], scan, fields={"fewclick_object": object_ids(found)})
        if plot:
            save_graph_plot(plot, scan.in_metres(), found, reach_m, names[at])
        say(_summary(str(paths[at]), found, reach_m))

    with watching() as progress:
        done = attempt_all(tracked(range(len(paths)), "Finding objects", progress), take_stock)
    if done:
        write_objects(out, rows)
        say(f"Wrote {counted(len(rows), 'object')} to {out}.")
    raise typer.Exit(0 if len(done) == len(paths) else 2)


def _summary(scan: str, objects: "Objects", reach_m: float) -> str:
    assert objects.members is not None
    rows = [(name, f"{count:,}") for name, count in Counter(objects.names).most_common()]
    lengths = f"radius {objects.members.radius_m:g} m, reach {reach_m:g} m"
    return "\n".join([f"{scan}: {counted(len(objects), 'object')} ({lengths})", *table(rows, "<>")])
