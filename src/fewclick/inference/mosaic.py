"""The usable points of scans that lie together, put aside so that any window of them can be read back.

Whatever order the points come in, and however they are cut into files, they get the same voxels.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from fewclick.core.arrays import Array, Floats, Ints, Mask, cached_rows
from fewclick.core.classes import Classes
from fewclick.core.cloud import Cloud
from fewclick.core.overlap import overlapped
from fewclick.geometry.scale import DenseSample, check_size
from fewclick.geometry.scene import Sampling, Thinned, build_scene, thin, usable_points
from fewclick.geometry.signals import (
    SIGNALS,
    channel_count,
    note_signals,
    point_signals,
    require_signals,
    signal_scales,
)
from fewclick.inference.boxes import Box, cut_boxes
from fewclick.inference.medians import Middle, median_of
from fewclick.inference.runs import CELL_VOXELS, Run, one_a_voxel
from fewclick.inference.windows import Window, find_rows
from fewclick.io.spill import Scratch, as_records
from fewclick.io.streams import Stream

MARGIN_VOXELS = 64
TILE_VOXELS = 850_000
TILES_AT_ONCE, CHUNKS_AT_ONCE = 2, 3  # each tile takes most of a gigabyte
_MOST_SAMPLE = 500_000
_MOST_PART_POINTS = 2_500_000
_RECENTRING = 4096  # far tiles are moved by multiples of this, so that float32 still places their sites
# Stored coordinates are multiples of a step, so without this shift many would lie right on a voxel's border.
_OFF_BORDERS = 0.00037


@dataclass(frozen=True)
class Member:
    """Point `i` of this scan is the mosaic's row `first_row + i`."""

    first_row: int
    points: int
    fingerprint: str


class _Reading(NamedTuple):
    """The starts and stops of a run's records that may lie in some box."""

    run: Run
    spans: Ints

    @property
    def points(self) -> int:
        return int(np.diff(self.spans).sum())


