"""The quick model: trees on shape features, whose votes and the clicks are carried along surfaces."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewclick.core.arrays import Floats, Ints
from fewclick.geometry.patches import Patches
from fewclick.quick.forest import Forest, grow_forest
from fewclick.quick.holdout import Examples, HeldOut, hold_out
from fewclick.quick.propagation import Seeds, as_evidence, propagate, softmax

_TREES = 128
_SHARE_WEIGHT, _CLICK_WEIGHT = 0.8, 2.0
_LEAST_SHARE = 0.03  # of the mean: a class that seems rare after two clicks must not be argued out of existence
_MOST_IMBALANCE = 50  # making up for more would let a class win with no votes at all
_NETWORK_WEIGHT = 0.45
_STEPS_TO_LEARN = 200  # a network that was stopped sooner counts for less


@dataclass(frozen=True)
class QuickModel:
    """`bias` makes up for classes being clicked out of proportion. `sharpness` is for scans with and without clicks."""

    forest: Forest
    commonness: Floats
    bias: Floats
    sharpness: Floats

    def votes(self, patches: Patches) -> Floats:
        return self.forest.vote(patches.features, len(self.bias))

    def evidence(self, votes: Floats, network: Floats | None = None, steps: int = 0) -> Floats:
        """From the trees' `votes` and the probabilities of a `network` that was trained for `steps`."""
        evidence = as_evidence(votes)
        if network is not None:
            evidence += _NETWORK_WEIGHT * min(1, steps / _STEPS_TO_LEARN) * (as_evidence(network) - evidence)
        return evidence

    def probabilities(
        self, patches: Patches, votes: Floats, seeds: Seeds | None, network: Floats | None = None, steps: int = 0
    ) -> Floats:
        """Patches × classes, from that evidence and the scan's clicks."""
        scores = propagate(patches, self.evidence(votes, network, steps), seeds, self.commonness)
        return self.calibrated(scores, bool(seeds))

    def calibrated(self, scores: Floats, clicked: bool) -> Floats:
        return softmax((scores + self.bias) * self.sharpness[0 if clicked else 1])


@dataclass(frozen=True)
class QuickFit:
    """The model, and what fitting it found out about each training scan, class and click."""

    model: QuickModel
    seeds: list[Seeds]
    votes: list[Floats]
    probabilities: list[Floats]
    click_counts: Ints
    shares: Floats
    held_out: HeldOut


def fit_quick(
    scans: Sequence[Patches],
    seeds: Sequence[Seeds],
    class_count: int,
    seed: int,
    elsewhere: Sequence[Examples] = (),
    files: Ints | None = None,
) -> QuickFit:
    """`elsewhere` are the clicks of scans that are not at hand.

    `files` numbers the file of each click of `seeds`, where files have been joined or cut to make the `scans`.
    """
    files = np.repeat(np.arange(len(seeds)), [len(own) for own in seeds]) if files is None else files
    files = np.unique(files, return_inverse=True)[1]
    rng = np.random.default_rng(seed)
    parts = [Examples(scan.features[own.patches], own.classes) for scan, own in zip(scans, seeds, strict=True) if own]
    parts += elsewhere
    examples = Examples(np.vstack([own.features for own in parts]), np.concatenate([own.classes for own in parts]))
    held_out = hold_out(scans, seeds, files, examples, class_count, rng)
    trusts = np.split(held_out.trust, np.cumsum([len(own) for own in seeds])[:-1])
    seeds = [replace(own, trust=trust) for own, trust in zip(seeds, trusts, strict=True)]

    seen = np.ones((_TREES, len(examples.classes)), bool)
    seen[:, : len(held_out.trust)] = rng.random((_TREES, len(held_out.trust))) < held_out.trust
    forest = grow_forest(examples.features, examples.classes, seen, rng)
    clicked = np.zeros((files.max() + 1 + len(elsewhere), class_count), np.float32)
    others = np.repeat(files.max() + 1 + np.arange(len(elsewhere)), [len(own.classes) for own in elsewhere])
    clicked[np.append(files, others), examples.classes] = 1
    commonness = clicked.mean(axis=0)
    votes = [forest.vote(scan.features, class_count) for scan in scans]
    scores = [propagate(scan, as_evidence(votes[at]), seeds[at], commonness) for at, scan in enumerate(scans)]

    click_counts = np.bincount(examples.classes, minlength=class_count)
    bias = -_CLICK_WEIGHT * np.log(np.maximum(click_counts, click_counts.max() / _MOST_IMBALANCE), dtype=np.float32)
    bias[click_counts == 0] -= 50
    points = np.sum([scan.point_counts @ softmax(scores[at] + bias / 2) for at, scan in enumerate(scans)], axis=0)
    bias += _SHARE_WEIGHT * np.log(points / points.mean() + _LEAST_SHARE)
    model = QuickModel(forest, commonness, bias - bias.mean(), np.array(held_out.sharpness, np.float32))
    probabilities = [model.calibrated(own, bool(seeds[at])) for at, own in enumerate(scores)]
    return QuickFit(model, seeds, votes, probabilities, click_counts, points / points.sum(), held_out)
