"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), as plain arrays.

Growing them takes milliseconds, and each tree can be kept from chosen samples, which is how clicks are held out.
"""

from dataclasses import dataclass

import numpy as np

from fewclick.core.arrays import Floats, Ints, Mask
from fewclick.core.errors import InputError
from fewclick.geometry.jit import Part, in_parts, inner, portion

_ROWS_AT_ONCE = 32
_ROUNDING_NOISE = 1e-5  # a cut within this would fall differently on another processor


@dataclass(frozen=True)
class Forest:
    """From a node, a row goes to `children[node]`, or to the node after that if `row[columns[node]]` is above
    `thresholds[node]`. A leaf is its own child, with an infinite threshold, and votes for `classes[node]`.
    """

    roots: Ints
    children: Ints
    columns: Ints
    thresholds: Floats
    classes: Ints

    def _fits(self, columns: int, class_count: int) -> bool:
        """Whether voting would stay inside its arrays and end. The kernel checks neither."""
        nodes, indices = np.arange(len(self.children)), (self.roots, self.children, self.columns, self.classes)
        if any(a.dtype != np.uint32 or a.ndim != 1 for a in indices) or not len(self.roots):
            return False
        if not self.children.shape == self.columns.shape == self.thresholds.shape == self.classes.shape:
            return False
        descends = np.where(self.thresholds == np.inf, self.children == nodes, self.children > nodes)
        inside = self.children + (self.thresholds != np.inf).astype(np.int64) < len(nodes)
        known = (self.columns < columns) & (self.classes < class_count)
        return bool((descends & inside & known).all() and self.roots.max() < len(nodes))

    def vote(self, features: Floats, class_count: int, voters: Mask | None = None) -> Floats:
        """N × classes: the share of trees, or of those that `voters` (trees × N) marks, that choose each class."""
        if not self._fits(features.shape[1], class_count):
            raise InputError("the model is damaged: its trees do not fit its features and classes")
        votes = np.zeros((len(features), class_count), np.float32)
        nodes = self.roots, self.children, self.columns, self.thresholds, self.classes
        _vote(np.ascontiguousarray(features), *nodes, np.empty((0, 0), bool) if voters is None else voters, votes)
        votes /= len(self.roots) if voters is None else np.maximum(voters.sum(axis=0), 1)[:, None]
        return votes


def grow_forest(features: Floats, classes: Ints, seen: Mask, rng: np.random.Generator) -> Forest:
    """One tree for each row of `seen` (trees × N), from the samples that it marks."""
    trees, most_nodes = len(seen), 2 * len(classes) + 1
    children, columns, winners = np.zeros((3, trees, most_nodes), np.uint32)
    thresholds, sizes = np.zeros((trees, most_nodes), np.float32), np.empty(trees, np.int64)
    by_column, seeds = np.ascontiguousarray(features.T), rng.integers(1 << 31, size=trees)
    _grow(by_column, classes.astype(np.int64), seen, seeds, children, columns, thresholds, winners, sizes)
    roots, used = (np.cumsum(sizes) - sizes).astype(np.uint32), np.arange(most_nodes) < sizes[:, None]
    return Forest(roots, (children + roots[:, None])[used], columns[used], thresholds[used], winners[used])


@inner
def _best_split(by_column: Floats, classes: Ints, samples: Ints, totals: Ints) -> tuple[int, float]:
    """The purest of √columns random cuts, by Gini's index; column −1 if the samples cannot be told apart."""
    best, best_threshold, best_purity = -1, np.float32(np.inf), -1.0
    left, wanted = np.empty_like(totals), int(np.sqrt(len(by_column)))
    for _ in range(4 * len(by_column)):
        column = np.random.randint(len(by_column))  # noqa: NPY002 - Numba's own generator, one a thread
        values, low, high = by_column[column], np.inf, -np.inf
        for sample in samples:
            low, high = min(low, values[sample]), max(high, values[sample])
        threshold = np.float32(low + np.random.random() * (high - low))  # noqa: NPY002
        if not threshold < high or high - low < _ROUNDING_NOISE:
            continue
        left[:] = 0
        for sample in samples:
            left[classes[sample]] += values[sample] <= threshold
        count = left_squares = right_squares = 0
        for index, inside in enumerate(left):
            count, left_squares = count + inside, left_squares + inside**2
            right_squares += (totals[index] - inside) ** 2
        purity = left_squares / count + right_squares / (len(samples) - count)
        if purity > best_purity:
            best, best_threshold, best_purity = column, threshold, purity
        wanted -= 1
        if not wanted:
            break
    return best, float(best_threshold)


@inner
def _grow_tree(
    by_column: Floats, classes: Ints, samples: Ints, children: Ints, columns: Ints, thresholds: Floats, winners: Ints
) -> int:
    firsts, lasts, totals = (
        np.zeros(len(children), np.int64),
        np.zeros(len(children), np.int64),
        np.zeros(256, np.int64),
    )
    lasts[0], node, size, class_count = len(samples), 0, 1, 1
    for index in classes:
        class_count = max(class_count, index + 1)
    while node < size:
        own, winner = samples[firsts[node] : lasts[node]], 0
        totals[:class_count] = 0
        for sample in own:
            totals[classes[sample]] += 1
            winner = classes[sample] if totals[classes[sample]] > totals[winner] else winner
        children[node], thresholds[node], winners[node] = node, np.inf, winner
        column, threshold = -1, 0.0
        if totals[winner] < len(own):
            column, threshold = _best_split(by_column, classes, own, totals[:class_count])
        if column >= 0:
            split = 0
            for at, sample in enumerate(own):
                if by_column[column, sample] <= threshold:
                    own[at], own[split] = own[split], sample
                    split += 1
            children[node], columns[node], thresholds[node] = size, column, threshold
            firsts[size], lasts[size + 1] = firsts[node], lasts[node]
            lasts[size] = firsts[size + 1] = firsts[node] + split
            size += 2
        node += 1
    return size


@in_parts
def _grow(
    part: Part, by_column: Floats, classes: Ints, seen: Mask, seeds: Ints,
    children: Ints, columns: Ints, thresholds: Floats, winners: Ints, sizes: Ints,
) -> None:  # fmt: skip
    for tree in portion(part, len(seen)):
        np.random.seed(seeds[tree])  # noqa: NPY002
        samples, count = np.empty(len(classes), np.int64), 0
        for sample in range(len(classes)):
            samples[count] = sample
            count += seen[tree, sample]
        nodes = children[tree], columns[tree], thresholds[tree], winners[tree]
        sizes[tree] = _grow_tree(by_column, classes, samples[:count], *nodes)


@in_parts
def _vote(
    part: Part, features: Floats, roots: Ints, children: Ints, columns: Ints, thresholds: Floats, classes: Ints,
    voters: Mask, votes: Floats,
) -> None:  # fmt: skip
    """Rows descend together and without branching, so that the processor overlaps their loads."""
    for block in portion(part, -(-len(features) // _ROWS_AT_ONCE)):
        first = np.int64(block) * _ROWS_AT_ONCE
        rows, nodes = features[first : first + _ROWS_AT_ONCE], np.empty(_ROWS_AT_ONCE, np.uint32)
        for tree, root in enumerate(roots):
            for row in range(len(rows)):
                nodes[row] = root
            moved = True
            while moved:
                moved = False
                for row in range(len(rows)):
                    node = nodes[row]
                    nodes[row] = children[node] + np.uint32(rows[row, columns[node]] > thresholds[node])
                    moved |= nodes[row] != node
            for row in range(len(rows)):
                votes[first + row, classes[nodes[row]]] += not len(voters) or voters[tree, first + row]
