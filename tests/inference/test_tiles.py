import numpy as np
import pytest

from fewclick.geometry.patches import build_patches
from fewclick.inference.inputs import Inputs
from fewclick.inference.tiles import cut_tiles, network_probabilities


@pytest.mark.parametrize("seed", range(5))
def test_tiles_own_each_point_once_and_hold_its_surroundings(seed):
    xyz = np.random.default_rng(seed).random((500, 3)) * [30, 20, 3]
    xyz[:300, 0] = 0  # more than half on the cutting plane
    owned = []
    for rows, own in cut_tiles(xyz, 2.0, 40):
        assert 0 < own.sum() <= 40
        near = (abs(xyz[:, None] - xyz[rows[own]]).max(axis=2) <= 2).any(axis=1)
        assert set(np.flatnonzero(near)) <= set(rows)
        owned += rows[own].tolist()
    assert sorted(owned) == list(range(500))


def test_tiles_leave_no_seam(small_model, village, scene_of):
    inputs = Inputs.of_patches(build_patches(scene_of(village, small_model.sampling)))
    wide = Inputs(inputs.xyz * np.float32([6, 1, 1]), inputs.features)  # longer than two margins
    network = small_model.network.build("auto")
    whole, tiled = (network_probabilities(network, wide, most) for most in (len(wide), len(wide) // 3))
    np.testing.assert_allclose(tiled, whole, atol=1e-4)
