"""Carrying evidence and clicks along surfaces. Evidence is log-probability; scores are log-odds up to a constant."""

from dataclasses import dataclass

import numpy as np

from fewclick.core.arrays import Floats, Ints
from fewclick.geometry.patches import Patches

EVIDENCE_WEIGHT = 2.7
_FLOOR = np.float32(0.02)  # no classifier trained on a few clicks may rule a class out
_DISTANCE_WEIGHT = 2.0
_NEAR, _FAR = 5.0, 2000.0
UNREACHED = 20 * _FAR
_DISAGREEMENT_COST = 10.0
_DOUBT_COST = 300.0
_COMMON_CLASS_REACH = 8


@dataclass(frozen=True)
class Seeds:
    """One scan's clicks: the patch of each, its class index, and the probability that it is right."""

    patches: Ints
    classes: Ints
    trust: Floats

    def __len__(self) -> int:
        return len(self.patches)

    @property
    def handicaps(self) -> Floats:
        """What a path costs before it has left each click."""
        return (_DOUBT_COST * (1 - self.trust) ** 3).astype(np.float32)


def softmax(scores: Floats) -> Floats:
    by_class = np.ascontiguousarray(scores.T)  # numpy reduces slowly along a few classes
    odds = np.exp(by_class - by_class.max(axis=0))
    probabilities: Floats = np.ascontiguousarray((odds / odds.sum(axis=0)).T)
    return probabilities


def as_evidence(probabilities: Floats) -> Floats:
    evidence: Floats = np.log(probabilities + _FLOOR)
    return evidence


def even_out(patches: Patches, evidence: Floats) -> Floats:
    return patches.graph.diffuse(evidence, patches.likeness, steps=20, keep=0.05)


def path_costs(patches: Patches, evened: Floats) -> Floats:
    """Of each edge: paths avoid creases and steps, and places where the evidence changes."""
    costs: Floats = patches.crossing_cost + _DISAGREEMENT_COST * patches.graph.steps_in(softmax(evened))
    return costs


def click_distances(patches: Patches, costs: Floats, seeds: Seeds, class_count: int) -> tuple[Floats, Floats]:
    """The cheapest path from a click of each class: to every patch, and to every click were it left out."""
    return patches.graph.shortest_paths(costs, seeds.patches, seeds.classes, seeds.handicaps, class_count, UNREACHED)


def horizons(commonness: Floats, clicked_classes: Ints) -> Floats:
    """For each class, the cost beyond which all paths are alike.

    `commonness` is the share of clicked scans in which each class was clicked. If it is high, a scan with no click
    of that class has probably just been spared one.
    """
    far = _FAR / (1 + _COMMON_CLASS_REACH * commonness**2)
    far[clicked_classes] = _FAR
    return far


def weigh(evidence: Floats, distances: Floats, far: Floats | float = _FAR) -> Floats:
    """Scores from both. Beyond `far` all paths are alike, and sooner for a class that the evidence is sure of.

    Otherwise a single click on a kerb would claim all the ground of a scan in which nobody clicked ground.
    """
    doubt = np.maximum(1 - np.exp(evidence), 0)
    reach = _NEAR + far * doubt * doubt * doubt
    scores: Floats = EVIDENCE_WEIGHT * evidence - _DISTANCE_WEIGHT * np.log1p(distances * reach / (distances + reach))
    return scores


def propagate(patches: Patches, evidence: Floats, seeds: Seeds | None, commonness: Floats) -> Floats:
    """Patches × classes: `evidence` evened out along surfaces, and raised by how easily each class's clicks reach."""
    evened = even_out(patches, evidence)
    if not seeds:
        return EVIDENCE_WEIGHT * evened
    distances = click_distances(patches, path_costs(patches, evened), seeds, len(commonness))[0]
    return weigh(evened, distances, horizons(commonness, seeds.classes))
