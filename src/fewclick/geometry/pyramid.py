"""Ever coarser voxels, and each voxel's 27 neighbours found without hashing or searching.

A voxel's neighbour is a child of one of its parent's neighbours, so each level's table is read off the one above.
"""

from dataclasses import dataclass

import numpy as np

from fewclick.core.arrays import Ints
from fewclick.geometry.jit import inner, prange, serial, threaded

# Offsets and octants count with x slowest and z fastest, as the axes of a dense kernel do.
_OFFSETS = np.array(list(np.ndindex(3, 3, 3))) - 1
_TARGETS = np.array(list(np.ndindex(2, 2, 2)))[:, None] + _OFFSETS
_PARENT_OFFSET = ((_TARGETS >> 1) + 1) @ [9, 3, 1]
_TARGET_OCTANT = (_TARGETS & 1) @ [4, 2, 1]


@dataclass(frozen=True)
class Storey:
    """One level of voxels. Tables hold row numbers, or −1 where no voxel is.

    `neighbours` is voxels × 27. `parents` is voxels × 8, with the parent in the column of the voxel's octant, and
    `children` is voxels of the next storey × 8.
    """

    cells: Ints
    items: Ints
    neighbours: Ints
    parents: Ints
    children: Ints


def build_pyramid(cells: Ints, items: Ints, storeys: int) -> list[Storey]:
    """`storeys` levels over distinct `cells`, which are sorted by batch item and then in Morton order."""
    rising = []
    for _ in range(max(storeys, int(cells.max(initial=0)).bit_length())):
        coarse_cells, coarse_items, parent, parents, children = _coarsen(cells, items)
        rising.append((cells, items, parent, parents, children))
        cells, items = coarse_cells, coarse_items
    neighbours = np.full((len(cells), 27), -1, np.int32)  # at the top, each item is a single voxel
    neighbours[:, 13] = np.arange(len(cells))
    pyramid = []
    for cells, items, parent, parents, children in reversed(rising):
        above, neighbours = neighbours, np.empty((len(cells), 27), np.int32)
        _inherit_neighbours(cells, parent, children, above, neighbours)
        pyramid.append(Storey(cells, items, neighbours, parents, children[:-1]))
    return pyramid[::-1][:storeys]


@inner
def _octant(cells: Ints, voxel: int) -> int:
    return int((cells[voxel, 0] & 1) << 2 | (cells[voxel, 1] & 1) << 1 | cells[voxel, 2] & 1)


@serial
def _coarsen(cells: Ints, items: Ints) -> tuple[Ints, Ints, Ints, Ints, Ints]:
    coarse_cells, coarse_items = np.empty(cells.shape, np.int64), np.empty(len(cells), np.int64)
    parent, last, item, i, j, k = np.empty(len(cells), np.int64), -1, -1, -1, -1, -1
    for voxel in range(len(cells)):
        before = item, i, j, k
        item, i, j, k = items[voxel], cells[voxel, 0] >> 1, cells[voxel, 1] >> 1, cells[voxel, 2] >> 1
        last += (item != before[0]) | (i != before[1]) | (j != before[2]) | (k != before[3])
        parent[voxel], coarse_items[last] = last, item
        coarse_cells[last, 0], coarse_cells[last, 1], coarse_cells[last, 2] = i, j, k
    parents = np.full((len(cells), 8), -1, np.int32)
    children = np.full((last + 2, 8), -1, np.int32)  # a last, empty row answers for the missing parent −1
    for voxel in range(len(cells)):
        octant = _octant(cells, voxel)
        parents[voxel, octant], children[parent[voxel], octant] = parent[voxel], voxel
    return coarse_cells[: last + 1], coarse_items[: last + 1], parent, parents, children


@threaded
def _inherit_neighbours(cells: Ints, parent: Ints, children: Ints, above: Ints, neighbours: Ints) -> None:
    for voxel in prange(len(cells)):
        octant, own = _octant(cells, voxel), parent[voxel]
        for offset in range(27):
            uncle = above[own, _PARENT_OFFSET[octant, offset]]
            neighbours[voxel, offset] = children[uncle, _TARGET_OCTANT[octant, offset]]
