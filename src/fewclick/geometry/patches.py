"""Sites gathered into small patches of one surface, described by features and joined in a graph.

There are about six sites to a patch, so everything that works on patches is that much faster.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewclick.core.arrays import Floats, Ints, Mask
from fewclick.geometry.edges import Surfaces, measure_edges, normal_tensors
from fewclick.geometry.graph import Graph
from fewclick.geometry.heights import HEIGHT_COLUMNS, describe_heights
from fewclick.geometry.jit import Part, in_parts, portion, serial
from fewclick.geometry.knn import nearest_neighbours
from fewclick.geometry.scene import Scene
from fewclick.geometry.shape import SHAPE_COLUMNS, describe_shape, neighbour_moments
from fewclick.geometry.voxels import group_means, voxel_means, voxelise

_SHAPE_SCALES = (2, 4, 8)
_SHAPE_NEIGHBOURS = 15
_GRAPH_NEIGHBOURS = 10
_BLOCK = 8  # no patch crosses the border of a cube of this many voxels, so cubes are cut independently
_ROUGH, _ABOVE_GROUND = SHAPE_COLUMNS.index("rough"), HEIGHT_COLUMNS.index("above ground")


@dataclass(frozen=True)
class Patches:
    """`likeness` and `crossing_cost` say of each edge of `graph` whether it stays on one surface."""

    xyz: Floats
    features: Floats
    point_counts: Ints
    patch_of_site: Ints
    graph: Graph
    likeness: Floats
    crossing_cost: Floats

    def __len__(self) -> int:
        return len(self.xyz)

    def select(self, kept: Mask) -> "Patches":
        """Only these patches. The sites of the others get −1."""
        graph, edges = self.graph.select(kept)
        patch_of_site = np.where(kept, np.cumsum(kept, dtype=np.int32) - 1, -1)[self.patch_of_site]
        own = self.xyz[kept], self.features[kept], self.point_counts[kept]
        return Patches(*own, patch_of_site, graph, self.likeness[edges], self.crossing_cost[edges])


def build_patches(scene: Scene) -> Patches:
    neighbours = nearest_neighbours(scene.xyz, _SHAPE_NEIGHBOURS)[0]
    shape, normals = describe_shape(scene.xyz, neighbours, 1)
    tensors, heights = normal_tensors(normals), describe_heights(scene.xyz)
    patch_of_site, blocks = _gather_sites(scene, tensors, shape, heights[0])
    sizes = np.bincount(patch_of_site)

    def mean(*tables: Floats | _Coarser) -> Floats:
        """Patches × the columns of all these tables."""
        parts = [table if isinstance(table, _Coarser) else _Coarser(table, patch_of_site[:0]) for table in tables]
        columns = np.cumsum([0, *(part.values.shape[1] for part in parts)]).tolist()
        means = np.zeros((len(sizes), columns[-1]), np.float32)
        for part, column in zip(parts, columns, strict=False):
            _add_means(*part, patch_of_site, sizes, blocks, column, means)
        return means

    xyz, signals = group_means(scene.xyz, patch_of_site, len(sizes)), mean(scene.signals)
    local = mean(scene.signals, *heights, shape, neighbour_moments(scene.signals, neighbours), *_coarser_shapes(scene))
    graph = Graph.of_neighbours(nearest_neighbours(xyz, _GRAPH_NEIGHBOURS)[0])
    lowest = signals.shape[1] + _ABOVE_GROUND
    above_ground = (local[:, lowest] + local[:, lowest + len(HEIGHT_COLUMNS)]) / 2
    likeness, cost = measure_edges(graph, Surfaces(xyz, mean(tensors), signals, above_ground, sizes))
    point_counts = np.bincount(patch_of_site, scene.point_counts).astype(np.int32)
    # A click's own patch is a noisy sample of its surface, so features are averaged along the surface.
    features = [graph.diffuse(local, likeness, 3, 0.05), _extents(xyz, sizes, point_counts, graph, likeness)]
    return Patches(xyz, np.hstack(features), point_counts, patch_of_site, graph, likeness, cost)


class _Coarser(NamedTuple):
    """Site `i` has `values[rows[i]]`, or `values[i]` if there are no `rows`."""

    values: Floats
    rows: Ints


def _coarser_shapes(scene: Scene) -> Iterator[_Coarser]:
    """The shape and signal columns of the ever larger voxels that each site is in."""
    xyz, signals = scene.xyz, scene.signals
    rows: Ints = np.arange(len(scene))
    for scale in _SHAPE_SCALES:
        grid = voxelise(xyz, scale)
        xyz, signals, rows = voxel_means(grid, xyz), voxel_means(grid, signals), grid.voxel_of_point[rows]
        neighbours = nearest_neighbours(xyz, _SHAPE_NEIGHBOURS)[0]
        yield _Coarser(describe_shape(xyz, neighbours, scale)[0], rows)
        yield _Coarser(neighbour_moments(signals, neighbours), rows)


@in_parts
def _add_means(
    part: Part, values: Floats, rows: Ints, patches: Ints, sizes: Ints, blocks: Ints, column: int, means: Floats
) -> None:
    for block in portion(part, len(blocks) - 1):
        for site in range(blocks[block], blocks[np.int64(block) + 1]):
            row, patch = np.uint64(rows[site] if len(rows) else site), np.uint64(patches[site])
            share = np.float32(1) / np.float32(sizes[patch])
            for at in range(values.shape[1]):
                means[patch, np.uint64(column + at)] += share * values[row, np.uint64(at)]


def _extents(xyz: Floats, sizes: Ints, point_counts: Ints, graph: Graph, likeness: Floats) -> Floats:
    """How far the surface that each patch is on reaches, where on it the patch lies, and how densely it was scanned."""
    exact = xyz.astype(np.float64)  # squares of coordinates would lose their digits in float32
    mean, squares = np.hsplit(graph.diffuse(np.hstack([exact, exact**2]), likeness, 20, 0.01), 2)
    (x, y, z), variance = (exact - mean).T, np.maximum(squares - mean**2, 0).T
    columns = [variance[0] + variance[1], variance[2], z, np.hypot(x, y), sizes, point_counts / sizes]
    own = np.arcsinh(np.column_stack(columns).astype(np.float32))
    return np.hstack([own, graph.diffuse(own, likeness, 5, 0.05)])


def _gather_sites(scene: Scene, tensors: Floats, shape: Floats, heights: Floats) -> tuple[Ints, Ints]:
    """Each site's patch, and where each block starts. Sites are in Morton order, so a block is one run of them."""
    blocks, signal_weight = _block_starts(scene.cells), 3.0 if "rgb" in scene.signal_names else 0.9
    patch_in_block, counts = np.empty(len(scene), np.int64), np.empty(len(blocks) - 1, np.int64)
    sites = scene.xyz, tensors, shape, heights, np.ascontiguousarray(scene.signals)
    _follow_leaders(*sites, signal_weight, blocks, patch_in_block, counts)
    return patch_in_block + np.repeat(np.cumsum(counts) - counts, np.diff(blocks)), blocks


