"""Correcting a prediction, or a list of objects, with a prior."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fewclick.core.arrays import Array, Floats, Ints
from fewclick.core.errors import InputError
from fewclick.core.prediction import Prediction
from fewclick.core.rule import Rule, check_rule
from fewclick.field.changes import Cause, Change
from fewclick.field.expectations import expect
from fewclick.field.graph import Graph, Sparse, adjacency, graph_of_list, graph_of_scan
from fewclick.field.objects import Objects, cluster_objects, with_clicks
from fewclick.field.prior import Prior
from fewclick.field.rules import WEIGHTS, Verdict, Weights, default_rule, paper_rule

_MOST_PROBABILITY = 0.9999  # exactly 1 marks a click


@dataclass(frozen=True)
class RefinedObjects:
    """The objects before and after, the `changes` between them, and the `scene_type` that was given or inferred."""

    before: Objects
    after: Objects
    changes: list[Change]
    scene_type: str | None


@dataclass(frozen=True)
class Refined(RefinedObjects):
    """With the corrected `prediction`. The points of objects that did not change keep their probabilities."""

    prediction: Prediction


def refine_points(
    xyz_m: Floats,
    prediction: Prediction,
    prior: Prior,
    clicked: Array | None = None,
    *,
    rule: Rule = "default",
    scene_type: str | None = None,
    radius_m: float | None = None,
    weights: Weights = WEIGHTS,
) -> Refined:
    """`xyz_m` is N × 3, in metres with z up. `clicked` is a mask or rows of points, whose objects never change.

    Objects are clustered at the prior's radius, or a wider one if the scan is too sparse for that.
    """
    check_rule(rule)
    if xyz_m.shape != (len(prediction), 3):
        raise InputError(f"the prediction is for {len(prediction):,} points, but the positions are {xyz_m.shape}")
    xyz_m, classes = np.ascontiguousarray(xyz_m, np.float64), prediction.classes
    rows, table = prediction.voxel_of_point, prediction.voxel_probabilities
    best = table.argmax(axis=1)
    labels = np.append(np.where(prior.indices_of(classes)[best] >= 0, best, -1), -1).astype(np.int16)[rows]
    objects = cluster_objects(xyz_m, labels, classes, radius_m, prior.least_points, prior.radius_m)
    assert objects.members is not None
    objects = replace(objects, probabilities=objects.members.means(table, rows))
    if clicked is not None and len(clicked):
        objects = with_clicks(objects, np.asarray(clicked))
    graph = graph_of_scan(xyz_m, objects, prior.reach_m) if rule == "default" else None
    refined = _refine(objects, graph, prior, scene_type, weights)

    assert objects.members is not None
    changed, new_rows = [change.object for change in refined.changes], np.full(len(objects) + 1, -1)
    new_rows[changed] = len(table) + np.arange(len(changed))
    moved = new_rows[objects.members.object_of_point]
    table = np.vstack([table, refined.after.probabilities[changed].astype(table.dtype)])
    corrected = replace(prediction, voxel_probabilities=table, voxel_of_point=np.where(moved < 0, rows, moved))
    return Refined(refined.before, refined.after, refined.changes, refined.scene_type, corrected)


def refine_list(
    objects: Objects,
    prior: Prior,
    *,
    rule: Rule = "default",
    scene_type: str | None = None,
    weights: Weights = WEIGHTS,
) -> RefinedObjects:
    """One scene's objects. Those of classes outside the prior stay as they are, and are no one's neighbours."""
    check_rule(rule)
    if np.isnan(objects.probabilities).any():
        raise InputError("these objects have no probabilities, so there is nothing to weigh their neighbours against")
    known = np.flatnonzero(prior.indices_of(objects.classes)[objects.labels] >= 0)
    graph = graph_of_list(objects.select(known), prior.reach_m) if rule == "default" else None
    return _refine(objects, graph, prior, scene_type, weights, known)


def _refine(
    objects: Objects,
    graph: Graph | None,
    prior: Prior,
    scene_type: str | None,
    weights: Weights,
    rows: Ints | None = None,
) -> RefinedObjects:
    """The rules see only `rows`, and only the classes that the prior knows. The paper's needs no `graph`."""
    rows, indices = np.arange(len(objects)) if rows is None else rows, prior.indices_of(objects.classes)
    columns, seen = np.flatnonzero(indices >= 0), objects if len(rows) == len(objects) else objects.select(rows)
    labels, probabilities = np.searchsorted(columns, seen.labels), seen.probabilities[:, columns]
    seen = replace(seen, classes=objects.classes.select(columns), labels=labels, probabilities=probabilities)
    scene_type = None if scene_type is None else prior.find_scene_type(scene_type)
    if not len(seen):
        return RefinedObjects(objects, objects, [], scene_type)
    if graph is None:
        typed = prior.counts(scene_type).adjacency
        g = np.where(typed.any(axis=1, keepdims=True), typed, prior.counts().adjacency)
        verdict = paper_rule(seen, adjacency(seen.centres, prior.reach_m), g[np.ix_(*[indices[columns]] * 2)])
    else:
        expected = expect(prior, indices[columns], probabilities, scene_type)
        verdict, scene_type = default_rule(seen, graph, expected, weights), expected.scene_type
    changed = np.flatnonzero((verdict.labels != labels) & ~seen.clicked)
    after = _applied(objects, verdict, rows, columns, changed)
    changes = [_change(objects, after, rows, at, verdict.support) for at in changed.tolist()]
    return RefinedObjects(objects, after, changes, scene_type)


def _applied(objects: Objects, verdict: Verdict, rows: Ints, columns: Ints, changed: Ints) -> Objects:
    """Classes outside the prior keep their probabilities, as far as the new class still leads."""
    labels, probabilities = objects.labels.copy(), objects.probabilities.copy()
    old = probabilities[rows[changed]]
    inside = verdict.posterior[changed] * old[:, columns].sum(axis=1, keepdims=True)
    new = np.minimum(old, 0.99 * inside.max(axis=1, keepdims=True))
    new[:, columns] = inside
    new *= old.sum(axis=1, keepdims=True) / new.sum(axis=1, keepdims=True)
    labels[rows[changed]] = columns[verdict.labels[changed]]
    probabilities[rows[changed]] = new.clip(0, _MOST_PROBABILITY)
    return replace(objects, labels=labels, probabilities=probabilities)


def _change(before: Objects, after: Objects, rows: Ints, at: int, support: Sparse) -> Change:
    own, names, span = int(rows[at]), before.classes.names, slice(*support.indptr[at : at + 2])
    centre, causes = tuple(before.centres[own].tolist()), []
    for strength, other in sorted(zip(support.data[span], rows[support.indices[span]], strict=True), reverse=True):
        if strength > 0:
            place, name = tuple(before.centres[other].tolist()), names[before.labels[other]]
            causes.append(Cause(int(other), name, place, math.dist(place, centre), float(strength)))
    old, new = before.labels[own], after.labels[own]
    points = int(before.members.point_counts[own]) if before.members else 0
    confidences = float(before.probabilities[own, old]), float(after.probabilities[own, new])
    return Change(own, centre, points, names[old], names[new], *confidences, tuple(causes))
