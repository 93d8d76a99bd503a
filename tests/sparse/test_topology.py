import numpy as np
import torch

from fewclick.geometry.voxels import voxelise
from fewclick.sparse.topology import Links, Topology


def test_rows_follow_the_order_of_the_grids(make_grids):
    grids = make_grids(30, 0, 1, 20)
    topology = Topology(grids, 6)
    assert len(topology) == len(list(topology)) == 6
    assert topology[0].items.tolist() == [0] * 30 + [2] + [3] * 20
    np.testing.assert_array_equal(topology[0].cells, np.vstack([grid.cells for grid in grids]))
    assert topology[-1].items.tolist() == [0, 2, 3]


def test_plans_and_neighbours_are_made_once(make_grids):
    links, level = Links(torch.zeros(2, 8)), Topology(make_grids(30), 1)[0]
    assert links.plan(torch.clone) is links.plan(torch.clone)
    assert links.plan(len) == 2
    assert level.nearest(4) is level.nearest(4)
    assert level.nearest(5).rows.shape == (30, 5)


def test_neighbours_and_their_weights():
    line, alone = np.array([[0.0, 0, 0], [2, 0, 0], [6, 0, 0]]), np.zeros((1, 3))
    neighbours = Topology([voxelise(line, 1), voxelise(alone, 1)], 2)[1].nearest(3)
    assert neighbours.rows.tolist() == [[1, 2, -1], [0, 2, -1], [1, 0, -1], [-1, -1, -1]]
    assert neighbours.squared_distances[:3].tolist() == [[1, 9, np.inf], [1, 4, np.inf], [4, 9, np.inf]]
    assert neighbours.found.tolist() == [[1, 1, 0]] * 3 + [[0, 0, 0]]
    assert neighbours.equal.tolist() == [[0.5, 0.5, 0]] * 3 + [[0, 0, 0]]
    expected = torch.tensor([[0.9, 0.1, 0], [0.8, 0.2, 0], [9 / 13, 4 / 13, 0], [0, 0, 0]])
    torch.testing.assert_close(neighbours.inverse_square, expected)


def test_weights_stay_finite_in_clusters_too_far_apart_for_float32():
    xyz = np.random.default_rng(0).uniform(0, 4, (90, 3))
    xyz[:30] += 2**30
    weights = Topology([voxelise(xyz, 1)], 1)[0].nearest(8).inverse_square
    torch.testing.assert_close(weights.sum(dim=1), torch.ones(len(weights)))
