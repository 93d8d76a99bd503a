"""Which objects are near which, and which may be pieces of one thing."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from fewclick.core.arrays import Floats, Ints
from fewclick.core.errors import InputError
from fewclick.field.objects import Members, Objects
from fewclick.field.scale import ROOM_RADIUS_M, checked_length
from fewclick.geometry.voxels import voxelise

Sparse: TypeAlias = Any

_MOST_PAIRS = 20_000_000
_CELL_RADII = 5


@dataclass(frozen=True)
class Graph:
    """Objects × objects. `adjacent` is 1 within reach. `contact[a, b]` is how much `a` seems a piece of `b`."""

    adjacent: Sparse
    contact: Sparse


def adjacent_pairs(centres_m: Floats, reach_m: float) -> Ints:
    """Pairs × 2: the objects whose centres are within reach of each other. Each pair is given once, in order."""
    tree, reach_m = KDTree(centres_m), checked_length(reach_m, "reach")
    if len(centres_m) ** 2 > 2 * _MOST_PAIRS and tree.count_neighbors(tree, reach_m) > 2 * _MOST_PAIRS + len(centres_m):
        raise InputError(f"a reach of {reach_m:g} m makes over {_MOST_PAIRS:,} pairs of neighbours; take a shorter one")
    pairs: Ints = tree.query_pairs(reach_m, output_type="ndarray")
    return pairs[np.lexsort(pairs.T[::-1])]


def adjacency(centres_m: Floats, reach_m: float) -> Sparse:
    pairs = adjacent_pairs(centres_m, reach_m)
    half = sparse.csr_array((np.ones(len(pairs)), tuple(pairs.T)), (len(centres_m),) * 2)
    return half + half.T


def graph_of_list(objects: Objects, reach_m: float) -> Graph:
    """Two boxes that nearly coincide are one thing that was detected twice."""
    adjacent = adjacency(objects.centres, reach_m)
    (a, b), overlap = adjacent.nonzero(), np.zeros(adjacent.nnz)
    if objects.boxes is not None:
        low, high = objects.boxes[:, 0] - ROOM_RADIUS_M * reach_m, objects.boxes[:, 1] + ROOM_RADIUS_M * reach_m
        shared = (np.minimum(high[a], high[b]) - np.maximum(low[a], low[b])).clip(0).prod(axis=1)
        volumes = (high - low).prod(axis=1)
        overlap = shared / (volumes[a] + volumes[b] - shared)
    return Graph(adjacent, sparse.csr_array((4 * overlap**4, (a, b)), adjacent.shape))


def graph_of_scan(xyz_m: Floats, objects: Objects, reach_m: float) -> Graph:
    """Contact is the share of an object's cells that another is in too, and counts for more the larger that one is."""
    assert objects.members is not None
    shared = _shared_cells(xyz_m, objects.members).tocoo()
    cells, (a, b) = shared.diagonal(), shared.coords
    weights = (a != b) * shared.data / cells[a] * cells[b] / (cells[a] + cells[b])
    return Graph(adjacency(objects.centres, reach_m), sparse.csr_array((weights, (a, b)), shared.shape))


def _shared_cells(xyz_m: Floats, members: Members) -> Sparse:
    """The mean over two grids, half a cell apart, so that a border of cells hides no contact."""
    inside, edge_m = members.object_of_point >= 0, _CELL_RADII * members.radius_m
    xyz, owners, count = xyz_m[inside], members.object_of_point[inside], len(members.point_counts)
    shared = sparse.csr_array((count, count))
    if count:
        xyz -= np.quantile(xyz[:: len(xyz) // 1000 + 1], 0.5, axis=0, method="lower")  # the same in any map frame
        halves = voxelise(xyz, edge_m / 2)
        in_half = sparse.csr_array((np.ones(len(xyz), bool), (owners, halves.voxel_of_point))).tocoo()
        for shift in (0.5, 1.5):
            cell_of_half = voxelise(halves.cells + shift, 2).voxel_of_point
            occupied = sparse.csr_array((in_half.data, (in_half.row, cell_of_half[in_half.col]))).astype(np.float64)
            shared += occupied @ occupied.T / 2
    return shared
