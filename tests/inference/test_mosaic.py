import numpy as np
import pytest

import fewclick
from fewclick.geometry.scene import Sampling
from fewclick.inference import mosaic, runs
from fewclick.inference.boxes import Box
from fewclick.inference.windows import find_rows
from fewclick.io import spill, streams


@pytest.fixture
def laid(monkeypatch):
    """A mosaic with voxels of a metre, in many chunks, of which only a sample is held."""
    monkeypatch.setattr(streams, "_CHUNK_POINTS", 30_000)
    monkeypatch.setattr(spill, "_IN_MEMORY_BYTES", 2_000_000)
    monkeypatch.setattr(mosaic, "_MOST_SAMPLE", 20_000)
    monkeypatch.setattr(mosaic, "_MOST_PART_POINTS", 70_000)

    def lay(xyz):
        whole = mosaic.Mosaic(Sampling(1.0, ()), fewclick.Classes.infer("ab"), len(xyz), spill.Scratch())
        whole.add(streams.open_stream(fewclick.Cloud(xyz)))
        return whole

    return lay


def plane(side):
    return np.random.default_rng(0).random((200_000, 3)) * [side, side, 0]


def test_tiles_follow_the_voxels_and_not_the_points(laid):
    dense, sparse = laid(plane(150)), laid(plane(2000))
    assert (len(dense.tiles(50_000)), len(sparse.tiles(50_000))) == (1, 5)
    for own in (dense, sparse):
        expected = len(own.window(Box()).scene) + 200_000 / runs.POINTS_A_VOXEL
        assert own.voxels_in(Box()) == pytest.approx(expected, rel=0.05)


def test_a_window_in_parts_has_the_voxels_of_all_its_points(laid):
    xyz = plane(150) + np.array([1000, 2000, 30])
    whole = laid(xyz)
    voxels, window = whole.in_voxels(xyz), whole.window(Box())
    assert np.abs(np.quantile(voxels, 0.5, axis=0, method="inverted_cdf")).max() < 0.001
    _, sites, counts = np.unique(np.floor(voxels[window.rows]), axis=0, return_inverse=True, return_counts=True)
    means = np.column_stack([np.bincount(sites, along) / counts for along in voxels[window.rows].T])
    np.testing.assert_allclose(window.scene.xyz[window.scene.site_of_point], means[sites], atol=1e-4)
    assert np.array_equal(window.scene.point_counts[window.scene.site_of_point], counts[sites])
    rows = np.array([0, 29_999, 30_000, 199_999])
    assert np.array_equal(whole.places_of(rows), voxels[rows])


def test_rows_are_found_among_others_with_the_same_last_bits():
    rows = np.random.default_rng(0).permutation(1000) << 17
    places, found = find_rows(rows, np.array([3, 5 << 17, 700 << 17, 2000 << 17]))
    assert (rows[places].tolist(), found.tolist()) == ([5 << 17, 700 << 17], [1, 2])
