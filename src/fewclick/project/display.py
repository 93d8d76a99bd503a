"""A scan arranged for drawing at any level of detail, in bounded memory, and without Numba.

Space is cut into blocks of about equal numbers of points. A block's points are shuffled and served in pages, so its
first pages are an even sample, and each further page adds detail.
"""

import secrets
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fewclick.core.arrays import Array, Floats, Ints, cached_rows
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.core.overlap import overlapped
from fewclick.core.progress import Progress, unwatched
from fewclick.io.spill import Scratch, Slot
from fewclick.io.streams import Stream
from fewclick.report.framing import ceiling_cut, facing_turn, without_strays

PAGE_POINTS = 4096
# `xyz` is in metres from the origin with z up; `look` is red, green, blue and intensity; `row` is the point's number.
POINT = np.dtype([("xyz", "<f4", 3), ("look", "u1", 4), ("row", "<u4")])
_BLOCK_POINTS, _MOST_CUTS = 40_000, 9
_SAMPLE = 60_000
_AT_ONCE = 4
_KEPT_FIELDS = ("rgb", "intensity", "classification", "withheld")


@dataclass(frozen=True)
class Block:
    low: list[float]
    high: list[float]
    points: int
    spacing: float


class Display:
    def __init__(self, stream: Stream, near: Path | None = None, progress: Progress = unwatched) -> None:
        self.key, self.points = secrets.token_hex(4), stream.points
        self._scratch = Scratch(near)
        self._chunks: list[dict[str, Slot]] = []
        self._firsts: list[int] = []
        self._blocks: list[Block] = []
        self._pages: list[tuple[Slot, int, int]] = []
        sample = self._put_aside(stream, progress)
        if not len(sample):
            raise InputError(f"{stream.name}: there are no points to show")
        self._frame, self._origin_m = sample.part(slice(0)), np.median(sample.in_metres(), axis=0)
        self._ranges = _look_ranges(sample)
        local = self.local(sample.xyz)
        self._arrange(_cuts(local, self.points), near, progress)
        self.about = self._describe(local)

    def local(self, xyz: Floats) -> Floats:
        """From the scan's own coordinates to those that are drawn."""
        return self.from_metres(self._frame.in_metres(xyz))

    def from_metres(self, xyz_m: Floats) -> Floats:
        return xyz_m - self._origin_m

    def to_metres(self, local: Floats) -> Floats:
        return local + self._origin_m

    def pages(self, numbers: Sequence[int]) -> Array:
        """The `POINT` records of these pages, end to end. Pages are numbered through all the blocks."""
        if not all(0 <= number < len(self._pages) for number in numbers):
            raise InputError(f"this scan has pages 0 to {len(self._pages) - 1}")
        return _joined([self._scratch.get(*self._pages[number]) for number in numbers])

    def point(self, row: int) -> Cloud:
        """One point, exactly as the file has it."""
        if not 0 <= row < self.points:
            raise InputError(f"this scan has no point {row}")
        at = int(np.searchsorted(self._firsts, row, side="right")) - 1
        return self._read(at, row - self._firsts[at], row - self._firsts[at] + 1)

    def _read(self, at: int, start: int = 0, stop: int | None = None) -> Cloud:
        columns = {name: self._scratch.get(slot, start, stop) for name, slot in self._chunks[at].items()}
        cloud = Cloud(columns.pop("xyz"), path=self._frame.path)
        cloud.fields = columns
        return cloud

    def _put_aside(self, stream: Stream, progress: Progress) -> Cloud:
        """Reads the file, once. Returns a sample of the points that are shown."""
        samples, rng = [], np.random.default_rng(0)
        for chunk, first in stream.chunks():
            columns = {"xyz": chunk.xyz} | {name: chunk.fields[name] for name in _KEPT_FIELDS if name in chunk.fields}
            self._chunks.append({name: self._scratch.put(values) for name, values in columns.items()})
            self._firsts.append(first)
            drawn = np.flatnonzero(chunk.present())
            if len(drawn) > (wanted := -(-_SAMPLE * len(chunk) // max(self.points, 1))):
                drawn = drawn[rng.integers(len(drawn), size=wanted)]
            samples.append({name: values[drawn] for name, values in columns.items()})
            progress("Reading", first + len(chunk), self.points)
        joined = {name: np.concatenate([own[name] for own in samples]) for name in samples[0]}
        sample = Cloud(joined.pop("xyz"), path=chunk.path, units_m=chunk.units_m, up=chunk.up)
        sample.fields = joined
        return sample

    def _arrange(self, cuts: list[tuple[Ints, Floats]], near: Path | None, progress: Progress) -> None:
        count, sorting = 1 << len(cuts), Scratch(near)

        def sort(at: int) -> tuple[Slot, list[int]]:
            records = self._records(self._read(at), self._firsts[at])
            blocks = np.concatenate([_blocks_of(records["xyz"][rows], cuts) for rows in cached_rows(len(records) or 1)])
            starts = np.append(0, np.bincount(blocks, minlength=count).cumsum()).tolist()
            return sorting.put(records.take(np.argsort(blocks, kind="stable"))), starts

        def shuffle(block: int) -> tuple[Slot, Block] | None:
            records = _joined([sorting.get(slot, starts[block], starts[block + 1]) for slot, starts in runs])
            records = records.take(np.random.default_rng(block).permutation(len(records)))
            return (self._scratch.put(records), _measure(records["xyz"])) if len(records) else None

        runs = list[tuple[Slot, list[int]]]()
        with sorting:
            for run in overlapped(sort, range(len(self._firsts)), _AT_ONCE):
                runs.append(run)
                progress("Arranging", len(runs) / len(self._firsts), 1.5)
            for slot, block in filter(None, overlapped(shuffle, range(count), _AT_ONCE)):
                starts = range(0, block.points, PAGE_POINTS)
                self._pages += [(slot, start, min(start + PAGE_POINTS, block.points)) for start in starts]
                self._blocks.append(block)
                progress("Arranging", 1 + len(self._blocks) / count / 2, 1.5)

    def _records(self, chunk: Cloud, first: int) -> Array:
        records = np.zeros(len(chunk), POINT)
        for rows in cached_rows(len(chunk)):
            own, xyz_m = records[rows], self._frame.in_metres(chunk.xyz[rows])
            for axis in range(3):  # numpy is slow along three columns
                own["xyz"][:, axis] = np.clip(xyz_m[:, axis] - self._origin_m[axis], -1e15, 1e15)
            for name, (low, high) in self._ranges.items():
                scaled = (chunk.fields[name][rows].astype(np.float32) - low) * (255 / (high - low))
                own["look"][:, 3 if name == "intensity" else slice(3)] = np.fmin(np.fmax(scaled, 0), 255)
        records["row"] = np.arange(first, first + len(chunk))
        return records if len(shown := np.flatnonzero(chunk.present())) == len(chunk) else records.take(shown)

    def _describe(self, local: Floats) -> dict[str, Any]:
        low, high = without_strays(local)
        body = local[((local >= low) & (local <= high)).all(axis=1)]
        cut, from_metres = ceiling_cut(body), np.linalg.inv(self._frame.in_metres(np.eye(3)))
        # A sample alone would miss the thin tops of trees.
        outline = np.vstack([body[:: len(body) // 500 + 1], body[np.argsort(body[:, 2])[-50:]]])
        return {
            "key": self.key,
            "points": self.points,
            "page_points": PAGE_POINTS,
            "blocks": [asdict(block) for block in self._blocks],
            "looks": list(self._ranges),
            "low": body.min(axis=0).tolist(),
            "high": body.max(axis=0).tolist(),
            "outline": outline.round(3).tolist(),
            "heights": np.quantile(body[:, 2], (0.01, 0.995)).tolist(),
            "ceiling": cut if np.isfinite(cut) else None,
            "turn": facing_turn(body),
            "origin": (self._origin_m @ from_metres).tolist(),
            "origin_height": float(self._origin_m[2]),
            "to_scan": from_metres.T.tolist(),
        }


def _joined(parts: list[Array]) -> Array:
    """As bytes, since numpy joins records field by field."""
    return np.concatenate([np.empty(0, np.uint8), *(part.view(np.uint8) for part in parts)]).view(POINT)


def _look_ranges(sample: Cloud) -> dict[str, tuple[float, float]]:
    """Black and white for colour and intensity, if they vary, whatever their bit depth."""
    ranges = {}
    for name, shares in (("rgb", (0, 0.999)), ("intensity", (0.01, 0.99))):
        values = np.nan_to_num(sample.fields.get(name, np.zeros(1)).astype(np.float32), posinf=0, neginf=0)
        if (values != values[0]).any():
            low, high = np.quantile(values, shares).tolist()
            low, high = (low, high) if low < high else (float(values.min()), float(values.max()))
            ranges[name] = (min(low, 0) if name == "rgb" else low, high)
    return ranges


def _cuts(sample: Floats, points: int) -> list[tuple[Ints, Floats]]:
    """For each level of a k-d tree, the axis and the place at which each of its nodes is halved."""
    cuts, groups = list[tuple[Ints, Floats]](), [sample]
    while len(cuts) < _MOST_CUTS and points >> len(cuts) > _BLOCK_POINTS:
        axes = [int(np.ptp(np.quantile(own[::8], (0.05, 0.95), axis=0), axis=0).argmax()) for own in groups]
        places = [np.median(own[:, axis]) for own, axis in zip(groups, axes, strict=True)]
        above = [own[:, axis] > place for own, axis, place in zip(groups, axes, places, strict=True)]
        groups = [own[s] if s.any() else own[:1] for own, up in zip(groups, above, strict=True) for s in (~up, up)]
        cuts.append((np.array(axes), np.array(places, np.float32)))
    return cuts


def _blocks_of(xyz: Floats, cuts: list[tuple[Ints, Floats]]) -> Ints:
    flat, starts, nodes = np.ascontiguousarray(xyz).ravel(), np.arange(0, xyz.size, 3), np.zeros(len(xyz), np.intp)
    for axes, places in cuts:
        nodes = 2 * nodes + (flat.take(starts + axes.take(nodes)) > places.take(nodes))
    return nodes.astype(np.uint16)


def _measure(shuffled: Floats) -> Block:
    """The spacing is that of points spread evenly over the surface, whose area is told by the cubes that it meets."""
    some, by_axis = shuffled[:PAGE_POINTS].astype(np.float64), np.ascontiguousarray(shuffled.T)
    side = float(np.ptp(np.quantile(some, (0.05, 0.95), axis=0), axis=0).max()) / 12 or 0.01
    # Shifted, since a floor often lies right at the origin's height.
    counts = np.unique(np.floor(some / side + 0.37) @ (1, 1e4, 1e8), return_counts=True)[1]
    usual = np.quantile(np.repeat(counts, counts), 0.35) * len(shuffled) / len(some)
    return Block(by_axis.min(axis=1).tolist(), by_axis.max(axis=1).tolist(), len(shuffled), float(side / usual**0.5))
