"""How to first look at a scan: without its strays, without a room's lid, and facing its long side."""

import numpy as np

from fewclick.core.arrays import Array, Floats

_MOST_SAMPLE = 50_000
_AZIMUTH_RAD = np.radians(20)


def sample(rows: Array) -> Array:
    return rows[:: len(rows) // _MOST_SAMPLE + 1]


def without_strays(xyz: Floats) -> Floats:
    """The low and high corners of a box that holds all but points far from the rest."""
    ranked = np.sort(sample(xyz), axis=0)
    tail = len(ranked) // 200 + (len(ranked) > 3)
    low, high = ranked[tail], ranked[-1 - tail]
    slack = 0.3 * (high - low).max()
    return np.array([low - slack, high + slack])


def ceiling_cut(xyz_m: Floats) -> float:
    """The height that lifts the lid off a room: a flat top, a storey above a floor, over most of the plan."""
    some = sample(xyz_m)
    floor_z, top_z = np.quantile(some[:, 2], (0.02, 0.98))
    cell, cut_z = np.floor(2 * some[:, :2]) @ (1, 1j), float(top_z - 0.3)
    lidded = np.intersect1d(cell[some[:, 2] > cut_z], cell[some[:, 2] < floor_z + 0.3])
    return cut_z if 1.9 < top_z - floor_z < 8 and len(lidded) > 0.5 * len(np.unique(cell)) else np.inf


def facing_turn(xyz: Floats) -> float:
    """Radians from north, anticlockwise, that look a little askew at the long side of the tightest box of the plan."""
    turns = np.radians(np.arange(-45, 45, 3))
    boxes = np.outer(np.exp(-1j * turns), sample(xyz)[:, :2] @ (1, 1j))
    width, depth = np.ptp(boxes.real, axis=1), np.ptp(boxes.imag, axis=1)
    best = (width * depth).argmin()
    return float(turns[best] + _AZIMUTH_RAD + np.pi / 2 * (depth[best] > 1.2 * width[best]))
