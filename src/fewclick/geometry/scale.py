"""The voxel size that suits a scan, and what it says about the scan's units."""

from collections.abc import Sequence

import numpy as np

from fewclick.core.arrays import Array, Floats, Mask
from fewclick.core.axes import UNITS_M
from fewclick.core.errors import InputError
from fewclick.geometry.knn import nearest_neighbours
from fewclick.geometry.voxels import lowest_points, voxel_means, voxelise

_SAMPLE = 20_000
_LEAST_VOXELS_HIGH, _MOST_VOXELS_HIGH = 36, 128
_FINE_ENOUGH_M, _MOST_SHRINKING = 0.5, 6
_MOST_KEPT = 500_000
_SQUARES = 1000
ENOUGH_TO_JUDGE = 1000  # points, to tell a scan's units by
_LIKELY_UNITS_M = {name: UNITS_M[name] for name in ("m", "ft", "in", "cm", "mm", "km")} | {"deg": 1e5}


def scattered(x: Array, y: Array, share: float) -> Mask:
    """Chooses this `share` of the squares numbered x, y. A low-discrepancy sequence each way spreads them evenly."""
    chance = x * 0.754877666 + y * 0.569840291
    return np.asarray(chance - np.floor(chance) < share)


class DenseSample:
    """All the points in some scattered squares of a scan: unlike a thinned copy, they keep its spacing."""

    def __init__(self, points: int) -> None:
        self._share, self._width = _MOST_KEPT / max(points, 1), 0.0
        self._parts: list[Floats] = [np.empty((0, 3))]

    def __len__(self) -> int:
        return sum(map(len, self._parts))

    def add(self, xyz: Floats) -> None:
        if self._share < 1 and len(xyz):
            if not self._width:
                sides = np.ptp(np.quantile(xyz[:: len(xyz) // _SAMPLE + 1, :2], [0.25, 0.75], axis=0), axis=0)
                self._width = 2 * float(np.sqrt(sides.prod() / _SQUARES) or sides.max() / _SQUARES or 1)
            chosen = xyz[scattered(np.floor(xyz[:, 0] / self._width), np.floor(xyz[:, 1] / self._width), self._share)]
            xyz = (chosen if len(chosen) or len(self) else xyz[:_SAMPLE])[: max(4 * _MOST_KEPT - len(self), 0)]
        self._parts.append(np.ascontiguousarray(xyz))

    @property
    def xyz(self) -> Floats:
        return np.concatenate(self._parts)

    def voxel_size(self) -> float | None:
        return suitable_voxel_size(self.xyz)

    def shrunk_if_sparse(self, size_m: float) -> float:
        """Voxels as wide as a sparse airborne scan's gaps would blur hedges and low roofs into the ground."""
        if size_m <= _FINE_ENOUGH_M:
            return size_m
        xyz = self.xyz
        local = np.clip(xyz - np.median(xyz, axis=0), -1e6 * size_m, 1e6 * size_m)  # a stray point may be anywhere
        tallest_m = _column_height(local, 8 * size_m, 0.98)
        return min(size_m, max(tallest_m / _LEAST_VOXELS_HIGH, _FINE_ENOUGH_M, size_m / _MOST_SHRINKING))

    @property
    def telling(self) -> bool:
        return len(self) >= ENOUGH_TO_JUDGE


def two_digits(length: float) -> float:
    """Derived lengths are rounded, so that a stray point or two does not move every border."""
    return float(f"{length:.2g}")


def usual_sizes(sizes_m: Sequence[float]) -> tuple[float, float]:
    """Those that may suit a scan like these. Feet, at 3.3 times the median, fall outside unless they vary much."""
    median = float(np.median(sizes_m))
    low, high = max(min(sizes_m) / 1.5, median / 10), min(max(sizes_m) * 1.5, median * 10)
    return min(low, median / 2.5), max(high, median * 2.5)


def check_size(scan: str, size: float | None, usual_m: tuple[float, float] | None) -> None:
    """Refuses a scan of unstated units if, taken as metres, it is far coarser or finer than the model's scans."""
    if size is None or usual_m is None or usual_m[0] <= size <= usual_m[1]:
        return
    factor = size / float(np.sqrt(np.prod(usual_m)))
    unit = min(_LIKELY_UNITS_M, key=lambda name: abs(np.log(factor * _LIKELY_UNITS_M[name])))
    likely = (
        f"If it is in {unit}, which would explain a factor of {1 / _LIKELY_UNITS_M[unit]:.3g}, give --units {unit}. "
    )
    raise InputError(
        f"{scan}: states no units, and its points are {factor:.3g} times as far apart as in the model's scans. "
        f"{likely * (unit != 'm')}If it is in metres, give --units m"
    )


def suitable_voxel_size(xyz: Floats) -> float | None:
    """The usual distance to the fourth neighbour, so that voxels touch; None for a single position.

    Very dense scans get larger voxels, so that what stands on the ground is about 128 voxels high at most.
    """
    sample = np.unique(xyz[:: -(-len(xyz) // _SAMPLE) or 1], axis=0)
    if len(sample) < 2:
        return None
    low, centre, high = np.quantile(sample, [0.1, 0.5, 0.9], axis=0)
    extent = float((high - low).max()) or float(np.ptp(sample, axis=0).max())
    local = np.clip(xyz - centre, -1000 * extent, 1000 * extent)
    distinct = voxel_means(voxelise(local, extent / 2**18), local)
    squared = nearest_neighbours(distinct, min(4, len(distinct) - 1))[1]
    size = float(np.sqrt(np.median(squared[:, -1])))
    while _column_height(distinct, 8 * size, 0.75) > _MOST_VOXELS_HIGH * size:
        size *= 1.25
        distinct = voxel_means(voxelise(distinct, size / 2), distinct)
    return size


def _column_height(xyz: Floats, width: float, share: float) -> float:
    """This `share` of the points are in columns of this height or less."""
    grid, z = voxelise(xyz * [1, 1, 0], width), xyz[:, 2]
    heights = z[lowest_points(grid, -z)] - z[lowest_points(grid, z)]
    return float(np.quantile(heights[grid.voxel_of_point], share))
