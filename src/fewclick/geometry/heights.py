"""How high each point stands above the ground around it, and how far below the tops."""

import numpy as np

from fewclick.core.arrays import Floats, Ints
from fewclick.geometry.jit import Part, in_parts, portion
from fewclick.geometry.knn import nearest_neighbours
from fewclick.geometry.voxels import lowest_points, voxelise

HEIGHT_COLUMNS = ("above ground", "above lowest", "below top", "column height")
_WIDTHS = (4, 16, 64)
_COLUMNS_AROUND = 12
_REFITS = 6
_FINENESS = np.array([4, 2, 1, 1], np.float32)  # arcsinh is linear up to about the inverse of this, then logarithmic


def describe_heights(xyz: Floats) -> list[Floats]:
    """N × `HEIGHT_COLUMNS` for vertical columns of three widths, finest first.

    The ground is a plane laid under the lowest points of the columns nearby, so a hillside is still ground.
    """
    lows, tops, described = xyz, xyz[:, 2], []
    column_of_point: Ints = np.arange(len(xyz))
    for width in _WIDTHS:
        grid = voxelise(lows * np.array([1, 1, 0], np.float32), width)
        lows, tops = lows[lowest_points(grid, lows[:, 2])], tops[lowest_points(grid, -tops)]
        column_of_point = grid.voxel_of_point[column_of_point]
        around = nearest_neighbours(grid.cells, _COLUMNS_AROUND)[0]
        summary = np.empty((len(grid), 5), np.float32)
        _summarise(lows, tops, around, float(width), summary)
        heights = np.empty((len(xyz), len(HEIGHT_COLUMNS)), np.float32)
        _measure(xyz, column_of_point, lows, tops, summary, heights)
        described.append(heights)
    return described


@in_parts
def _summarise(part: Part, lows: Floats, tops: Floats, around: Ints, width: float, summary: Floats) -> None:
    """For each column: the ground plane (height and two slopes) about its lowest point, the lowest z, the top z."""
    for column in portion(part, len(lows)):
        level, slope_x, slope_y, tolerance = 0.0, 0.0, 0.0, 1e6
        lowest, top = lows[column, 2], tops[column]
        for other in around[column, :8]:
            if other >= 0:
                lowest, top = min(lowest, lows[other, 2]), max(top, tops[other])
        for _ in range(_REFITS):
            sw = sx = sy = sz = xx = xy = yy = xz = yz = 0.0
            for rank in range(-1, around.shape[1]):
                other = np.int64(column) if rank < 0 else np.int64(around[column, rank])
                if other < 0:
                    break
                x, y = (lows[other, 0] - lows[column, 0]) / width, (lows[other, 1] - lows[column, 1]) / width
                z = lows[other, 2] - lows[column, 2]
                # Points above the last plane count for less each time, so the plane sinks onto the lowest surface.
                excess = max(z - level - slope_x * x - slope_y * y, 0.0) / tolerance
                w = 1 / ((1 + excess * excess) ** 2 * (1 + ((x * x + y * y) / 9) ** 2))
                sw, sx, sy, sz = sw + w, sx + w * x, sy + w * y, sz + w * z
                xx, xy, yy, xz, yz = xx + w * x * x, xy + w * x * y, yy + w * y * y, xz + w * x * z, yz + w * y * z
            mx, my, mz = sx / sw, sy / sw, sz / sw
            xx, xy, yy = xx / sw - mx * mx + 0.01, xy / sw - mx * my, yy / sw - my * my + 0.01
            xz, yz, determinant = xz / sw - mx * mz, yz / sw - my * mz, xx * yy - xy * xy
            slope_x, slope_y = (xz * yy - yz * xy) / determinant, (yz * xx - xz * xy) / determinant
            damping = min(1.0, width / (np.hypot(slope_x, slope_y) + 1e-9))  # no ground is steeper than 45°
            slope_x, slope_y = slope_x * damping, slope_y * damping
            level, tolerance = mz - slope_x * mx - slope_y * my, min(tolerance / 2, width / 2)
        own = summary[column]
        own[0], own[1], own[2], own[3], own[4] = level, slope_x / width, slope_y / width, lowest, top


@in_parts
def _measure(
    part: Part, xyz: Floats, column_of_point: Ints, lows: Floats, tops: Floats, summary: Floats, heights: Floats
) -> None:
    for point in portion(part, len(xyz)):
        column, z = column_of_point[point], xyz[point, 2]
        low, own = lows[column], summary[column]
        ground = low[2] + own[0] + own[1] * (xyz[point, 0] - low[0]) + own[2] * (xyz[point, 1] - low[1])
        heights[point, 0], heights[point, 1] = z - ground, z - own[3]
        heights[point, 2], heights[point, 3] = own[4] - z, tops[column] - low[2]
        for at in range(len(_FINENESS)):
            height = heights[point, at] * _FINENESS[at]
            size = abs(height)  # arcsinh, which the C library is several times slower at
            heights[point, at] = np.copysign(np.log(size + np.sqrt(size * size + np.float32(1))), height)
