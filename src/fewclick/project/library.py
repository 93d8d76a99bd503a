"""The described scans of a project, and which to describe next."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import random

from fewclick.api.model import Model
from fewclick.core.arrays import Floats
from fewclick.core.axes import Axes
from fewclick.core.classes import NOISE_CODES
from fewclick.core.errors import InputError
from fewclick.geometry.scene import Sampling
from fewclick.inference.inputs import Inputs
from fewclick.io.finished import stamp
from fewclick.io.streams import Stream
from fewclick.project.contents import Click, Contents, Position
from fewclick.project.tiles import Place, TiledScan, suitable_sampling

_MOST_SPARE_SCANS, _MOST_SPARE_POINTS = 24, 4_000_000
Opener = Callable[[Path, Axes], Stream]


@dataclass(frozen=True)
class Wishes:
    """`views` are the scans on somebody's screen, each with the position in metres that is looked at."""

    contents: Contents = Contents()
    views: Mapping[int, Floats | None] = field(default_factory=dict)


class FewerSignalsError(Exception):
    """A scan lacks something that the others were described by, so all must be described again."""

    def __init__(self, sampling: Sampling) -> None:
        self.sampling = sampling


class Library:
    """One thread takes `step`s while others read, so its tables are replaced rather than changed.

    A click's place outlives its scan, so that hundreds of clicked scans need not stay in memory. `places` has None
    for a click that hits no point. The `scout` is a scan that nobody has open, kept ready for questions.
    """

    def __init__(self, contents: Contents, sampling: Sampling | None, near: Path, opener: Opener) -> None:
        self.sampling, self._setting, self._near = sampling, _setting(contents), near
        self._opener = opener
        self.scans: dict[int, TiledScan] = {}
        self.places: dict[tuple[int, Position], Place | None] = {}
        self.failures: dict[int, str] = {}
        self.scout: int | None = None
        self._stamps: dict[int, str] = {}

    def suits(self, wishes: Wishes) -> bool:
        stamps = ((self._stamps.get(scan), stamp(wishes.contents.scans[scan])) for scan in wishes.views)
        return self._setting == _setting(wishes.contents) and all(old in (None, new) for old, new in stamps)

    def locate(self, clicks: tuple[Click, ...]) -> None:
        """Those whose tiles are ready."""
        for click in self.unlocated(clicks):
            if (scan := self.scans.get(click.scan)) is not None:
                xyz_m = scan.in_metres(click.xyz)
                if not len(scan):
                    self.places[click.scan, click.xyz] = None
                elif (at := scan.nearest_first(xyz_m)[0]) in scan.patch_counts:
                    self.places[click.scan, click.xyz] = scan.locate(xyz_m, at)

    def unlocated(self, clicks: tuple[Click, ...]) -> list[Click]:
        return [own for own in clicks if (own.scan, own.xyz) not in self.places and own.scan not in self.failures]

    def send_scout(self, wishes: Wishes) -> None:
        """To another scan, at random with the less clicked first."""
        clicks, taken = Counter(click.scan for click in wishes.contents.clicks), {*wishes.views, *self.failures}
        others = [scan for scan in range(len(wishes.contents.scans)) if scan not in taken]
        self.scout = min(others, key=lambda scan: random() * (1 + clicks[scan]), default=None)

    def step(self, wishes: Wishes, trained: Model | None) -> bool:
        """Does the most urgent piece of work, if there is any."""
        self.locate(wishes.contents.clicks)
        self._trim(wishes)
        for number, at in self._needs(wishes):
            try:
                if number not in self.failures and self._advance(number, at, wishes, trained):
                    return True
            except InputError as error:
                self.failures = self.failures | {number: str(error)}
                return True
        return False

    def _advance(self, number: int, at: int, wishes: Wishes, trained: Model | None) -> bool:
        """Takes the next step towards a tile that can be painted, if one is left."""
        if (scan := self.scans.get(number)) is None:
            self._open(number, wishes.contents)
        elif at not in scan.patch_counts:
            scan.build(at)
        elif trained and trained.network and number in wishes.views and (at, trained.digest) not in scan.learned:
            learned = trained.network.probabilities(Inputs.of_patches(scan.tile(at).patches), "auto")
            of_other_tiles = {key: own for key, own in scan.learned.items() if key[0] != at}
            scan.learned = of_other_tiles | {(at, trained.digest): learned}
        else:
            return False
        return True

    def _needs(self, wishes: Wishes) -> Iterator[tuple[int, int]]:
        """Pairs of scan and tile, most urgent first."""

        def around(number: int, xyz_m: Floats | None, most: int | None) -> list[tuple[int, int]]:
            scan = self.scans.get(number)
            return [(number, at) for at in ([0] if scan is None else scan.nearest_first(xyz_m)[:most])]

        for number, focus_m in wishes.views.items():
            yield from around(number, focus_m, 1)
        clicks = wishes.contents.clicks
        for click in sorted([*clicks[-1:], *self.unlocated(clicks)[::-1]], key=lambda c: c.scan not in wishes.views):
            scan = self.scans.get(click.scan)
            yield from around(click.scan, None if scan is None else scan.in_metres(click.xyz), 1)
        for number, focus_m in wishes.views.items():
            yield from around(number, focus_m, None)
        if self.scout is not None:
            yield from around(self.scout, None, 1)

    def _open(self, number: int, contents: Contents) -> None:
        self._stamps[number] = stamp(contents.scans[number])
        stream = self._opener(contents.scans[number], contents.axes)
        sampling = self.sampling or suitable_sampling(stream, contents.classes)
        try:
            scan = TiledScan(stream, sampling, contents.classes, self._near)
        except InputError:
            offered = suitable_sampling(stream, contents.classes).signals
            if (shared := tuple(signal for signal in sampling.signals if signal in offered)) != sampling.signals:
                raise FewerSignalsError(replace(sampling, signals=shared)) from None
            raise
        self.sampling, self.scans = sampling, self.scans | {number: scan}

    def _trim(self, wishes: Wishes) -> None:
        clicks, points, kept = wishes.contents.clicks, 0, {}
        needed = {*wishes.views, self.scout, *(click.scan for click in (*clicks[-1:], *self.unlocated(clicks)))}
        for age, (number, scan) in enumerate(reversed(self.scans.items())):
            points += 0 if number in needed else scan.points
            if number in needed or (age < _MOST_SPARE_SCANS and points <= _MOST_SPARE_POINTS):
                kept[number] = scan
        self.scans = dict(reversed(kept.items()))


def _setting(contents: Contents) -> object:
    """What descriptions depend on, besides the sampling."""
    return contents.axes, [code in contents.classes.codes for code in NOISE_CODES]
