"""A scan as the methods see it: thinned to one site a voxel, near the origin, with lengths counted in voxels."""

from dataclasses import dataclass

import numpy as np

from fewclick.core.arrays import Floats, Ints, Mask
from fewclick.core.classes import NOISE_CODES, Classes
from fewclick.core.cloud import Cloud
from fewclick.geometry.signals import measure_signals, require_signals
from fewclick.geometry.voxels import voxel_means, voxelise


@dataclass(frozen=True)
class Sampling:
    """How scans become scenes. A model only understands scenes sampled as its training scans were."""

    voxel_size_m: float
    signals: tuple[str, ...]

    def __post_init__(self) -> None:
        if not 0 < self.voxel_size_m < np.inf:
            raise ValueError(f"the voxel size must be above 0 and finite, not {self.voxel_size_m:g}")


@dataclass(frozen=True)
class Scene:
    """Sites are in the Morton order of their `cells`. `site_of_point` is −1 for the points that were left out."""

    xyz: Floats
    cells: Ints
    signals: Floats
    signal_names: tuple[str, ...]
    point_counts: Ints
    site_of_point: Ints

    def __len__(self) -> int:
        return len(self.xyz)


def usable_points(cloud: Cloud, classes: Classes) -> Mask:
    """All but those with no position, the withheld, and noise that is not one of `classes`."""
    usable: Mask = np.isfinite(cloud.xyz @ np.ones(3))
    if "withheld" in cloud.fields:
        usable &= cloud.fields["withheld"] == 0
    for code in NOISE_CODES:
        if "classification" in cloud.fields and code not in classes.codes:
            usable &= cloud.fields["classification"] != code
    return usable


def local_metres(cloud: Cloud, usable: Mask) -> Floats:
    """These points in metres from their median, which strays, copies and missing returns at 0, 0, 0 hardly move."""
    xyz = cloud.xyz.copy() if usable.all() else cloud.xyz[usable]
    present = (xyz[:, 0] != 0) | (xyz[:, 1] != 0) | (xyz[:, 2] != 0)
    for axis, unit_m in zip(xyz.T, cloud.units_m, strict=True):
        if present.any():
            axis -= np.quantile(axis[present], 0.5, method="inverted_cdf", overwrite_input=True)
        axis *= unit_m
    return xyz


def build_scene(cloud: Cloud, usable: Mask, sampling: Sampling) -> Scene:
    require_signals(cloud, sampling.signals)
    points = slice(None) if usable.all() else np.flatnonzero(usable)
    xyz = local_metres(cloud, usable)
    xyz /= sampling.voxel_size_m
    grid = voxelise(xyz, 1)
    site_of_point = np.full(len(cloud), -1, np.int64)
    site_of_point[points] = grid.voxel_of_point
    sites, signals = voxel_means(grid, xyz), measure_signals(cloud, sampling.signals, points, grid)
    counts = _distinct_counts(xyz, grid.voxel_of_point)
    return Scene(sites.astype(np.float32), grid.cells, signals, sampling.signals, counts, site_of_point)


def _distinct_counts(xyz: Floats, site_of_point: Ints) -> Ints:
    """Points in each site, told apart by a hash: copies say nothing about how densely a surface was scanned."""
    hashes = (xyz[:, 0] + 0.754877 * xyz[:, 1] + 0.569840 * xyz[:, 2]).view(np.int64) % 2_147_483_647
    keys = np.sort(site_of_point << 31 | hashes)
    return np.bincount(keys[np.append(True, keys[1:] != keys[:-1])] >> 31)
