"""Exact DBSCAN that never lists a point's neighbours, so that its memory does not depend on the density.

Points are sorted into cells whose diagonal is the radius. A cell's points are all each other's neighbours: a full
cell is all core with no distance measured, and clusters are made by joining cells, not points.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from fewclick.core.arrays import Floats, Ints
from fewclick.core.errors import InputError
from fewclick.geometry.jit import inner, serial, thread_count

_SPAN = 2  # a point's neighbours are at most this many cells away along each axis
_FEW_PAIRS = 256
_MOST_DEPTH = 256


class _Cells(NamedTuple):
    """Cell `c` has `keys[c]` and the points `order[starts[c] : starts[c + 1]]`, of which those before `core_ends[c]`
    are core. `columns` is what to add to a key for each of the 25 columns of cells about it, nearest first."""

    xyz: Floats
    order: Ints
    keys: Ints
    starts: Ints
    core_ends: Ints
    columns: Ints
    squared_radius: float


def dbscan(xyz: Floats, groups: Ints, radius: float, least_points: int) -> Ints:
    """The cluster of each of N × 3 points, or −1 for noise. Only points of one group, from 0 up, are neighbours.

    A core point has `least_points` within `radius`, itself included. A border point joins its nearest core point.
    Clusters are numbered by group, then by position.
    """
    clusters = np.full(len(xyz), -1, np.int32)

    def cluster(group: int) -> tuple[Ints, Ints]:
        members, cells = _into_cells(xyz, np.flatnonzero(groups == group), radius)
        return members, _cluster(cells, least_points)

    xyz, count = np.ascontiguousarray(xyz, np.float64), 0
    with ThreadPoolExecutor(thread_count()) as pool:
        for members, own in pool.map(cluster, np.flatnonzero(np.bincount(groups[groups >= 0]) >= least_points)):
            clusters[members] = np.where(own < 0, -1, own + count)
            count += own.max() + 1
    return clusters


def _into_cells(xyz: Floats, members: Ints, radius: float) -> tuple[Ints, _Cells]:
    """The `members` in the order of their cells."""
    keys, columns = _cell_keys(xyz, members, radius / math.sqrt(3) * (1 - 1e-6))
    order = np.argsort(keys)
    members, keys = members[order], keys[order]
    starts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1], True])
    keys = np.append(keys[starts[:-1]], np.iinfo(np.int64).max)
    points = xyz.take(members, axis=0), np.arange(len(members))
    return members, _Cells(*points, keys, starts, starts[:-1].copy(), columns, float(radius) ** 2)


def _cell_keys(xyz: Floats, members: Ints, edge: float) -> tuple[Ints, Ints]:
    """Keys that sort cells by x, y and z, and `_Cells.columns`."""
    keys, sizes = np.zeros(len(members), np.int64), list[int]()
    for axis in range(3):
        cells = np.floor(xyz[members, axis] / edge)
        cells -= cells.min()
        if cells.max() >= 1 << 20:  # a stray point: close up the empty space
            occupied, ranks = np.unique(cells, return_inverse=True)
            cells = np.cumsum(np.diff(occupied, prepend=0).clip(max=_SPAN + 1))[ranks]
        sizes.append(int(cells.max()) + 1 + _SPAN)
        if math.prod(sizes) >= 1 << 62:
            raise InputError("the radius is far too small for points that lie so far apart")
        keys *= sizes[-1]
        keys += cells.astype(np.int64)
    steps = sorted(np.array(list(np.ndindex(5, 5))) - _SPAN, key=lambda step: step @ step)
    return keys, np.array(steps) @ (sizes[1] * sizes[2], sizes[2])


def _cluster(cells: _Cells, least_points: int) -> Ints:
    cursors = np.zeros((2 + _SPAN, len(cells.columns)), np.int64)  # fresh ones for each pass
    _put_core_first(cells, cursors[0], least_points)
    parents, stack = np.arange(len(cells.core_ends)), np.empty((_MOST_DEPTH, 4), np.int64)
    # Cells side by side go first. Most that are further apart have then been joined, and need no measuring.
    for span in range(1, _SPAN + 1):
        _join_cells(cells, cursors[span], span, parents, stack)
    while not np.array_equal(roots := parents[parents], parents):
        parents = roots
    opens = (roots == np.arange(len(roots))) & (cells.core_ends > cells.starts[:-1])
    numbers = (np.cumsum(opens, dtype=np.int32) - 1)[roots]
    clusters = np.repeat(numbers, np.diff(cells.starts))
    _place_border_points(cells, cursors[-1], numbers, clusters)
    return clusters


@serial
def _put_core_first(cells: _Cells, cursors: Ints, least_points: int) -> None:
    xyz, order, keys, starts, core_ends, columns, squared = cells
    for cell in range(len(core_ends)):
        if starts[cell + 1] - starts[cell] >= least_points:
            core_ends[cell] = starts[cell + 1]
            continue
        for point in range(starts[cell], starts[cell + 1]):
            count = 0
            for column in range(len(columns)):
                first = last = _seek(keys, cursors, column, keys[cell] + columns[column] - _SPAN)
                while keys[last] <= keys[cell] + columns[column] + _SPAN:
                    last += 1
                for other in range(starts[first], starts[last]):
                    count += _squared_distance(xyz, point, other) <= squared
                if count >= least_points:
                    order[point], order[core_ends[cell]] = order[core_ends[cell]], point
                    core_ends[cell] += 1
                    break


@serial
def _join_cells(cells: _Cells, cursors: Ints, span: int, parents: Ints, stack: Ints) -> None:
    """Gives one root in `parents` to cells at most `span` apart whose core points touch."""
    xyz, order, keys, starts, core_ends, columns, squared = cells
    for cell in range(len(parents)):
        if core_ends[cell] == starts[cell]:
            continue
        root = _root(parents, cell)
        for column in range((2 * span + 1) ** 2):
            if columns[column] > 0:  # each pair of cells is met once
                continue
            other = _seek(keys, cursors, column, keys[cell] + columns[column] - span)
            while other < cell and keys[other] <= keys[cell] + columns[column] + span:
                other_root = _root(parents, other)
                if other_root != root and core_ends[other] > starts[other]:
                    stack[0, 0], stack[0, 1] = starts[cell], core_ends[cell]
                    stack[0, 2], stack[0, 3] = starts[other], core_ends[other]
                    if _touch(xyz, order, stack, squared):
                        parents[max(root, other_root)] = min(root, other_root)
                        root = min(root, other_root)
                other += 1


@serial
def _place_border_points(cells: _Cells, cursors: Ints, numbers: Ints, clusters: Ints) -> None:
    """A point that is not core takes the number of its nearest core point's cell, or else is noise."""
    xyz, order, keys, starts, core_ends, columns, squared = cells
    for cell in range(len(core_ends)):
        for at in range(core_ends[cell], starts[cell + 1]):
            point, nearest = order[at], squared
            clusters[point] = -1
            for column in range(len(columns)):
                other = _seek(keys, cursors, column, keys[cell] + columns[column] - _SPAN)
                while keys[other] <= keys[cell] + columns[column] + _SPAN:
                    for near in range(starts[other], core_ends[other]):
                        distance = _squared_distance(xyz, point, order[near])
                        if distance <= nearest:
                            clusters[point], nearest = numbers[other], distance
                    other += 1


