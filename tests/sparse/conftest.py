import numba
import numpy as np
import pytest
import torch

from fewclick.geometry.voxels import voxelise
from fewclick.sparse.cpu import convolution, gather, norm


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture
def make_grids():
    """Grids with exactly these numbers of voxels, which fill about a third of one and the same cube."""

    def make(*counts):
        rng, side = np.random.default_rng(0), 2 + int((3 * max(counts)) ** (1 / 3))
        cube = np.argwhere(np.ones((side,) * 3)) + 0.5
        return [voxelise(rng.permutation(cube)[:count], 1) for count in counts]

    return make


@pytest.fixture
def use_threads(monkeypatch):
    """Cuts the kernels' work for so many threads, even where the host has fewer to run it."""
    before = numba.get_num_threads()

    def use(threads):
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
        for module in (convolution, gather, norm):
            monkeypatch.setattr(module, "thread_count", lambda: threads)

    yield use
    numba.set_num_threads(before)


@pytest.fixture
def differentiate():
    """A function's value, then its gradient for each input, under a fixed random weighting of the outputs."""

    def run(function, *inputs, dtype=torch.float32):
        leaves = [tensor.detach().to(dtype).requires_grad_() for tensor in inputs]
        out = function(*leaves)
        # Transposed, so that the gradient arrives non-contiguous.
        upstream = torch.randn(out.shape[::-1], generator=torch.Generator().manual_seed(1)).T.to(dtype)
        return [out.detach(), *torch.autograd.grad(out, leaves, upstream)]

    return run


@pytest.fixture
def assert_near():
    """Compares lists of tensors, relative to the largest value of each, since sums cancel."""

    def check(found, expected, tolerance=1e-5):
        for one, other in zip(found, expected, strict=True):
            size = max(1, float(other.abs().max())) if other.numel() else 1
            torch.testing.assert_close(one.double(), other.double(), rtol=0, atol=tolerance * size)

    return check
