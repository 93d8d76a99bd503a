"""`objects`, `prior` and `refine`."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import fewclick
from fewclick.cli.field_options import PRIOR_HELP, Excluded, Radius
from fewclick.cli.field_summaries import counted, inventory_summary, prior_headline, prior_summary, refined_summary
from fewclick.cli.options import AsJson, ClassesFile, Scans, Units, UpAxis, app, attempt_all
from fewclick.cli.terminal import say, watching
from fewclick.core.errors import InputError
from fewclick.core.progress import tracked
from fewclick.core.rule import Rule

_Reach = Annotated[float | None, Option(metavar="M", help="Between neighbours' centres; derived if not given.")]
_LeastPoints = Annotated[int, Option("--min-points", metavar="N", min=1, help="Within the radius of a core point.")]
_PriorOut = Annotated[Path, Option(metavar="JSON", help="The prior to write.")]

prior_app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Learn, show and merge what stands near what."
)
app.add_typer(prior_app, name="prior")


def _check_table_target(path: Path, inputs: list[Path | None]) -> None:
    from fewclick.io.atomic import check_writable

    check_writable(path, filter(None, inputs))
    if path.suffix.lower() != ".csv":
        raise InputError(f"{path}: the table's name must end in .csv")


@app.command()
def objects(
    scans: Scans,
    out: Annotated[Path, Option(metavar="CSV", help="One row an object: class, centre, box, confidence.")],
    classes: ClassesFile = None,
    exclude: Excluded = None,
    radius: Radius = None,
    reach: _Reach = None,
    least_points: _LeastPoints = 10,
    smallest: Annotated[int, Option(metavar="N", min=1, help="Drop objects of fewer points, as fragments.")] = 1,
    ids: Annotated[Path | None, Option(metavar="DIR", help="Write the scans here, with fewclick_object.")] = None,
    plot: Annotated[Path | None, Option(metavar="PNG", help="Draw one scan's objects and neighbours.")] = None,
    units: Units = None,
    up: UpAxis = "z",
) -> None:
    """List the objects in labelled scans: how many of each class, and where."""
    from fewclick.api.classified import every_class, without
    from fewclick.api.inventory import ObjectRow, object_ids, object_rows, reach_for, write_objects
    from fewclick.api.sources import scan_names
    from fewclick.io.finding import find_scans
    from fewclick.io.outputs import plan_outputs

    paths, named = find_scans(scans), fewclick.read_classes(classes) if classes else None
    without(named or every_class(), exclude or ())
    _check_table_target(out, [*paths, classes])
    if plot:
        from fewclick.report.field import check_picture_target, save_graph_plot

        check_picture_target(plot)
        if len(paths) > 1:
            raise InputError(f"--plot draws one scan, and {len(paths)} were given")
    outputs, names, rows = (
        plan_outputs(paths, ids, adds_fields=True) if ids else [],
        scan_names([*paths]),
        list[ObjectRow](),
    )

    def take_stock(at: int) -> None:
        scan = fewclick.read(paths[at], units=units, up=up)
        found = fewclick.find_objects(
            scan, classes=named, exclude=exclude or (), radius_m=radius, least_points=least_points, smallest=smallest
        )
        reach_m = reach_for(found) if reach is None else reach
        rows.extend(object_rows(names[at], scan, found, reach_m))
        if outputs:
            fewclick.write(outputs[at], scan, fields={"fewclick_object": object_ids(found)})
        if plot:
            save_graph_plot(plot, scan.in_metres(), found, reach_m, names[at])
        say(inventory_summary(str(paths[at]), found, reach_m))

    with watching() as progress:
        done = attempt_all(tracked(range(len(paths)), "Finding objects", progress), take_stock)
    if done:
        write_objects(out, rows)
        say(f"Wrote {counted(len(rows), 'object')} to {out}.")
    raise typer.Exit(0 if len(done) == len(paths) else 2)


@prior_app.command()
def learn(
    scans: Scans,
    classes: Annotated[Path, Option(metavar="CSV", help="The scans' classes: code,name.")],
    out: _PriorOut,
    exclude: Excluded = None,
    radius: Radius = None,
    reach: _Reach = None,
    least_points: _LeastPoints = 10,
    least_confidence: Annotated[
        float | None, Option("--min-confidence", metavar="P", min=0, max=1, help="Of objects, in predicted scans.")
    ] = None,
    scene_type: Annotated[str | None, Option(metavar="T", help="Of all the scans.")] = None,
    scene_types: Annotated[
        Path | None, Option(metavar="CSV|DIR", help="A table scan,type, or a folder of ScanNet's .txt files.")
    ] = None,
    units: Units = None,
    up: UpAxis = "z",
) -> None:
    """Count the objects in labelled scans, and their neighbours."""
    from fewclick.field.stored import check_prior_target

    check_prior_target(out)
    with watching() as progress:
        prior = fewclick.learn_prior(
            scans,
            fewclick.read_classes(classes),
            exclude=exclude or (),
            radius_m=radius,
            reach_m=reach,
            least_points=least_points,
            least_confidence=least_confidence,
            scene_type=scene_type,
            scene_types=scene_types,
            units=units,
            up=up,
            progress=progress,
        )
    fewclick.write_prior(out, prior)
    say(f"Saved {out}: {prior_headline(prior)}.")


@prior_app.command()
def show(
    name: Annotated[str, Argument(metavar="PRIOR", help=PRIOR_HELP)],
    scene_type: Annotated[str | None, Option(metavar="T", help="Only the scans of this type.")] = None,
    plot: Annotated[Path | None, Option(metavar="PNG", help="Draw the scene types and the tables.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print each class's share of the objects, and of each class's neighbours."""
    prior = fewclick.read_prior(name)
    counts = prior.counts(scene_type)
    if plot:
        from fewclick.report.field import save_prior_plot

        save_prior_plot(plot, prior, scene_type)
    tables = {"classes": prior.names, "existence": counts.existence.tolist(), "adjacency": counts.adjacency.tolist()}
    say(json.dumps(tables) if as_json else prior_summary(prior, scene_type))


