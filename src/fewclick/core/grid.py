"""Occupied voxels."""

from dataclasses import dataclass

from fewclick.core.arrays import Ints


@dataclass(frozen=True)
class Grid:
    """`cells` (voxels × 3) are the occupied voxels in Morton order, counted from a corner so that none is negative."""

    cells: Ints
    voxel_of_point: Ints

    def __len__(self) -> int:
        return len(self.cells)
