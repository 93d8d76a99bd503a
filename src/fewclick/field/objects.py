"""Objects: found among a scan's points, or listed by another program."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from fewclick.core.arrays import Array, Floats, Ints, Mask, finite_rows
from fewclick.core.classes import Classes
from fewclick.core.errors import InputError
from fewclick.core.prediction import check_probabilities
from fewclick.field.dbscan import dbscan
from fewclick.field.scale import LEAST_POINTS, checked_length, suitable_radius
from fewclick.geometry.jit import serial


@dataclass(frozen=True)
class Members:
    """Which object each point of a scan is in, or −1, and how the points were clustered."""

    object_of_point: Ints
    point_counts: Ints
    radius_m: float

    def means(self, values: Array, rows: Ints | None = None) -> Floats:
        """Objects × C means of the points' `values`. With `rows`, point `i` has `values[rows[i]]`."""
        rows = np.arange(len(self.object_of_point)) if rows is None else rows
        return _sums(values, rows, self.object_of_point, len(self.point_counts)) / self.point_counts[:, None]

    def majorities(self, labels: Ints) -> Ints:
        """The commonest of each object's points' labels, which run from 0 to 255; the lowest of equals."""
        inside = self.object_of_point >= 0
        keys, counts = np.unique(
            self.object_of_point[inside].astype(np.int64) << 8 | labels[inside], return_counts=True
        )
        keys = keys[np.lexsort((-counts, keys >> 8))]
        return keys[np.searchsorted(keys >> 8, np.arange(len(self.point_counts)))] & 255


@dataclass(frozen=True)
class Objects:
    """Object `i` is of class `labels[i]` of `classes`. Positions are in metres, with z up.

    `probabilities` is objects × classes, and NaN where a scan gives none. `boxes` is objects × 2 × 3: the lowest and
    the highest corner. An object that is `clicked` is never changed. `members` is there if they come from a scan.
    """

    classes: Classes
    labels: Ints
    centres: Floats
    probabilities: Floats
    boxes: Floats | None
    clicked: Mask
    members: Members | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        return f"<Objects: {len(self):,}, of {len(np.unique(self.labels))} classes>"

    @property
    def names(self) -> list[str]:
        """Each object's class."""
        return [self.classes.names[label] for label in self.labels]

    @property
    def confidence(self) -> Floats:
        """The probability of each object's class."""
        return self.probabilities[np.arange(len(self)), self.labels]

    def select(self, chosen: Array) -> "Objects":
        """Some of them, as a list with no points."""
        boxes = None if self.boxes is None else self.boxes[chosen]
        rows = self.labels[chosen], self.centres[chosen], self.probabilities[chosen]
        return Objects(self.classes, *rows, boxes, self.clicked[chosen])

    @classmethod
    def from_probabilities(
        cls,
        centres: ArrayLike,
        probabilities: ArrayLike,
        classes: Classes | Sequence[str],
        *,
        boxes: ArrayLike | None = None,
        clicked: ArrayLike | None = None,
    ) -> "Objects":
        """A list from a detector that gives every class's probability."""
        classes, xyz = as_classes(classes), _shaped(centres, "centres", len(np.atleast_1d(centres)), 3)
        given = _shaped(probabilities, "probabilities", len(xyz), len(classes))
        check_probabilities(given, "the objects")
        if not given.any(axis=1).all():
            raise InputError(f"object {given.any(axis=1).argmin()} has no probability above 0")
        corners = None if boxes is None else _shaped(boxes, "boxes", len(xyz), 2, 3)
        if corners is not None and (corners[:, 0] > corners[:, 1]).any():
            raise InputError("each box must be its lowest corner, then its highest")
        fixed = np.zeros(len(xyz), bool) if clicked is None else _shaped(clicked, "clicked", len(xyz)) > 0
        return cls(classes, given.argmax(axis=1), xyz, given, corners, fixed)

    @classmethod
    def from_labels(
        cls,
        centres: ArrayLike,
        names: Sequence[str | int],
        classes: Classes | Sequence[str],
        *,
        confidence: ArrayLike | None = None,
        confusion: ArrayLike | None = None,
        boxes: ArrayLike | None = None,
        clicked: ArrayLike | None = None,
    ) -> "Objects":
        """A list with one class an object, certain unless it has a `confidence`.

        What is left of 1 is spread evenly over the other classes, or as `confusion[true, said]` counts them.
        """
        classes = as_classes(classes)
        found = {name: classes.find(str(name)) for name in set(names)}
        if unknown := [name for name in found if found[name] is None]:
            raise InputError(f"unknown class '{unknown[0]}'; the classes are {', '.join(classes.names)}")
        labels, size = np.array([found[name] for name in names], np.int64), len(classes)
        sure = (np.ones(len(labels)) if confidence is None else _shaped(confidence, "confidence", len(labels)))[:, None]
        instead = np.zeros((size, size)) if confusion is None else _shaped(confusion, "confusion", size, size).T
        instead = (instead + 1 / size) * (1 - np.eye(size))
        rest = (1 - sure) * (instead / instead.sum(axis=1, keepdims=True).clip(1e-12))[labels]
        probabilities = np.minimum(rest, 0.99 * sure) + sure * np.eye(size)[labels]
        return cls.from_probabilities(centres, probabilities, classes, boxes=boxes, clicked=clicked)


