"""`fewclick.find_objects`: the objects in a labelled or predicted scan, and the table that lists them."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from fewclick.api.classified import (
    CLASS_FIELDS,
    classification,
    measured,
    probability_codes,
    stated_probabilities,
    without,
)
from fewclick.api.sources import Source
from fewclick.core.arrays import Floats, Ints
from fewclick.core.axes import Up
from fewclick.core.classes import MOST_CODE, Classes, every_class
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.core.prediction import Prediction
from fewclick.field.changes import own_coordinates
from fewclick.field.graph import adjacency
from fewclick.field.objects import Objects, cluster_objects, without_fragments
from fewclick.field.scale import LEAST_POINTS, suitable_reach
from fewclick.geometry.scene import usable_points
from fewclick.io.tables import write_records

ObjectRow = dict[str, str | float]

_PLACE = ("x", "y", "z", "min_x", "min_y", "min_z", "max_x", "max_y", "max_z")
_HEADER = ("scan", "object", "class", "code", *_PLACE, "points", "confidence", "neighbours")


def find_objects(
    scan: Source | str,
    prediction: Prediction | None = None,
    *,
    classes: Classes | None = None,
    exclude: Collection[str | int] = (),
    radius_m: float | None = None,
    least_points: int = LEAST_POINTS,
    smallest: int = 1,
    units: str | None = None,
    up: Up = "z",
) -> Objects:
    """DBSCAN within each class of the `prediction`, or else of the scan's own classification.

    Only `classes` are clustered; without them, every code but 0 and 255 is. The radius follows the scan unless it is
    given. Objects of fewer than `smallest` points are dropped.
    """
    cloud = measured(scan, units, up, CLASS_FIELDS)
    if prediction is None:
        codes, named = classification(cloud), classes or every_class()
        present = {*np.unique(codes).tolist(), *probability_codes(cloud)}
        classes = classes or named.select(at for at, code in enumerate(named.codes) if code in present)
    elif len(prediction) != len(cloud):
        raise InputError(f"{cloud.name}: has {len(cloud):,} points, but the prediction is for {len(prediction):,}")
    else:
        codes, named, classes = prediction.codes, classes or prediction.classes, prediction.classes
    labels = _point_labels(cloud, codes, classes, without(named, exclude))
    if prediction is not None:
        labels[prediction.voxel_of_point < 0] = -1
    objects = cluster_objects(cloud.in_metres(), labels, classes, radius_m, least_points)
    if smallest > 1:
        objects = without_fragments(objects, smallest)
    return replace(objects, probabilities=_mean_probabilities(cloud, prediction, objects))


def _point_labels(cloud: Cloud, codes: Ints, classes: Classes, wanted: Classes) -> Ints:
    """Each point's place in `classes`; −1 if it is withheld, or if its code is not `wanted`."""
    places = np.full(MOST_CODE + 2, -1, np.int16)
    for at, code in enumerate(classes.codes):
        places[code] = at if code in wanted.codes else -1
    if codes.dtype != np.uint8:
        codes = np.where((codes >= 0) & (codes <= MOST_CODE), codes, -1).astype(np.int64)
    return np.where(usable_points(cloud, classes), places[codes], -1)


def _mean_probabilities(cloud: Cloud, prediction: Prediction | None, objects: Objects) -> Floats:
    members, means = objects.members, objects.probabilities.copy()
    assert members is not None
    if prediction is not None:
        return members.means(prediction.voxel_probabilities, prediction.voxel_of_point)
    if probability_codes(cloud):
        return members.means(stated_probabilities(cloud, objects.classes.codes))
    if "fewclick_confidence" in cloud.fields:
        confidence = cloud.fields["fewclick_confidence"].astype(np.float32)[:, None]
        means[np.arange(len(objects)), objects.labels] = members.means(confidence)[:, 0]
    return means


def reach_for(objects: Objects) -> float:
    return suitable_reach([objects.centres], objects.members.radius_m if objects.members else 0)


def object_ids(objects: Objects) -> Ints:
    """For the field `fewclick_object`: the table's number of each point's object, or 0."""
    assert objects.members is not None
    return (objects.members.object_of_point + 1).astype(np.uint32)


def object_rows(scan: str, cloud: Cloud, objects: Objects, reach_m: float) -> list[ObjectRow]:
    """In the scan's own coordinates. Objects are numbered from 1."""
    assert objects.members is not None and objects.boxes is not None
    boxes = np.sort(own_coordinates(cloud, objects.boxes), axis=1).reshape(-1, 6)
    places, adjacent = np.hstack([own_coordinates(cloud, objects.centres), boxes]), adjacency(objects.centres, reach_m)
    classes, confidence, rows = objects.classes, objects.confidence.round(4), []
    for at, label in enumerate(objects.labels):
        neighbours = " ".join(map(str, adjacent.indices[slice(*adjacent.indptr[at : at + 2])] + 1))
        named = scan, at + 1, classes.names[label], classes.codes[label]
        sure = "" if np.isnan(confidence[at]) else float(confidence[at])
        cells = *named, *places[at].tolist(), int(objects.members.point_counts[at]), sure, neighbours
        row: ObjectRow = dict(zip(_HEADER, cells, strict=True))
        if np.isfinite(own := objects.probabilities[at].round(4)).all():
            row |= {f"p{code}": p for code, p in zip(classes.codes, own.tolist(), strict=True)}
        rows.append(row)
    return rows


def write_objects(path: Path | str, rows: Iterable[ObjectRow]) -> None:
    write_records(path, list(rows), _HEADER)
