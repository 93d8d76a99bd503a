"""The arguments that the commands about objects share."""

from typing import Annotated

from typer import Option

PRIOR_HELP = "A file made by prior learn, or the built-in scannet."
Excluded = Annotated[
    list[str] | None, Option(metavar="NAME", help="A class that makes no objects, such as a floor. Repeatable.")
]
Radius = Annotated[float | None, Option(metavar="M", help="Joins points into objects; derived if not given.")]