def cluster_objects(
    xyz_m: Floats,
    labels: Ints,
    classes: Classes,
    radius_m: float | None = None,
    least_points: int = LEAST_POINTS,
    least_radius_m: float = 0,
) -> Objects:
    """DBSCAN within each class. Points whose label is −1, or that have no position, are left out.

    With no `radius_m`, it is the one that suits the points, but at least `least_radius_m`.
    """
    if least_points < 1:
        raise InputError(f"an object needs at least 1 point, not {least_points}")
    labels = np.where(finite_rows(xyz_m), labels, -1)
    if radius_m is None:
        radius_m = max(least_radius_m, suitable_radius(xyz_m[labels >= 0], least_points))
    object_of_point = dbscan(xyz_m, labels, checked_length(radius_m, "radius"), least_points)
    count = int(object_of_point.max(initial=-1)) + 1
    boxes, point_counts, some_points = _boxes(xyz_m, object_of_point, count)
    members, unknown = Members(object_of_point, point_counts, radius_m), np.full((count, len(classes)), np.nan)
    own = labels[some_points].astype(np.int64)
    return Objects(classes, own, members.means(xyz_m), unknown, boxes, np.zeros(count, bool), members)


def without_fragments(objects: Objects, smallest: int) -> Objects:
    """The objects of a scan that have at least this many points, numbered afresh."""
    assert objects.members is not None
    kept, members = objects.members.point_counts >= smallest, objects.members
    numbers = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1).astype(np.int32)
    members = Members(numbers[members.object_of_point], members.point_counts[kept], members.radius_m)
    return replace(objects.select(kept), members=members)


def with_clicks(objects: Objects, clicked_points: Array) -> Objects:
    """`clicked_points` are rows, or a mask."""
    assert objects.members is not None
    return replace(objects, clicked=np.isin(np.arange(len(objects)), objects.members.object_of_point[clicked_points]))


def as_classes(classes: Classes | Sequence[str]) -> Classes:
    """Names alone are numbered from 0, as a network's outputs are."""
    classes = classes if isinstance(classes, Classes) else Classes(tuple(range(len(classes))), tuple(classes))
    if not classes:
        raise InputError("there are no classes")
    return classes


def _shaped(values: ArrayLike, name: str, *shape: int) -> Floats:
    array = np.asarray(values, np.float64)
    if array.shape != shape and (array.size or shape[0]):
        raise InputError(f"{name} must be {' × '.join(map(str, shape))}, not {array.shape}")
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite numbers")
    return array.reshape(shape)


@serial
def _boxes(xyz: Floats, object_of_point: Ints, count: int) -> tuple[Floats, Ints, Ints]:
    """Each object's box, its number of points, and one of them."""
    boxes, counts, some = np.empty((count, 2, 3)), np.zeros(count, np.int64), np.empty(count, np.int64)
    for point, own in enumerate(object_of_point):
        if own >= 0:
            for axis in range(3):
                value = xyz[point, axis]
                boxes[own, 0, axis] = min(boxes[own, 0, axis], value) if counts[own] else value
                boxes[own, 1, axis] = max(boxes[own, 1, axis], value) if counts[own] else value
            counts[own] += 1
            some[own] = point
    return boxes, counts, some


@serial
def _sums(values: Array, rows: Ints, object_of_point: Ints, count: int) -> Floats:
    sums = np.zeros((count, values.shape[1]))
    for point, own in enumerate(object_of_point):
        if own >= 0:
            for column in range(values.shape[1]):
                sums[own, column] += values[rows[point], column]
    return sums
