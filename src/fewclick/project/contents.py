"""What a project holds at one moment. Values never change, so threads and the undo list can share them."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from fewclick.api.sources import scan_names
from fewclick.core.axes import Axes
from fewclick.core.classes import Classes
from fewclick.core.labels import Labels

Position = tuple[float, float, float]


@dataclass(frozen=True)
class Click:
    """`scan` is a place in the project's list of scans, and `xyz` is in that scan's own coordinates."""

    scan: int
    xyz: Position
    code: int


@dataclass(frozen=True)
class Contents:
    """Scans are only ever added at the end. Clicks are in the order they were made."""

    scans: tuple[Path, ...] = ()
    axes: Axes = Axes()
    classes: Classes = Classes((), ())
    clicks: tuple[Click, ...] = ()

    @cached_property
    def scan_names(self) -> list[str]:
        return scan_names([*self.scans])

    @cached_property
    def clicked_codes(self) -> tuple[int, ...]:
        """The classes that a model of these clicks has, in its order."""
        clicked = {click.code for click in self.clicks}
        return tuple(code for code in self.classes.codes if code in clicked)

    @cached_property
    def digest(self) -> str:
        """Equal for contents that teach a model the same."""
        return hashlib.sha256(repr((self.axes, self.clicks)).encode()).hexdigest()

    def name_of(self, code: int) -> str:
        return self.classes.names[self.classes.codes.index(code)]

    def without_click(self, scan: int, xyz: Position) -> "Contents":
        return replace(self, clicks=tuple(own for own in self.clicks if (own.scan, own.xyz) != (scan, xyz)))

    def with_click(self, click: Click) -> "Contents":
        """In the place of any other on that point."""
        return replace(self, clicks=(*self.without_click(click.scan, click.xyz).clicks, click))

    def labels(self, source: Path) -> Labels:
        return Labels(
            [click.xyz for click in self.clicks],
            [self.name_of(click.code) for click in self.clicks],
            scans=[self.scan_names[click.scan] for click in self.clicks],
            classes=self.classes,
            source=str(source),
            rows=range(2, len(self.clicks) + 2),
        )
