"""The application, and the arguments that its commands share.

Commands are thin calls of the API. Each imports what it needs, so that `--help` and `info` start at once.
"""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, TypeVar

import typer
from typer import Argument, Option

from fewclick.cli.terminal import complain, say
from fewclick.core.axes import Up
from fewclick.core.backend import Backend
from fewclick.core.errors import InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
_Item = TypeVar("_Item")

LABELS_HELP = "The clicks (scan,x,y,z,class), picked points, a labelled cloud, or a folder of one cloud a class."
Scans = Annotated[list[str], Argument(metavar="SCAN...", help="Files, folders or globs.")]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file made by train.")]
LabelsFile = Annotated[Path, Option(metavar="FILE", help=LABELS_HELP)]
ClassesFile = Annotated[Path | None, Option(metavar="CSV", help="The classes: code,name[,colour].")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Seed = Annotated[int, Option(metavar="N", min=0, help="Of every random choice.")]
Steps = Annotated[int | None, Option(metavar="N", min=1, help="Of training.")]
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


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(version("fewclick"))
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[bool, Option("--version", callback=_show_version, is_eager=True, help="Print it.")] = False,
) -> None:
    """Click a few points in a 3D scan, get every point labelled. Start with: fewclick demo"""


def listed(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


def attempt_all(items: Iterable[_Item], work: Callable[[_Item], object]) -> list[_Item]:
    """Those that succeeded. One bad scan is reported, and does not stop the others."""
    succeeded = []
    for item in items:
        try:
            work(item)
            succeeded.append(item)
        except InputError as error:
            complain(error)
    return succeeded
