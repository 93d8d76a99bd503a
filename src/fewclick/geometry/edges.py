"""Whether two neighbouring patches are on one surface."""

import math
from typing import NamedTuple

import numpy as np

from fewclick.core.arrays import Floats, Ints
from fewclick.geometry.graph import Graph
from fewclick.geometry.jit import Part, in_parts, portion, serial
from fewclick.geometry.shape import eigenvalues, eigenvector

_ROOT_2 = math.sqrt(2)
_USUAL_SIGNAL_SPREAD = 0.25

# Weights of: length, crease (1 − |n·n′|), change of the normal tensor², (step off the plane / length)², signal step²,
# and the step in height above ground.
_UNLIKENESS = np.array([0.075, 5, 1.5, 3, 0.3, 2], np.float32)
_CROSSING_COST = np.array([0.0125, 50, 1, 40, 2, 8], np.float32)


class Surfaces(NamedTuple):
    xyz: Floats
    tensors: Floats
    signals: Floats
    above_ground: Floats
    sizes: Ints


@serial
def normal_tensors(normals: Floats) -> Floats:
    """n·nᵀ as six numbers whose distances are those of the matrices. Unlike normals, these can be averaged."""
    tensors = np.empty((len(normals), 6), np.float32)
    for at in range(len(normals)):
        x, y, z, own = normals[at, 0], normals[at, 1], normals[at, 2], tensors[at]
        own[0], own[1], own[2] = x * x, y * y, z * z
        own[3], own[4], own[5] = _ROOT_2 * x * y, _ROOT_2 * x * z, _ROOT_2 * y * z
    return tensors


def measure_edges(graph: Graph, surfaces: Surfaces) -> tuple[Floats, Floats]:
    """For each edge: the weight that diffusion gives it, and what it costs a path."""
    likeness, cost = np.empty((2, len(graph.ends)), np.float32)
    normals = np.empty_like(surfaces.xyz)
    _usual_normals(surfaces.tensors, normals)
    _measure(graph.starts, graph.ends, *surfaces, normals, _UNLIKENESS, _CROSSING_COST, likeness, cost)
    return likeness, cost


@in_parts
def _usual_normals(part: Part, tensors: Floats, normals: Floats) -> None:
    for patch in portion(part, len(tensors)):
        t = tensors[patch]
        matrix = (t[0] + 0.0, t[1] + 0.0, t[2] + 0.0, t[3] / _ROOT_2, t[4] / _ROOT_2, t[5] / _ROOT_2)
        normals[patch, 0], normals[patch, 1], normals[patch, 2] = eigenvector(matrix, eigenvalues(matrix)[2])


@in_parts
def _measure(
    part: Part, starts: Ints, ends: Ints, xyz: Floats, tensors: Floats, signals: Floats, above_ground: Floats,
    sizes: Ints, normals: Floats, unlikeness_weights: Floats, cost_weights: Floats, likeness: Floats, cost: Floats,
) -> None:  # fmt: skip
    for a in portion(part, len(xyz)):
        for edge in range(starts[a], starts[np.int64(a) + 1]):
            b = ends[edge]
            squared = alignment = off_a = off_b = turn = contrast = unlikeness = total = 0.0
            for axis in range(3):
                step = xyz[a, axis] - xyz[b, axis]
                squared, alignment = squared + step * step, alignment + normals[a, axis] * normals[b, axis]
                off_a, off_b = off_a + step * normals[a, axis], off_b + step * normals[b, axis]
            for entry in range(6):
                turn += (tensors[a, entry] - tensors[b, entry]) ** 2
            for channel in range(signals.shape[1]):
                contrast += ((signals[a, channel] - signals[b, channel]) / _USUAL_SIGNAL_SPREAD) ** 2 / signals.shape[1]
            crease, off_plane = max(1 - abs(alignment), 0.0), max(off_a * off_a, off_b * off_b) / (squared + 1e-6)
            climb = np.float64(abs(above_ground[a] - above_ground[b]))
            terms = (math.sqrt(squared), crease, turn, off_plane, contrast, climb)
            for term in range(6):
                unlikeness += unlikeness_weights[term] * terms[term]
                total += cost_weights[term] * terms[term]
            # Denormal weights would slow every sum that they are in.
            likeness[edge], cost[edge] = math.exp(-min(unlikeness, 30.0)) * math.sqrt(sizes[b] / 6), total
