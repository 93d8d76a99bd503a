"""The usable points of scans that lie together, put aside so that any window of them can be read back.

Whatever order the points come in, and however they are cut into files, they get the same voxels.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewclick.core.arrays import Array, Floats, Ints, Mask
from fewclick.core.classes import Classes
from fewclick.core.cloud import Cloud
from fewclick.geometry.scale import DenseSample, check_size
from fewclick.geometry.scene import Sampling, Scene, build_scene, usable_points
from fewclick.geometry.signals import SIGNALS, note_signals, point_signals, require_signals, signal_scales
from fewclick.inference.boxes import Box, cut_boxes
from fewclick.io.spill import Scratch, Slot, as_records
from fewclick.io.streams import Stream

MARGIN_VOXELS = 64
TILE_POINTS = 2_500_000
_CELL_VOXELS = 128
_MOST_SAMPLE = 500_000
_MOST_PART_POINTS = 3_500_000
_RECENTRING = 4096  # far tiles are moved by multiples of this, so that float32 still places their sites
# Stored coordinates are multiples of a step, so without this shift many would lie right on a voxel's border.
_OFF_BORDERS = 0.00037


@dataclass(frozen=True)
class Member:
    """Point `i` of this scan is the mosaic's row `first_row + i`."""

    first_row: int
    points: int
    fingerprint: str


@dataclass(frozen=True)
class Window:
    """A tile with its margin. Point `i` of the scene is the mosaic's row `rows[i]`; rows rise from chunk to chunk.

    `own` marks the points that are this tile's to label. `box` is the tile in the scene's coordinates.
    """

    scene: Scene
    rows: Ints
    own: Mask
    box: Box

    def find(self, rows: Ints) -> tuple[Ints, Ints]:
        """The points that are among these sorted rows of the mosaic, and where among them; in their order."""
        points = np.flatnonzero(np.isin(self.rows, rows)) if len(rows) else np.empty(0, np.int64)
        points = points[np.argsort(self.rows[points])]
        return points, np.searchsorted(rows, self.rows[points])


@dataclass(frozen=True)
class _Run:
    """One chunk's records. Those from `starts[i]` to `starts[i + 1]` lie in the square `cells[i]`."""

    member: int
    first_row: int
    slot: Slot
    cells: Ints
    starts: Ints


