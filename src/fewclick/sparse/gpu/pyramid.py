"""Points to voxels and the tables of every level, on the device. They equal those of `geometry.pyramid`.

One sort by (item, Morton key) serves all levels, since a coarser key is a finer one shifted. The only wait for the
device is to learn how many voxels each level has.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor

from fewclick.geometry.voxels import ALIGNMENT
from fewclick.sparse.gpu.launch import blocks, device_function, kernel, tl

_AXIS_BITS = 18
_MOST_ITEMS = 1 << (63 - 3 * _AXIS_BITS)
_POINTS, _VOXELS = 1024, 32  # in one program


class DeviceStorey(NamedTuple):
    """`geometry.pyramid.Storey`, in tensors."""

    cells: Tensor
    items: Tensor
    neighbours: Tensor
    parents: Tensor
    children: Tensor


class Pyramid(NamedTuple):
    storeys: list[DeviceStorey]
    voxel_of_point: Tensor
    point_counts: Tensor


def build_pyramid(pieces: Sequence[Tensor], size: float, storeys: int) -> Pyramid | None:
    """None if a piece is empty, or if the pieces are too many or too wide for 63-bit keys."""
    sizes, device = [len(xyz) for xyz in pieces], pieces[0].device
    if not (all(sizes) and len(sizes) <= _MOST_ITEMS and storeys <= _AXIS_BITS):
        return None
    count = sum(sizes)
    items = torch.repeat_interleave(torch.tensor(sizes).to(device, non_blocking=True), output_size=count)
    # CUDA divides by a plain number through its reciprocal, which would move points that lie on a border.
    floors = (torch.cat([*pieces]).double() / torch.full((), size, dtype=torch.float64, device=device)).floor_()
    lows = torch.stack([own.amin(dim=0) for own in floors.split(sizes)])  # type: ignore[no-untyped-call]
    floors -= ((lows / ALIGNMENT).floor_() * ALIGNMENT)[items]
    cells, keys = floors.long(), torch.empty_like(items)
    _encode((blocks(count, _POINTS),), cells, items, keys, count, _AXIS_BITS, block=_POINTS)
    keys, order = keys.sort(stable=True)

    depths = torch.arange(storeys + 1, device=device)
    shifted = keys >> 3 * depths[:, None]
    opens = torch.ones_like(shifted, dtype=torch.bool)
    opens[:, 1:] = shifted[:, 1:] != shifted[:, :-1]
    numbers = opens.flatten().cumsum(0)  # of each point's voxel, from 1, counted on through all levels
    fits, *ends = torch.cat([(floors < 1 << _AXIS_BITS).all().long()[None], numbers[count - 1 :: count]]).tolist()
    if not fits:
        return None
    places = torch.searchsorted(numbers, torch.arange(1, ends[-1] + 1, device=device))
    points, voxel_keys = order[places % count], shifted.flatten()[places]
    voxel_cells, voxel_items = cells[points] >> (places // count)[:, None], items[points]
    spans = [slice(*span) for span in pairwise([0, *ends])]
    return Pyramid(
        [
            _link(voxel_keys[own], voxel_cells[own], voxel_items[own], voxel_keys[above], _AXIS_BITS - depth)
            for depth, (own, above) in enumerate(pairwise(spans))
        ],
        torch.empty_like(order).index_copy_(0, order, numbers[:count] - 1),
        places[: ends[0] + 1].diff(),
    )


def _link(keys: Tensor, cells: Tensor, items: Tensor, coarse_keys: Tensor, bits: int) -> DeviceStorey:
    count, parent = len(keys), torch.searchsorted(coarse_keys, keys >> 3)
    neighbours, parents = (keys.new_empty((count, columns), dtype=torch.int32) for columns in (27, 8))
    children = keys.new_full((len(coarse_keys), 8), -1, dtype=torch.int32)
    _fill_tables(
        (blocks(count, _VOXELS),),
        *(keys, cells, items, parent, neighbours, parents, children, count, count.bit_length(), bits),
        block=_VOXELS,
        num_warps=8,
    )
    return DeviceStorey(cells, items, neighbours, parents, children)


@device_function
def _spread(bits: tl.tensor) -> tl.tensor:
    bits = (bits | bits << 32) & 0x1F00000000FFFF
    bits = (bits | bits << 16) & 0x1F0000FF0000FF
    bits = (bits | bits << 8) & 0x100F00F00F00F00F
    bits = (bits | bits << 4) & 0x10C30C30C30C30C3
    return (bits | bits << 2) & 0x1249249249249249


@device_function
def _key(item: tl.tensor, x: tl.tensor, y: tl.tensor, z: tl.tensor, bits: tl.tensor) -> tl.tensor:
    return item << (3 * bits).to(tl.int64) | _spread(x) << 2 | _spread(y) << 1 | _spread(z)


@device_function
def _load_triple(triples: tl.tensor, at: tl.tensor) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    return tl.load(triples + 3 * at), tl.load(triples + 3 * at + 1), tl.load(triples + 3 * at + 2)


@kernel("count", "bits")
def _encode(
    cells: tl.tensor, items: tl.tensor, keys: tl.tensor, count: tl.tensor, bits: tl.tensor, block: tl.constexpr
) -> None:
    point = tl.program_id(0).to(tl.int64) * block + tl.arange(0, block)
    own = tl.minimum(point, count - 1)
    x, y, z = _load_triple(cells, own)
    tl.store(keys + point, _key(tl.load(items + own), x, y, z, bits), point < count)


@kernel("keys", "cells", "items", "count", "halvings", "bits")
def _fill_tables(
    keys: tl.tensor,
    cells: tl.tensor,
    items: tl.tensor,
    parent_of_voxel: tl.tensor,
    neighbours: tl.tensor,
    parents: tl.tensor,
    children: tl.tensor,
    count: tl.tensor,
    halvings: tl.tensor,
    bits: tl.tensor,
    block: tl.constexpr,
) -> None:
    voxel = tl.program_id(0).to(tl.int64) * block + tl.arange(0, block)[:, None]
    own, inside, offset = tl.minimum(voxel, count - 1), voxel < count, tl.arange(0, 32)[None, :]
    x, y, z = _load_triple(cells, own)
    x, y, z = x + (offset // 9 - 1), y + (offset // 3 % 3 - 1), z + (offset % 3 - 1)
    wanted = _key(tl.load(items + own), x, y, z, bits)
    row = tl.full((block, 32), 0, tl.int32)  # becomes the last whose key is at most the wanted one
    for halving in range(halvings):
        probe = tl.minimum(row + (1 << (halvings - 1 - halving)), count - 1)
        row = tl.where(tl.load(keys + probe) <= wanted, probe, row)
    found = (tl.load(keys + row) == wanted) & ((x | y | z) >> bits.to(tl.int64) == 0)
    tl.store(neighbours + voxel * 27 + offset, tl.where(found, row, -1), inside & (offset < 27))

    parent, octant, column = tl.load(parent_of_voxel + own), tl.load(keys + own) & 7, tl.arange(0, 8)[None, :]
    tl.store(parents + voxel * 8 + column, tl.where(column == octant, parent, -1).to(tl.int32), inside)
    tl.store(children + parent * 8 + octant, voxel.to(tl.int32), inside)
