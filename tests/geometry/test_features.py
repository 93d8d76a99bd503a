import numpy as np
import pytest

from fewclick import Cloud
from fewclick.geometry.heights import HEIGHT_COLUMNS, describe_heights
from fewclick.geometry.knn import nearest_neighbours
from fewclick.geometry.patches import build_patches
from fewclick.geometry.scale import suitable_voxel_size
from fewclick.geometry.scene import Sampling
from fewclick.geometry.shape import SHAPE_COLUMNS, describe_shape, neighbour_moments
from fewclick.geometry.signals import note_signals, shared_signals


def offered_signals(cloud):
    offer = {}
    for half in (slice(len(cloud) - 3), slice(-3, None)):
        note_signals(offer, cloud.part(half), len(cloud))
    return offer


def test_shape_matches_numpy_eigenvectors():
    rng = np.random.default_rng(0)
    xyz, values = (rng.random((400, 3)) * [9, 9, 2]).astype(np.float32), rng.random((400, 2), np.float32)
    neighbours = nearest_neighbours(xyz, 15)[0]
    around = np.column_stack([np.arange(400), neighbours])
    roots, vectors = np.linalg.eigh([np.cov(xyz[rows].T) for rows in around])
    low, middle, high = np.sqrt(roots).T
    columns, normals = describe_shape(xyz, neighbours, 1)
    expected = {
        "linear": 1 - middle / high,
        "planar": (middle - low) / high,
        "rough": np.sqrt(low / high),
        "level": abs(vectors[:, 2, 0]),
        "upright": abs(vectors[:, 2, 2]),
    }
    for name, column in expected.items():
        np.testing.assert_allclose(columns[:, SHAPE_COLUMNS.index(name)], column, atol=1e-3)
    np.testing.assert_allclose(abs((normals * vectors[:, :, 0]).sum(axis=1)), 1, atol=1e-4)
    moments = np.hstack([values[around].mean(axis=1), values[around].std(axis=1)])
    np.testing.assert_allclose(neighbour_moments(values, neighbours), moments, atol=1e-5)
    mirrored = np.ascontiguousarray(xyz[:, [1, 0, 2]])
    np.testing.assert_allclose(describe_shape(mirrored, neighbours, 1)[0], columns, atol=1e-3)


@pytest.mark.parametrize("slope", [0, np.tan(np.radians(30))])
def test_height_above_ground_on_a_hillside(slope):
    xyz = np.random.default_rng(0).random((20_000, 3), np.float32) * np.float32([150, 150, 0])
    roof = (abs(xyz[:, :2] - 75) < 12).all(axis=1)
    xyz[:, 2] = slope * xyz[:, 0] + 15 * roof
    above = np.sinh(describe_heights(xyz)[1][:, HEIGHT_COLUMNS.index("above ground")]) / 4
    np.testing.assert_allclose(above, 15 * roof, atol=0.3)


def test_voxel_size_is_the_fourth_neighbour_whatever_else_is_stored():
    xyz = np.random.default_rng(0).random((1500, 3)) * [20, 20, 0.1] + [5e5, 6e6, 0]
    expected = np.median(np.sort(np.linalg.norm(xyz[:, None] - xyz, axis=2), axis=1)[:, 4])
    for extra in (xyz[:0], xyz, np.zeros((5000, 3)), xyz[:1] + 1e5):
        assert suitable_voxel_size(np.vstack([xyz, extra])) == pytest.approx(expected, rel=0.01)
    assert suitable_voxel_size(np.ones((30, 3))) is None


def test_a_very_dense_wall_gets_larger_voxels():
    wall = np.random.default_rng(0).random((200_000, 3)) * [1, 0, 3]
    assert 3 / 128 <= suitable_voxel_size(wall) <= 1.25 * 3 / 128


def test_only_signals_that_every_scan_has_are_used(village, rebuilt):
    black = rebuilt(village, rgb=np.zeros((len(village), 3)))
    single = rebuilt(village, number_of_returns=np.ones(len(village)))
    assert shared_signals([offered_signals(village), offered_signals(single)]) == ("rgb", "intensity", "returns")
    assert shared_signals([offered_signals(village), offered_signals(black)]) == ("intensity", "returns")
    assert shared_signals([offered_signals(single)]) == ("rgb", "intensity")


def test_patches_are_few_and_pure(village, scene_of):
    scene = scene_of(village, Sampling(0.4, ("intensity", "returns")))
    patches = build_patches(scene)
    counts = np.zeros((len(patches), 256))
    np.add.at(counts, (patches.patch_of_site[scene.site_of_point], village.fields["classification"]), 1)
    assert len(patches) < len(scene) / 3
    assert counts.max(axis=1).sum() > 0.99 * len(village)
    assert np.isfinite(patches.features).all()


def test_storing_every_point_twice_changes_no_feature(scene_of):
    xyz = np.random.default_rng(0).random((3000, 3)) * [20, 20, 1]
    once, twice = (build_patches(scene_of(Cloud(own), Sampling(0.5, ()))) for own in (xyz, np.vstack([xyz, xyz])))
    np.testing.assert_allclose(twice.features, once.features, atol=1e-3)
