"""Scores from one confusion matrix."""

from dataclasses import dataclass

import numpy as np

from fewclick.core.arrays import Ints
from fewclick.core.classes import ASPRS_NAMES, MOST_CODE, Classes
from fewclick.core.errors import InputError

_CODES = MOST_CODE + 1


@dataclass(frozen=True)
class Score:
    """In percent. `miou` is the mean of `iou`, which lists the classes that occur in the truth."""

    miou: float
    accuracy: float
    iou: dict[str, float]


def count_confusion(truth: Ints, predicted: Ints) -> Ints:
    """How many points of each true code (rows) were given each code (columns)."""
    for codes in (truth, predicted):
        if len(codes) and not 0 <= codes.min() <= codes.max() <= MOST_CODE:
            raise InputError(f"class codes run from 0 to {MOST_CODE}; got {codes.min()} to {codes.max()}")
    return np.bincount(truth.astype(np.int64) * _CODES + predicted, minlength=_CODES**2).reshape(_CODES, _CODES)


def score_confusion(confusion: Ints, classes: Classes | None = None) -> Score:
    """Points whose truth is outside `classes` are not scored; with no classes, those of code 0 (never classified)."""
    if classes is None:
        names = {code: ASPRS_NAMES.get(code, str(code)) for code in range(1, _CODES)}
    else:
        names = dict(zip(classes.codes, classes.names, strict=True))
    codes = [code for code in names if confusion[code].any()]
    if not codes:
        raise InputError("the truth has no point of any class that is scored")
    scored = confusion[codes]
    hits, true, said = confusion[codes, codes], scored.sum(axis=1), scored.sum(axis=0)[codes]
    iou = 100 * hits / (true + said - hits)
    by_name = {names[code]: float(value) for code, value in zip(codes, iou, strict=True)}
    return Score(float(iou.mean()), float(100 * hits.sum() / true.sum()), by_name)
