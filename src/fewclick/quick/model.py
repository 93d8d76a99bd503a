"""The quick model: trees on shape features, whose votes and the clicks are carried along surfaces."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewclick.core.arrays import Floats, Ints
from fewclick.geometry.patches import Patches
from fewclick.quick.forest import Forest, grow_forest
from fewclick.quick.holdout import HeldOut, calibrate, click_folds, held_out_nearness, held_out_votes, scan_folds
from fewclick.quick.propagation import Seeds, as_evidence, propagate, softmax

_TREES = 128
_SHARE_WEIGHT, _CLICK_WEIGHT = 0.8, 2.0
_NETWORK_WEIGHT = 0.45


@dataclass(frozen=True)
class QuickModel:
    """`bias` makes up for classes being clicked out of proportion. `sharpness` is for scans with and without clicks."""

    forest: Forest
    bias: Floats
    sharpness: tuple[float, float]

    def votes(self, patches: Patches) -> Floats:
        return self.forest.vote(patches.features, len(self.bias))

    def probabilities(
        self, patches: Patches, votes: Floats, seeds: Seeds | None, network: Floats | None = None
    ) -> Floats:
        """Patches × classes, from the trees' `votes`, the scan's clicks, and a `network`'s probabilities."""
        evidence = as_evidence(votes)
        if network is not None:
            evidence += _NETWORK_WEIGHT * (as_evidence(network) - evidence)
        return self.calibrated(propagate(patches, evidence, seeds), bool(seeds))

    def calibrated(self, scores: Floats, clicked: bool) -> Floats:
        return softmax((scores + self.bias) * self.sharpness[0 if clicked else 1])


@dataclass(frozen=True)
class Examples:
    """Features and class indices of clicks in scans that are not at hand."""

    features: Floats
    classes: Ints


@dataclass(frozen=True)
class QuickFit:
    """The model, and what fitting it found out about each training scan and click.

    `across_scans` holds out whole scans, and is None if only one was clicked.
    """

    model: QuickModel
    seeds: list[Seeds]
    votes: list[Floats]
    probabilities: list[Floats]
    click_counts: Ints
    shares: Floats
    within_scans: HeldOut
    across_scans: HeldOut | None


def fit_quick(
    scans: Sequence[Patches], seeds: Sequence[Seeds], class_count: int, seed: int, earlier: Examples | None = None
) -> QuickFit:
    rng = np.random.default_rng(seed)
    features = np.vstack([scan.features[own.patches] for scan, own in zip(scans, seeds, strict=True)])
    classes = clicked = np.concatenate([own.classes for own in seeds])
    if earlier:
        features, classes = np.vstack([features, earlier.features]), np.concatenate([classes, earlier.classes])

    def hold_out(folds: Ints) -> Floats:
        padded = np.pad(folds, (0, len(classes) - len(folds)), constant_values=-1)
        return held_out_votes(features, classes, padded, class_count, rng)

    alone = hold_out(click_folds(clicked, rng))
    within = calibrate(alone + held_out_nearness(scans, seeds, class_count), clicked)
    across = calibrate(hold_out(scan_folds(seeds)), clicked) if sum(map(bool, seeds)) > 1 else None
    trusts = np.split(within.trust, np.cumsum([len(own) for own in seeds])[:-1])
    seeds = [replace(own, trust=trust) for own, trust in zip(seeds, trusts, strict=True)]

    seen = rng.random((_TREES, len(classes))) < np.pad(
        within.trust, (0, len(classes) - len(clicked)), constant_values=1
    )
    forest = grow_forest(features, classes, seen, rng)
    votes = [forest.vote(scan.features, class_count) for scan in scans]
    scores = [
        propagate(scan, as_evidence(own), seeds[at]) for at, (scan, own) in enumerate(zip(scans, votes, strict=True))
    ]
    counts = 1 + np.sum([scan.point_counts @ softmax(own) for scan, own in zip(scans, scores, strict=True)], axis=0)
    click_counts = np.bincount(classes, minlength=class_count)
    bias = _SHARE_WEIGHT * np.log(counts) - _CLICK_WEIGHT * np.log(np.maximum(click_counts, 1))
    sharpness = within.sharpness, (across or calibrate(alone, clicked)).sharpness
    model = QuickModel(forest, (bias - bias.mean()).astype(np.float32), sharpness)
    probabilities = [model.calibrated(own, bool(seeds[at])) for at, own in enumerate(scores)]
    return QuickFit(model, seeds, votes, probabilities, click_counts, counts / counts.sum(), within, across)
