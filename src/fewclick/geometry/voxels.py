"""Points to voxels, and values between the two."""

from typing import Any

import numpy as np

from fewclick.core.arrays import Array, Floats, Ints
from fewclick.core.errors import InputError
from fewclick.core.grid import Grid
from fewclick.geometry.jit import inner, serial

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
    # The kernels fill arrays that numpy made, since those get huge pages and Numba's do not.
    cells, voxel_of_point = np.empty(xyz.shape, np.int64), np.empty(len(xyz), np.int64)
    span = _find_cells(np.ascontiguousarray(xyz), float(size), cells)
    if not span < MOST_VOXELS_ACROSS:
        raise InputError(f"the points span {span:.3g} voxels of {size:g}; at most {MOST_VOXELS_ACROSS:.3g} fit")
    merged = np.empty_like(cells)
    count = _merge_equal(cells, _morton_order(cells, int(span).bit_length()), merged, voxel_of_point)
    return Grid(merged[:count], voxel_of_point)


def _morton_order(cells: Ints, axis_bits: int) -> Ints:
    keys, point_bits = _morton_keys(cells), len(cells).bit_length()
    if axis_bits > _KEY_BITS:
        return np.lexsort((keys, _morton_keys(cells >> _KEY_BITS)))
    if 3 * axis_bits + point_bits > 63:
        return np.argsort(keys)
    keys <<= point_bits  # sorting keys that carry their point's number is three times as fast as argsort
    keys |= np.arange(len(keys))
    keys.sort()
    keys &= (1 << point_bits) - 1
    return keys


def _morton_keys(cells: Ints) -> Ints:
    keys = np.empty(len(cells), np.int64)
    _interleave(cells, keys)
    return keys


def voxel_means(grid: Grid, values: Floats) -> Floats:
    """The mean of N × C `values` over each voxel's points."""
    return group_means(values, grid.voxel_of_point, len(grid))


def group_means(values: Floats, group_of_point: Ints, groups: int) -> Floats:
    values = values.astype(np.result_type(values, np.float32), copy=False)
    means = np.zeros((groups, values.shape[1]), values.dtype)
    _take_means(_per_point(group_of_point, values), group_of_point, np.zeros(groups, np.int64), means)
    return means


def lowest_points(grid: Grid, values: Floats) -> Ints:
    """For each voxel, its point with the least of `values`."""
    return lowest_in_groups(values, grid.voxel_of_point, len(grid))


def lowest_in_groups(values: Floats, group_of_point: Ints, groups: int) -> Ints:
    lowest = np.full(groups, -1, np.int64)
    _find_lowest(_per_point(group_of_point, values), group_of_point, lowest)
    return lowest


def _per_point(group_of_point: Ints, values: Floats) -> Floats:
    """The kernels do not check bounds, so this is what keeps them inside `values`."""
    if len(values) != len(group_of_point):
        raise ValueError(f"there are {len(values)} rows of values for {len(group_of_point)} points")
    return np.ascontiguousarray(values)


@serial
def _find_cells(xyz: Floats, size: float, cells: Ints) -> float:
    """Returns how many voxels the points span."""
    low_x = low_y = low_z = np.inf
    high_x = high_y = high_z = -np.inf
    for point in range(len(xyz)):
        x, y, z = xyz[point, 0], xyz[point, 1], xyz[point, 2]
        low_x, low_y, low_z = min(low_x, x), min(low_y, y), min(low_z, z)
        high_x, high_y, high_z = max(high_x, x), max(high_y, y), max(high_z, z)
    corner = _aligned(low_x / size), _aligned(low_y / size), _aligned(low_z / size)
    for point in range(len(xyz)):
        for axis in range(3):
            cells[point, axis] = np.floor(xyz[point, axis] / size) - corner[axis]
    return max(0.0, high_x / size - corner[0], high_y / size - corner[1], high_z / size - corner[2])


@inner
def _aligned(voxels: float) -> Any:
    return np.floor(voxels / ALIGNMENT) * ALIGNMENT


@serial
def _interleave(cells: Ints, keys: Ints) -> None:
    for point in range(len(cells)):
        key = 0
        for axis in range(3):
            bits = cells[point, axis] & 0x1FFFFF
            bits = (bits | bits << 32) & 0x1F00000000FFFF
            bits = (bits | bits << 16) & 0x1F0000FF0000FF
            bits = (bits | bits << 8) & 0x100F00F00F00F00F
            bits = (bits | bits << 4) & 0x10C30C30C30C30C3
            bits = (bits | bits << 2) & 0x1249249249249249
            key |= bits << (2 - axis)
        keys[point] = key


@serial
def _merge_equal(cells: Ints, order: Ints, merged: Ints, voxel_of_point: Ints) -> int:
    count, i, j, k = 0, -1, -1, -1
    for point in order:
        count += (cells[point, 0] != i) | (cells[point, 1] != j) | (cells[point, 2] != k)
        i, j, k = cells[point, 0], cells[point, 1], cells[point, 2]
        merged[count - 1, 0], merged[count - 1, 1], merged[count - 1, 2] = i, j, k
        voxel_of_point[point] = count - 1
    return count


@serial
def _take_means(values: Array, voxel_of_point: Ints, counts: Ints, means: Floats) -> None:
    for point in range(len(values)):
        voxel = np.uint64(voxel_of_point[point])
        counts[voxel] += 1
        share = values.dtype.type(1 / counts[voxel])
        for column in range(values.shape[1]):  # a running mean is exact for duplicates
            means[voxel, column] += (values[point, column] - means[voxel, column]) * share


@serial
def _find_lowest(values: Floats, voxel_of_point: Ints, lowest: Ints) -> None:
    for point, voxel in enumerate(voxel_of_point):
        if lowest[voxel] < 0 or values[point] < values[lowest[voxel]]:
            lowest[voxel] = point
