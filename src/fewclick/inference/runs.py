"""One chunk's points, put aside by place."""

from dataclasses import dataclass

import numpy as np

from fewclick.core.arrays import Array, Floats, Ints
from fewclick.geometry.scale import scattered
from fewclick.io.spill import Scratch, Slot

_CELL_BITS = 7
CELL_VOXELS = 1 << _CELL_BITS
POINTS_A_VOXEL = 12  # that take as much memory in a tile


@dataclass(frozen=True)
class Run:
    """The records from `starts[i]` to `starts[i + 1]` lie in the square `cells[i]`.

    `voxels_m` is a sample with a position for every `stride` voxels, and `points_m` one for as much memory in points.
    """

    member: int
    first_row: int
    slot: Slot
    cells: Ints
    starts: Ints
    voxels_m: Floats
    points_m: Floats

    @classmethod
    def of(cls, records: Array, member: int, first_row: int, voxel_m: float, stride: int, scratch: Scratch) -> "Run":
        xyz_m = records["xyz"]
        x, y = (_voxel_numbers(xyz_m[:, axis], voxel_m) for axis in range(2))
        # Whole columns are sampled, since a sample of points cannot tell how many of them share a voxel.
        voxels_m = one_a_voxel(xyz_m[np.flatnonzero(scattered(x, y, 1 / stride))], voxel_m)
        points_m = xyz_m[:: POINTS_A_VOXEL * stride].copy()

        x, y = x >> _CELL_BITS, y >> _CELL_BITS
        keys = x << 32 | y + (1 << 31)
        order = np.argsort(keys, kind="stable")
        firsts = np.flatnonzero(np.diff(keys[order], prepend=keys[order[0]] - 1))
        cells = np.column_stack([x[order[firsts]], y[order[firsts]]]).astype(np.int32)
        starts = np.append(firsts, len(keys)).astype(np.int32)
        return cls(member, first_row, scratch.put(records.take(order)), cells, starts, voxels_m, points_m)

    def spans(self, corners_m: Floats, voxel_m: float) -> Ints:
        """The starts and stops of the records that may lie between a low and a high corner in plan."""
        low, high = _voxel_numbers(corners_m, voxel_m) >> _CELL_BITS
        wanted = ((self.cells >= low) & (self.cells <= high)).all(axis=1)
        return self.starts[np.flatnonzero(np.diff(wanted, prepend=False, append=False))].reshape(-1, 2)


def one_a_voxel(xyz_m: Floats, voxel_m: float) -> Floats:
    x, y, z = _voxel_numbers(xyz_m, voxel_m).T
    return xyz_m[np.unique((x * 1_000_003 + y) * 1_000_003 + z, return_index=True)[1]]


def _voxel_numbers(metres: Floats, voxel_m: float) -> Ints:
    """Counted from 0 m, since a mosaic's origin is not known until all its points are."""
    farthest = CELL_VOXELS << 30
    voxels: Ints = np.floor(np.clip(metres / voxel_m, -farthest, farthest)).astype(np.int64)
    return voxels
