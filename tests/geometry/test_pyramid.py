from itertools import product

import numpy as np
import pytest

from fewclick.geometry.pyramid import build_pyramid
from fewclick.geometry.voxels import voxelise


def scatter(points, low, high, seed=0):
    return np.random.default_rng(seed).uniform(low, high, (points, 3))


NOTHING = np.empty((0, 3))
BATCHES = {
    "dense": [scatter(400, 0, 7)],
    "sparse": [scatter(300, 0, 40)],
    "across the top split": [scatter(200, -3, 3)],
    "overlapping items": [scatter(150, 0, 6, 1), scatter(150, 0, 6, 2), scatter(60, 2, 20, 3)],
    "the same voxel in every item": [scatter(1, 0, 1)] * 3,
    "empty items": [NOTHING, scatter(50, 0, 5), NOTHING, NOTHING, scatter(50, 0, 5, 1), NOTHING],
    "only empty items": [NOTHING, NOTHING],
    "one voxel": [scatter(1, 37, 38)],
    "neighbours with no common ancestor but the root": [np.array([[63.0, 0, 0], [64, 1, 0]])],
    "a stray point": [np.vstack([scatter(100, 0, 5), [[3, -(2.0**35), 1]]])],
}


def voxels_of(storey):
    return [(item, *cell) for item, cell in zip(storey.items.tolist(), storey.cells.tolist(), strict=True)]


def parent_of(voxel):
    item, x, y, z = voxel
    return item, x // 2, y // 2, z // 2


@pytest.mark.parametrize("storeys", [1, 3, 12])
@pytest.mark.parametrize("batch", BATCHES)
def test_tables_against_a_dict(batch, storeys):
    grids = [voxelise(xyz, 1) for xyz in BATCHES[batch]]
    voxels = [(item, *cell) for item, grid in enumerate(grids) for cell in grid.cells.tolist()]
    table = np.array(voxels, np.int64).reshape(-1, 4)
    pyramid = build_pyramid(table[:, 1:].copy(), table[:, 0].copy(), storeys)
    assert len(pyramid) == storeys
    octants = list(product((0, 1), repeat=3))
    for storey in pyramid:
        assert voxels_of(storey) == voxels
        coarse = list(dict.fromkeys(map(parent_of, voxels)))
        row, coarse_row = ({voxel: at for at, voxel in enumerate(level)} for level in (voxels, coarse))
        assert storey.neighbours.tolist() == [
            [row.get((item, x + i, y + j, z + k), -1) for i, j, k in product((-1, 0, 1), repeat=3)]
            for item, x, y, z in voxels
        ]
        assert storey.children.tolist() == [
            [row.get((item, 2 * x + i, 2 * y + j, 2 * z + k), -1) for i, j, k in octants] for item, x, y, z in coarse
        ]
        assert storey.parents.tolist() == [
            [coarse_row[parent_of((item, x, y, z))] if (x % 2, y % 2, z % 2) == octant else -1 for octant in octants]
            for item, x, y, z in voxels
        ]
        voxels = coarse