@prior_app.command()
def merge(names: Annotated[list[str], Argument(metavar="PRIOR...", help=PRIOR_HELP)], out: _PriorOut) -> None:
    """Add up the counts of several priors."""
    from fewclick.field.stored import check_prior_target

    check_prior_target(out, map(Path, names))
    prior = fewclick.merge_priors([fewclick.read_prior(name) for name in names])
    fewclick.write_prior(out, prior)
    say(f"Saved {out}: {prior_headline(prior)}.")


@app.command()
def refine(
    scans: Scans,
    prior_name: Annotated[str, Option("--prior", metavar="PRIOR", help=PRIOR_HELP)],
    out: Annotated[Path, Option(metavar="DIR", help="Where the corrected scans go, under their own names.")],
    classes: ClassesFile = None,
    scene_type: Annotated[str | None, Option(metavar="T", help="Inferred for each scan if not given.")] = None,
    rule: Annotated[Rule, Option(help="paper is the update as published.")] = "default",
    probabilities: Annotated[
        Path | None, Option(metavar="NPY|DIR", help="Points × classes, instead of the fields fewclick_p<code>.")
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
    named, arrays = fewclick.read_classes(classes) if classes else None, probability_files(paths, probabilities)
    outputs, names, rows = plan_outputs(paths, out), scan_names([*paths]), list[ChangeRow]()
    if changes:
        _check_table_target(changes, [*paths, *outputs, classes, labels])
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
        say(refined_summary(str(outputs[at]), refined, own))

    with watching() as progress:
        done = attempt_all(tracked(range(len(paths)), "Refining", progress), correct)
    if changes and done:
        write_changes(changes, rows)
    raise typer.Exit(0 if len(done) == len(paths) else 2)
