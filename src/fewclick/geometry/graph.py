"""A graph of neighbouring points: diffusion over it, and shortest paths through it."""

import heapq
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewclick.core.arrays import Floats, Ints, Mask
from fewclick.geometry.jit import Part, in_parts, inner, portion, serial
from fewclick.geometry.simd import INDEX, LANES, Emitter, Value, emitted


def in_whole_vectors(values: Floats) -> Floats:
    """N × C `values`, with columns of zeros added if its rows do not fill the processor's vectors."""
    missing = -values.shape[1] % LANES
    return np.pad(values, ((0, 0), (0, missing))) if missing else np.ascontiguousarray(values)


@dataclass(frozen=True)
class Graph:
    """Node `i` has edges `starts[i]` to `starts[i + 1]`, which lead to `ends`. Each is there both ways."""

    starts: Ints
    ends: Ints

    def __len__(self) -> int:
        return len(self.starts) - 1

    @classmethod
    def of_neighbours(cls, neighbours: Ints) -> "Graph":
        """Joins each node to those in its row of N × k `neighbours`, which may hold −1 for none."""
        return cls(*_symmetrise(neighbours))

    def select(self, kept: Mask) -> tuple["Graph", Mask]:
        """The graph among these nodes, and which edges it keeps."""
        edges = np.repeat(kept, np.diff(self.starts)) & kept[self.ends]
        starts = np.append(0, np.cumsum(edges))[self.starts[np.append(kept, True)]]
        return Graph(starts, (np.cumsum(kept, dtype=np.int32) - 1)[self.ends[edges]]), edges

    def diffuse(self, values: Floats, weights: Floats, steps: int, keep: float) -> Floats:
        """N × C `values`, averaged `steps` times over the edges, each time with weight `keep` on the original."""
        channels, original = values.shape[1], in_whole_vectors(values)
        current, buffers = original, (np.empty_like(original), np.empty_like(original))
        weights = weights.astype(values.dtype, copy=False)
        for step in range(steps):
            _diffuse(self.starts, self.ends, weights, values.dtype.type(keep), original, current, buffers[step % 2])
            current = buffers[step % 2]
        return np.ascontiguousarray(current[:, :channels])

    def steps_in(self, values: Floats) -> Floats:
        """For each edge, the summed absolute difference of N × C `values` between its ends."""
        steps = np.empty(len(self.ends), np.float32)
        _steps(self.starts, self.ends, values, steps)
        return steps

    def shortest_paths(
        self, costs: Floats, sources: Ints, groups: Ints, handicaps: Floats, group_count: int, limit: float
    ) -> tuple[Floats, Floats]:
        """The distance from the nearest source of each group: to every node, and to every source but from itself.

        They are nodes × groups and sources × groups, at most `limit`. A path from source `s` starts at `handicaps[s]`.
        """
        to_nodes = np.full((group_count, len(self)), limit, np.float32)
        to_sources = np.empty((group_count, len(sources)), np.float32)
        _shortest_paths(self.starts, self.ends, costs, sources, groups, handicaps, limit, to_nodes, to_sources)
        return to_nodes.T, to_sources.T


@inner
def _lists(neighbours: Ints, node: int, other: int) -> bool:
    found = False
    for rank in range(neighbours.shape[1]):
        found |= neighbours[node, rank] == other
    return found


@serial
def _symmetrise(neighbours: Ints) -> tuple[Ints, Ints]:
    nodes, k = neighbours.shape
    starts, one_way = np.zeros(nodes + 1, np.int64), np.zeros((nodes, k), np.bool_)
    for node in range(nodes):
        for rank in range(k):
            other = neighbours[node, rank]
            if other >= 0:
                one_way[node, rank] = not _lists(neighbours, other, node)
                starts[node + 1] += 1
                starts[other + 1] += one_way[node, rank]
    for node in range(nodes):
        starts[node + 1] += starts[node]
    ends, free = np.empty(starts[nodes], np.int32), starts.copy()
    for node in range(nodes):
        for rank in range(k):
            other = neighbours[node, rank]
            if other >= 0:
                ends[free[node]] = other
                free[node] += 1
                if one_way[node, rank]:
                    ends[free[other]] = node
                    free[other] += 1
    return starts, ends


