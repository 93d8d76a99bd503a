"""Each click predicted from all the others: which to doubt, how sure to be, and what accuracy to expect."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewclick.core.arrays import Floats, Ints, Mask
from fewclick.geometry.patches import Patches
from fewclick.quick.forest import grow_forest
from fewclick.quick.propagation import EVIDENCE_WEIGHT, Seeds, as_evidence, nearness, softmax

_FOLDS = 8
_SHARPNESSES = np.geomspace(0.15, 1.5, 15)
_ERROR_RATES = np.array([0.003, 0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2])
# A dozen clicks should not be able to claim that the model is perfect, or that they are mostly wrong.
_USUAL_SHARPNESS, _SHARPNESS_SPREAD, _ERROR_RATE_PENALTY = 0.6, 0.4, 30


@dataclass(frozen=True)
class HeldOut:
    """Clicks × classes `scores`, with the `sharpness` that turns them into the most likely probabilities."""

    scores: Floats
    sharpness: float
    trust: Floats


def held_out_votes(features: Floats, classes: Ints, folds: Ints, class_count: int, rng: np.random.Generator) -> Floats:
    """Each sample's score from trees that never saw its fold. Samples of fold −1 are seen by all."""
    trees_a_fold = int(np.clip(20_000 // len(classes), 8, 40))
    hidden: Mask = np.repeat(np.unique(folds[folds >= 0]), trees_a_fold)[:, None] == folds
    votes = grow_forest(features, classes, ~hidden, rng).vote(features, class_count, hidden)
    return EVIDENCE_WEIGHT * as_evidence(votes[folds >= 0])


def click_folds(classes: Ints, rng: np.random.Generator) -> Ints:
    """Folds that share each class's clicks evenly."""
    folds = np.empty(len(classes), np.int64)
    folds[np.lexsort((rng.random(len(classes)), classes))] = np.arange(len(classes)) % _FOLDS
    return folds


def scan_folds(seeds: Sequence[Seeds]) -> Ints:
    """Folds that keep each scan's clicks together."""
    counts = [len(own) for own in seeds if own]
    return np.repeat(np.arange(len(counts)) % _FOLDS, counts)


def held_out_nearness(scans: Sequence[Patches], seeds: Sequence[Seeds], class_count: int) -> Floats:
    pairs = zip(scans, seeds, strict=True)
    return np.vstack([nearness(scan, scan.crossing_cost, own, class_count)[1] for scan, own in pairs if own])


def calibrate(scores: Floats, classes: Ints) -> HeldOut:
    """Fits the sharpness together with the share of clicks that were given a random wrong class."""
    class_count = scores.shape[1]
    # A class's only click has nothing to be predicted from, so it says nothing about the model or itself.
    judged = np.bincount(classes)[classes] > 1
    own = np.stack([softmax(scores * float(s))[np.arange(len(classes)), classes] for s in _SHARPNESSES])[:, None]
    right, wrong = (1 - _ERROR_RATES[:, None]) * own, _ERROR_RATES[:, None] * (1 - own) / (class_count - 1)
    fit = np.log(right + wrong)[:, :, judged].sum(axis=2) - _ERROR_RATE_PENALTY * _ERROR_RATES
    fit -= (np.log(_SHARPNESSES / _USUAL_SHARPNESS) / _SHARPNESS_SPREAD)[:, None] ** 2 / 2
    best = np.unravel_index(fit.argmax(), fit.shape)
    trust = np.where(judged, (right / (right + wrong))[best], 1).astype(np.float32)
    return HeldOut(scores, float(_SHARPNESSES[best[0]]), trust)
