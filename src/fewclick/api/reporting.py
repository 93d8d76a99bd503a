"""Gathers what a report shows, a scan at a time."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from fewclick.api.embedding import embed_points
from fewclick.api.model import Model
from fewclick.core.arrays import Floats, Ints
from fewclick.core.backend import Backend
from fewclick.core.classes import MOST_CODE, Classes
from fewclick.core.metrics import ObjectComparison, Score, score_confusion, scored_names
from fewclick.core.progress import Progress, tracked
from fewclick.io.atomic import replacing
from fewclick.report.compared import Compared
from fewclick.report.document import Findings, ScanFindings, render
from fewclick.report.insight import Angles, ErrorHistory, Likeness
from fewclick.report.panels import draw_panels
from fewclick.report.tally import CONFIDENT, Tally

_PICTURED_SCANS = 4
_EMBEDDED_POINTS = 50_000  # of each scan
_UNCERTAIN_QUANTILE = 0.9
_STAND_INS = 10  # for anchors, of each class in each scan


def write_report(
    path: Path,
    title: str,
    scans: Sequence[Callable[[], Compared]],
    classes: Classes | None,
    models: Mapping[str, Model],
    backend: Backend,
    progress: Progress,
    objects: ObjectComparison | None = None,
) -> Score:
    """`models` are stages of one training, by name and in order. Of several `scans`, the pictured ones load twice."""
    codes = list(scored_names(classes))
    tally, found, probe = Tally(), [], _Probe(models, codes, backend)
    load = lru_cache(1)(lambda number: scans[number]())
    for number in tracked(range(len(scans)), "Scoring", progress):
        scan = load(number)
        tally += (own := scan.tally())
        if points := int(own.confusion[codes].sum()):
            found.append((ScanFindings(scan.name, points, score_confusion(own.confusion, classes)), number))
            probe.examine(scan)
    score, classes = score_confusion(tally.confusion, classes), classes or _classes_in(tally)
    found.sort(key=lambda own: own[0].score.accuracy)
    for at in tracked(np.unique(np.linspace(0, len(found) - 1, _PICTURED_SCANS).round()).tolist(), "Drawing", progress):
        findings, number = found[int(at)]
        findings.panels = draw_panels(load(number), classes)
    page = render(
        Findings(title, classes, tally, [own for own, _ in found], probe.history, probe.angles, probe.likeness, objects)
    )
    with replacing(path) as partial:
        partial.write_bytes(page.encode(errors="replace"))
    return score


def name_stages(models: Sequence[Model | Path | str]) -> dict[str, Model]:
    """By the names of their files, or by number where those do not tell them apart."""
    names = ["" if isinstance(own, Model) else Path(own).stem for own in models]
    if "" in names or len(set(names)) < len(names):
        names = [f"model {number + 1}" for number in range(len(models))]
    return {name: own if isinstance(own, Model) else Model.load(own) for name, own in zip(names, models, strict=True)}


def _classes_in(tally: Tally) -> Classes:
    names = {code: name for code, name in scored_names(None).items() if tally.confusion[code].any()}
    return Classes(tuple(names), tuple(names.values()))


class _Probe:
    """Runs the models over each scan. `codes` are those that are scored."""

    def __init__(self, models: Mapping[str, Model], codes: list[int], backend: Backend) -> None:
        self.history, self.likeness = ErrorHistory(list(models)), Likeness()
        self.angles = {name: Angles() for name, model in models.items() if model.network}
        self._models, self._codes, self._backend, self._rng = models, codes, backend, np.random.default_rng(0)

    def examine(self, scan: Compared) -> None:
        wrong, confident = [], []
        for name, model in self._models.items():
            said = model.predict(scan.cloud, self._backend)
            wrong.append(said.codes != scan.truth)
            confident.append(said.confidence >= CONFIDENT)
            if name in self.angles:
                learned = np.isin(scan.truth, np.intersect1d(self._codes, model.classes.codes))
                self._embed(name, scan, np.flatnonzero(learned & (said.confidence > 0)), said.entropy)
        if wrong:
            self.history.add(scan.truth, wrong, confident)

    def _embed(self, name: str, scan: Compared, points: Ints, entropy: Floats) -> None:
        model, truth = self._models[name], scan.truth
        remembered = model.clicks.get(scan.cloud.fingerprint)
        clicks = np.intersect1d(remembered.points, points) if remembered else points[:0]
        others = np.setdiff1d(points, clicks, assume_unique=True)
        if not (model.network and len(others)):
            return
        drawn = self._rng.choice(others, min(len(others), _EMBEDDED_POINTS), replace=False)
        embeddings, anchors = np.split(
            embed_points(model, scan.cloud, np.append(drawn, clicks), self._backend), [len(drawn)]
        )
        weights = np.zeros((MOST_CODE + 1, embeddings.shape[1]))
        weights[list(model.classes.codes)] = model.network.weights["head.classifier.weight"]
        self.angles[name].add(truth[drawn], embeddings, weights[truth[drawn]], len(others) / len(drawn))
        if name == [*self.angles][-1]:
            uncertain = entropy[drawn] >= np.quantile(entropy[drawn], _UNCERTAIN_QUANTILE)
            self.likeness.uncertain.add(truth[drawn[uncertain]], embeddings[uncertain])
            self.likeness.clicks.add(truth[clicks], anchors)
            for code in np.unique(truth[drawn]):
                stand_ins = np.flatnonzero(~uncertain & (truth[drawn] == code))[:_STAND_INS]
                self.likeness.stand_ins.add(truth[drawn[stand_ins]], embeddings[stand_ins])
