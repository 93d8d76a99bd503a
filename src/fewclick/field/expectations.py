"""What a prior leads one to expect in one scan: its counts, smoothed, and adapted to the type of scene."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from fewclick.core.arrays import Array, Floats, Ints
from fewclick.field.prior import UNTYPED, Prior, shares

# How many observations a table needs before it counts as much as the broader one that it leans on.
_OVERALL_LEAN, _TYPE_LEAN, _SIZE_LEAN = 10, 30, 3
_INDEPENDENT_OBJECTS = 10  # a scan's objects repeat each other, so beyond this many each says less of its type


@dataclass(frozen=True)
class Expectations:
    """Over the scan's classes. `affinity[x, z]` is g(z | x) over the share of `z` among all neighbours.

    `as_large[x, side, bin]` is the share of class `x` whose width or height reaches that bin.
    """

    existence: Floats
    affinity: Floats
    as_large: Floats
    scene_type: str | None


def expect(prior: Prior, indices: Ints, probabilities: Floats, scene_type: str | None) -> Expectations:
    """`indices` are the prior's classes that the columns of the objects' `probabilities` stand for.

    With no `scene_type`, each type counts by how well its classes' existence explains the objects.
    """
    overall, names, typed = prior.counts(), list(prior.by_scene_type), prior.by_scene_type.values()
    existence = shares(overall.objects + 1)
    usual = shares(existence @ overall.adjacency + 0.01 * existence)
    adjacency = _leaning(overall.adjacencies, usual, _OVERALL_LEAN)
    existences = _leaning(np.array([own.objects for own in typed]), existence, _TYPE_LEAN)[:, indices]
    adjacencies = _leaning(np.array([own.adjacencies for own in typed]), adjacency, _TYPE_LEAN)
    if scene_type is None:
        fit = np.log(shares(probabilities) @ (shares(existences) / shares(existence[indices])).T).sum(axis=0)
        tempered = fit / max(1, len(probabilities) / _INDEPENDENT_OBJECTS) ** 0.5
        weights = softmax(tempered + np.log([own.scans + 1 for own in typed]))
    else:
        weights = np.array([name == prior.find_scene_type(scene_type) for name in names], float)
    affinity = (np.tensordot(weights, adjacencies, 1) / usual)[np.ix_(indices, indices)]
    sizes = _leaning(prior.sizes, shares(prior.sizes.sum(axis=0)), _SIZE_LEAN)[indices]
    likeliest = names[weights.argmax()]
    as_large = 1 - sizes.cumsum(axis=-1) + sizes
    return Expectations(weights @ existences, affinity, as_large, None if likeliest == UNTYPED else likeliest)


def _leaning(counts: Array, broader: Floats, strength: float) -> Floats:
    return shares(counts + strength * broader)
