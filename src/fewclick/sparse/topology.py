"""Which voxel feeds which, on every level of a U-Net: planned once a batch, shared by all layers and both passes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from fewclick.core.arrays import Floats
from fewclick.core.backend import Backend
from fewclick.core.grid import Grid
from fewclick.geometry.knn import nearest_neighbours
from fewclick.geometry.pyramid import Storey, build_pyramid
from fewclick.geometry.voxels import voxelise
from fewclick.sparse.devices import to_device, uses_triton

if TYPE_CHECKING:
    from fewclick.sparse.gpu.pyramid import DeviceStorey

Points = Floats | Tensor
"""N × 3 positions, on the host or on a device."""

_Plan = TypeVar("_Plan")


class Links:
    """`table[row, k]` is the input row that kernel offset `k` brings to output `row`, or −1."""

    def __init__(self, table: Tensor) -> None:
        self.table = table
        self._plans: dict[Callable[[Tensor], Any], Any] = {}

    def plan(self, planner: Callable[[Tensor], _Plan]) -> _Plan:
        """The table in the form that one backend's kernels read, made on first use."""
        if planner not in self._plans:
            self._plans[planner] = planner(self.table)
        plan: _Plan = self._plans[planner]
        return plan


@dataclass(frozen=True)
class ConvMap:
    """The links of a convolution and of its input gradient.

    A submanifold convolution is its own transpose with the offsets reversed, so both are then the same object.
    """

    forward: Links
    backward: Links
    backend: Backend

    @property
    def mirrored(self) -> bool:
        return self.forward is self.backward


@dataclass(frozen=True)
class Neighbours:
    """Each voxel's nearest other voxels, and ways to weigh them. All are N × K.

    Where there are fewer than K, the rest are row −1, at infinite distance and of weight 0.
    """

    rows: Tensor
    squared_distances: Tensor
    backend: Backend

    @cached_property
    def links(self) -> Links:
        return Links(self.rows.contiguous())

    @cached_property
    def found(self) -> Tensor:
        return (self.rows >= 0).float()

    @cached_property
    def equal(self) -> Tensor:
        return _shares(self.found)

    @cached_property
    def inverse_square(self) -> Tensor:
        # Distinct voxels are at least 1 apart, even where they lie too far out for float32 to show it.
        return _shares(self.squared_distances.clamp(min=1).reciprocal_())


def _shares(weights: Tensor) -> Tensor:
    return weights / weights.sum(dim=1, keepdim=True).clamp_(min=1e-30)


class Level:
    """One resolution. `same` maps it to itself by 3³, `down` to the next level by 2³, and `up` back from there."""

    def __init__(self, storey: "Storey | DeviceStorey", backend: Backend, device: torch.device | str) -> None:
        self.cells, self.items, self.backend, self._device = storey.cells, storey.items, backend, torch.device(device)
        around, children, parents = (
            Links(to_device(table, self._device)) for table in (storey.neighbours, storey.children, storey.parents)
        )
        self.same = ConvMap(around, around, backend)
        self.down = ConvMap(children, parents, backend)
        self.up = ConvMap(parents, children, backend)
        self._nearest: dict[int, Neighbours] = {}

    def __len__(self) -> int:
        return len(self.cells)

    def nearest(self, k: int) -> Neighbours:
        """The `k` nearest other voxels in the same batch item. Distances are in this level's voxels."""
        if k not in self._nearest:
            if isinstance(self.cells, Tensor):
                from fewclick.sparse.gpu import knn

                rows, squared = knn.nearest_neighbours(self.cells, k, torch.as_tensor(self.items))
            else:
                found = nearest_neighbours(self.cells, k, np.asarray(self.items))
                rows, squared = (to_device(array, self._device) for array in found)
            self._nearest[k] = Neighbours(rows, squared, self.backend)
        return self._nearest[k]


class Topology(Sequence[Level]):
    """`levels` resolutions of a batch. Features have one row a voxel: those of `grids[0]`, then `grids[1]`, ..."""

    def __init__(
        self, grids: Sequence[Grid], levels: int, backend: Backend = "auto", device: torch.device | str = "cpu"
    ) -> None:
        cells = np.concatenate([grid.cells for grid in grids])
        items = np.repeat(np.arange(len(grids)), [len(grid) for grid in grids])
        self._levels = [Level(storey, backend, device) for storey in build_pyramid(cells, items, levels)]

    @classmethod
    def of_levels(cls, levels: Sequence[Level]) -> "Topology":
        topology = cls.__new__(cls)
        topology._levels = [*levels]
        return topology

    def __len__(self) -> int:
        return len(self._levels)

    def __getitem__(self, level: Any) -> Any:
        return self._levels[level]


class Voxelised(NamedTuple):
    """The voxel of each point, counting all pieces in turn, and each voxel's number of points."""

    topology: Topology
    voxel_of_point: Tensor
    point_counts: Tensor


def voxelise_batch(
    pieces: Sequence[Points], size: float, levels: int, backend: Backend, device: torch.device
) -> Voxelised:
    """Separate clouds in voxels of edge `size`. With Triton this is done on the device, and else on the host."""
    if uses_triton(backend, device):
        from fewclick.sparse.gpu import pyramid

        if built := pyramid.build_pyramid([to_device(xyz, device) for xyz in pieces], size, levels):
            topology = Topology.of_levels([Level(storey, backend, device) for storey in built.storeys])
            return Voxelised(topology, built.voxel_of_point, built.point_counts)
    grids = [voxelise(xyz.numpy(force=True) if isinstance(xyz, Tensor) else xyz, size) for xyz in pieces]
    firsts = np.cumsum([0, *map(len, grids)])[:-1]
    voxels = np.concatenate([grid.voxel_of_point + first for grid, first in zip(grids, firsts, strict=True)])
    topology = Topology(grids, levels, backend, device)
    return Voxelised(topology, to_device(voxels, device), to_device(np.bincount(voxels), device))
