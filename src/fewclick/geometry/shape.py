"""What the neighbourhood of each point looks like: line, plane or scatter, and how it is tilted."""

import math

import numpy as np

from fewclick.core.arrays import Floats, Ints
from fewclick.geometry.jit import Part, in_parts, inner, portion

SHAPE_COLUMNS = (
    "linear",
    "planar",
    "rough",
    "level",
    "upright",
    "reach",
    "drop",
    "rise",
    "spread",
    "bulge",
    "off plane",
)


def describe_shape(xyz: Floats, neighbours: Ints, unit: float) -> tuple[Floats, Floats]:
    """`SHAPE_COLUMNS` and the unit normal of each point with its neighbours. Lengths count in `unit`s.

    None of the columns changes when the scan is turned about the vertical or mirrored.
    """
    columns, normals = np.empty((len(xyz), len(SHAPE_COLUMNS)), np.float32), np.empty((len(xyz), 3), np.float32)
    _describe(xyz, neighbours, float(unit), columns, normals)
    return columns, normals


def neighbour_moments(values: Floats, neighbours: Ints) -> Floats:
    """The means, then the standard deviations, of N × C `values` over each point and its neighbours: N × 2C."""
    moments = np.zeros((len(values), 2 * values.shape[1]), np.float32)
    _moments(np.ascontiguousarray(values), neighbours, moments)
    return moments


_Symmetric = tuple[float, float, float, float, float, float]  # xx, yy, zz, xy, xz, yz


@inner
def eigenvalues(matrix: _Symmetric) -> tuple[float, float, float]:
    """Ascending, by the trigonometric solution of the characteristic cubic."""
    xx, yy, zz, xy, xz, yz = matrix
    mean = (xx + yy + zz) / 3
    a, b, c = xx - mean, yy - mean, zz - mean
    radius = math.sqrt((a * a + b * b + c * c + 2 * (xy * xy + xz * xz + yz * yz)) / 6)
    determinant = a * (b * c - yz * yz) - xy * (xy * c - yz * xz) + xz * (xy * yz - b * xz)
    cosine = math.cos(math.acos(max(-1.0, min(1.0, determinant / (2 * radius**3 + 1e-100)))) / 3)
    high = mean + 2 * radius * cosine
    low = mean - radius * (cosine + math.sqrt(3 * (1 - cosine * cosine)))
    return max(low, 0.0), max(3 * mean - low - high, 0.0), high


@inner
def eigenvector(matrix: _Symmetric, value: float) -> tuple[float, float, float]:
    """The longest cross product of two rows of `matrix − value`; straight up where the direction is undefined."""
    xx, yy, zz, xy, xz, yz = matrix
    a, b, c = xx - value, yy - value, zz - value
    best, longest = (0.0, 0.0, 1e-9), 1e-18
    for x, y, z in (
        (xy * yz - xz * b, xz * xy - a * yz, a * b - xy * xy),
        (xy * c - xz * yz, xz * xz - a * c, a * yz - xy * xz),
        (b * c - yz * yz, yz * xz - xy * c, xy * yz - b * xz),
    ):
        squared = x * x + y * y + z * z
        if squared > longest:
            best, longest = (x, y, z), squared
    scale = 1 / math.sqrt(longest)
    return best[0] * scale, best[1] * scale, best[2] * scale


@in_parts
def _describe(part: Part, xyz: Floats, neighbours: Ints, unit: float, columns: Floats, normals: Floats) -> None:
    for point in portion(part, len(xyz)):
        count = 1.0
        sx = sy = sz = xx = yy = zz = xy = xz = yz = drop = rise = reach = 0.0
        for other in neighbours[point]:
            if other >= 0:
                x = (xyz[other, 0] - xyz[point, 0]) / unit
                y = (xyz[other, 1] - xyz[point, 1]) / unit
                z = (xyz[other, 2] - xyz[point, 2]) / unit
                count, sx, sy, sz = count + 1, sx + x, sy + y, sz + z
                xx, yy, zz, xy, xz, yz = xx + x * x, yy + y * y, zz + z * z, xy + x * y, xz + x * z, yz + y * z
                drop, rise, reach = max(drop, -z), max(rise, z), x * x + y * y + z * z
        mx, my, mz = sx / count, sy / count, sz / count
        xx, yy, zz, xy, xz, yz = xx - sx * mx, yy - sy * my, zz - sz * mz, xy - sx * my, xz - sx * mz, yz - sy * mz
        total, reach = xx + yy + zz + 1e-12, math.sqrt(reach) + 1e-6
        scatter = (xx / total, yy / total, zz / total, xy / total, xz / total, yz / total)
        low, middle, high = eigenvalues(scatter)
        normal, longest = eigenvector(scatter, low), math.sqrt(high) + 1e-6
        normals[point, 0], normals[point, 1], normals[point, 2] = normal
        row = columns[point]
        row[0], row[1] = 1 - math.sqrt(middle) / longest, (math.sqrt(middle) - math.sqrt(low)) / longest
        row[2], row[3] = math.sqrt(math.sqrt(low) / longest), abs(normal[2])
        row[4], row[5] = abs(eigenvector(scatter, high)[2]), math.log(1 + min(reach, 100.0))
        row[6], row[7], row[8] = drop / reach, rise / reach, math.sqrt(max(scatter[2], 0.0))
        row[9] = -mz / reach
        row[10] = math.sqrt(abs(mx * normal[0] + my * normal[1] + mz * normal[2]) / reach)


@in_parts
def _moments(part: Part, values: Floats, neighbours: Ints, moments: Floats) -> None:
    channels = values.shape[1]
    for point in portion(part, len(values)):
        for channel in range(channels):
            count, total, squares = 1, 0.0, 0.0
            for other in neighbours[point]:
                if other >= 0:
                    step = values[other, channel] - values[point, channel]
                    count, total, squares = count + 1, total + step, squares + step * step
            moments[point, channel] = values[point, channel] + total / count
            moments[point, channels + channel] = math.sqrt(max(squares / count - (total / count) ** 2, 0.0))