@emitted
def _add_neighbours(
    e: Emitter, ends: Value, weights: Value, values: Value, out: Value, node: Value, start: Value, stop: Value
) -> None:
    """out[node] += Σ weights[edge] · values[ends[edge]] for edges start to stop. Rows are whole vectors."""
    b = e.builder
    with e.loop(INDEX(0), e.size(values, 1), LANES) as (column, _):
        place = e.offset(e.row(out, node), column)
        total = e.variable(e.load(place))
        with e.loop(start, stop) as (edge, _):
            value = e.load(e.offset(e.row(values, e.index(ends.data, edge)), column))
            b.store(e.multiply_add(e.splat(b.load(e.offset(weights.data, edge))), value, b.load(total)), total)
        e.store(b.load(total), place)


@in_parts
def _diffuse(
    part: Part, starts: Ints, ends: Ints, weights: Floats, keep: Any, original: Floats, current: Floats, out: Floats
) -> None:
    for node in portion(part, len(out)):
        start, stop, total = starts[node], starts[np.int64(node) + 1], keep
        for edge in range(start, stop):
            total += weights[edge]
        for channel in range(out.shape[1]):
            out[node, channel] = keep * original[node, channel]
        _add_neighbours((ends, weights, current, out, node, start, stop))
        share = out.dtype.type(1 / total)
        for channel in range(out.shape[1]):
            out[node, channel] *= share


@in_parts
def _steps(part: Part, starts: Ints, ends: Ints, values: Floats, steps: Floats) -> None:
    for node in portion(part, len(values)):
        for edge in range(starts[node], starts[np.int64(node) + 1]):
            step, other = np.float32(0), np.uint32(ends[edge])
            for channel in range(values.shape[1]):
                step += abs(values[node, channel] - values[other, channel])
            steps[edge] = step


@inner
def _queued(distance: float, node: int) -> int:
    """Distances are not negative, so their bits sort as they do, and one integer can stand for both."""
    return int(np.int64(np.float32(distance).view(np.int32)) << 32 | node)


@inner
def _spread(starts: Ints, ends: Ints, costs: Floats, queue: list[int], distances: Floats, owners: Ints) -> None:
    """Dijkstra's algorithm. `owners` receives the source that each node is reached from."""
    heapq.heapify(queue)
    while len(queue):
        entry = heapq.heappop(queue)
        node = entry & 0xFFFFFFFF
        if entry == _queued(distances[node], node):
            for edge in range(starts[node], starts[node + 1]):
                other, distance = ends[edge], distances[node] + costs[edge]
                if distance < distances[other]:
                    distances[other], owners[other] = distance, owners[node]
                    heapq.heappush(queue, _queued(distance, other))


@inner
def _paths_of_group(
    starts: Ints, ends: Ints, costs: Floats, sources: Ints, members: Ints, handicaps: Floats, limit: float,
    distances: Floats, to_sources: Floats,
) -> None:  # fmt: skip
    owners = np.full(len(distances), -1, np.int32)
    for source in members:
        if handicaps[source] < distances[sources[source]]:
            distances[sources[source]], owners[sources[source]] = handicaps[source], source
    _spread(starts, ends, costs, [_queued(handicaps[s], sources[s]) for s in members], distances, owners)
    for source, node in enumerate(sources):
        to_sources[source] = limit if owners[node] == source else distances[node]
    # A source that reached its own node first is next reached across the border of its region, or from within it.
    for node, owner in enumerate(owners):
        if owner >= 0:
            for edge in range(starts[node], starts[node + 1]):
                if owners[ends[edge]] != owner:
                    across = distances[ends[edge]] + costs[edge] + distances[node] - handicaps[owner]
                    to_sources[owner] = min(to_sources[owner], across)
    for source in members:
        owner = owners[sources[source]]
        if owner >= 0 and owner != source:
            within = handicaps[source] + distances[sources[source]] - handicaps[owner]
            to_sources[owner] = min(to_sources[owner], within)


@in_parts
def _shortest_paths(
    part: Part, starts: Ints, ends: Ints, costs: Floats, sources: Ints, groups: Ints, handicaps: Floats, limit: float,
    to_nodes: Floats, to_sources: Floats,
) -> None:  # fmt: skip
    for group in portion(part, len(to_nodes)):
        members, count = np.empty(len(groups), np.int64), 0
        for source in range(len(groups)):
            members[count] = source
            count += groups[source] == group
        _paths_of_group(
            starts, ends, costs, sources, members[:count], handicaps, limit, to_nodes[group], to_sources[group]
        )
