"""Scores of points and of objects."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from fewclick.core.arrays import Floats, Ints
from fewclick.core.classes import MOST_CODE, Classes, every_class
from fewclick.core.errors import InputError

_CODES = MOST_CODE + 1


@dataclass(frozen=True)
class Score:
    """In percent. `miou` is the mean of `iou`, which lists the classes that occur in the truth."""

    miou: float
    accuracy: float
    iou: dict[str, float]


@dataclass(frozen=True)
class ObjectScore:
    """In percent. Precision and recall are means over the classes in the truth, and `f1` is their harmonic mean."""

    accuracy: float
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class ObjectComparison:
    """The same objects before and after a correction. The histograms have ten bins of the confidence before it.

    They are empty if that is not known.
    """

    objects: int
    before: ObjectScore
    after: ObjectScore
    kept_right: int
    broken: int
    fixed: int
    still_wrong: int
    fixed_by_confidence: list[int]
    broken_by_confidence: list[int]


def count_confusion(truth: Ints, predicted: Ints) -> Ints:
    """How many points of each true code (rows) were given each code (columns)."""
    for codes in (truth, predicted):
        if len(codes) and not 0 <= codes.min() <= codes.max() <= MOST_CODE:
            raise InputError(f"class codes run from 0 to {MOST_CODE}; got {codes.min()} to {codes.max()}")
    return np.bincount(truth.astype(np.int64) * _CODES + predicted, minlength=_CODES**2).reshape(_CODES, _CODES)


def scored_names(classes: Classes | None) -> dict[int, str]:
    classes = classes or every_class()
    return dict(zip(classes.codes, classes.names, strict=True))


def score_confusion(confusion: Ints, classes: Classes | None = None) -> Score:
    """Points whose truth is outside `classes` are not scored; with no classes, those of code 0 or 255."""
    names = scored_names(classes)
    codes = [code for code in names if confusion[code].any()]
    if not codes:
        raise InputError("the truth has no point of any class that is scored")
    scored = confusion[codes]
    hits, true, said = confusion[codes, codes], scored.sum(axis=1), scored.sum(axis=0)[codes]
    iou = 100 * hits / (true + said - hits)
    by_name = {names[code]: float(value) for code, value in zip(codes, iou, strict=True)}
    return Score(float(iou.mean()), float(100 * hits.sum() / true.sum()), by_name)


def compare_objects(
    truth: Ints, before: Ints, after: Ints, confidence: Floats, averaged: Collection[int] = range(_CODES)
) -> ObjectComparison:
    """From each object's codes. Every object counts, but only the classes that are `averaged` have a recall."""
    if not len(truth):
        raise InputError("there is no object to score")
    was_right, is_right = before == truth, after == truth
    fixed, broken = is_right & ~was_right, was_right & ~is_right
    bins, known = np.nan_to_num(10 * confidence).astype(np.int64).clip(0, 9), not np.isnan(confidence).any()
    return ObjectComparison(
        objects=len(truth),
        before=_score_objects(count_confusion(truth, before), averaged),
        after=_score_objects(count_confusion(truth, after), averaged),
        kept_right=int(np.sum(was_right & is_right)),
        broken=int(broken.sum()),
        fixed=int(fixed.sum()),
        still_wrong=int(np.sum(~was_right & ~is_right)),
        fixed_by_confidence=np.bincount(bins[fixed], minlength=10).tolist() if known else [],
        broken_by_confidence=np.bincount(bins[broken], minlength=10).tolist() if known else [],
    )


def _score_objects(confusion: Ints, averaged: Collection[int]) -> ObjectScore:
    codes, hits = [code for code in averaged if confusion[code].any()], confusion.diagonal()
    precision, recall = (
        100 * float(np.sum(hits[codes] / confusion.sum(axis)[codes].clip(1))) / max(len(codes), 1) for axis in (0, 1)
    )
    f1 = 2 * precision * recall / (precision + recall or 1)
    return ObjectScore(float(100 * hits.sum() / confusion.sum()), precision, recall, f1)
