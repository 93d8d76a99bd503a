"""What held-out clicks say about a model, in terms for its user."""

from dataclasses import dataclass

import numpy as np

from fewclick.core.arrays import Floats, Ints
from fewclick.quick.model import QuickFit

_FEW_CLICKS = 3
_WEAK_BELOW = 0.6


@dataclass(frozen=True)
class ClassReport:
    """Of its `clicks`, `found` were predicted from the others. `share` is the estimated part of all points."""

    name: str
    clicks: int
    found: int
    mistaken_for: str | None
    share: float
    weak: bool


@dataclass(frozen=True)
class Doubt:
    """The click in this `row` of the labels looks more like `likely` than the class it was `given`."""

    row: int
    given: str
    likely: str
    trust: float


@dataclass(frozen=True)
class Assessment:
    """Expected shares of points that are right, in the clicked scans and (if several were clicked) in others."""

    accuracy: float
    unseen_accuracy: float | None
    classes: tuple[ClassReport, ...]
    doubts: tuple[Doubt, ...]


def assess(fit: QuickFit, names: tuple[str, ...], rows: list[int | None]) -> Assessment:
    """`rows` says where each click of the fit was read, or None for one that an earlier model remembered."""
    given, count = np.concatenate([seeds.classes for seeds in fit.seeds]), len(names)
    clicks, trust = np.bincount(given, minlength=count), fit.held_out.trust

    def accuracy(scores: Floats) -> float:
        # Clicks stand for their class's share of the points, and those that seem wrong for less.
        weights = trust * (fit.shares / np.maximum(np.bincount(given, trust, count), 1e-6))[given]
        return float(np.average((scores + fit.model.bias).argmax(axis=1) == given, weights=weights))

    guessed: Ints = fit.held_out.scores.argmax(axis=1)
    confusion = np.bincount(given * count + guessed, minlength=count**2).reshape(count, count)
    found, mistakes = confusion.diagonal(), confusion * ~np.eye(count, dtype=bool)
    weak = (2 * found < _WEAK_BELOW * (clicks + confusion.sum(axis=0))) | (fit.click_counts < _FEW_CLICKS)
    reports = (
        ClassReport(
            name,
            int(clicks[at]),
            int(found[at]),
            names[mistakes[at].argmax()] if mistakes[at].any() else None,
            float(fit.shares[at]),
            bool(weak[at]),
        )
        for at, name in enumerate(names)
    )
    doubts = (
        Doubt(row, names[given[at]], names[guessed[at]], float(trust[at]))
        for at in np.argsort(trust, kind="stable")
        if trust[at] < 0.5 and (row := rows[at]) is not None
    )
    unseen = None if fit.held_out.unseen_scores is None else accuracy(fit.held_out.unseen_scores)
    return Assessment(accuracy(fit.held_out.scores), unseen, tuple(reports), tuple(doubts))
