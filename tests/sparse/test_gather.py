"""`gather_sum` against a dense matrix product."""

import pytest
import torch

from fewclick.sparse.ops import gather_sum
from fewclick.sparse.topology import Neighbours

both_backends = pytest.mark.parametrize("backend", ["cpu", "reference"])


def make_neighbours(voxels, k, backend):
    """Any rows at all, with repeats and gaps."""
    rows = torch.randint(max(voxels, 1), (voxels, k), dtype=torch.int32).masked_fill(torch.rand(voxels, k) < 0.2, -1)
    return Neighbours(rows, torch.ones(voxels, k), backend)


@pytest.fixture
def compare(differentiate, assert_near):
    def run(voxels, k, channels, backend):
        neighbours = make_neighbours(voxels, k, backend)
        values, weights = torch.randn(channels, voxels).T, torch.randn(k, voxels).T
        matrix = torch.zeros(voxels, voxels + 1).double().scatter_add(1, neighbours.rows.long() + 1, weights.double())
        found = differentiate(lambda v: gather_sum(v, neighbours, weights), values)
        assert_near(found, differentiate(lambda v: matrix[:, 1:] @ v, values, dtype=torch.float64))

    return run


@both_backends
@pytest.mark.parametrize(
    ("voxels", "k", "channels"), [(0, 4, 3), (1, 4, 3), (3, 16, 1), (50, 1, 2), (301, 16, 1), (301, 12, 20)]
)
def test_shapes(voxels, k, channels, backend, compare):
    compare(voxels, k, channels, backend)


@pytest.mark.parametrize("threads", [1, 2, 3, 12])
@pytest.mark.parametrize("voxels", [2, 301])
def test_threads(voxels, threads, compare, use_threads):
    use_threads(threads)
    compare(voxels, 8, 13, "cpu")


@both_backends
def test_weights_are_constants(backend):
    weights = torch.rand(9, 4, dtype=torch.float64, requires_grad=True)
    out = gather_sum(torch.randn(9, 3, requires_grad=True), make_neighbours(9, 4, backend), weights)
    out.sum().backward()
    assert out.dtype == torch.float32
    assert weights.grad is None


def test_repeat_runs_are_bit_identical(use_threads, differentiate):
    use_threads(3)
    neighbours, values, weights = make_neighbours(5000, 16, "cpu"), torch.randn(5000, 13), torch.randn(5000, 16)
    first, *others = (differentiate(lambda v: gather_sum(v, neighbours, weights), values) for _ in range(3))
    assert all(all(map(torch.equal, first, other)) for other in others)


@both_backends
@pytest.mark.parametrize(
    ("values", "weights", "blamed"),
    [((8, 3), (9, 4), "values"), ((9,), (9, 4), "values"), ((9, 3), (9, 1), "weights"), ((9, 3), (8, 4), "weights")],
)
def test_wrong_shapes_are_refused(values, weights, blamed, backend):
    with pytest.raises(ValueError, match=blamed):
        gather_sum(torch.zeros(values), make_neighbours(9, 4, backend), torch.zeros(weights))
