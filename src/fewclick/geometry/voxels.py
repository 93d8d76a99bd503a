"""Points to voxels, and values between the two."""

import numpy as np

from fewclick.core.arrays import Array, Floats, Ints
from fewclick.core.errors import InputError
from fewclick.core.grid import Grid
from fewclick.geometry.jit import serial

_KEY_BITS = 21  # of each axis in one 64-bit Morton key
ALIGNMENT = 1 << 10
MOST_VOXELS_ACROSS = 1 << 40


def voxelise(xyz: Floats, size: float) -> Grid:
    """The voxels of edge `size` that N × 3 finite points occupy.

    Borders lie at multiples of `size`, and those of coarser levels at multiples of their own edge, so
    overlapping pieces of one scan are cut alike.
    """
    if xyz.shape[1:] != (3,):
        raise ValueError(f"the points have shape {xyz.shape}, but N × 3 is needed")
    if not 0 < size < np.inf:
        raise InputError(f"the voxel size must be above 0 and finite, not {size:g}")
    cells, span = _cells(np.ascontiguousarray(xyz), float(size))
    if not span < MOST_VOXELS_ACROSS:
        raise InputError(f"the points span {span:.3g} voxels of {size:g}; at most {MOST_VOXELS_ACROSS:.3g} fit")
    keys = _morton_keys(cells)
    order = np.lexsort((keys, _morton_keys(cells >> _KEY_BITS))) if span >= 1 << _KEY_BITS else np.argsort(keys)
    return Grid(*_merge_equal(cells, order))


def voxel_means(grid: Grid, values: Floats) -> Floats:
    """The mean of N × C `values` over each voxel's points."""
    return group_means(values, grid.voxel_of_point, len(grid))


def group_means(values: Floats, group_of_point: Ints, groups: int) -> Floats:
    values = values.astype(np.result_type(values, np.float32), copy=False)
    return _means(_per_point(group_of_point, values), group_of_point, groups)


def lowest_points(grid: Grid, values: Floats) -> Ints:
    """For each voxel, its point with the least of `values`."""
    return lowest_in_groups(values, grid.voxel_of_point, len(grid))


def lowest_in_groups(values: Floats, group_of_point: Ints, groups: int) -> Ints:
    return _lowest(_per_point(group_of_point, values), group_of_point, groups)


def _per_point(group_of_point: Ints, values: Floats) -> Floats:
    """The kernels do not check bounds, so this is what keeps them inside `values`."""
    if len(values) != len(group_of_point):
        raise ValueError(f"there are {len(values)} rows of values for {len(group_of_point)} points")
    return np.ascontiguousarray(values)


@serial
def _cells(xyz: Floats, size: float) -> tuple[Ints, float]:
    cells, span = np.empty(xyz.shape, np.int64), 0.0
    for axis in range(3):
        low, high = np.inf, -np.inf
        for point in range(len(xyz)):
            low, high = min(low, xyz[point, axis]), max(high, xyz[point, axis])
        corner = np.floor(low / size / ALIGNMENT) * ALIGNMENT
        span = max(span, high / size - corner)
        for point in range(len(xyz)):
            cells[point, axis] = np.floor(xyz[point, axis] / size) - corner
    return cells, span


@serial
def _morton_keys(cells: Ints) -> Ints:
    keys = np.zeros(len(cells), np.int64)
    for point in range(len(cells)):
        for axis in range(3):
            bits = cells[point, axis] & 0x1FFFFF
            bits = (bits | bits << 32) & 0x1F00000000FFFF
            bits = (bits | bits << 16) & 0x1F0000FF0000FF
            bits = (bits | bits << 8) & 0x100F00F00F00F00F
            bits = (bits | bits << 4) & 0x10C30C30C30C30C3
            bits = (bits | bits << 2) & 0x1249249249249249
            keys[point] |= bits << (2 - axis)
    return keys


@serial
def _merge_equal(cells: Ints, order: Ints) -> tuple[Ints, Ints]:
    merged, voxel_of_point = np.empty(cells.shape, np.int64), np.empty(len(cells), np.int64)
    count, i, j, k = 0, -1, -1, -1
    for point in order:
        count += (cells[point, 0] != i) | (cells[point, 1] != j) | (cells[point, 2] != k)
        i, j, k = cells[point, 0], cells[point, 1], cells[point, 2]
        merged[count - 1, 0], merged[count - 1, 1], merged[count - 1, 2] = i, j, k
        voxel_of_point[point] = count - 1
    return merged[:count], voxel_of_point


@serial
def _means(values: Array, voxel_of_point: Ints, voxels: int) -> Floats:
    means, counts = np.zeros((voxels, values.shape[1]), values.dtype), np.zeros(voxels, np.int64)
    for point, voxel in enumerate(voxel_of_point):
        counts[voxel] += 1
        mean, value, share = means[voxel], values[point], values.dtype.type(1 / counts[voxel])
        for column in range(len(mean)):
            mean[column] += (value[column] - mean[column]) * share  # a running mean is exact for duplicates
    return means


@serial
def _lowest(values: Floats, voxel_of_point: Ints, voxels: int) -> Ints:
    lowest = np.full(voxels, -1, np.int64)
    for point, voxel in enumerate(voxel_of_point):
        if lowest[voxel] < 0 or values[point] < values[lowest[voxel]]:
            lowest[voxel] = point
    return lowest
