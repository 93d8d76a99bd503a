"""The voxel size that suits a scan."""

import numpy as np

from fewclick.core.arrays import Floats
from fewclick.geometry.knn import nearest_neighbours
from fewclick.geometry.voxels import lowest_points, voxel_means, voxelise

_SAMPLE = 20_000
_MOST_VOXELS_HIGH = 128


def suitable_voxel_size(xyz: Floats) -> float | None:
    """The usual distance to the fourth neighbour, so that voxels touch; None for a single position.

    Very dense scans get larger voxels, so that what stands on the ground is about 128 voxels high at most.
    """
    sample = np.unique(xyz[:: -(-len(xyz) // _SAMPLE) or 1], axis=0)
    if len(sample) < 2:
        return None
    low, centre, high = np.quantile(sample, [0.1, 0.5, 0.9], axis=0)
    extent = float((high - low).max()) or float(np.ptp(sample, axis=0).max())
    local = np.clip(xyz - centre, -1000 * extent, 1000 * extent)
    distinct = voxel_means(voxelise(local, extent / 2**18), local)
    squared = nearest_neighbours(distinct, min(4, len(distinct) - 1))[1]
    size = float(np.sqrt(np.median(squared[:, -1])))
    while _usual_height(distinct, 8 * size) > _MOST_VOXELS_HIGH * size:
        size *= 1.25
        distinct = voxel_means(voxelise(distinct, size / 2), distinct)
    return size


def _usual_height(xyz: Floats, width: float) -> float:
    """The height of the columns that the points are in; a quarter of them are in taller ones."""
    grid, z = voxelise(xyz * [1, 1, 0], width), xyz[:, 2]
    heights = z[lowest_points(grid, -z)] - z[lowest_points(grid, z)]
    return float(np.quantile(heights[grid.voxel_of_point], 0.75))
