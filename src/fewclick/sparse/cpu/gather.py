"""Weighted sums over each voxel's nearest neighbours."""

import numpy as np
import torch
from torch import Tensor

from fewclick.core.arrays import Floats, Ints
from fewclick.geometry.jit import prange, thread_count, threaded
from fewclick.sparse.topology import Links

_MOST_COPIES = 8


def gather_sum(values: Tensor, links: Links, weights: Tensor) -> Tensor:
    out = torch.empty_like(values)
    _gather(values.numpy(), links.table.numpy(), weights.numpy(), out.numpy())
    return out


def scatter_sum(grad: Tensor, links: Links, weights: Tensor) -> Tensor:
    # Each thread scatters into a copy of its own, which keeps the order of the sums fixed.
    copies = grad.new_zeros(min(thread_count(), _MOST_COPIES), *grad.shape)
    _scatter(grad.numpy(), links.table.numpy(), weights.numpy(), copies.numpy())
    return copies.sum(dim=0)


@threaded
def _gather(values: Floats, rows: Ints, weights: Floats, out: Floats) -> None:
    for voxel in prange(len(rows)):
        for channel in range(values.shape[1]):
            out[voxel, channel] = 0
        for rank in range(rows.shape[1]):
            row, weight = rows[voxel, rank], weights[voxel, rank]
            if row >= 0:
                for channel in range(values.shape[1]):
                    out[voxel, channel] += weight * values[row, channel]


@threaded
def _scatter(grad: Floats, rows: Ints, weights: Floats, copies: Floats) -> None:
    share = -(-len(rows) // len(copies))
    for copy in prange(len(copies)):
        out, first = copies[copy], int(np.int64(copy)) * share
        for voxel in range(first, min(first + share, len(rows))):
            for rank in range(rows.shape[1]):
                row, weight = rows[voxel, rank], weights[voxel, rank]
                if row >= 0:
                    for channel in range(grad.shape[1]):
                        out[row, channel] += weight * grad[np.uint64(voxel), channel]
