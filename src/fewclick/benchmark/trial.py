"""One model of a study, in a folder of its own: trained once, and scored once on each set of scans."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewclick.api.model import Model
from fewclick.api.reporting import write_report
from fewclick.api.stored_network import StoredNetwork
from fewclick.api.training import train
from fewclick.benchmark.sampling import Sample, blind_source, blinded
from fewclick.benchmark.tiles import Scoring, are_tiles
from fewclick.core.arrays import Ints
from fewclick.core.backend import Backend
from fewclick.core.labels import Labels
from fewclick.core.progress import Progress, tracked
from fewclick.datasets.collection import Entry
from fewclick.io.bundle import digest, read_bundle, write_bundle
from fewclick.report.tally import Tally

if TYPE_CHECKING:
    from fewclick.training.observer import Step

_log = logging.getLogger("fewclick")
_STAGES = {"early": 1 / 3, "middle": 2 / 3}
_FINAL = "final"


@dataclass
class Trial:
    """`options` are keywords of `train`. The name of `folder` stands for all that decides the model."""

    folder: Path
    clicked: Sequence[Entry]
    labels: Labels
    options: Mapping[str, Any]
    sample: Sample
    backend: Backend
    progress: Progress

    @cached_property
    def model(self) -> Model:
        if self._model_path(_FINAL).exists():
            _log.info("Using the model in %s.", self.folder)
            return Model.load(self._model_path(_FINAL))
        return self._train()

    def tally(self, entries: Sequence[Entry]) -> Tally:
        if not entries:
            return Tally()
        # Named for the model too, so that deleting that is enough to start again.
        scans = digest([self.sample.digest(entries), are_tiles(entries)], {})
        path = self.folder / f"{self.model.digest[:8]}-{scans[:12]}.tally"
        if path.exists():
            return Tally(**read_bundle(path, "tally")[1])
        scoring = Scoring(self.model, entries, self.backend)
        tally = sum((scoring.compared(at).tally() for at in tracked(scoring.order, "Scoring", self.progress)), Tally())
        write_bundle(path, "tally", {}, vars(tally))
        return tally

    def predictions(self, entries: Sequence[Entry]) -> Iterator[tuple[str, Ints]]:
        for entry in tracked(entries, "Labelling scans", self.progress):
            yield entry.name, self.model.predict(blinded(entry, entry.load()), self.backend).codes

    def report(self, entries: Sequence[Entry], title: str) -> None:
        models = {_FINAL: self.model}
        models = {name: Model.load(path) for name in _STAGES if (path := self._model_path(name)).exists()} | models
        scoring = Scoring(self.model, entries, self.backend)
        scans = [partial(scoring.compared, at) for at in scoring.order]
        write_report(
            self.folder / "report.html", title, scans, self.sample.classes, models, self.backend, self.progress
        )

    def _model_path(self, stage: str) -> Path:
        return self.folder / f"{stage}.safetensors"

    def _train(self) -> Model:
        checkpoints = {stage: self.folder / f"{stage}.checkpoint" for stage in (*_STAGES, _FINAL)}
        pace: dict[str, float] = {}

        def observe(step: "Step") -> None:
            pace["seconds_a_step"] = step.seconds / step.number
            for stage, share in _STAGES.items():
                if step.done >= share and not checkpoints[stage].exists():
                    write_bundle(checkpoints[stage], "weights", {}, step.network.arrays())

        watching: dict[str, Any] = {"observe": observe, "log": self.folder, "checkpoint": checkpoints[_FINAL]}
        model = train(
            list(map(blind_source, self.clicked)),
            self.labels,
            backend=self.backend,
            progress=self.progress,
            **self.options,
            **({} if self.options["recipe"] == "quick" else watching),
        )
        for stage in _STAGES:
            if model.network and checkpoints[stage].exists():
                network = StoredNetwork(model.network.settings, read_bundle(checkpoints[stage], "weights")[1])
                replace(model, network=network).save(self._model_path(stage))
        model = replace(model, record=model.record | pace)
        model.save(self._model_path(_FINAL))
        for path in checkpoints.values():
            path.unlink(missing_ok=True)
        return model
