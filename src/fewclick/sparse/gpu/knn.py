"""Exact nearest neighbours on the device, with the method and the results of `geometry.knn`.

Runs of 32 voxels in Morton order are the leaves of a tree of boxes. A warp searches it for one leaf, a voxel in each
lane. A candidate is one integer, its squared distance and then its row, so that ties go to the lower row.
"""

import torch
from torch import Tensor

from fewclick.geometry.knn import GROUP_GAP, OUT_OF_REACH
from fewclick.sparse.gpu.launch import blocks, device_function, kernel, power_of_two, tl

_LEAF = 32
_RUN = tl.constexpr(16)  # candidates at a time; more would not fit in registers
_FAR = tl.constexpr(OUT_OF_REACH)
_NEVER = tl.constexpr((1 << 63) - 1)
_INFINITY_BITS = tl.constexpr(0x7F800000)


def nearest_neighbours(cells: Tensor, k: int, items: Tensor) -> tuple[Tensor, Tensor]:
    """Rows and squared distances, both N × k. Where an item has too few voxels, the rest are −1 and infinite."""
    count, leaves = len(cells), power_of_two(blocks(len(cells), _LEAF))
    points = torch.cat([cells, items[:, None].double() * GROUP_GAP], dim=1).float()
    # Node 1 is the root. A box is its lows, then its highs negated, so that both are minima.
    corners = torch.nn.functional.pad(
        torch.cat([points, -points], 1), (0, 0, 0, leaves * _LEAF - count), value=torch.inf
    )
    boxes, nodes = points.new_empty(2 * leaves, 8), leaves
    while nodes:
        corners = torch.amin(corners.view(nodes, -1, 8), dim=1, out=boxes[nodes : 2 * nodes])
        nodes //= 2
    rows, squared_bits = (cells.new_empty((count, k), dtype=torch.int32) for _ in range(2))
    _search(
        (blocks(count, _LEAF),),
        *(points, boxes, rows, squared_bits, count, leaves, k),
        lanes=_LEAF,
        ranks=power_of_two(k),
        num_warps=1,
        enable_fp_fusion=False,  # so that distances round as on a CPU
    )
    return rows, squared_bits.view(torch.float32)


@device_function
def _load_point(at: tl.tensor) -> tuple[tl.tensor, tl.tensor, tl.tensor, tl.tensor]:
    return tl.load(at), tl.load(at + 1), tl.load(at + 2), tl.load(at + 3)


@device_function
def _distance_key(x: tl.tensor, y: tl.tensor, z: tl.tensor, w: tl.tensor) -> tl.tensor:
    return (x * x + y * y + z * z + w * w).to(tl.int32, bitcast=True).to(tl.int64) << 32


@device_function
def _gap(query: tl.tensor, low: tl.tensor) -> tl.tensor:
    return tl.maximum(tl.maximum(tl.load(low) - query, query + tl.load(low + 4)), 0.0)


@device_function
def _any(flags: tl.tensor) -> tl.tensor:
    return tl.max(tl.max(flags.to(tl.int32), 1), 0) > 0


@kernel("count", "leaves", "k")
def _search(
    points: tl.tensor,
    boxes: tl.tensor,
    rows: tl.tensor,
    squared_bits: tl.tensor,
    count: tl.tensor,
    leaves: tl.tensor,
    k: tl.tensor,
    lanes: tl.constexpr,
    ranks: tl.constexpr,
) -> None:
    # Triton spreads a warp along the axis that is loaded. Queries are loaded as a row, and candidates are made a
    # column only afterwards, so that sorting them stays within each thread.
    query = tl.program_id(0).to(tl.int64) * lanes + tl.arange(0, lanes)[None, :]
    own, rank = tl.minimum(query, count - 1), tl.arange(0, ranks).to(tl.int64)[:, None]
    x, y, z, w = _load_point(points + 4 * own)
    # Unsorted and all different, so that the worst can be replaced by value. Ranks beyond k are never the worst.
    best = tl.where(rank < k, rank + _FAR, -1) + tl.full((ranks, lanes), 0, tl.int64)
    worst = tl.max(best, 0, keep_dims=True)
    # The leaf itself is searched first, then the subtree of each ancestor's sibling, nearest first.
    ancestor = leaves + tl.program_id(0)
    top, node = ancestor, ancestor
    while top > 0:
        box = boxes + 8 * node
        reaches = _any(_distance_key(_gap(x, box), _gap(y, box + 1), _gap(z, box + 2), _gap(w, box + 3)) < worst)
        if reaches & (node < leaves):
            node = 2 * node
        else:
            for run in range(tl.where(reaches, lanes // _RUN, 0)):
                other = (node - leaves).to(tl.int64) * lanes + run * _RUN + tl.arange(0, _RUN)
                a, b, c, d = _load_point(points + 4 * tl.minimum(other, count - 1))
                offered = _distance_key(x - a[:, None], y - b[:, None], z - c[:, None], w - d[:, None])
                offered = tl.where((other[:, None] < count) & (other[:, None] != own), offered | other[:, None], _NEVER)
                nearest = tl.min(offered, 0, keep_dims=True)
                while _any(nearest < worst):
                    best = tl.where(best == worst, tl.minimum(nearest, worst), best)
                    offered = tl.where(offered == nearest, _NEVER, offered)
                    nearest, worst = tl.min(offered, 0, keep_dims=True), tl.max(best, 0, keep_dims=True)
            while (node != top) & (node % 2 == 1):
                node = node // 2
            if node == top:
                top, node, ancestor = ancestor ^ 1, ancestor ^ 1, ancestor // 2
            else:
                node = node + 1
    for taken in range(k):
        place, found = query * k + (k - 1 - taken), worst < _FAR
        tl.store(rows + place, tl.where(found, worst.to(tl.int32), -1), query < count)
        tl.store(squared_bits + place, tl.where(found, (worst >> 32).to(tl.int32), _INFINITY_BITS), query < count)
        best = tl.where(best == worst, -1, best)
        worst = tl.max(best, 0, keep_dims=True)
