"""Which scans lie side by side, and so are worked on together."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fewclick.core.arrays import Floats
from fewclick.inference.mosaic import MARGIN_VOXELS
from fewclick.io.streams import Footprint

_MOST_BATCH_POINTS = 20_000_000
_SLIVER_VOXELS, _SLIVER_SHARE = 4, 0.05


@dataclass(frozen=True)
class Batch:
    """Scans, by number, that are labelled as one, and those around them that only lend their edges."""

    own: tuple[int, ...]
    context: tuple[int, ...] = ()


def plan_batches(footprints: Sequence[Footprint | None], voxel_size_m: float, together: bool) -> list[Batch]:
    """Every scan is one batch's own. Scans that overlap, such as two dates of a tile, stay alone unless `together`."""
    systems: dict[Hashable, list[int]] = defaultdict(list)
    placed = {at: own for at, own in enumerate(footprints) if own}
    for at, own in placed.items():
        systems[own.system].append(at)
    around: dict[int, set[int]] = {at: set() for at in range(len(footprints))}
    for scans in systems.values():
        low, high = np.array([placed[at].low_m for at in scans]), np.array([placed[at].high_m for at in scans])
        for a, b in _abutting(low / voxel_size_m, high / voxel_size_m, together):
            around[scans[a]].add(scans[b])
    batches = []
    for group in _groups(around):
        for scans in _split(group, placed):
            batches.append(Batch(tuple(scans), tuple(sorted(set().union(*(around[at] for at in scans)) - set(scans)))))
    return batches


def _abutting(low: Floats, high: Floats, may_overlap: bool) -> list[tuple[int, int]]:
    pairs, alone, sides = [], set(), high - low
    for at in range(len(low)):
        shared = np.minimum(high, high[at]) - np.maximum(low, low[at])
        deep = (shared > _SLIVER_VOXELS + _SLIVER_SHARE * np.minimum(sides, sides[at])).all(axis=1)
        near = (shared >= -MARGIN_VOXELS).all(axis=1)
        near[at] = deep[at] = False
        if deep.any() and not may_overlap:
            alone.add(at)
        else:
            pairs += [(at, other) for other in np.flatnonzero(near).tolist()]
    return [(a, b) for a, b in pairs if b not in alone]


def _groups(around: dict[int, set[int]]) -> Iterator[list[int]]:
    seen: set[int] = set()
    for first in around:
        if first not in seen:
            group = [first]
            seen.add(first)
            for scan in group:
                group += around[scan] - seen
                seen |= around[scan]
            yield sorted(group)


def _split(scans: list[int], placed: dict[int, Footprint]) -> list[list[int]]:
    if len(scans) == 1 or sum(placed[at].points for at in scans) <= _MOST_BATCH_POINTS:
        return [scans]
    centres = np.array([placed[at].low_m + placed[at].high_m for at in scans])
    order = np.argsort(centres[:, np.ptp(centres, axis=0).argmax()], kind="stable")
    return [part for half in np.array_split(order, 2) for part in _split(sorted(scans[at] for at in half), placed)]