class Mosaic:
    """`add` the scans, own ones first; `points` is how many they have in all. Then any thread may read `tiles`."""

    def __init__(self, sampling: Sampling, classes: Classes, points: int, scratch: Scratch) -> None:
        self.sampling, self.scratch = sampling, scratch
        self.members: list[Member] = []
        self.chunk_starts = [0]
        self._classes, self._stride = classes, points // _MOST_SAMPLE + 1
        self._runs: list[Run] = []
        self._samples: list[Array] = []
        self._own_members = 0

    def add(self, stream: Stream, *, context: bool = False) -> Member:
        """Of a `context` scan, only the points near the own ones are kept. A refused scan leaves no trace."""
        first_row, near = self.chunk_starts[-1], self._near_own() if context else Box()
        runs, samples, ends, offer = [], [], [], dict[str, bool]()
        dense = DenseSample(stream.points)

        def put_aside(numbered: tuple[Cloud, int]) -> tuple[Cloud, int, Array, Run | None]:
            chunk, first = numbered
            if not len(records := self._records(chunk, near)):
                return chunk, first, records, None
            member, voxel_m = len(self.members), self.sampling.voxel_size_m
            run = Run.of(records, member, first_row + first, voxel_m, self._stride, self.scratch)
            return chunk, first, records, run

        for chunk, first, records, run in overlapped(put_aside, stream.chunks(), CHUNKS_AT_ONCE):
            note_signals(offer, chunk, stream.points)
            ends.append(first_row + first + len(chunk))
            if run:
                if self.sampling.usual_sizes_m and not chunk.units_stated:
                    dense.add(records["xyz"])
                samples.append(self._sample(records, first))
                runs.append(run)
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

    def tiles(self, most_voxels: int | None = None) -> list[Box]:
        """Boxes that cover the plane, or none if there is nothing to label. Crowded points count as some voxels too."""
        if not len(self._load):
            return []
        return cut_boxes(self._load, (most_voxels or TILE_VOXELS) / self._stride)

    def voxels_in(self, tile: Box) -> int:
        """About how many, as `tiles` counts them."""
        return self._stride * int(tile.holds(self._load).sum())

    def window(self, tile: Box) -> Window:
        ends = np.array([tile.low, tile.high])
        corner = _RECENTRING * np.round(np.append(np.clip(0, *ends), 0) / _RECENTRING)
        parts, points = [list[_Reading]()], 0
        for reading in self._readings(tile.grown(MARGIN_VOXELS)):
            if points and points + reading.points > _MOST_PART_POINTS:
                parts, points = [*parts, []], 0
            parts[-1].append(reading)
            points += reading.points
        read = overlapped(partial(self._thinned, tile, corner), parts, CHUNKS_AT_ONCE)
        rows, own, thinned = zip(*filter(None, read), strict=True)
        low, high = (ends - corner[:2]).tolist()
        scene = build_scene(thinned, self.sampling.signals)
        return Window(scene, _joined(rows), _joined(own), Box((low[0], low[1]), (high[0], high[1])))

    def positions_m(self, tile: Box) -> Floats:
        """Of the points of this tile's window, in its order, in metres with z up."""
        box = tile.grown(MARGIN_VOXELS)
        return np.vstack([records["xyz"] for _, records, _ in self._read(self._readings(box), box)])

    def places_of(self, rows: Ints) -> Floats:
        """In voxels, of these sorted rows. NaN for a point that is not usable."""
        xyz_m = np.full((len(rows), 3), np.nan)
        chunks = set(np.take(self.chunk_starts, np.searchsorted(self.chunk_starts, rows, "right") - 1).tolist())
        for run in (run for run in self._runs if run.first_row in chunks):
            records = self.scratch.get(run.slot)
            points, found = find_rows(records["row"], rows - run.first_row)
            xyz_m[found] = records["xyz"][points]
        return self.in_voxels(xyz_m)

    def _thinned(self, tile: Box, corner: Floats, readings: list[_Reading]) -> tuple[Ints, Mask, Thinned] | None:
        """Part of a window: the rows of its points, which of them are the tile's own, and their voxels."""
        most, names, end = sum(own.points for own in readings), self.sampling.signals, 0
        rows, own, xyz = np.empty(most, np.int64), np.empty(most, bool), np.empty((most, 3))
        signals = np.empty((most, channel_count(names)), np.float32)
        for run, records, voxels in self._read(readings, tile.grown(MARGIN_VOXELS)):
            here = slice(end, end := end + len(records))
            rows[here] = records["row"] + np.int64(run.first_row)
            own[here] = tile.holds(voxels) & (run.member < self._own_members)
            xyz[here] = voxels - corner if corner.any() else voxels
            signals[here] = point_signals(records, names, self._scales[run.member])
        return (rows[:end], own[:end], thin(xyz[:end], signals[:end])) if end else None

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

    def _near_own(self) -> Box:
        """In metres."""
        cells = np.vstack([run.cells for run in self._own_runs()] or [np.zeros((1, 2), int)])
        cell_m = self.sampling.voxel_size_m * CELL_VOXELS
        low, high = (cells.min(axis=0) * cell_m).tolist(), ((cells.max(axis=0) + 1) * cell_m).tolist()
        return Box((low[0], low[1]), (high[0], high[1])).grown(MARGIN_VOXELS * self.sampling.voxel_size_m)

    def _own_runs(self) -> list[Run]:
        return [run for run in self._runs if run.member < self._own_members]

    def _readings(self, box: Box) -> Iterator[_Reading]:
        ends = np.array([box.grown(1).low, box.grown(1).high])
        corners_m = ends * self.sampling.voxel_size_m + self._origin_m[:2]
        for run in self._runs:
            if len(spans := run.spans(corners_m, self.sampling.voxel_size_m)):
                yield _Reading(run, spans)

    def _read(self, readings: Iterable[_Reading], box: Box) -> Iterator[tuple[Run, Array, Floats]]:
        """The records in this box, with their positions in voxels. Few enough at a time to stay in the cache."""
        for run, spans in readings:
            every = self.scratch.gather(run.slot, spans.tolist())
            for records in (every[rows] for rows in cached_rows(len(every))):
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
    def _load(self) -> Floats:
        """Where the own runs' sampled voxels and points are in plan. A voxel that several runs share counts once."""
        runs = self._own_runs()
        if not runs:
            return np.empty((0, 2))
        voxels_m = np.vstack([run.voxels_m for run in runs])
        if len(runs) > 1:
            voxels_m = one_a_voxel(voxels_m, self.sampling.voxel_size_m)
        return self.in_voxels(np.vstack([voxels_m, *(run.points_m for run in runs)]))[:, :2]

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
            brackets = np.quantile(sample, [0.49, 0.51], axis=0, method="inverted_cdf").T

            def middles(run: Run) -> list[Middle]:
                xyz_m = _without_missing(self.scratch.get(run.slot))["xyz"]
                return [Middle.of(along, *bracket) for along, bracket in zip(xyz_m.T, brackets, strict=True)]

            by_axis = zip(*overlapped(middles, self._runs, CHUNKS_AT_ONCE), strict=True)
            medians = np.array([median_of(parts) for parts in by_axis])
        origin_m: Floats = medians - _OFF_BORDERS * self.sampling.voxel_size_m
        return origin_m


def _joined(arrays: Sequence[Array]) -> Array:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _without_missing(records: Array) -> Array:
    x, y, z = records["xyz"].T
    return records if (present := x != 0).all() else records.compress(present | (y != 0) | (z != 0))
