"""Sparse convolution on the CPU.

Output rows are cut into blocks that one thread owns, so nothing is locked and sums have a fixed order. Voxels are
in Morton order, so a block's inputs stay in cache while every kernel offset visits them. Meanwhile the thread
prefetches its next block, a slice at each offset.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fewclick.core.arrays import Floats, Ints
from fewclick.geometry.jit import prange, thread_count, threaded
from fewclick.geometry.simd import LANES
from fewclick.sparse.cpu.tiles import PAIRS_AHEAD, correlate_pairs, multiply_pairs, prefetch_slice
from fewclick.sparse.topology import Links

_MOST_BLOCK_ROWS = 512
_PAIRS_IN_CACHE = 64
_NO_RESIDUAL = np.empty((0, 0), np.float32)


class _Pairs(NamedTuple):
    """(input row, output row) of block b and offset k are `pairs[bounds[b, k] : bounds[b, k + 1]]`."""

    pairs: Ints
    bounds: Ints
    block_rows: int
    threads: int


def _pair_up(table: Tensor) -> _Pairs:
    (rows, offsets), threads = table.shape, thread_count()
    blocks = max(1, -(-rows // (_MOST_BLOCK_ROWS * threads))) * threads
    pairs = np.empty((rows * offsets + blocks + PAIRS_AHEAD, 2), np.int32)
    bounds, block_rows = np.empty((blocks, offsets + 1), np.int64), -(-rows // blocks)
    _fill_pairs(table.numpy(), pairs, bounds, block_rows)
    return _Pairs(pairs, bounds, block_rows, threads)


def _whole_vectors(channels: int) -> int:
    return -(-channels // LANES) * LANES


def _widen(x: Tensor) -> Floats:
    """Contiguous, with zeros added to make the last axis whole vectors."""
    extra = -x.shape[-1] % LANES
    return (torch.nn.functional.pad(x, (0, extra)) if extra else x).contiguous().numpy()


def convolve(x: Tensor, weight: Tensor, links: Links, mirrored: bool, residual: Tensor | None) -> Tensor:
    outputs = weight.shape[2]
    out = x.new_empty(links.table.shape[0], _whole_vectors(outputs))
    initial = _NO_RESIDUAL if residual is None else _widen(residual)
    _convolve(x.numpy(), _widen(weight), mirrored, initial, out.numpy(), *links.plan(_pair_up))
    return out if out.shape[1] == outputs else out[:, :outputs].contiguous()


def weight_gradient(x: Tensor, grad: Tensor, links: Links) -> Tensor:
    # Either operand can fill the vector lanes; take the one that leaves fewer of them empty.
    swap = grad.shape[1] * _whole_vectors(x.shape[1]) < x.shape[1] * _whole_vectors(grad.shape[1])
    scalars, vectors = (grad, x) if swap else (x, grad)
    pairs, bounds, _, threads = links.plan(_pair_up)
    shape = links.table.shape[1], scalars.shape[1], _whole_vectors(vectors.shape[1])
    # With many voxels each thread sums its own blocks; with few, copies of the weight would cost more than the sums.
    copies = threads if grad.shape[0] * 4 > threads * shape[0] * shape[1] else 1
    sums = x.new_empty(copies, *shape)
    _correlate(scalars.numpy(), _widen(vectors), sums.numpy(), pairs, bounds, int(swap), threads)
    total = sums.sum(dim=0) if copies > 1 else sums[0]
    if shape[2] != vectors.shape[1]:
        total = total[:, :, : vectors.shape[1]]
    return total.mT if swap else total


@threaded
def _fill_pairs(table: Ints, pairs: Ints, bounds: Ints, block_rows: int) -> None:
    rows, offsets = table.shape
    for block in prange(len(bounds)):
        first = min(np.int64(block) * block_rows, rows)
        at = first * offsets + np.int64(block)  # one spare pair a block, since every row is written before it counts
        for offset in range(offsets):
            bounds[block, offset] = at
            for row in range(first, min(first + block_rows, rows)):
                source = table[np.uint64(row), offset]
                pairs[np.uint64(at), 0], pairs[np.uint64(at), 1] = source, row
                at += source >= 0
        bounds[block, offsets] = at


@threaded
def _convolve(
    x: Floats, weight: Floats, mirrored: bool, initial: Floats, out: Floats,
    pairs: Ints, bounds: Ints, block_rows: int, threads: int,
) -> None:  # fmt: skip
    width, flat_initial, flat_out = out.shape[1], initial.reshape(-1), out.reshape(-1)
    for thread in prange(threads):
        for block in range(thread, len(bounds), threads):
            first, last = block * block_rows * width, (block + 1) * block_rows * width
            own, given = flat_out[first:last], flat_initial[first:last]
            if len(given):
                for at in range(len(own)):
                    own[at] = given[at]
            else:
                for at in range(len(own)):
                    own[at] = 0
            for offset in range(len(weight)):
                coming, slices = (block + threads) * len(weight) + offset, len(bounds) * len(weight)
                prefetch_slice((x, coming, slices))
                prefetch_slice((out, coming, slices))
                prefetch_slice((initial, coming, slices))
                matrix = weight[len(weight) - 1 - offset if mirrored else offset]
                multiply_pairs((x, matrix, out, pairs, bounds[block, offset], bounds[block, offset + 1]))


@threaded
def _correlate(x: Floats, grad: Floats, sums: Floats, pairs: Ints, bounds: Ints, side: int, threads: int) -> None:
    copies, offsets = sums.shape[:2]
    offset_step = threads // copies
    for thread in prange(threads):
        copy, first_offset = np.int64(thread) % copies, np.int64(thread) // copies
        for offset in range(first_offset, offsets, offset_step):
            own = sums[copy, offset].reshape(-1)
            for at in range(len(own)):
                own[at] = 0
        for block in range(copy, len(bounds), copies):
            for offset in range(first_offset, offsets, offset_step):
                coming, slices = (block + copies) * offsets + offset, len(bounds) * offsets
                prefetch_slice((x, coming, slices))
                prefetch_slice((grad, coming, slices))
                out, last = sums[copy, offset], bounds[block, offset + 1]
                for start in range(bounds[block, offset], last, _PAIRS_IN_CACHE):
                    correlate_pairs((x, grad, out, pairs, side, start, min(start + _PAIRS_IN_CACHE, last)))
