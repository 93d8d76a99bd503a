"""The scans of one job, with what the user said about them, opened as mosaics of those that lie together."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import TypeVar

from fewclick.core.axes import Axes
from fewclick.core.classes import Classes
from fewclick.core.cloud import is_las
from fewclick.core.errors import InputError
from fewclick.core.overlap import overlapped
from fewclick.geometry.scene import Sampling
from fewclick.inference.mosaic import TILE_VOXELS, TILES_AT_ONCE, Member, Mosaic
from fewclick.inference.neighbours import Batch, doubtful, plan_batches
from fewclick.io.footprints import Footprint, measured_footprint, stated_footprint
from fewclick.io.spill import Scratch
from fewclick.io.streams import Source, Stream, most_points, open_stream, open_to_reread

OnRefusal = Callable[[int, InputError], None]
_Result = TypeVar("_Result")
_SMALL_POINTS, _SMALL_AT_ONCE = 400_000, 8
_MOST_OPEN_FILES = 64  # a Mac allows a program 256
_LEAST_HELD_POINTS, _MOST_TEMPORARY_POINTS = 50_000, 20_000_000


def _raise(scan: int, error: InputError) -> None:
    raise error


@dataclass(frozen=True)
class Opened:
    """By scan number: the `streams` of the batch's own scans, and the `members` of the mosaic, context included."""

    mosaic: Mosaic
    streams: dict[int, Stream]
    members: dict[int, Member]

    def locate(self, row: int) -> tuple[int, int]:
        """The scan and the point of a row of the mosaic."""
        scan = next(scan for scan, member in reversed(self.members.items()) if member.first_row <= row)
        return scan, int(row) - self.members[scan].first_row


@dataclass(frozen=True)
class ScanSet:
    """`together` says that all the `sources` are in one coordinate system, whether or not they state it."""

    sources: list[Source]
    axes: Axes = Axes()
    together: bool = False
    _held: dict[Path, Stream] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.sources)

    def stream(self, scan: int) -> Stream:
        source = self.sources[scan]
        return (isinstance(source, Path) and self._held.get(source)) or open_stream(source, self.axes)

    def rereading(self, scans: Iterable[int], near: Path | None = None) -> "ScanSet":
        """The same scans, of which these are to be read more than once.

        Large LAZ files are then decompressed only once: to the disk of `near`, or some to the temporary folder.
        """
        held, room = dict[Path, Stream](), math.inf if near else _MOST_TEMPORARY_POINTS
        for path in (self.sources[scan] for scan in scans):
            if isinstance(path, Path) and is_las(path) and len(held) < _MOST_OPEN_FILES:
                with suppress(InputError):  # which is reported when the scan is opened
                    if _LEAST_HELD_POINTS <= (stream := open_to_reread(path, self.axes, near)).points <= room:
                        held[path], room = stream, room - stream.points
        return replace(self, _held=held)

    def at_once(self, scans: Iterable[int]) -> int:
        """How many jobs as large as these scans together may share the memory."""
        points = sum(most_points(self.sources[scan]) for scan in scans)
        return _SMALL_AT_ONCE if points <= _SMALL_POINTS else TILES_AT_ONCE if points <= TILE_VOXELS else 1

    def each(self, work: Callable[[int], _Result], scans: Iterable[int]) -> Iterator[_Result]:
        """As `map`. Small scans are worked on side by side."""
        for at_once, alike in groupby(scans, lambda scan: self.at_once([scan])):
            yield from overlapped(work, alike, at_once)

    def batches(self, voxel_size_m: float) -> list[Batch]:
        if len(self) < 2:
            footprints: list[Footprint | None] = [None] * len(self)
        elif self.together:
            footprints = list(self.each(lambda scan: self._measured(scan, None), range(len(self))))
        else:
            footprints = [self._stated(scan) for scan in range(len(self))]
            for scan in doubtful(footprints, voxel_size_m):
                stated = footprints[scan]
                footprints[scan] = stated and self._measured(scan, stated.system)
        return plan_batches(footprints, voxel_size_m, self.together)

    def _stated(self, scan: int) -> Footprint | None:
        """A scan that cannot be placed stays alone, and is reported when it is opened."""
        with suppress(InputError):
            return stated_footprint(self.sources[scan], self.axes)
        return None

    def _measured(self, scan: int, system: Hashable) -> Footprint | None:
        with suppress(InputError):
            return measured_footprint(self.stream(scan), system)
        return None

    def open(
        self,
        batch: Batch,
        sampling: Sampling,
        classes: Classes,
        scratch: Scratch,
        on_refusal: OnRefusal = _raise,
    ) -> Opened:
        streams, members = {}, {}
        for scan in (*batch.own, *batch.context):
            try:
                streams[scan] = self.stream(scan)
            except InputError as error:
                on_refusal(scan, error)
        mosaic = Mosaic(sampling, classes, sum(stream.points for stream in streams.values()), scratch)
        for scan, stream in streams.items():
            try:
                members[scan] = mosaic.add(stream, context=scan not in batch.own)
            except InputError as error:
                on_refusal(scan, error)
        return Opened(mosaic, {scan: streams[scan] for scan in batch.own if scan in members}, members)
