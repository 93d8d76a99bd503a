"""The built-in prior `scannet`: the paper's Tables II and III, as counts."""

import numpy as np

from fewclick.core.scannet import SCANNET_CLASSES
from fewclick.field.prior import SIZE_BINS, UNTYPED, Counts, Prior
from fewclick.field.scale import LEAST_POINTS, ROOM_RADIUS_M, ROOM_REACH_M

_SOURCE = (
    "Tables II and III of Sato, Arakawa and Murata, 'Bayesian Estimation for 3D-Point Object Identification Based on "
    "Probabilistic Field Representation', from the 1,201 training scenes of ScanNet (Dai et al., 2017). "
    "Their percentages are counted as of 10,000 objects, and of 1,000 neighbours a class."
)
_EXISTENCE_PERCENT = "7.54 4.98 19.61 3.44 22.52 8.56 5.55 3.55 2.35 2.11 6.26 1.27 1.28 0.41 0.81 1.45 0.57 7.76"
_ADJACENCY_PERCENT = """
71.9  0.1  3.4  0.3  1.2  1.4  0.8  0.4  0.5  7.7  3.2  0.3  1.6  0.0  0.8  3.9  0.1  2.7
 0.1 95.3  1.0  0.0  0.2  0.2  0.4  0.2  0.3  0.0  1.3  0.4  0.0  0.0  0.0  0.0  0.0  0.7
 1.1  0.3 48.1  0.2 38.9  0.5  0.9  0.2  0.1  0.0  8.0  0.3  0.1  0.0  0.0  0.0  0.0  1.5
 0.7  0.1  1.3 80.5 11.4  0.2  0.6  0.0  0.4  1.4  0.5  0.3  0.0  0.0  0.0  0.0  0.0  2.5
 0.2  0.0 17.7  0.7 79.8  0.2  0.3  0.0  0.1  0.0  0.2  0.1  0.0  0.0  0.0  0.0  0.0  0.7
 2.1  0.2  2.1  0.1  1.6 81.9  1.1  1.1  0.6  0.5  1.1  0.6  0.5  0.6  0.8  0.7  0.3  4.1
 1.5  0.7  5.0  0.4  4.2  1.4 75.2  0.5  0.5  0.9  4.0  1.7  0.1  0.0  0.1  0.5  0.0  3.3
 0.9  0.3  1.6  0.0  0.1  1.6  0.6 92.6  0.2  0.0  0.7  0.1  0.0  0.0  0.0  0.0  0.0  1.2
 3.1  1.6  1.7  0.9  4.2  2.6  1.8  0.6 74.9  0.5  3.2  0.3  0.2  0.6  0.4  0.5  0.0  2.8
27.1  0.0  0.2  2.0  0.3  1.1  1.6  0.0  0.3 50.0  0.0  0.2  3.4  0.0  0.1 10.8  0.0  2.9
 3.1  1.2 23.2  0.2  1.2  0.7  2.1  0.3  0.5  0.0 64.6  0.3  0.1  0.0  0.0  0.0  0.0  2.6
 3.8  4.3  9.5  1.6  6.6  4.7 11.8  0.7  0.6  0.6  4.1 45.4  0.5  0.0  0.1  0.5  0.0  5.0
11.7  0.0  1.2  0.1  0.3  2.6  0.3  0.0  0.3  7.3  0.7  0.3 67.8  0.0  0.0  2.7  0.0  4.7
 1.9  0.0  0.0  0.0  1.3 17.7  0.2  0.0  4.2  0.0  0.0  0.0  0.0 23.0 19.0  2.7 25.0  5.0
15.1  0.1  0.1  0.0  0.6 10.7  0.7  0.0  1.3  0.4  0.0  0.2  0.0  8.3 25.1  8.4 11.0 18.1
30.4  0.0  0.3  0.0  1.3  3.4  2.1  0.0  0.7 24.3  0.0  0.3  2.8  0.5  3.3 22.0  0.8  7.8
 2.4  0.0  0.0  0.0  1.1  6.9  0.4  0.0  0.0  0.0  0.0  0.0  0.0 17.6 17.8  3.1 45.9  4.7
 3.8  1.0  6.3  1.4  6.1  3.8  2.5  0.7  0.6  1.2  3.7  0.6  0.9  0.2  1.3  1.4  0.2 64.1
"""


def scannet_prior() -> Prior:
    names = SCANNET_CLASSES.names[2:]  # without wall and floor
    objects = np.rint(100 * np.array(_EXISTENCE_PERCENT.split(), float)).astype(np.int64)
    adjacencies = np.rint(10 * np.array(_ADJACENCY_PERCENT.split(), float)).astype(np.int64).reshape(len(names), -1)
    counts, no_sizes = Counts(1201, objects, adjacencies), np.zeros((len(names), 2, SIZE_BINS), np.int64)
    return Prior(names, None, {UNTYPED: counts}, no_sizes, ROOM_RADIUS_M, ROOM_REACH_M, LEAST_POINTS, _SOURCE)
