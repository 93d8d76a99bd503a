"""Exact nearest neighbours among points that are already in Morton order.

Runs of 8 or 16 points are the leaves of a tree of boxes. A leaf's points search it together, one in each vector
lane, and keep their neighbours sorted by a chain of min and max. A neighbour is one key, its squared distance and
then its number, compared as a float64: only AVX-512 has min and max of 64-bit integers.
"""

import numpy as np
from llvmlite import ir

from fewclick.core.arrays import Floats, Ints
from fewclick.geometry.jit import inner, prange, serial, thread_count, threaded
from fewclick.geometry.simd import INDEX, LANES, Emitter, Value, emitted

_LEAF = max(LANES, 8)
_AXES = 4  # x, y, z, and one along which groups lie out of each other's reach
GROUP_GAP = 1e15
_EXACT_IN_FLOAT32 = 1 << 24
_NO_DENORMALS = 1 << 52  # added to every key
OUT_OF_REACH = (int(np.float32(1e29).view(np.int32)) << 32) + _NO_DENORMALS
_FLOATS, _INTS, _KEYS, _DOUBLES = (
    ir.VectorType(kind, _LEAF) for kind in (ir.FloatType(), ir.IntType(32), INDEX, ir.DoubleType())
)


def nearest_neighbours(xyz: Floats | Ints, k: int, groups: Ints | None = None) -> tuple[Ints, Floats]:
    """Each point's `k` nearest other points of its own group, and the squared distances to them (both N × k).

    Nearest first; equal distances go to the lower point number. Where there are fewer than `k`, the rest are −1 at
    infinite distance. Any order of points gives the right answer, but only a spatial order gives it quickly.
    """
    if max(xyz.max(initial=0), -float(xyz.min(initial=0))) > _EXACT_IN_FLOAT32:
        xyz = _about_medians(xyz, np.zeros(len(xyz), np.int64) if groups is None else groups)
    points = np.empty((len(xyz), _AXES), np.float32)
    points[:, :3], points[:, 3] = xyz, 0 if groups is None else groups * GROUP_GAP
    neighbours, squared = np.empty((len(xyz), k), np.int32), np.empty((len(xyz), k), np.int32)
    if neighbours.size:
        _search(points, _boxes(points), neighbours, squared, thread_count())
    return neighbours, squared.view(np.float32)


def _about_medians(xyz: Floats | Ints, groups: Ints) -> Floats:
    """A stray point can put all the others so far from their grid's corner that float32 cannot tell them apart."""
    moved = xyz.astype(np.float64)
    for group in np.unique(groups):
        members = groups == group
        moved[members] -= np.median(moved[members], axis=0).round()
    return moved


@serial
def _boxes(points: Floats) -> Floats:
    """Lows, then highs, of each node of a complete binary tree whose root is node 1."""
    leaves = 1
    while leaves * _LEAF < len(points):
        leaves *= 2
    boxes = np.empty((2 * leaves, 2 * _AXES), np.float32)
    for node in range(2 * leaves - 1, 0, -1):
        for axis in range(_AXES):
            low, high = np.inf, -np.inf
            if node < leaves:
                for child in range(2 * node, 2 * node + 2):
                    low, high = min(low, boxes[child, axis]), max(high, boxes[child, _AXES + axis])
            else:
                for point in range((node - leaves) * _LEAF, min((node - leaves + 1) * _LEAF, len(points))):
                    low, high = min(low, points[point, axis]), max(high, points[point, axis])
            boxes[node, axis], boxes[node, _AXES + axis] = low, high
    return boxes


def _squared(e: Emitter, steps: list[Value]) -> Value:
    squared = e.builder.fmul(steps[0], steps[0])
    for step in steps[1:]:  # not fused, so that every CPU rounds alike
        squared = e.builder.fadd(squared, e.builder.fmul(step, step))
    return squared


def _lanes_within_reach(e: Emitter, squared: Value, queries: Value) -> Value:
    """The row after the axes of `queries` holds the squared distance to each one's last neighbour so far."""
    within = e.builder.fcmp_ordered("<=", squared, e.load(e.row(queries, INDEX(_AXES)), _LEAF))
    return e.builder.zext(e.builder.bitcast(within, ir.IntType(_LEAF)), INDEX)


