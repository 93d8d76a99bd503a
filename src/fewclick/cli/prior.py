"""`prior learn`, `prior show` and `prior merge`."""

import json
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import fewclick
from fewclick.cli.options import PRIOR_HELP, AsJson, Excluded, LeastPoints, Radius, Reach, Scans, Units, UpAxis, app
from fewclick.cli.terminal import say, watching
from fewclick.cli.wording import counted, table

if TYPE_CHECKING:
    from fewclick.field.prior import Prior

_MOST_NEIGHBOURS = 5
_PriorOut = Annotated[Path, Option(metavar="JSON", help="The prior to write.")]

prior_app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Learn, show and merge what stands near what."
)
app.add_typer(prior_app, name="prior")


@prior_app.command()
def learn(
    scans: Scans,
    classes: Annotated[Path, Option(metavar="CSV", help="The scans' classes: code,name.")],
    out: _PriorOut,
    exclude: Excluded = None,
    radius: Radius = None,
    reach: Reach = None,
    least_points: LeastPoints = 10,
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
    say(f"Saved {out}: {_headline(prior)}.")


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
    say(json.dumps(tables) if as_json else _summary(prior, scene_type))


@prior_app.command()
def merge(names: Annotated[list[str], Argument(metavar="PRIOR", help=PRIOR_HELP)], out: _PriorOut) -> None:
    """Add up the counts of several priors."""
    from fewclick.field.stored import check_prior_target

    check_prior_target(out, map(Path, names))
    prior = fewclick.merge_priors([fewclick.read_prior(name) for name in names])
    fewclick.write_prior(out, prior)
    say(f"Saved {out}: {_headline(prior)}.")


def _headline(prior: "Prior", scene_type: str | None = None) -> str:
    counts = prior.counts(scene_type)
    return (
        f"{counted(counts.objects.sum(), 'object')} in {counted(counts.scans, 'scan')}, "
        f"with a radius of {prior.radius_m:g} m and a reach of {prior.reach_m:g} m"
    )


def _summary(prior: "Prior", scene_type: str | None) -> str:
    counts, rows = prior.counts(scene_type), [("class", "objects", "share", "commonest neighbours")]
    for name, count, share, row in zip(prior.names, counts.objects, counts.existence, counts.adjacency, strict=True):
        commonest = [at for at in (-row).argsort(kind="stable")[:_MOST_NEIGHBOURS] if row[at] >= 0.005]
        neighbours = ", ".join(f"{prior.names[at]} {row[at]:.0%}" for at in commonest)
        rows.append((name, f"{count:,}", f"{share:.1%}", neighbours))
    lines = [_headline(prior, scene_type) + ".", *table(rows, "<>><")]
    if prior.scene_types and scene_type is None:
        types = Counter({name or "none": own.scans for name, own in prior.by_scene_type.items()})
        lines.append("Scene types: " + ", ".join(f"{name} ({scans:,})" for name, scans in types.most_common()))
    if prior.source:
        lines.append(prior.source)
    return "\n".join(lines)
