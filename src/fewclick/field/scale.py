"""The two lengths of the field: the radius that joins points into objects, and the reach that makes neighbours."""

import math
from collections.abc import Iterable

import numpy as np
from scipy.spatial import KDTree

from fewclick.core.arrays import Floats
from fewclick.core.errors import InputError
from fewclick.geometry.scale import DenseSample, two_digits
from fewclick.geometry.voxels import voxel_means, voxelise

ROOM_RADIUS_M, ROOM_REACH_M, LEAST_POINTS = 0.05, 1.0, 10
"""The paper's values."""

_SAMPLE = 5000
_FARTHEST_M = 1e7


def suitable_radius(xyz_m: Floats, least_points: int = LEAST_POINTS) -> float:
    """The paper's 5 cm or, in a sparser scan, the radius that makes nine points in ten core points.

    It is at most twice what the median point needs, so that scattered points cannot join objects up.
    """
    if len(xyz_m) < 2:
        return ROOM_RADIUS_M
    dense = DenseSample(len(xyz_m))
    dense.add(xyz_m)
    local = dense.xyz - np.median(_sample(xyz_m), axis=0)
    local.clip(-_FARTHEST_M, _FARTHEST_M, out=local)
    distinct = voxel_means(voxelise(local, ROOM_RADIUS_M / 5), local)
    rank = max(least_points, LEAST_POINTS)  # with fewer, a radius would not hold a surface together
    if len(distinct) < rank:
        return ROOM_RADIUS_M
    tree = KDTree(distinct, leafsize=256, balanced_tree=False, compact_nodes=False)
    median, most = np.quantile(tree.query(_sample(distinct), [rank])[0], (0.5, 0.9))
    return max(ROOM_RADIUS_M, two_digits(1.05 * min(most, 2 * median)))


def suitable_reach(centres_by_scan: Iterable[Floats], radius_m: float) -> float:
    """The paper's metre if most objects then have a neighbour; else twice the median distance to the nearest.

    It is at least ten radii, since objects that are joined at a wide radius are large.
    """
    gaps = [KDTree(centres).query(centres, 2)[0][:, 1] for centres in centres_by_scan if len(centres) > 1]
    median = float(np.median(np.concatenate(gaps))) if gaps else 0
    return two_digits(max(10 * radius_m, ROOM_REACH_M if median <= ROOM_REACH_M else 2 * median))


def checked_length(length_m: float, name: str) -> float:
    if not 1e-9 < length_m < _FARTHEST_M:
        raise InputError(f"the {name} must be a length in metres above 0, not {length_m:g}")
    return float(length_m)


def _sample(xyz: Floats) -> Floats:
    return xyz[:: math.ceil(len(xyz) / _SAMPLE)]
