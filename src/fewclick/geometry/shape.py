"""What the neighbourhood of each point looks like: line, plane or scatter, and how it is tilted."""

import math

import numpy as np

from fewclick.core.arrays import Floats, Ints
from fewclick.geometry.graph import in_whole_vectors
from fewclick.geometry.jit import Part, in_parts, inner, portion
from fewclick.geometry.simd import INDEX, LANES, Emitter, Value, emitted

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
    """The means, then the standard deviations, of N × C `values` over each point and its neighbours: N × 2C.

    Any −1 among a point's `neighbours` must come last.
    """
    moments = np.empty((len(values), 2 * values.shape[1]), np.float32)
    if moments.size:
        _moments(in_whole_vectors(values.astype(np.float32, copy=False)), neighbours, moments)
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
    scale = 1 / unit
    for point in portion(part, len(xyz)):
        count = 1.0
        sx = sy = sz = xx = yy = zz = xy = xz = yz = drop = rise = reach = 0.0
        for rank in range(neighbours.shape[1]):
            if neighbours[point, rank] >= 0:
                other = np.uint32(neighbours[point, rank])
                x = (xyz[other, 0] - xyz[point, 0]) * scale
                y = (xyz[other, 1] - xyz[point, 1]) * scale
                z = (xyz[other, 2] - xyz[point, 2]) * scale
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


@emitted
def _sum_steps(e: Emitter, values: Value, neighbours: Value, point: Value, count: Value, sums: Value) -> None:
    """The two rows of `sums` get the sum, and that of the squares, of the steps to the first `count` neighbours."""
    b = e.builder
    with e.loop(INDEX(0), e.size(values, 1), LANES) as (column, _):
        own = e.load(e.offset(e.row(values, point), column))
        total, squares = e.variable(own.type(None)), e.variable(own.type(None))
        with e.loop(INDEX(0), count) as (rank, _):
            step = b.fsub(e.load(e.offset(e.row(values, e.index(e.row(neighbours, point), rank)), column)), own)
            b.store(b.fadd(b.load(total), step), total)
            b.store(b.fadd(b.load(squares), b.fmul(step, step)), squares)
        for row, summed in enumerate((total, squares)):
            e.store(b.load(summed), e.offset(e.row(sums, INDEX(row)), column))


@in_parts
def _moments(part: Part, values: Floats, neighbours: Ints, moments: Floats) -> None:
    channels, sums = moments.shape[1] // 2, np.empty((2, values.shape[1]), np.float32)
    for point in portion(part, len(values)):
        count = neighbours.shape[1]
        while count and neighbours[point, count - 1] < 0:
            count -= 1
        _sum_steps((values, neighbours, point, count, sums))
        share = np.float32(1 / (count + 1))
        for channel in range(channels):
            mean = sums[0, channel] * share
            moments[point, channel] = values[point, channel] + mean
            moments[point, channels + channel] = np.sqrt(max(sums[1, channel] * share - mean * mean, np.float32(0)))
