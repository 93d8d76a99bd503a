"""A scan as the methods see it: thinned to one site a voxel, near the origin, with lengths counted in voxels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewclick.core.arrays import Floats, Ints, Mask
from fewclick.core.classes import NOISE_CODES, Classes
from fewclick.core.cloud import Cloud, is_las
from fewclick.core.grid import Grid
from fewclick.geometry.jit import serial
from fewclick.geometry.signals import site_signals
from fewclick.geometry.voxels import voxel_means, voxelise


@dataclass(frozen=True)
class Sampling:
    """How scans become scenes. A model only understands scenes sampled as its training scans were.

    A scan that states no units is believed to be in metres if the voxel size that suits it is in `usual_sizes_m`.
    """

    voxel_size_m: float
    signals: tuple[str, ...]
    usual_sizes_m: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if not 0 < self.voxel_size_m < np.inf:
            raise ValueError(f"the voxel size must be above 0 and finite, not {self.voxel_size_m:g}")


@dataclass(frozen=True)
class Scene:
    """Sites are in the Morton order of their `cells`."""

    xyz: Floats
    cells: Ints
    signals: Floats
    signal_names: tuple[str, ...]
    point_counts: Ints
    site_of_point: Ints

    def __len__(self) -> int:
        return len(self.xyz)


def usable_points(cloud: Cloud, classes: Classes) -> Mask:
    """All but those with no position, the withheld, and LAS noise that is not one of `classes`."""
    usable = cloud.present()
    for code in NOISE_CODES if is_las(cloud.path) else ():  # elsewhere, 7 may be a table and 18 a truck
        if "classification" in cloud.fields and code not in classes.codes:
            usable &= cloud.fields["classification"] != code
    return usable


class Thinned(NamedTuple):
    """Some points' voxels, with the means of their positions and signals, and the number of distinct points."""

    grid: Grid
    xyz: Floats
    signals: Floats
    counts: Ints


def thin(xyz: Floats, signals: Floats) -> Thinned:
    """From positions in voxels, and `point_signals`."""
    grid = voxelise(xyz, 1)
    return Thinned(grid, voxel_means(grid, xyz), voxel_means(grid, signals), _distinct_counts(xyz, grid))


def build_scene(parts: Sequence[Thinned], signal_names: tuple[str, ...]) -> Scene:
    """Its points are those of the parts in turn."""
    grid, xyz, signals, counts = parts[0] if len(parts) == 1 else _merge(parts)
    sites = xyz.astype(np.float32)
    return Scene(sites, grid.cells, site_signals(signals, signal_names), signal_names, counts, grid.voxel_of_point)


def _merge(parts: Sequence[Thinned]) -> Thinned:
    xyz, signals = np.vstack([part.xyz for part in parts]), np.vstack([part.signals for part in parts])
    merged, firsts = voxelise(xyz, 1), np.cumsum([0, *(len(part.grid) for part in parts)])
    sites = merged.voxel_of_point
    points = np.concatenate([np.bincount(part.grid.voxel_of_point) for part in parts]).astype(np.float64)[:, None]
    weights = points / voxel_means(merged, points)[sites]
    site_of_point = np.concatenate([sites[firsts[at] + part.grid.voxel_of_point] for at, part in enumerate(parts)])
    counts = np.bincount(sites, np.concatenate([part.counts for part in parts])).astype(np.int64)
    signals = voxel_means(merged, signals * weights.astype(np.float32))
    return Thinned(Grid(merged.cells, site_of_point), voxel_means(merged, xyz * weights), signals, counts)


def _distinct_counts(xyz: Floats, grid: Grid) -> Ints:
    """Points in each site, told apart by a hash: copies say nothing about how densely a surface was scanned."""
    keys, counts = np.empty(len(xyz), np.int64), np.zeros(len(grid), np.int64)
    _hash_within_sites(xyz, grid.voxel_of_point, keys)
    keys.sort()
    _count_distinct(keys, counts)
    return counts


@serial
def _hash_within_sites(xyz: Floats, site_of_point: Ints, keys: Ints) -> None:
    for point in range(len(xyz)):
        blend = np.float64(xyz[point, 0] + 0.754877 * xyz[point, 1] + 0.569840 * xyz[point, 2])
        keys[point] = site_of_point[point] << 31 | blend.view(np.int64) % 2_147_483_647


@serial
def _count_distinct(keys: Ints, counts: Ints) -> None:
    last = -1
    for key in keys:
        counts[key >> 31] += key != last
        last = key
