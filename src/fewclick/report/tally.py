"""Counts of right and wrong points, and of how sure the model was about them, which add up over scans."""

from dataclasses import dataclass, field

import numpy as np

from fewclick.core.arrays import Floats, Ints
from fewclick.core.classes import MOST_CODE, Classes
from fewclick.core.metrics import count_confusion

CONFIDENT = 0.9
ENTROPY_BINS = 25
_CODES = MOST_CODE + 1


@dataclass(frozen=True)
class Doubt:
    """Mean entropy from 0 to 1, and the percentage of all points that are wrong though `CONFIDENT` or more."""

    entropy: float
    entropy_right: float
    entropy_wrong: float
    confident_errors: float


@dataclass(frozen=True)
class Tally:
    """Every array is indexed first by the true code; those of entropy next by right (0) or wrong (1)."""

    confusion: Ints = field(default_factory=lambda: np.zeros((_CODES, _CODES), np.int64))
    entropy_counts: Ints = field(default_factory=lambda: np.zeros((_CODES, 2, ENTROPY_BINS), np.int64))
    entropy_sums: Floats = field(default_factory=lambda: np.zeros((_CODES, 2)))
    confident_errors: Ints = field(default_factory=lambda: np.zeros(_CODES, np.int64))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(**{name: own + vars(other)[name] for name, own in vars(self).items()})

    @classmethod
    def of(cls, truth: Ints, codes: Ints, confidence: Floats | None = None, entropy: Floats | None = None) -> "Tally":
        """A point of confidence 0 was not predicted, and has no entropy."""
        confusion = count_confusion(truth, codes)
        if confidence is None or entropy is None:
            return cls(confusion)
        predicted = (confidence > 0) & np.isfinite(entropy)
        groups, entropy = (2 * truth.astype(np.int64) + (truth != codes))[predicted], entropy[predicted]
        bins = (entropy * ENTROPY_BINS).clip(0, ENTROPY_BINS - 1).astype(np.int64)
        return cls(
            confusion,
            np.bincount(groups * ENTROPY_BINS + bins, minlength=2 * _CODES * ENTROPY_BINS).reshape(_CODES, 2, -1),
            np.bincount(groups, entropy, 2 * _CODES).reshape(_CODES, 2).astype(np.float64),
            np.bincount(truth[(truth != codes) & (confidence >= CONFIDENT)], minlength=_CODES),
        )

    def doubt(self, classes: Classes) -> Doubt:
        codes = list(classes.codes)
        counts, sums = self.entropy_counts[codes].sum(axis=(0, 2)), self.entropy_sums[codes].sum(axis=0)
        (right, wrong), points = sums / counts.clip(1), max(1, counts.sum())
        sure = 100 * self.confident_errors[codes].sum() / points
        return Doubt(float(sums.sum() / points), float(right), float(wrong), float(sure))