@inner
def _touch(xyz: Floats, order: Ints, stack: Ints, squared: float) -> bool:
    """Whether the two runs of `order` in `stack[0]` come within the radius. Long runs are halved, as in a k-d tree."""
    depth = 0
    while depth >= 0:
        a, a_end, b, b_end = stack[depth, 0], stack[depth, 1], stack[depth, 2], stack[depth, 3]
        depth -= 1
        if (a_end - a) * (b_end - b) <= _FEW_PAIRS or depth + 2 >= len(stack):
            for one in range(a, a_end):
                for other in range(b, b_end):
                    if _squared_distance(xyz, order[one], order[other]) <= squared:
                        return True
            continue
        least, most, widest, axis, top, in_b = 0.0, 0.0, -1.0, 0, 0.0, False
        for own in range(3):
            a_low, a_high = _bounds(xyz, order, a, a_end, own)
            b_low, b_high = _bounds(xyz, order, b, b_end, own)
            least += max(a_low - b_high, b_low - a_high, 0) ** 2
            most += max(a_high - b_low, b_high - a_low) ** 2
            if a_high - a_low > widest:
                widest, axis, top, in_b = a_high - a_low, own, a_high, False
            if b_high - b_low > widest:
                widest, axis, top, in_b = b_high - b_low, own, b_high, True
        if most <= squared:
            return True
        if least > squared:
            continue
        if in_b:
            a, a_end, b, b_end = b, b_end, a, a_end
        cut = a
        for at in range(a, a_end):
            if top - xyz[order[at], axis] > widest / 2:  # exact, so neither half is ever empty
                order[at], order[cut] = order[cut], order[at]
                cut += 1
        for first, end in ((a, cut), (cut, a_end)):
            depth += 1
            stack[depth, 0], stack[depth, 1], stack[depth, 2], stack[depth, 3] = first, end, b, b_end
    return False


@inner
def _bounds(xyz: Floats, order: Ints, first: int, end: int, axis: int) -> tuple[float, float]:
    low, high = np.inf, -np.inf
    for at in range(first, end):
        low, high = min(low, xyz[order[at], axis]), max(high, xyz[order[at], axis])
    return low, high


@inner
def _seek(keys: Ints, cursors: Ints, column: int, key: int) -> int:
    """The first cell at or after `key`. Each column's keys only rise, so its cursor never goes back."""
    at: int = cursors[column]
    while keys[at] < key:
        at += 1
    cursors[column] = at
    return at


@inner
def _root(parents: Ints, cell: int) -> int:
    while parents[cell] != cell:
        parents[cell] = parents[parents[cell]]
        cell = parents[cell]
    return cell


@inner
def _squared_distance(xyz: Floats, a: int, b: int) -> float:
    squared: float = (xyz[a, 0] - xyz[b, 0]) ** 2 + (xyz[a, 1] - xyz[b, 1]) ** 2 + (xyz[a, 2] - xyz[b, 2]) ** 2
    return squared
