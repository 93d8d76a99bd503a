"""Runs of one protocol over budgets, variants and seeds. What is finished is kept on disk, and never done twice."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fewclick.benchmark.ablations import ABLATIONS, GAIA, TEST, VALIDATION, Variant
from fewclick.benchmark.protocols import Fold, Protocol
from fewclick.benchmark.results import Measured, Outcome, Row, Run, summarise, write_outcomes
from fewclick.benchmark.sampling import Listed, Sample, draw_sample
from fewclick.benchmark.tiles import are_tiles
from fewclick.benchmark.trial import Trial
from fewclick.core.backend import Backend
from fewclick.core.errors import InputError
from fewclick.core.progress import Progress, unwatched
from fewclick.core.ranks import launched_rank
from fewclick.datasets.clicks import Budget
from fewclick.datasets.scannet import write_submission
from fewclick.io.atomic import check_writable
from fewclick.io.bundle import digest
from fewclick.report.tally import Tally

_ALL_VOXELS = 1 << 62


@dataclass
class Study:
    """`perform` each of its `runs`, or call `complete`. The keywords are the options of `fewclick benchmark`."""

    protocol: Protocol
    budgets: Sequence[str]
    out: Path | str
    _: KW_ONLY
    points: Path | str | None = None
    ablations: Sequence[str] = ()
    seeds: Sequence[int] = (0,)
    recipe: str = "paper"
    settings: Mapping[str, Any] = field(default_factory=dict)
    minutes: float | None = None
    voxel_size_m: float | None = None
    submission: Path | str | None = None
    report: bool = False
    backend: Backend = "auto"
    devices: int | None = None

    def __post_init__(self) -> None:
        self._budgets, variants = self._parsed_budgets(), self._variants()
        # Seed by seed, so that a study that is cut short has a whole table.
        seeds = dict.fromkeys(self.seeds)
        self.runs = [Run(own, str(budget), seed) for seed in seeds for budget in self._budgets for own in variants]
        self.table_path = Path(self.out) / "benchmark.csv"
        self._outcomes: dict[str, Outcome] = {}
        self._sample: Sample | None = None
        self._check()
        for variant in variants:
            self._plan(variant)

    @property
    def published_on(self) -> str:
        """The protocol of the figures to show beside ours. The paper's ablations are all on ScanNet."""
        return VALIDATION if self.protocol.scores_clicked and self.ablations else self.protocol.name

    @property
    def rows(self) -> list[Row]:
        return summarise(self._outcomes.values(), self.published_on)

    def complete(self, progress: Progress = unwatched) -> list[Row]:
        for run in self.runs:
            self.perform(run, progress)
        return self.rows

    def perform(self, run: Run, progress: Progress = unwatched) -> Outcome:
        protocol, held_out, clicked = self.protocol, Tally(), Tally()
        sample = self._sample = self._sample or draw_sample(protocol, self._budgets, self.seeds, progress)
        clicks, paces, folders = [], [], []
        for fold in protocol.folds:
            trial = self._trial(run, fold, sample, progress)
            held_out += trial.tally(fold.held_out if protocol.has_truth else ())
            clicked += trial.tally(fold.clicked if protocol.scores_clicked else ())
            if self.submission:
                for scene, codes in trial.predictions(fold.held_out):
                    write_submission(Path(self.submission), scene, codes)
            if self.report:
                trial.report(fold.held_out or fold.clicked, f"{protocol.name}: {run}")
            clicks.append(len(trial.labels))
            paces.append(trial.model.record.get("seconds_a_step", 0))
            folders.append(trial.folder)
        scores = Measured.of(held_out, sample.classes), Measured.of(clicked, sample.classes)
        outcome = Outcome(run, round(statistics.fmean(clicks)), *scores, statistics.fmean(paces) or None, folders)
        self._outcomes[str(run)] = outcome
        write_outcomes(self.table_path, list(self._outcomes.values()))
        return outcome

    def _parsed_budgets(self) -> list[Budget | Listed]:
        budgets: list[Budget | Listed] = [*dict.fromkeys(map(Budget.parse, self.budgets))]
        if self.points is None:
            return budgets
        listed = Listed.read(Path(self.points), [entry for fold in self.protocol.folds for entry in fold.clicked])
        if other := next((own for own in budgets if str(own) != str(listed)), None):
            raise InputError(f"{self.points}: lists {listed}, but the budget is {other}; give {listed}, or none")
        return [listed]

    def _variants(self) -> list[Variant]:
        if unknown := [name for name in self.ablations if name not in ABLATIONS]:
            raise InputError(f"there is no ablation '{unknown[0]}'; choose from {', '.join(ABLATIONS)}")
        if self.ablations and self.recipe == "quick":
            raise InputError("the ablations change the network, and the quick recipe has none")
        variants = {own.name: own for name in self.ablations for own in ABLATIONS[name]}
        return list(variants.values()) or [Variant(self.recipe, {}, GAIA.published)]

    def _check(self) -> None:
        if not self.runs:
            raise InputError("give at least one seed and one budget, such as --budget 1/class, 20/scan or 1%")
        if launched_rank().count > 1:
            raise InputError("a benchmark starts its own processes; run it as one task, with --devices for the GPUs")
        if not self.protocol.has_truth and (self.report or not self.submission):
            raise InputError(
                "ScanNet's test scans have no labels, so there can be no score or report here; give --submission DIR "
                "for the files that the benchmark's server scores, or use --split val"
            )
        if self.submission:
            if self.protocol.name not in (VALIDATION, TEST) or len(self.runs) > 1:
                raise InputError("a submission is of ScanNet, and of one run: one budget, one seed and no ablation")
            check_writable(Path(self.submission) / f"{self.protocol.folds[0].held_out[0].name}.txt")
        check_writable(self.table_path)

    def _settings(self, variant: Variant) -> dict[str, Any]:
        size = dict(self.protocol.full_size) if self.recipe == "paper" else {}
        if size and self.devices:  # each draws its own crops, and together they make the published batch
            size["crops"] = -(-size["crops"] // self.devices)
        return {**size, **self.settings, **variant.settings}

    def _plan(self, variant: Variant) -> dict[str, Any]:
        """The recipe in full, which is the same however its settings were spelt."""
        if self.recipe == "quick":
            return dict(self.settings)
        from fewclick.training.recipe import RECIPES

        if self.recipe not in RECIPES:
            raise InputError(f"there is no recipe '{self.recipe}'; choose from quick, {', '.join(RECIPES)}")
        return asdict(RECIPES[self.recipe].changed(self._settings(variant)))

    def _trial(self, run: Run, fold: Fold, sample: Sample, progress: Progress) -> Trial:
        labels, protocol = sample.labels(fold.clicked, run.budget, run.seed), self.protocol
        options: dict[str, Any] = {"recipe": self.recipe, "seed": run.seed, "minutes": self.minutes}
        options |= {"voxel_size_m": self.voxel_size_m, "devices": self.devices, "together": are_tiles(fold.clicked)}
        if self.voxel_size_m is None and self.recipe == "paper":
            options["voxel_size_m"] = protocol.voxel_size_m
        if protocol.full_size:
            options["held_voxels"] = _ALL_VOXELS
        about = [version("fewclick"), options, self._plan(run.variant), asdict(sample.classes)]
        job = digest([about, sample.digest(fold.clicked)], {"xyz": labels.xyz, "classes": labels.indices})
        budget = run.budget.replace("/", "-per-").replace("%", "-percent")
        folder = Path(self.out) / f"{budget}_seed{run.seed}_{job[:12]}"
        options["settings"] = self._settings(run.variant)
        return Trial(folder, fold.clicked, labels, options, sample, self.backend, progress)
