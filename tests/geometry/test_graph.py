import numpy as np
import pytest
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra

from fewclick.geometry.graph import Graph
from fewclick.geometry.knn import nearest_neighbours


def random_graph(seed, nodes=120):
    rng = np.random.default_rng(seed)
    xyz = rng.random((nodes, 3), np.float32) + 9 * (np.arange(nodes) >= 100)[:, None]  # two components
    neighbours = nearest_neighbours(xyz, 4)[0]
    graph = Graph.of_neighbours(neighbours)
    starts = np.repeat(np.arange(nodes), np.diff(graph.starts))
    lengths = np.linalg.norm(xyz[starts] - xyz[graph.ends], axis=1).astype(np.float32)
    return rng, neighbours, graph, starts, lengths


def test_every_edge_is_there_once_each_way():
    _, neighbours, graph, starts, _ = random_graph(0)
    wanted = {pair for a, row in enumerate(neighbours.tolist()) for b in row for pair in ((a, b), (b, a))}
    assert sorted(zip(starts.tolist(), graph.ends.tolist(), strict=True)) == sorted(wanted)


@pytest.mark.parametrize(("channels", "dtype"), [(1, np.float32), (21, np.float32), (6, np.float64)])
def test_diffusion_matches_matrix_products(channels, dtype):
    rng, _, graph, starts, weights = random_graph(1)
    values = expected = rng.normal(size=(len(graph), channels)).astype(dtype)
    matrix = csr_matrix((weights.astype(float), graph.ends, graph.starts)).toarray()
    for _ in range(3):
        expected = (matrix @ expected + 0.2 * values) / (matrix.sum(axis=1, keepdims=True) + 0.2)
    np.testing.assert_allclose(graph.diffuse(values, weights, 3, 0.2), expected, atol=20 * np.finfo(dtype).eps)
    np.testing.assert_allclose(graph.steps_in(values), abs(values[starts] - values[graph.ends]).sum(1), rtol=1e-5)


@pytest.mark.parametrize("seed", range(20))
def test_shortest_paths_match_scipy_with_each_source_left_out(seed):
    rng, _, graph, _, costs = random_graph(seed)
    sources, groups = rng.integers(len(graph), size=14), rng.integers(3, size=14)
    sources[1], groups[1] = sources[0], groups[0]
    handicaps = (rng.random(14) * (rng.random(14) < 0.5)).astype(np.float32)
    to_nodes, to_sources = graph.shortest_paths(costs, sources, groups, handicaps, 4, 5.0)
    paths = dijkstra(csr_matrix((costs, graph.ends, graph.starts)), indices=sources) + handicaps[:, None]
    between = np.where(np.eye(14, dtype=bool), np.inf, paths[:, sources])
    for group in range(4):
        np.testing.assert_allclose(to_nodes[:, group], paths[groups == group].min(axis=0, initial=5), atol=1e-5)
        np.testing.assert_allclose(to_sources[:, group], between[groups == group].min(axis=0, initial=5), atol=1e-5)
