"""Sites gathered into small patches of one surface, described by features and joined in a graph.

There are about six sites to a patch, so everything that works on patches is that much faster.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fewclick.core.arrays import Floats, Ints, Mask
from fewclick.geometry.edges import Surfaces, measure_edges, normal_tensors
from fewclick.geometry.graph import Graph
from fewclick.geometry.heights import HEIGHT_COLUMNS, describe_heights
from fewclick.geometry.jit import prange, threaded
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
    patch_of_site = _gather_sites(scene, tensors, shape[:, _ROUGH], heights[0][:, _ABOVE_GROUND])
    sizes = np.bincount(patch_of_site)

    def mean(values: Floats) -> Floats:
        return group_means(values, patch_of_site, len(sizes))

    xyz, signals, heights = mean(scene.xyz), mean(scene.signals), [mean(columns) for columns in heights]
    local = [signals, *heights, mean(shape), mean(neighbour_moments(scene.signals, neighbours))]
    local += map(mean, _coarser_shapes(scene))
    graph = Graph.of_neighbours(nearest_neighbours(xyz, _GRAPH_NEIGHBOURS)[0])
    above_ground = (heights[0][:, _ABOVE_GROUND] + heights[1][:, _ABOVE_GROUND]) / 2
    likeness, cost = measure_edges(graph, Surfaces(xyz, mean(tensors), signals, above_ground, sizes))
    point_counts = np.bincount(patch_of_site, scene.point_counts).astype(np.int32)
    # A click's own patch is a noisy sample of its surface, so features are averaged along the surface.
    features = [graph.diffuse(np.hstack(local), likeness, 3, 0.05), _extents(xyz, sizes, point_counts, graph, likeness)]
    return Patches(xyz, np.hstack(features), point_counts, patch_of_site, graph, likeness, cost)


def _coarser_shapes(scene: Scene) -> Iterator[Floats]:
    """For each site, the shape and signal columns of the ever larger voxels that it is in."""
    xyz, signals = scene.xyz, scene.signals
    rows: Ints = np.arange(len(scene))
    for scale in _SHAPE_SCALES:
        grid = voxelise(xyz, scale)
        xyz, signals, rows = voxel_means(grid, xyz), voxel_means(grid, signals), grid.voxel_of_point[rows]
        neighbours = nearest_neighbours(xyz, _SHAPE_NEIGHBOURS)[0]
        shape = describe_shape(xyz, neighbours, scale)[0]
        yield np.hstack([shape, neighbour_moments(signals, neighbours)]).take(rows, axis=0)


def _extents(xyz: Floats, sizes: Ints, point_counts: Ints, graph: Graph, likeness: Floats) -> Floats:
    """How far the surface that each patch is on reaches, where on it the patch lies, and how densely it was scanned."""
    exact = xyz.astype(np.float64)  # squares of coordinates would lose their digits in float32
    mean, squares = np.hsplit(graph.diffuse(np.hstack([exact, exact**2]), likeness, 20, 0.01), 2)
    (x, y, z), variance = (exact - mean).T, np.maximum(squares - mean**2, 0).T
    columns = [variance[0] + variance[1], variance[2], z, np.hypot(x, y), sizes, point_counts / sizes]
    own = np.arcsinh(np.column_stack(columns).astype(np.float32))
    return np.hstack([own, graph.diffuse(own, likeness, 5, 0.05)])


def _gather_sites(scene: Scene, tensors: Floats, roughness: Floats, above_ground: Floats) -> Ints:
    """Each site's patch. The weights make a distance of 1 the most by which a site may differ from its patch."""
    flatness = np.clip(1.6 - 2 * roughness, 0, 1)[:, None]
    signals = scene.signals * (3 if "rgb" in scene.signal_names else 0.9)
    traits = np.hstack([scene.xyz * 0.2, tensors * flatness, signals, 1.4 * above_ground[:, None]], dtype=np.float32)
    # Sites are in Morton order, so each block is one run of them.
    blocks = scene.cells // _BLOCK
    bounds = np.concatenate([[0], np.flatnonzero((blocks[1:] != blocks[:-1]).any(axis=1)) + 1, [len(scene)]])
    patch_in_block, counts = np.empty(len(scene), np.int32), np.empty(len(bounds) - 1, np.int32)
    _follow_leaders(traits, bounds, patch_in_block, counts, np.empty_like(traits), np.zeros(len(scene), np.float32))
    patch_of_site: Ints = patch_in_block + np.repeat(np.cumsum(counts) - counts, np.diff(bounds))
    return patch_of_site


@threaded
def _follow_leaders(traits: Floats, bounds: Ints, patches: Ints, counts: Ints, means: Floats, sizes: Floats) -> None:
    """Each site joins the most similar patch of its block so far, or starts one."""
    for block in prange(len(counts)):
        first, count = bounds[block], 0
        for site in range(first, bounds[np.int64(block) + 1]):
            own, best, least = traits[site], count, np.float32(1)
            for patch in range(count):
                mean, squared = means[first + patch], np.float32(0)
                for trait in range(len(own)):
                    squared += (own[trait] - mean[trait]) ** 2
                if squared < least:
                    best, least = patch, squared
            sizes[first + best] += 1
            mean, share = means[first + best], 1 / sizes[first + best]
            for trait in range(len(own)):
                mean[trait] = own[trait] if best == count else mean[trait] + (own[trait] - mean[trait]) * share
            patches[site], count = best, max(count, best + 1)
        counts[block] = count
