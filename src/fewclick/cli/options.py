"""The application, and the arguments that its commands share.

Commands are thin calls of the API. Each imports what it needs, so that `--help` and `info` start at once.
"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from fewclick.cli.terminal import say
from fewclick.core.axes import Up
from fewclick.core.backend import Backend

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

LABELS_HELP = "The clicks (scan,x,y,z,class), picked points, a labelled cloud, or a folder of one cloud a class."
PRIOR_HELP = "A file made by prior learn, or the built-in scannet."

Scans = Annotated[list[str], Argument(metavar="SCAN", help="Files, folders or globs.")]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file made by train.")]
LabelsFile = Annotated[Path, Option(metavar="FILE", help=LABELS_HELP)]
ClassesFile = Annotated[Path | None, Option(metavar="CSV", help="The classes: code,name[,colour].")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Seed = Annotated[int, Option(metavar="N", min=0, help="Of every random choice.")]
Steps = Annotated[int | None, Option(metavar="N", min=1, help="Of training.")]
Minutes = Annotated[float | None, Option(metavar="M", help="Train for this long, instead of by steps.")]
Changes = Annotated[list[str] | None, Option("--set", metavar="NAME=VALUE", help="Change the recipe. Repeatable.")]
Merges = Annotated[
    list[str] | None, Option("--merge", metavar="CODE,...=CODE", help="Take the scans' own codes as one. Repeatable.")
]
Devices = Annotated[int | None, Option(metavar="N", min=1, help="Train on this many GPUs together.")]
Units = Annotated[
    str | None, Option(metavar="UNIT", help="Of the scans, if not their CRS's: m, cm, mm, ft, us-ft, deg; or ft,m.")
]
UpAxis = Annotated[Up, Option(help="The axis that points up.")]
UpForModel = Annotated[Up | None, Option(help="The axis that points up.  [default: z]", show_default=False)]
Together = Annotated[
    bool, Option("--together", help="The scans share one coordinate system, and give each other context.")
]
Kernels = Annotated[
    Backend, Option(help="auto takes a GPU if one works; cpu and triton are our kernels; reference is plain torch.")
]
Excluded = Annotated[
    list[str] | None, Option(metavar="NAME", help="A class that makes no objects, such as a floor. Repeatable.")
]
Radius = Annotated[float | None, Option(metavar="M", help="Joins points into objects; derived if not given.")]
Reach = Annotated[float | None, Option(metavar="M", help="Between neighbours' centres; derived if not given.")]
LeastPoints = Annotated[int, Option("--min-points", metavar="N", min=1, help="Within the radius of a core point.")]


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(version("fewclick"))
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """Click a few points in a 3D scan, get every point labelled.

    To try it on a generated scan: fewclick label, or with no browser, fewclick demo.
    """