@emitted
def _reaches(e: Emitter, queries: Value, boxes: Value, node: Value) -> Value:
    """Whether the box of `node` could hold a better neighbour for any query."""
    b, gaps = e.builder, []
    for axis in range(_AXES):
        query = e.load(e.row(queries, INDEX(axis)), _LEAF)
        low, high = (e.splat(b.load(e.offset(e.row(boxes, node), at)), _LEAF) for at in (axis, _AXES + axis))
        gaps.append(b.fsub(query, e.minimum(e.maximum(query, low), high)))
    return _lanes_within_reach(e, _squared(e, gaps), queries)


@emitted
def _offer(e: Emitter, queries: Value, best: Value, points: Value, point: Value, first_query: Value) -> None:
    """Insert `point` into the sorted neighbours of every query but itself."""
    b = e.builder

    def each(number: int) -> Value:
        return e.splat(INDEX(number), _LEAF)

    steps = [
        b.fsub(e.load(e.row(queries, INDEX(axis)), _LEAF), e.splat(b.load(e.offset(e.row(points, point), axis)), _LEAF))
        for axis in range(_AXES)
    ]
    squared = _squared(e, steps)
    with e.when(_lanes_within_reach(e, squared, queries), "!=", 0):
        keys = b.shl(b.zext(b.bitcast(squared, _INTS), _KEYS), each(32))
        keys = b.add(keys, e.splat(e.plus(point, _NO_DENORMALS), _LEAF))
        itself = b.icmp_signed("==", _KEYS(list(range(_LEAF))), e.splat(b.sub(point, first_query), _LEAF))
        offered = b.bitcast(b.select(itself, each(OUT_OF_REACH), keys), _DOUBLES)
        displaced = e.variable(offered)
        with e.loop(INDEX(0), e.size(best, 0)) as (rank, _):
            held = b.bitcast(e.load(e.row(best, rank), _LEAF), _DOUBLES)
            e.store(e.minimum(held, b.load(displaced)), e.row(best, rank))
            b.store(e.maximum(held, offered), displaced)
        last = b.sub(e.load(e.row(best, e.plus(e.size(best, 0), -1)), _LEAF), each(_NO_DENORMALS))
        e.store(b.trunc(b.lshr(last, each(32)), _INTS), e.row(queries, INDEX(_AXES)))


@inner
def _search_leaf(points: Floats, boxes: Floats, leaf: int, queries: Floats, best: Ints, stack: Ints) -> None:
    leaves, first = len(boxes) // 2, leaf * _LEAF
    for lane in range(_LEAF):
        for axis in range(_AXES):
            queries[axis, lane] = points[min(first + lane, len(points) - 1), axis]
        queries[_AXES, lane] = 1e29
        for rank in range(len(best)):
            best[rank, lane] = OUT_OF_REACH
    # The leaf itself is searched first, then the sibling of each of its ancestors, nearest first.
    depth = 0
    while leaves >> depth > 1:
        depth += 1
    for height in range(depth):
        stack[depth - 1 - height] = ((leaves + leaf) >> height) ^ 1
    stack[depth] = leaves + leaf
    while depth >= 0:
        node = stack[depth]
        depth -= 1
        if not _reaches((queries, boxes, node)):
            continue
        if node < leaves:
            stack[depth + 1], stack[depth + 2] = 2 * node + 1, 2 * node
            depth += 2
        else:
            for point in range((node - leaves) * _LEAF, min((node - leaves + 1) * _LEAF, len(points))):
                _offer((queries, best, points, point, first))


@threaded
def _search(points: Floats, boxes: Floats, neighbours: Ints, squared_bits: Ints, threads: int) -> None:
    k, leaves, run = neighbours.shape[1], -(-len(points) // _LEAF), 16
    for thread in prange(threads):
        queries, best = np.empty((_AXES + 1, _LEAF), np.float32), np.empty((k, _LEAF), np.int64)
        stack = np.empty(128, np.int64)
        for first_leaf in range(thread * run, leaves, threads * run):
            for leaf in range(first_leaf, min(first_leaf + run, leaves)):
                _search_leaf(points, boxes, leaf, queries, best, stack)
                for point in range(leaf * _LEAF, min((leaf + 1) * _LEAF, len(points))):
                    for rank in range(k):
                        key = best[rank, point - leaf * _LEAF]
                        neighbours[point, rank] = key & 0xFFFFFFFF if key < OUT_OF_REACH else -1
                        squared_bits[point, rank] = (key - _NO_DENORMALS) >> 32 if key < OUT_OF_REACH else 0x7F800000
