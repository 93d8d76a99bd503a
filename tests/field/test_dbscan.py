import tracemalloc

import numpy as np
import pytest
from scipy.spatial import KDTree
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score

from fewclick import InputError
from fewclick.field.dbscan import dbscan


def one_group(xyz, radius, least):
    return dbscan(xyz, np.zeros(len(xyz), int), radius, least)


def assert_like_scikit_learn(xyz, ours, radius, least):
    theirs = DBSCAN(radius, min_samples=least, algorithm="kd_tree").fit(xyz)
    core = theirs.core_sample_indices_
    assert np.array_equal(ours < 0, theirs.labels_ < 0)
    assert adjusted_rand_score(ours[core], theirs.labels_[core]) == 1
    if len(core):
        assert np.array_equal(ours[ours >= 0], ours[core][KDTree(xyz[core]).query(xyz[ours >= 0])[1]])


@pytest.mark.parametrize("seed", range(24))
def test_clusters_are_scikit_learns_and_border_points_join_the_nearest_core(seed):
    rng = np.random.default_rng(seed)
    spreads = rng.choice([0.002, 0.02, 0.08], (12, 1, 3))
    blobs = rng.random((12, 1, 3)) * 0.5 + spreads * rng.normal(size=(12, 120, 3))
    xyz = np.vstack([*blobs, rng.random((200, 3))]) + rng.choice([0, -3, 6e6], 3)
    radius, least = rng.uniform(0.01, 0.08), int(rng.choice([1, 2, 5, 10, 40]))
    assert_like_scikit_learn(xyz, one_group(xyz, radius, least), radius, least)


def test_groups_are_clustered_apart_and_numbered_without_gaps():
    rng = np.random.default_rng(0)
    xyz, groups = rng.random((6000, 3)) * [1, 1, 0.1], rng.choice([-1, 0, 3], 6000)
    clusters = dbscan(xyz, groups, 0.04, 6)
    for group in (0, 3):
        assert_like_scikit_learn(xyz[groups == group], clusters[groups == group], 0.04, 6)
    assert (clusters[groups < 0] == -1).all()
    assert not set(clusters[groups == 0]) & set(clusters[groups == 3]) - {-1}
    assert np.array_equal(np.unique(clusters), np.arange(-1, clusters.max() + 1))


@pytest.mark.parametrize(("gap", "clusters"), [(0.0499, 1), (0.0501, 2)])
def test_dense_tilted_sheets_join_only_within_the_radius_in_little_memory(gap, clusters):
    turn = np.linalg.qr(np.random.default_rng(1).normal(size=(3, 3)))[0]
    sheet = np.random.default_rng(0).random((50_000, 3)) * [0.2, 0.2, 0]
    xyz = np.vstack([sheet, sheet + np.array([0, 0, gap])]) @ turn
    one_group(xyz[:20], 0.05, 10)
    tracemalloc.start()
    found = one_group(xyz, 0.05, 10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert set(found) == set(range(clusters))
    assert peak < 200 * len(xyz)  # each point has about 10,000 neighbours


def test_copies_strays_and_empty_input():
    xyz = np.repeat([[0, 0, 0], [0.049, 0, 0], [0.1, 0, 0], [1e8, -1e8, 1e8]], [5000, 5000, 5000, 1], axis=0)
    assert one_group(xyz, 0.05, 10)[[0, 5000, 10_000, -1]].tolist() == [0, 0, 1, -1]
    assert len(one_group(np.empty((0, 3)), 0.05, 10)) == 0


def test_more_cells_than_a_key_holds_are_refused():
    with pytest.raises(InputError, match="radius is far too small"):
        one_group(np.random.default_rng(0).random((700_000, 3)) * 1e4, 1e-5, 10)
