"""These tests run on the GPU if there is one. Otherwise Triton interprets the kernels, with every access checked."""

import os
from importlib.util import find_spec

import numpy as np
import pytest
import torch

ON_GPU = torch.cuda.is_available()
if not ON_GPU:
    os.environ["TRITON_INTERPRET"] = "1"  # read when Triton is first imported


@pytest.fixture
def device(monkeypatch):
    """Where the Triton kernels run."""
    if not find_spec("triton"):
        pytest.skip("Triton is not installed")
    torch.manual_seed(0)
    if ON_GPU:
        return torch.device("cuda", 0)
    _check_accesses(monkeypatch)
    return torch.device("cpu")


def _check_accesses(monkeypatch):
    """The interpreter follows any pointer, and runs programs in turn. A GPU would crash, or race."""
    from triton.runtime import interpreter

    builder, executor, spans, written = interpreter.InterpreterBuilder, interpreter.GridExecutor, [], []
    launch, load, store = executor.__call__, builder.create_masked_load, builder.create_masked_store

    def checked_launch(self, *arguments, **named):
        tensors = [own for own in arguments if isinstance(own, torch.Tensor) and own.numel()]
        spans[:] = [(own.data_ptr(), own.data_ptr() + own.nbytes) for own in tensors]
        written.clear()
        launch(self, *arguments, **named)
        addresses = np.concatenate(written)
        assert len(np.unique(addresses)) == len(addresses), "two threads write to one place"

    def inside(pointers, mask):
        addresses = pointers.data[np.broadcast_to(mask.data != 0, pointers.data.shape)]
        if len(addresses):
            low, high = addresses.min(), addresses.max()
            assert any(first <= low and high < end for first, end in spans), "an access leaves its tensor"
        return addresses

    def checked_load(self, pointers, mask, *rest):
        inside(pointers, mask)
        return load(self, pointers, mask, *rest)

    def checked_store(self, pointers, value, mask, *rest):
        written.append(inside(pointers, mask))
        return store(self, pointers, value, mask, *rest)

    monkeypatch.setattr(executor, "__call__", checked_launch)
    monkeypatch.setattr(builder, "create_masked_load", checked_load)
    monkeypatch.setattr(builder, "create_masked_store", checked_store)


@pytest.fixture
def scale():
    """How many times larger the inputs can be than the interpreter has time for."""
    return 300 if ON_GPU else 1


@pytest.fixture
def make_pieces(scale):
    """Clouds with about one point in two voxels, around the origin."""

    def make(*counts, grown=True):
        rng, sizes = np.random.default_rng(0), [count * (scale if grown and count > 20 else 1) for count in counts]
        return [(rng.uniform(-0.5, 0.5, (size, 3)) * (2 * size) ** (1 / 3)).astype(np.float32) for size in sizes]

    return make
