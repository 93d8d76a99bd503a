"""The kernels in plain torch, for a GPU without Triton.

`reference` launches several small operations for each kernel offset, which leaves a GPU idle. Here all offsets are
gathered side by side, a bounded number of rows at a time, for one large product.
"""

from collections.abc import Iterator

import torch
from torch import Tensor

from fewclick.sparse import reference
from fewclick.sparse.rows import sum_rows
from fewclick.sparse.topology import Links

_VALUES_AT_ONCE = 1 << 25


def _gathered(x: Tensor, links: Links) -> Iterator[tuple[slice, Tensor]]:
    """Runs of output rows, each with its inputs as rows × (offsets · channels)."""
    padded = torch.nn.functional.pad(x, (0, 0, 0, 1))  # so that row −1 is zeros
    run = max(1, _VALUES_AT_ONCE // (links.table.shape[1] * x.shape[1]))
    for first in range(0, len(links.table), run):
        yield slice(first, first + run), padded[links.table[first : first + run]].flatten(1)


def convolve(x: Tensor, weight: Tensor, links: Links, mirrored: bool, residual: Tensor | None) -> Tensor:
    matrix = (weight.flip(0) if mirrored else weight).flatten(0, 1)
    out = x.new_zeros(len(links.table), weight.shape[2]) if residual is None else residual.clone()
    for rows, inputs in _gathered(x, links):
        out[rows].addmm_(inputs, matrix)
    return out


def weight_gradient(x: Tensor, grad: Tensor, links: Links) -> Tensor:
    total = x.new_zeros(links.table.shape[1], x.shape[1], grad.shape[1])
    for rows, inputs in _gathered(x, links):
        total.flatten(0, 1).addmm_(inputs.T, grad[rows])
    return total


def gather_sum(values: Tensor, links: Links, weights: Tensor) -> Tensor:
    return reference.gather_sum(values, links.table, weights)


def scatter_sum(grad: Tensor, links: Links, weights: Tensor) -> Tensor:
    shares = (weights * (links.table >= 0))[:, :, None] * grad[:, None]
    return sum_rows(shares.flatten(0, 1), links.table.clamp(min=0).flatten(), len(grad))
