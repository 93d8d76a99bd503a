"""What a report shows of models: errors over training, angles to the class weights, and likeness to the anchors."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from fewclick.core.arrays import Floats, Ints, Mask
from fewclick.core.classes import MOST_CODE

ANGLE_BINS = 36
_CODES = MOST_CODE + 1
_MOST_ANCHORS, _MOST_UNCERTAIN = 240, 720


class ErrorHistory:
    """The paper's Table 7. For each of the `spans` of stages, the points that are wrong throughout, by true code."""

    def __init__(self, stages: Sequence[str]) -> None:
        self.stages, every = list(stages), tuple(range(len(stages)))
        self.spans = list(dict.fromkeys([*((stage,) for stage in every), *pairwise(every), every]))
        self.errors, self.confident_errors = np.zeros((2, len(self.spans), _CODES), np.int64)

    def add(self, truth: Ints, wrong: Sequence[Mask], confident: Sequence[Mask]) -> None:
        for at, span in enumerate(self.spans):
            lasting = np.all([wrong[stage] for stage in span], axis=0)
            sure = np.all([confident[stage] for stage in span], axis=0)
            self.errors[at] += np.bincount(truth[lasting], minlength=_CODES)
            self.confident_errors[at] += np.bincount(truth[lasting & sure], minlength=_CODES)


class Angles:
    """The paper's Figures 11 and 12: by true code, how many points lie at each angle from their class's weight."""

    def __init__(self) -> None:
        self.counts, self.sums_deg = np.zeros((_CODES, ANGLE_BINS)), np.zeros(_CODES)

    def add(self, truth: Ints, embeddings: Floats, weights: Floats, points_each: float) -> None:
        """Each row is a point with its class's weight, and stands for `points_each` points."""
        degrees = np.degrees(np.arccos((_unit(embeddings) * _unit(weights)).sum(axis=1).clip(-1, 1)))
        np.add.at(self.counts, (truth, (degrees * ANGLE_BINS / 180).astype(int).clip(max=ANGLE_BINS - 1)), points_each)
        np.add.at(self.sums_deg, truth, points_each * degrees)


class Likeness:
    """The paper's Figure 7: the cosine between anchors and uncertain points. It holds a bounded random sample."""

    def __init__(self) -> None:
        self.clicks, self.stand_ins = _Reservoir(_MOST_ANCHORS), _Reservoir(_MOST_ANCHORS)
        self.uncertain = _Reservoir(_MOST_UNCERTAIN)

    @property
    def anchors(self) -> "_Reservoir":
        """Where no clicked scan was seen, points of the truth stand in."""
        return self.clicks if len(self.clicks.codes) else self.stand_ins

    def cosines(self) -> Floats:
        return np.asarray(_unit(self.anchors.embeddings) @ _unit(self.uncertain.embeddings).T)


class _Reservoir:
    """At most `size` of the points that were added, each as likely as another, in the order of their codes."""

    def __init__(self, size: int) -> None:
        self.codes: Ints = np.empty(0, np.int64)
        self.embeddings: Floats = np.empty((0, 0))
        self._size, self._lots, self._rng = size, np.empty(0), np.random.default_rng(0)

    def add(self, codes: Ints, embeddings: Floats) -> None:
        embeddings = np.vstack([self.embeddings.reshape(len(self.codes), embeddings.shape[1]), embeddings])
        lots, codes = np.append(self._lots, self._rng.random(len(codes))), np.append(self.codes, codes)
        kept = np.argsort(lots)[: self._size]
        kept = kept[np.argsort(codes[kept], kind="stable")]
        self.codes, self.embeddings, self._lots = codes[kept], embeddings[kept], lots[kept]


def _unit(rows: Floats) -> Floats:
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12))
