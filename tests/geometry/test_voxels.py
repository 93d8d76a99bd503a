import numpy as np
import pytest

from fewclick.core.errors import InputError
from fewclick.geometry.voxels import MOST_VOXELS_ACROSS, lowest_points, voxel_means, voxelise


def morton_key(cell):
    """Interleaved bits, x highest, as a Python integer of any length."""
    return int("".join("".join(bits) for bits in zip(*(f"{value:048b}" for value in cell), strict=True)), 2)


def check_grid(xyz, size):
    grid, absolute = voxelise(xyz, size), np.floor(xyz.astype(np.float64) / size).astype(np.int64)
    corners = np.unique(absolute - grid.cells[grid.voxel_of_point], axis=0)
    assert len(corners) == 1
    assert len(grid) == len(np.unique(absolute, axis=0))
    assert grid.cells.min() >= 0
    keys = [morton_key(cell) for cell in grid.cells.tolist()]
    assert keys == sorted(set(keys))
    return grid, corners[0]


@pytest.mark.parametrize("origin", [(0, 0, 0), (-1, -1, -1), (-500.3, 7, -0.01), (637_000.25, 5_402_000.5, 312)])
@pytest.mark.parametrize("size", [0.02, 0.3, 50])
def test_points_land_in_their_voxels_in_morton_order(origin, size):
    check_grid(np.random.default_rng(0).uniform(0, 2, (600, 3)) + origin, size)


def test_a_point_on_a_border_belongs_to_the_upper_voxel():
    xyz = np.zeros((6, 3))
    xyz[:, 0] = -0.51, -0.5, -0.01, 0, 0.49, 0.5
    assert voxelise(xyz, 0.5).voxel_of_point.tolist() == [0, 1, 1, 2, 2, 3]


def test_pieces_of_one_scan_are_cut_alike_on_coarse_levels():
    xyz = np.random.default_rng(1).uniform(-90, 90, (400, 3))
    for piece in (xyz, xyz[xyz[:, 0] > 13], xyz[xyz[:, 1] > -31]):
        _, corner = check_grid(piece, 0.02)
        assert not (corner % 2**10).any()


def test_float32_and_strided_points():
    xyz = np.random.default_rng(2).normal(size=(300, 6))
    check_grid(xyz[::2, ::2], 0.3)
    check_grid(xyz[:, :3].astype(np.float32), 0.3)


def test_no_points():
    grid = voxelise(np.empty((0, 3)), 0.1)
    assert grid.cells.shape == (0, 3)
    assert grid.voxel_of_point.shape == (0,)
    assert voxel_means(grid, np.empty((0, 4))).shape == (0, 4)
    assert lowest_points(grid, np.empty(0)).shape == (0,)


@pytest.mark.parametrize("copies", [1, 5])
def test_one_place(copies):
    grid, _ = check_grid(np.tile([-3.0, 4.0, 0.0], (copies, 1)), 0.1)
    assert len(grid) == 1


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("distance", [2**21 - 4, 2**21, -(2**21), 2**30, -(2**39)])
def test_stray_points_beyond_one_morton_key(axis, distance):
    # The strays share their low bits with other points, and are shuffled among them.
    rng = np.random.default_rng(3)
    xyz = rng.integers(0, 4, (200, 3)) + 0.5
    xyz[rng.random(200) < 0.2, axis] += distance
    check_grid(xyz, 1)


@pytest.mark.parametrize("bits", [21, 40])
def test_every_bit_counts_in_the_order(bits):
    rng = np.random.default_rng(4)
    check_grid((rng.integers(0, 2**bits, (900, 3)) >> rng.integers(0, bits, (900, 1))).astype(float), 1)


def test_the_stated_limit():
    check_grid(np.array([[0, 0, 0], [0, MOST_VOXELS_ACROSS - 1, 0]], float), 1)
    for far in (MOST_VOXELS_ACROSS, 1e300):
        with pytest.raises(InputError, match="span"):
            voxelise(np.array([[0, 0, 0], [0, far, 0]], float), 1)


@pytest.mark.parametrize("size", [0, -0.1, np.nan, np.inf])
def test_a_size_that_is_no_length_is_refused(size):
    with pytest.raises(InputError, match="size"):
        voxelise(np.array([[0.0, 0, 0], [1, 2, 3]]), size)


@pytest.mark.parametrize("shape", [(5, 2), (5, 6), (3,)])
def test_points_need_three_coordinates(shape):
    with pytest.raises(ValueError, match="shape"):
        voxelise(np.zeros(shape), 0.1)


@pytest.fixture
def grid():
    return voxelise(np.random.default_rng(5).uniform(-1, 1, (700, 3)), 0.4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.uint8])
def test_means(grid, dtype):
    values = np.random.default_rng(6).uniform(0, 255, (700, 10)).astype(dtype)[:, ::2]
    expected = [values[grid.voxel_of_point == voxel].mean(axis=0, dtype=float) for voxel in range(len(grid))]
    means = voxel_means(grid, values)
    assert means.dtype == (np.float64 if dtype == np.float64 else np.float32)
    np.testing.assert_allclose(means, expected, rtol=10 * np.finfo(means.dtype).eps)


def test_the_mean_of_duplicates_is_exact(grid):
    values = np.random.default_rng(7).uniform(5e6, 6e6, (len(grid), 3))
    np.testing.assert_array_equal(voxel_means(grid, values[grid.voxel_of_point]), values)


def test_lowest_points_take_the_first_of_equals(grid):
    values = np.random.default_rng(8).integers(-2, 2, (700, 3)).astype(float)[:, 2]
    members = [np.flatnonzero(grid.voxel_of_point == voxel) for voxel in range(len(grid))]
    assert lowest_points(grid, values).tolist() == [points[values[points].argmin()] for points in members]


@pytest.mark.parametrize("points", [699, 701])
def test_values_need_one_row_a_point(grid, points):
    with pytest.raises(ValueError, match="700"):
        voxel_means(grid, np.zeros((points, 2)))
    with pytest.raises(ValueError, match="700"):
        lowest_points(grid, np.zeros(points))
