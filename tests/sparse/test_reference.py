"""The plain torch twin against dense convolution."""

import pytest
import torch
from torch.nn.functional import conv3d, conv_transpose3d

from fewclick.sparse import ops
from fewclick.sparse.topology import Topology


def places(level):
    return torch.from_numpy(level.items), *torch.from_numpy(level.cells).T


def dense(x, level, items, side):
    volume = x.new_zeros(items, side, side, side, x.shape[1]).index_put(places(level), x)
    return volume.permute(0, 4, 1, 2, 3)


def sample(volume, level):
    return volume.permute(0, 2, 3, 4, 1)[places(level)]


@pytest.mark.parametrize("counts", [(1,), (150,), (90, 0, 1, 120)])
@pytest.mark.parametrize("depth", [0, 1])
@pytest.mark.parametrize("kind", ["same", "down", "up"])
def test_against_dense_convolution(kind, depth, counts, make_grids, differentiate, assert_near):
    topology, side = Topology(make_grids(*counts), 3, "reference"), 12 >> depth
    fine, coarse = topology[depth], topology[depth + 1]
    source, target = {"same": (fine, fine), "down": (fine, coarse), "up": (coarse, fine)}[kind]
    edge = 3 if kind == "same" else 2

    def oracle(x, weight, residual):
        volume = dense(x, source, len(counts), side // 2 if kind == "up" else side)
        kernel = weight.view(edge, edge, edge, 3, 5).permute(4, 3, 0, 1, 2)
        if kind == "same":
            volume = conv3d(volume, kernel, padding=1)
        elif kind == "down":
            volume = conv3d(volume, kernel, stride=2)
        else:
            volume = conv_transpose3d(volume, kernel.transpose(0, 1), stride=2)
        return sample(volume, target) + residual

    def twin(x, weight, residual):
        return ops.convolve(x, weight, getattr(fine, kind), residual)

    inputs = torch.randn(len(source), 3), torch.randn(edge**3, 3, 5), torch.randn(len(target), 5)
    assert_near(*(differentiate(f, *inputs, dtype=torch.float64) for f in (twin, oracle)), 1e-12)
