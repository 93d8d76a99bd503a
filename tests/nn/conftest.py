import numpy as np
import pytest
import torch

from fewclick.nn import voxelise


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture
def make_grids():
    """Grids with exactly these numbers of voxels, all in one cube."""

    def make(*counts, side=5):
        rng, cube = np.random.default_rng(0), np.argwhere(np.ones((side,) * 3)) + 0.5
        return [voxelise(rng.permutation(cube)[:count], 1) for count in counts]

    return make


@pytest.fixture
def with_gradients():
    """A result, then its gradient for each leaf, under a fixed random weighting of the result."""

    def run(out, *leaves):
        upstream = torch.randn(out.shape, generator=torch.Generator().manual_seed(1)).to(out.dtype)
        return [out.detach(), *torch.autograd.grad(out, leaves, upstream)]

    return run


@pytest.fixture
def assert_near():
    """Compares lists of tensors, relative to the largest value of each, since sums cancel."""

    def check(found, expected, tolerance=2e-5):
        for one, other in zip(found, expected, strict=True):
            size = max(1, float(other.abs().max())) if other.numel() else 1
            torch.testing.assert_close(one.double(), other.double(), rtol=0, atol=tolerance * size)

    return check
