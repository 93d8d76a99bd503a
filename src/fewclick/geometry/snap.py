"""Finding the points that were clicked."""

import numpy as np

from fewclick.core.arrays import Floats, Ints, Mask
from fewclick.core.cloud import Cloud

_REACH_VOXELS = 2
_ROUNDING_M = 0.01


def click_reach_m(voxel_size_m: float) -> float:
    """How far a click may be from its point."""
    return max(_REACH_VOXELS * voxel_size_m, _ROUNDING_M)


def nearest_points(cloud: Cloud, usable: Mask, xyz: Floats) -> tuple[Ints, Floats]:
    """For each position in the scan's coordinates, the nearest usable point and its distance in metres."""
    from scipy.spatial import KDTree  # slow to import, and prediction has no need of it

    points = np.flatnonzero(usable)
    if not len(points):
        return np.zeros(len(xyz), np.int64), np.full(len(xyz), np.inf)
    own = cloud.xyz if len(points) == len(cloud) else cloud.xyz.take(points, axis=0)
    own_m = own if cloud.units_m == (1, 1, 1) else own * cloud.units_m
    tree = KDTree(own_m, leafsize=256, balanced_tree=False, compact_nodes=False)
    distances_m, rows = tree.query(xyz * cloud.units_m)
    return points[rows.clip(max=len(points) - 1)], distances_m
