"""A small job whose results on a device are compared with the CPU's, before the device is trusted with real work."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from fewclick.sparse import plain
from fewclick.sparse.topology import Level, voxelise_batch

if TYPE_CHECKING:
    from fewclick.sparse.ops import ConvKernels, GatherKernels

_HOST = torch.device("cpu")
_SHAPES = (32, 16), (21, 48)
_NEIGHBOURS = 8
_TOLERANCE = 2e-2  # of the largest value. bfloat16 costs a fifth of it; a missing term, ten times as much.


def try_plain(device: torch.device) -> None:
    """Raises whatever goes wrong."""
    _compare(_results(_level(device, False), plain, plain, plain))


def try_triton(device: torch.device) -> None:
    """Raises whatever goes wrong."""
    from fewclick.sparse.gpu import gather
    from fewclick.sparse.gpu.convolution import Convolution

    _compare(_results(_level(device, True), Convolution(halved=False), Convolution(halved=True), gather))


def _compare(results: Iterator[tuple[str, Tensor]]) -> None:
    expected = _results(_level(_HOST, False), plain, plain, plain)
    for (name, found), (_, right) in zip(results, expected, strict=True):
        allowed = _TOLERANCE * float(right.abs().max()) if right.is_floating_point() else 0
        if found.shape != right.shape or not (found.cpu() - right).abs().max() <= allowed:
            raise RuntimeError(f"in a trial, its {name} differed from the CPU's")


def _level(device: torch.device, with_triton: bool) -> Level:
    pieces = list(np.random.default_rng(0).uniform(-2, 3, (2, 50, 3)).astype(np.float32))
    level: Level = voxelise_batch(pieces, 1, 1, "triton" if with_triton else "reference", device).topology[0]
    return level


def _results(
    level: Level, predicting: "ConvKernels", training: "ConvKernels", gathering: "GatherKernels"
) -> Iterator[tuple[str, Tensor]]:
    """Tables come first, so that no kernel follows a wrong one out of its arrays."""
    links, rng = level.same.forward, np.random.default_rng(0)

    def random(*shape: int) -> Tensor:
        return torch.from_numpy(rng.standard_normal(shape, np.float32)).to(links.table.device)

    for own in (links, level.down.forward, level.up.forward):
        yield "neighbour tables", own.table
    nearest = level.nearest(_NEIGHBOURS)
    yield "nearest neighbours", nearest.rows
    for inputs, outputs in _SHAPES:
        x, grad, weight = random(len(level), inputs), random(len(level), outputs), random(27, inputs, outputs)
        yield "convolution", predicting.convolve(x, weight, links, False, None)
        yield "convolution", training.convolve(x, weight, links, False, grad)
        yield "input gradient", training.convolve(grad, weight.mT, links, True, None)
        yield "weight gradient", training.weight_gradient(x, grad, links)
    for operation in (gathering.gather_sum, gathering.scatter_sum):
        yield "sums over neighbours", operation(x, nearest.links, nearest.inverse_square)