@serial
def _block_starts(cells: Ints) -> Ints:
    starts, count = np.zeros(len(cells) + 1, np.int64), 1
    for site in range(1, len(cells)):
        a, b = cells[site], cells[site - 1]
        starts[count] = site
        count += (a[0] ^ b[0]) | (a[1] ^ b[1]) | (a[2] ^ b[2]) >= _BLOCK
    starts[count] = len(cells)
    return starts[: count + 1].copy()


@in_parts
def _follow_leaders(
    part: Part, xyz: Floats, tensors: Floats, shape: Floats, heights: Floats, signals: Floats, signal_weight: float,
    blocks: Ints, patches: Ints, counts: Ints,
) -> None:  # fmt: skip
    """Each site joins the most similar patch of its block so far, or starts one.

    The traits are weighted so that a distance of 1 is the most by which a site may differ from its patch.
    """
    for block in portion(part, len(counts)):
        first, end, count = blocks[block], blocks[np.int64(block) + 1], 0
        own, sizes = np.empty(10 + signals.shape[1], np.float32), np.zeros(end - first, np.float32)
        means = np.empty((end - first, len(own)), np.float32)
        for site in range(first, end):
            flatness = min(max(1.6 - 2 * shape[site, _ROUGH], 0.0), 1.0)
            for axis in range(3):
                own[axis] = 0.2 * xyz[site, axis]
            for entry in range(6):
                own[3 + entry] = flatness * tensors[site, entry]
            own[9] = 1.4 * heights[site, _ABOVE_GROUND]
            for channel in range(signals.shape[1]):
                own[10 + channel] = signal_weight * signals[site, channel]
            best, least = count, np.float32(1)
            for patch in range(count):
                squared = np.float32(0)
                for trait in range(len(own)):
                    squared += (own[trait] - means[patch, trait]) ** 2
                    if trait == 2 and squared >= least:
                        break
                if squared < least:
                    best, least = patch, squared
            sizes[best] += 1
            share = np.float32(1) / sizes[best]
            for trait in range(len(own)):
                mean = own[trait] if best == count else means[best, trait]
                means[best, trait] = mean + (own[trait] - mean) * share
            patches[site], count = best, max(count, best + 1)
        counts[block] = count
