"""Weighted sums over each voxel's nearest neighbours. The transpose is a gather too, over the links sorted by row."""

import torch
from torch import Tensor

from fewclick.sparse.gpu.launch import blocks, kernel, power_of_two, tl
from fewclick.sparse.topology import Links

_ROWS = 128


def _by_source(table: Tensor) -> tuple[Tensor, Tensor]:
    """The places in the flat table that name row `r` are `places[bounds[r] : bounds[r + 1]]`."""
    named, places = table.flatten().sort(stable=True)
    return places, torch.searchsorted(named, torch.arange(len(table) + 1, dtype=table.dtype, device=table.device))


def gather_sum(values: Tensor, links: Links, weights: Tensor) -> Tensor:
    return _sum(values, weights, links.table, links.table, False)


def scatter_sum(grad: Tensor, links: Links, weights: Tensor) -> Tensor:
    return _sum(grad, weights, *links.plan(_by_source), True)


def _sum(values: Tensor, weights: Tensor, entries: Tensor, bounds: Tensor, transposed: bool) -> Tensor:
    out, (rows, channels) = torch.empty_like(values), values.shape
    width = min(power_of_two(channels), 32)
    _gather(
        (blocks(rows, _ROWS), blocks(channels, width)),
        *(values, weights, entries, bounds, out, rows, weights.shape[1]),
        channels=channels,
        height=_ROWS,
        width=width,
        transposed=transposed,
    )
    return out


@kernel("rows", "k")
def _gather(
    values: tl.tensor,
    weights: tl.tensor,
    entries: tl.tensor,
    bounds: tl.tensor,
    out: tl.tensor,
    rows: tl.tensor,
    k: tl.tensor,
    channels: tl.tensor,
    height: tl.constexpr,
    width: tl.constexpr,
    transposed: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64) * height + tl.arange(0, height)
    column = tl.program_id(1) * width + tl.arange(0, width)[None, :]
    if transposed:
        first = tl.load(bounds + row, row < rows, 0)
        count = (tl.load(bounds + row + 1, row < rows, 0) - first).to(tl.int32)
    else:
        first, count = row * k, tl.where(row < rows, k, 0)
    total = tl.full((height, width), 0, tl.float32)
    for turn in range(tl.max(count, 0)):
        entry = tl.load(entries + first + turn, count > turn, -1).to(tl.int64)
        if transposed:
            place, source = entry, entry // k
        else:
            place, source = first + turn, entry
        found = entry >= 0
        value = tl.load(values + source[:, None] * channels + column, found[:, None] & (column < channels), 0.0)
        total += value * tl.load(weights + place, found, 0.0)[:, None]
    tl.store(out + row[:, None] * channels + column, total, (row[:, None] < rows) & (column < channels))
