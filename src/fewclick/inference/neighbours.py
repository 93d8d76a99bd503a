"""Which scans lie side by side, and so are worked on together."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fewclick.inference.mosaic import MARGIN_VOXELS
from fewclick.io.footprints import Footprint

_MOST_BATCH_POINTS = 20_000_000
_SLIVER_VOXELS, _SLIVER_SHARE = 4, 0.05


@dataclass(frozen=True)
class Batch:
    """Scans, by number, that are labelled as one, and those around them that only lend their edges."""

    own: tuple[int, ...]
    context: tuple[int, ...] = ()


def doubtful(footprints: Sequence[Footprint | None], voxel_size_m: float) -> set[int]:
    """Those that overlap another or have no area, as when a header is stale or a stray point has stretched it."""
    flat = {at for at, own in enumerate(footprints) if own and (own.low_m == own.high_m).any()}
    return flat | {at for at, _, overlaps in _meetings(footprints, voxel_size_m) if overlaps}


def plan_batches(footprints: Sequence[Footprint | None], voxel_size_m: float, together: bool) -> list[Batch]:
    """Every scan is one batch's own. Scans that overlap, such as two dates of a tile, stay alone unless `together`."""
    placed = {at: own for at, own in enumerate(footprints) if own}
    near = {at: others for at, others, overlaps in _meetings(footprints, voxel_size_m) if together or not overlaps}
    around = {at: {other for other in near.get(at, ()) if other in near} for at in range(len(footprints))}
    batches = []
    for group in _groups(around):
        for scans in _split(group, placed):
            batches.append(Batch(tuple(scans), tuple(sorted(set().union(*(around[at] for at in scans)) - set(scans)))))
    return batches


def _meetings(footprints: Sequence[Footprint | None], voxel_size_m: float) -> Iterator[tuple[int, list[int], bool]]:
    """Each placed scan, the others within a margin of it, and whether it overlaps one by more than a sliver."""
    systems: dict[Hashable, dict[int, Footprint]] = defaultdict(dict)
    for at, own in enumerate(footprints):
        if own:
            systems[own.system][at] = own
    for placed in systems.values():
        scans = np.array([*placed])
        low, high = np.array([(own.low_m, own.high_m) for own in placed.values()]).swapaxes(0, 1) / voxel_size_m
        sides = high - low
        for at, scan in enumerate(placed):
            shared = np.minimum(high, high[at]) - np.maximum(low, low[at])
            deep = (shared > _SLIVER_VOXELS + _SLIVER_SHARE * np.minimum(sides, sides[at])).all(axis=1)
            near = (shared >= -MARGIN_VOXELS).all(axis=1)
            near[at] = deep[at] = False
            yield scan, scans[near].tolist(), bool(deep.any())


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
