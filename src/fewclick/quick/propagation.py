"""Carrying evidence and clicks along surfaces. Scores are logarithms of odds, up to a constant."""

from dataclasses import dataclass

import numpy as np

from fewclick.core.arrays import Floats, Ints
from fewclick.geometry.patches import Patches

EVIDENCE_WEIGHT = 2.7
_FLOOR = np.float32(0.02)  # no classifier trained on a few clicks may rule a class out
_DISTANCE_WEIGHT = 2.0
_FAR = 2000.0  # beyond this cost all paths are alike, so a class that was not clicked nearby can still win
_DISAGREEMENT_COST = 10.0
_DOUBT_COST = 300.0


@dataclass(frozen=True)
class Seeds:
    """One scan's clicks: the patch of each, its class index, and the probability that it is right."""

    patches: Ints
    classes: Ints
    trust: Floats

    def __len__(self) -> int:
        return len(self.patches)


def softmax(scores: Floats) -> Floats:
    by_class = np.ascontiguousarray(scores.T)  # numpy reduces slowly along a few classes
    odds = np.exp(by_class - by_class.max(axis=0))
    probabilities: Floats = np.ascontiguousarray((odds / odds.sum(axis=0)).T)
    return probabilities


def as_evidence(probabilities: Floats) -> Floats:
    return np.log(probabilities + _FLOOR)


def nearness(patches: Patches, costs: Floats, seeds: Seeds, class_count: int) -> tuple[Floats, Floats]:
    """Scores for being near a click of each class: of every patch, and of every click were it left out."""
    handicaps = (_DOUBT_COST * (1 - seeds.trust) ** 3).astype(np.float32)
    distances = patches.graph.shortest_paths(costs, seeds.patches, seeds.classes, handicaps, class_count, 20 * _FAR)
    of_patches, of_seeds = (-_DISTANCE_WEIGHT * np.log1p(d * _FAR / (d + _FAR)) for d in distances)
    return of_patches, of_seeds


def propagate(patches: Patches, evidence: Floats, seeds: Seeds | None) -> Floats:
    """Patches × classes: `evidence` evened out along surfaces, and raised by how easily each class's clicks reach."""
    evened = patches.graph.diffuse(evidence, patches.likeness, steps=20, keep=0.05)
    if not seeds:
        return EVIDENCE_WEIGHT * evened
    costs = patches.crossing_cost + _DISAGREEMENT_COST * patches.graph.steps_in(softmax(evened))
    return EVIDENCE_WEIGHT * evened + nearness(patches, costs, seeds, evidence.shape[1])[0]
