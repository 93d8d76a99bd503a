"""Each click predicted from the others: which to doubt, how sure to be, and what accuracy to expect."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewclick.core.arrays import Floats, Ints
from fewclick.geometry.patches import Patches
from fewclick.quick.forest import grow_forest
from fewclick.quick.propagation import EVIDENCE_WEIGHT, Seeds, as_evidence, click_distances, softmax, weigh

_FOLDS = 8
_SHARPNESSES = np.geomspace(0.15, 1.5, 15)
_ERROR_RATES = np.array([0.003, 0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2])
# A dozen clicks should not be able to claim that the model is perfect, or that they are mostly wrong.
_USUAL_SHARPNESS, _SHARPNESS_SPREAD, _ERROR_RATE_PENALTY = 0.6, 0.4, 30


@dataclass(frozen=True)
class Examples:
    """The features of clicked patches, and their class indices."""

    features: Floats
    classes: Ints


@dataclass(frozen=True)
class HeldOut:
    """Clicks × classes: `scores` without that click, and `unseen_scores` without its scan, if several were clicked.

    `sharpness` turns scores into probabilities, in scans with and without clicks. `trust` is the probability that
    each click is right.
    """

    scores: Floats
    unseen_scores: Floats | None
    sharpness: tuple[float, float]
    trust: Floats


def hold_out(
    scans: Sequence[Patches],
    seeds: Sequence[Seeds],
    files: Ints,
    examples: Examples,
    class_count: int,
    rng: np.random.Generator,
) -> HeldOut:
    """`examples` begin with those of `seeds`, whose `files` are numbered from 0. Any others are never held out."""
    clicked = [(scan, own) for scan, own in zip(scans, seeds, strict=True) if own]
    classes = np.concatenate([own.classes for _, own in clicked])
    folds = np.empty(len(classes), np.int64)
    folds[np.lexsort((rng.random(len(classes)), classes))] = np.arange(len(classes)) % _FOLDS
    evidence = apart = _held_out_evidence(examples, folds, class_count, rng)
    if files.any():
        apart = _held_out_evidence(examples, files % _FOLDS, class_count, rng)
    distances = np.vstack([click_distances(scan, scan.crossing_cost, own, class_count)[1] for scan, own in clicked])
    scores, unseen_scores = weigh(evidence, distances), EVIDENCE_WEIGHT * apart
    sharpness, trust = _calibrate(scores, classes)
    unseen_sharpness = _calibrate(unseen_scores, classes)[0]
    return HeldOut(scores, unseen_scores if files.any() else None, (sharpness, unseen_sharpness), trust)


def _held_out_evidence(examples: Examples, folds: Ints, class_count: int, rng: np.random.Generator) -> Floats:
    """What the trees that never saw its fold say of each of the first `len(folds)` examples."""
    fold_of_tree = np.repeat(np.unique(folds), np.clip(20_000 // len(examples.classes), 8, 40))
    hidden = fold_of_tree[:, None] == np.pad(folds, (0, len(examples.classes) - len(folds)), constant_values=-1)
    forest = grow_forest(examples.features, examples.classes, ~hidden, rng)
    return as_evidence(forest.vote(examples.features, class_count, hidden)[: len(folds)])


def _calibrate(scores: Floats, classes: Ints) -> tuple[float, Floats]:
    """The sharpness and each click's trust, fitted together with the share of clicks that got a random class."""
    # A class's only click has nothing to be predicted from, so it says nothing about the model or itself.
    judged = np.bincount(classes)[classes] > 1
    own = np.stack([softmax(scores * float(s))[np.arange(len(classes)), classes] for s in _SHARPNESSES])[:, None]
    right, wrong = (1 - _ERROR_RATES[:, None]) * own, _ERROR_RATES[:, None] * (1 - own) / (scores.shape[1] - 1)
    fit = np.log(right + wrong)[:, :, judged].sum(axis=2) - _ERROR_RATE_PENALTY * _ERROR_RATES
    fit -= (np.log(_SHARPNESSES / _USUAL_SHARPNESS) / _SHARPNESS_SPREAD)[:, None] ** 2 / 2
    best = np.unravel_index(fit.argmax(), fit.shape)
    return float(_SHARPNESSES[best[0]]), np.where(judged, (right / (right + wrong))[best], 1).astype(np.float32)
