"""The two ways to update objects from their neighbours: the paper's, and ours."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import softmax

from fewclick.core.arrays import Floats, Ints
from fewclick.field.expectations import Expectations
from fewclick.field.graph import Graph, Sparse
from fewclick.field.objects import Objects
from fewclick.field.prior import shares, size_bins

_TINY = 1e-300
_FAINT_CONTACT, _FAINT_SIZE, _FAINT_PROBABILITY = 0.05, 0.02, 1e-4


@dataclass(frozen=True)
class Verdict:
    """Each object's class and posterior. `support[a, b]` is how far neighbour `b` argued for a change of `a`."""

    labels: Ints
    posterior: Floats
    support: Sparse


@dataclass(frozen=True)
class Weights:
    """Of each kind of evidence in the default rule. A change needs a lead of `margin`, and a confidence below `sure`.

    Those `by_bulk` are added for each factor of e by which an object has more points than the scan's median one:
    a large object's own class is better founded, and a wrong change to it costs more. What a prior's tables say of it
    is divided by 1 + `tables_by_bulk` for each.
    """

    own: float = 0.8
    own_by_bulk: float = 0.35
    company: float = 0.7
    contact: float = 1.2
    existence: float = 0.7
    size: float = 0.7
    tables_by_bulk: float = 1.0
    margin: float = 0.7
    margin_by_bulk: float = 0.5
    sure: float = 0.9


WEIGHTS = Weights()


def paper_rule(objects: Objects, adjacent: Sparse, g: Floats) -> Verdict:
    """P(x) ∝ P(x) · Π [p·g(z|x) + (1 − p)·(1 − g(z|x))], over the neighbours' labels z and confidences p."""
    p, g_of_z = objects.confidence[:, None], g[:, objects.labels].T
    factors = np.log((p * g_of_z + (1 - p) * (1 - g_of_z)).clip(_TINY))
    scores = np.log(objects.probabilities.clip(_TINY)) + adjacent @ factors
    scores[objects.probabilities == 0] = -np.inf
    labels = np.where(_lead(scores, objects.labels) > 1e-9, scores.argmax(axis=1), objects.labels)
    return Verdict(labels, softmax(scores, axis=1), _support(adjacent, factors, objects.labels, labels))


def default_rule(objects: Objects, graph: Graph, expected: Expectations, weights: Weights) -> Verdict:
    """Changes a doubted object if the evidence is clearly for another class, and a neighbour is part of it."""
    given, confidence = objects.probabilities, objects.confidence
    settled = objects.clicked | (confidence >= weights.sure)
    points = objects.members.point_counts if objects.members else np.ones(len(objects))
    bulk = np.log(points / np.median(points)).clip(0)

    own = (weights.own + weights.own_by_bulk * bulk)[:, None] * np.log(given + _FAINT_PROBABILITY)
    witnesses = weights.company * _witnesses(objects, graph.adjacent)
    testimony = np.log(shares(given) @ expected.affinity.T)
    existence = weights.existence * (1 - confidence[:, None]) * np.log(expected.existence)
    tables = witnesses @ testimony + existence + weights.size * _size_evidence(objects, expected)
    steady = own + tables / (1 + weights.tables_by_bulk * bulk)[:, None]

    # Contact passes beliefs on twice, to all objects at once, so that their order does not matter.
    beliefs = given
    for _ in range(2):
        passed, touching = beliefs, graph.contact @ beliefs + _FAINT_CONTACT
        scores = steady + weights.contact * np.log(touching)
        posterior = softmax(scores, axis=1)
        beliefs = np.where(settled[:, None], given, posterior * given.sum(axis=1, keepdims=True))

    clear = _lead(scores, objects.labels) >= weights.margin + weights.margin_by_bulk * bulk
    labels = np.where(clear & ~settled, scores.argmax(axis=1), objects.labels)
    per_contact = sparse.diags_array(weights.contact / touching.max(axis=1)) @ graph.contact
    support = _support(witnesses, testimony, objects.labels, labels)
    support += _support(per_contact, passed, objects.labels, labels)
    return Verdict(np.where(support.sum(axis=1) > 0, labels, objects.labels), posterior, support)


def _witnesses(objects: Objects, adjacent: Sparse) -> Sparse:
    """Each neighbour's weight. They add up to at most 1: ten fragments of one chair are not ten witnesses.

    Neighbours of an object's own class are mostly its other fragments, which share its mistake.
    """
    a, b = adjacent.nonzero()
    trust = objects.confidence[b] ** 1.5 * (objects.labels[a] != objects.labels[b])
    return sparse.csr_array((trust / np.bincount(a, trust).clip(1)[a], (a, b)), adjacent.shape)


def _size_evidence(objects: Objects, expected: Expectations) -> Floats:
    """An object may be only a piece, so its size tells against the classes that are smaller, and no others."""
    if objects.boxes is None:
        return np.zeros_like(objects.probabilities)
    width, height = (size_bins(objects.boxes) - 1).clip(0).T
    return np.asarray(np.log(expected.as_large[:, 0, width] * expected.as_large[:, 1, height] + _FAINT_SIZE).T)


def _lead(scores: Floats, labels: Ints) -> Floats:
    """How far the best class is ahead of the present one."""
    return np.asarray(scores.max(axis=1) - scores[np.arange(len(labels)), labels])


def _support(links: Sparse, says: Floats, before: Ints, after: Ints) -> Sparse:
    """For each link from `a` to `b`, its weight times how much more `b` says for the new class of `a` than the old."""
    links = links.tocoo()
    a, b = links.coords
    return sparse.csr_array((links.data * (says[b, after[a]] - says[b, before[a]]), (a, b)), links.shape)