class Mosaic:
    """`add` the scans, own ones first, and then read windows. `points` is how many they have in all."""

    def __init__(self, sampling: Sampling, classes: Classes, points: int, scratch: Scratch) -> None:
        self.sampling, self.scratch = sampling, scratch
        self.members: list[Member] = []
        self.chunk_starts = [0]
        self._classes, self._stride = classes, points // _MOST_SAMPLE + 1
        self._cell_m = _CELL_VOXELS * sampling.voxel_size_m
        self._runs: list[_Run] = []
        self._samples: list[Array] = []
        self._own_members = 0

    def add(self, stream: Stream, *, context: bool = False) -> Member:
        """Of a `context` scan, only the points near the own ones are kept. A refused scan leaves no trace."""
        first_row, near = self.chunk_starts[-1], self._near_own() if context else Box()
        runs, samples, ends, offer = [], [], [], dict[str, bool]()
        dense = DenseSample(stream.points)
        for chunk, first in stream.chunks():
            note_signals(offer, chunk, stream.points)
            ends.append(first_row + first + len(chunk))
            if len(records := self._records(chunk, near)):
                if self.sampling.usual_sizes_m and not chunk.units_stated:
                    dense.add(records["xyz"].copy())
                samples.append(self._sample(records, first))
                runs.append(self._put_aside(records, first_row + first))
        if runs:
            require_signals(stream.name, offer, self.sampling.signals)
            check_size(stream.name, dense.voxel_size() if dense.telling else None, self.sampling.usual_sizes_m)
        self._runs += runs
        self._samples.append(np.concatenate(samples) if samples else np.empty(0))
        self.chunk_starts += ends
        self.members.append(Member(first_row, stream.points, stream.fingerprint))
        if not context:
            self._own_members = len(self.members)
        return self.members[-1]

    def tiles(self, most_points: int | None = None) -> list[Box]:
        """Boxes that cover the plane, or none if there is nothing to label."""
        own = [sample["xyz"] for sample in self._samples[: self._own_members] if len(sample)]
        if not own:
            return []
        most = (most_points or TILE_POINTS) / self._stride
        return [Box()] if sum(map(len, own)) <= most else cut_boxes(self.in_voxels(np.vstack(own))[:, :2], most)

    def window(self, tile: Box) -> Window:
        rows: list[Ints] = []
        own: list[Mask] = []
        ends = np.array([tile.low, tile.high])
        nearest = np.append(np.clip(0, *ends), 0)
        corner = _RECENTRING * np.round(nearest / _RECENTRING)

        def parts() -> Iterator[tuple[Floats, Floats]]:
            xyz, signals = list[Floats](), list[Floats]()
            for run, records, voxels in self._read(tile.grown(MARGIN_VOXELS)):
                if xyz and sum(map(len, xyz)) + len(records) > _MOST_PART_POINTS:
                    yield _drained(xyz), _drained(signals)
                rows.append(records["row"] + np.int64(run.first_row))
                own.append(tile.holds(voxels) & (run.member < self._own_members))
                xyz.append(voxels - corner if corner.any() else voxels)
                signals.append(point_signals(records, self.sampling.signals, self._scales[run.member]))
            yield _drained(xyz), _drained(signals)

        scene, (low, high) = build_scene(parts(), self.sampling.signals), (ends - corner[:2]).tolist()
        return Window(scene, _drained(rows), _drained(own), Box((low[0], low[1]), (high[0], high[1])))

    def positions_m(self, tile: Box) -> Floats:
        """Of the points of this tile's window, in metres with z up."""
        return np.vstack([records["xyz"] for _, records, _ in self._read(tile.grown(MARGIN_VOXELS))])

    def holds_any(self, tile: Box, rows: Ints) -> bool:
        found = (np.isin(records["row"], rows - run.first_row).any() for run, records, _ in self._read(tile))
        return bool(len(rows)) and any(found)

    def _records(self, chunk: Cloud, near: Box) -> Array:
        xyz_m = chunk.in_metres()
        kept = usable_points(chunk, self._classes) & near.holds(xyz_m)
        if not kept.any():
            return np.empty(0)
        present = [signal for signal in SIGNALS if set(SIGNALS[signal]) <= chunk.fields.keys()]
        require_signals(chunk.name, present, self.sampling.signals)
        fields = {name: chunk.fields[name] for signal in self.sampling.signals for name in SIGNALS[signal]}
        records = as_records({"xyz": xyz_m, "row": np.arange(len(chunk), dtype=np.int32), **fields})
        return records if kept.all() else records.compress(kept)

    def _sample(self, records: Array, seed: int) -> Array:
        """By chance, since scanners write in patterns that a stride could fall in step with."""
        if self._stride == 1:
            return records
        return records.take(np.random.default_rng(seed).integers(len(records), size=-(-len(records) // self._stride)))

    def _put_aside(self, records: Array, first_row: int) -> _Run:
        x, y = (self._cells(records["xyz"][:, axis]) for axis in range(2))
        keys = x << 32 | y + (1 << 31)
        order = np.argsort(keys, kind="stable")
        starts = np.flatnonzero(np.diff(keys[order], prepend=keys[order[0]] - 1))
        cells = np.column_stack([x[order[starts]], y[order[starts]]]).astype(np.int32)
        slot = self.scratch.put(records.take(order))
        return _Run(len(self.members), first_row, slot, cells, np.append(starts, len(keys)).astype(np.int32))

    def _cells(self, metres: Floats) -> Ints:
        cells: Ints = np.floor(np.clip(metres / self._cell_m, -(1 << 30), 1 << 30)).astype(np.int64)
        return cells

    def _near_own(self) -> Box:
        """In metres."""
        cells = np.vstack(
            [run.cells for run in self._runs if run.member < self._own_members] or [np.zeros((1, 2), int)]
        )
        low, high = (cells.min(axis=0) * self._cell_m).tolist(), ((cells.max(axis=0) + 1) * self._cell_m).tolist()
        return Box((low[0], low[1]), (high[0], high[1])).grown(MARGIN_VOXELS * self.sampling.voxel_size_m)

    def _read(self, box: Box) -> Iterator[tuple[_Run, Array, Floats]]:
        """The records in this box, a chunk at a time, with their positions in voxels."""
        ends = np.array([box.grown(1).low, box.grown(1).high])
        low, high = self._cells(ends * self.sampling.voxel_size_m + self._origin_m[:2])
        for run in self._runs:
            wanted = ((run.cells >= low) & (run.cells <= high)).all(axis=1)
            spans = run.starts[np.flatnonzero(np.diff(wanted, prepend=False, append=False))].reshape(-1, 2)
            if len(spans):
                records = _drained([self.scratch.get(run.slot, start, stop) for start, stop in spans.tolist()])
                voxels = self.in_voxels(records["xyz"])
                if (inside := box.holds(voxels)).all():
                    yield run, records, voxels
                elif inside.any():
                    yield run, records.compress(inside), voxels.compress(inside, axis=0)

    def in_voxels(self, xyz_m: Floats) -> Floats:
        voxels = np.empty(xyz_m.shape)
        for axis in range(3):  # numpy is slow along three columns
            np.divide(xyz_m[:, axis] - self._origin_m[axis], self.sampling.voxel_size_m, out=voxels[:, axis])
        return voxels

    @cached_property
    def _present(self) -> dict[int, Array]:
        return {at: _without_missing(sample) for at, sample in enumerate(self._samples) if len(sample)}

    @cached_property
    def _scales(self) -> dict[int, dict[str, float]]:
        return dict(zip(self._present, signal_scales([*self._present.values()], self.sampling.signals), strict=True))

    @cached_property
    def _origin_m(self) -> Floats:
        """The median point, which strays, copies and missing returns at 0, 0, 0 hardly move."""
        sample = np.vstack([own["xyz"] for own in self._present.values()])
        if not len(sample):
            medians: Floats = np.zeros(3)
        elif self._stride == 1:
            medians = np.quantile(sample, 0.5, axis=0, method="inverted_cdf")
        else:
            points = (_without_missing(self.scratch.get(run.slot))["xyz"] for run in self._runs)
            medians = _medians(points, np.quantile(sample, [0.49, 0.51], axis=0, method="inverted_cdf"))
        origin_m: Floats = medians - _OFF_BORDERS * self.sampling.voxel_size_m
        return origin_m


def _drained(arrays: list[Array]) -> Array:
    """Their concatenation, which is then all that holds them."""
    joined = arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
    arrays.clear()
    return joined


def _without_missing(records: Array) -> Array:
    x, y, z = records["xyz"].T
    return records if (present := x != 0).all() else records.compress(present | (y != 0) | (z != 0))


def _medians(parts: Iterator[Floats], brackets: Floats) -> Floats:
    """The exact median on each axis, holding only the distinct values between its two `brackets`."""
    total, below, middles = 0, [0, 0, 0], [list[tuple[Floats, Ints]]() for _ in range(3)]
    for xyz in parts:
        total += len(xyz)
        for axis, (low, high) in enumerate(brackets.T):
            along = np.ascontiguousarray(xyz[:, axis])
            below[axis] += int(np.count_nonzero(along < low))
            middles[axis].append(np.unique(along[(along >= low) & (along <= high)], return_counts=True))
    medians = np.empty(3)
    for axis, middle in enumerate(middles):
        values, counts = (np.concatenate(own) for own in zip(*middle, strict=True))
        order = np.argsort(values)
        rank = int(np.searchsorted(below[axis] + np.cumsum(counts[order]), total / 2))
        medians[axis] = values[order[min(rank, len(order) - 1)]]
    return medians
