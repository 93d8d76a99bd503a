"""`fewclick.evaluate`: predicted scans against scans that hold the truth, point by point or object by object."""

from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fewclick.api.classified import (
    CLASS_FIELDS,
    classification,
    measured,
    path_of,
    probability_codes,
    stated_probabilities,
    without,
)
from fewclick.api.sources import Scans, Source, gather, scan_names
from fewclick.core.arrays import Floats, Ints
from fewclick.core.axes import Up
from fewclick.core.backend import Backend
from fewclick.core.classes import MOST_CODE, Classes, every_class
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.core.metrics import ObjectComparison, Score, compare_objects, count_confusion, score_confusion
from fewclick.core.prediction import Prediction
from fewclick.core.progress import Progress, tracked, unwatched
from fewclick.io.atomic import check_writable
from fewclick.io.outputs import find_truths
from fewclick.report.compared import Compared

if TYPE_CHECKING:
    from fewclick.api.model import Model

Counterpart = Path | str | Cloud
_CODES = ("classification",)
_SAME_POINT_M = 0.02


def evaluate(
    predicted: Scans, truth: Counterpart, classes: Classes | None = None, progress: Progress = unwatched
) -> Score:
    """One confusion matrix over all scans. `truth` is a folder with scans of the same names, or the one scan."""
    confusions = (_compare(*pair) for pair in tracked(_pairs(predicted, truth), "Scoring", progress))
    return score_confusion(sum(confusions, np.zeros((1, 1), np.int64)), classes)


def evaluate_with_report(
    path: Path | str,
    predicted: Scans,
    truth: Counterpart,
    classes: Classes | None = None,
    *,
    objects: ObjectComparison | None = None,
    models: Sequence["Model | Path | str"] = (),
    backend: Backend = "auto",
    units: str | None = None,
    up: Up | None = None,
    progress: Progress = unwatched,
) -> Score:
    """As `evaluate`, and writes one HTML page. `models` are stages of a training, the earliest first."""
    from fewclick.api.reporting import name_stages, write_report  # scores alone need no plotting library

    def compared(name: str, ours: Source, true: Source) -> Compared:
        cloud = measured(ours, units, up or "z", None if models else ("rgb", *CLASS_FIELDS))
        true_codes = _codes_beside(cloud, measured(true, units, up or "z", _CODES))
        return Compared(name or cloud.name, cloud, true_codes, classification(cloud), *_stated_doubt(cloud))

    check_report_target(Path(path))
    pairs, stages = _pairs(predicted, truth), name_stages(models)
    for model in stages.values() if any(isinstance(ours, Path) for ours, _ in pairs) else ():
        model.axes(units, up)
    names = scan_names([ours for ours, _ in pairs])
    scans = [partial(compared, name, *pair) for name, pair in zip(names, pairs, strict=True)]
    title = f"Scores of {names[0] or 'the scan'}" if len(names) == 1 else f"Scores of {len(names):,} scans"
    return write_report(Path(path), title, scans, classes, stages, backend, progress, objects)


def check_report_target(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: the report's name must end in .html")
    check_writable(path)


def evaluate_objects(
    predicted: Scans,
    truth: Counterpart,
    classes: Classes | None = None,
    *,
    before: Counterpart | None = None,
    exclude: Collection[str | int] = (),
    radius_m: float | None = None,
    units: str | None = None,
    up: Up = "z",
    progress: Progress = unwatched,
) -> ObjectComparison:
    """The objects are those of the scans `before` a correction, or else of the `predicted` ones.

    An object's truth, and its class after, are those of most of its points. If its truth is outside `classes` it is
    not scored; if its truth is a class to `exclude`, it is wrong.
    """
    from fewclick.api.inventory import find_objects  # scores of points need neither SciPy nor Numba

    sources, named = gather(predicted), classes or every_class()
    earlier, kept = sources if before is None else _counterparts(sources, before), without(named, exclude)
    parts = []
    triples = list(zip(sources, earlier, _counterparts(sources, truth), strict=True))
    for triple in tracked(triples, "Scoring objects", progress):
        after, first, true = (measured(source, units, up, CLASS_FIELDS) for source in triple)
        objects = find_objects(first, classes=classes, exclude=exclude, radius_m=radius_m)
        assert objects.members is not None
        true_codes, after_codes = (objects.members.majorities(_codes_beside(first, own)) for own in (true, after))
        own = true_codes, np.array(objects.classes.codes, np.int64)[objects.labels], after_codes, objects.confidence
        parts.append([values[np.isin(true_codes, named.codes)] for values in own])
    true_codes, before_codes, after_codes, confidence = map(np.concatenate, zip(*parts, strict=True))
    return compare_objects(true_codes, before_codes, after_codes, confidence, kept.codes)


def _counterparts(sources: list[Source], place: Counterpart) -> list[Source]:
    """Each scan's namesake in a folder, or the one scan that is given."""
    if not isinstance(place, Cloud) and Path(place).is_dir():
        return gather(find_truths(Path(place), [path_of(source) for source in sources]))
    others = gather(place)
    if len(others) != 1 or len(sources) != 1:
        raise InputError(f"{place}: for several scans, this must be a folder with files of the same names")
    return others


def _pairs(predicted: Scans, truth: Counterpart) -> list[tuple[Source, Source]]:
    sources = gather(predicted)
    return list(zip(sources, _counterparts(sources, truth), strict=True))


def _stated_doubt(cloud: Cloud) -> tuple[Floats, ...]:
    """Confidence and entropy, if `predict --confidence` or `--probabilities` has written them into the scan."""
    if {"fewclick_confidence", "fewclick_entropy"} <= cloud.fields.keys():
        return cloud.fields["fewclick_confidence"], cloud.fields["fewclick_entropy"]
    if len(codes := probability_codes(cloud)) < 2:
        return ()
    classes = Classes.infer(map(str, codes))
    said = Prediction(classes, stated_probabilities(cloud, codes), np.arange(len(cloud)), classification(cloud))
    return said.confidence, said.entropy


def _compare(*pair: Source) -> Ints:
    ours, true = (measured(source, None, "z", _CODES) for source in pair)
    return count_confusion(_codes_beside(ours, true), classification(ours))


def _same_points(ours: Cloud, other: Cloud) -> bool:
    if ours.units_m == other.units_m and np.array_equal(ours.xyz, other.xyz):  # as usual, and far quicker to tell
        return True
    return np.allclose(ours.xyz * ours.units_m, other.xyz * other.units_m, rtol=0, atol=_SAME_POINT_M, equal_nan=True)


def _codes_beside(ours: Cloud, other: Cloud) -> Ints:
    """The classes of `other`, which must have the same points."""
    if len(ours) != len(other):
        raise InputError(f"{ours.name}: has {len(ours):,} points, but {other.name} has {len(other):,}")
    if not _same_points(ours, other):
        raise InputError(f"{ours.name}: its points are not those of {other.name}, or not in the same order")
    codes = classification(other)
    if len(codes) and not 0 <= codes.min() <= codes.max() <= MOST_CODE:
        raise InputError(f"{other.name}: class codes run from 0 to {MOST_CODE}; got {codes.min()} to {codes.max()}")
    return codes
