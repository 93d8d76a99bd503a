import numpy as np
import pytest
from scipy.spatial import KDTree

from fewclick.geometry import knn
from fewclick.geometry.knn import nearest_neighbours
from fewclick.geometry.voxels import voxelise


def brute_force(xyz, k, groups=None):
    squared = ((xyz[:, None].astype(float) - xyz) ** 2).sum(axis=2)
    np.fill_diagonal(squared, np.inf)
    if groups is not None:
        squared[groups[:, None] != groups] = np.inf
    squared = np.pad(squared, ((0, 0), (0, k)), constant_values=np.inf)
    rows = squared.argsort(axis=1, kind="stable")[:, :k]
    squared = np.take_along_axis(squared, rows, axis=1)
    return np.where(np.isinf(squared), -1, rows), squared


def check_exactly(xyz, k, groups=None):
    for found, expected in zip(nearest_neighbours(xyz, k, groups), brute_force(xyz, k, groups), strict=True):
        assert found.shape == (len(xyz), k)
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("k", [1, 16, 40])
@pytest.mark.parametrize("in_order", [True, False])
def test_against_scipy(k, in_order):
    xyz = (np.random.default_rng(0).normal(size=(3000, 3)) * [5, 3, 0.2]).astype(np.float32)
    if in_order:
        xyz = xyz[voxelise(xyz, 0.01).voxel_of_point.argsort()]
    distances, expected = KDTree(xyz).query(xyz, k + 1)
    rows, squared = nearest_neighbours(xyz, k)
    np.testing.assert_allclose(squared, distances[:, 1:] ** 2, rtol=1e-5)
    np.testing.assert_allclose(((xyz[rows] - xyz[:, None]) ** 2).sum(axis=2), squared, rtol=1e-5)
    assert (rows == expected[:, 1:]).mean() > 0.999  # float32 may swap two that are almost equally far


@pytest.mark.parametrize("k", [1, 4, 16, 33])
def test_ties_go_to_the_lower_number(k):
    rng = np.random.default_rng(1)
    cells = voxelise(rng.uniform(0, 9, (1200, 3)), 1).cells
    check_exactly(cells, k)
    check_exactly(rng.permutation(cells), k)


@pytest.mark.parametrize("places", [1, 3])
def test_duplicates_are_neighbours_but_a_point_is_not_its_own(places):
    check_exactly(np.random.default_rng(2).integers(0, places, (150, 3)).astype(float), 8)


@pytest.mark.parametrize("points", [0, 1, 2, 15, 16, 17, 18, 32, 33, 257])
@pytest.mark.parametrize("k", [0, 1, 16])
def test_few_points_and_part_filled_leaves(points, k):
    check_exactly(np.random.default_rng(points).integers(-20, 20, (points, 3)), k)


@pytest.mark.parametrize("shuffled", [False, True])
def test_groups_in_one_place_do_not_meet(shuffled):
    rng = np.random.default_rng(3)
    groups = np.repeat([0, 1, 2, 4, 150, 100_000, 100_001], [120, 1, 5, 40, 17, 3, 30])
    check_exactly(rng.integers(0, 7, (len(groups), 3)), 8, rng.permutation(groups) if shuffled else groups)


def test_a_far_point_of_the_same_group_is_in_reach():
    check_exactly(np.array([[0, 0, 0], [2**39, 0, 0], [1, 0, 0]]), 2, np.array([0, 0, 1]))


def test_cells_that_float32_cannot_count():
    # One stray point at the origin of a map puts all the others this far from their grid's corner.
    rng = np.random.default_rng(4)
    cells, groups = rng.integers(0, 9, (200, 3)), np.repeat([0, 2], 100)
    cells[1:100] += [31_850_001, 270_100_003, 0]
    for found, expected in zip(nearest_neighbours(cells, 6, groups), brute_force(cells, 6, groups), strict=True):
        np.testing.assert_array_equal(found[1:], expected[1:])


@pytest.mark.parametrize("threads", [1, 2, 3, 7])
def test_any_number_of_threads(threads, monkeypatch):
    monkeypatch.setattr(knn, "thread_count", lambda: threads)
    check_exactly(voxelise(np.random.default_rng(threads).uniform(0, 14, (1100, 3)), 1).cells, 5)
