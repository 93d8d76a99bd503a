"""What each run scored, and one table of the means and spreads over seeds."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from fewclick.benchmark.ablations import Variant
from fewclick.core.classes import Classes
from fewclick.core.metrics import Score, score_confusion
from fewclick.io.tables import write_records
from fewclick.report.tally import Doubt, Tally


@dataclass(frozen=True)
class Run:
    variant: Variant
    budget: str
    seed: int

    def __str__(self) -> str:
        return f"{self.variant.name}, {self.budget}, seed {self.seed}"


@dataclass(frozen=True)
class Measured:
    score: Score
    doubt: Doubt

    @classmethod
    def of(cls, tally: Tally, classes: Classes) -> "Measured | None":
        return cls(score_confusion(tally.confusion, classes), tally.doubt(classes)) if tally.confusion.any() else None


@dataclass(frozen=True)
class Outcome:
    """`held_out` and `clicked` are the scores on those scans. `folders` hold each fold's model."""

    run: Run
    clicks: int
    held_out: Measured | None
    clicked: Measured | None
    seconds_a_step: float | None
    folders: list[Path]


@dataclass(frozen=True)
class Spread:
    """Over the seeds. One seed has no standard `deviation`."""

    mean: float
    deviation: float | None
    values: list[float]

    @classmethod
    def of(cls, values: Iterable[float]) -> "Spread | None":
        own = list(values)
        return cls(statistics.fmean(own), statistics.stdev(own) if len(own) > 1 else None, own) if own else None


@dataclass(frozen=True)
class Row:
    """One variant at one budget. All but `clicked_miou` are of the held-out scans, if there are any."""

    variant: str
    budget: str
    clicks: int
    miou: Spread | None
    clicked_miou: Spread | None
    accuracy: Spread | None
    entropy: Spread | None
    confident_errors: Spread | None
    seconds_a_step: Spread | None
    iou: dict[str, float]
    published: float | None


def summarise(outcomes: Iterable[Outcome], protocol: str) -> list[Row]:
    """`protocol` names the one whose published figures are wanted."""
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[outcome.run.budget, outcome.run.variant.name].append(outcome)
    return [_row(group, protocol) for group in groups.values()]


def write_outcomes(path: Path, outcomes: Sequence[Outcome]) -> None:
    """A row for each run, and for each kind of scan that it was scored on."""
    rows: list[dict[str, Any]] = []
    for own in outcomes:
        for scans, measured in (("held out", own.held_out), ("clicked", own.clicked)):
            if measured:
                run, score = own.run, measured.score
                rows.append(
                    {"variant": run.variant.name, "budget": run.budget, "seed": run.seed, "clicks": own.clicks}
                    | {"scans": scans, "miou": score.miou, "accuracy": score.accuracy}
                    | asdict(measured.doubt)
                    | {"seconds_a_step": own.seconds_a_step or "", "folders": " ".join(f.name for f in own.folders)}
                    | {f"iou {name}": iou for name, iou in score.iou.items()}
                )
    if rows:
        write_records(path, rows)


def _row(group: list[Outcome], protocol: str) -> Row:
    run, measured = group[0].run, [found for own in group if (found := own.held_out or own.clicked)]
    names = measured[0].score.iou if measured else {}
    return Row(
        run.variant.name,
        run.budget,
        round(statistics.fmean(own.clicks for own in group)),
        Spread.of(own.score.miou for own in measured),
        Spread.of(own.clicked.score.miou for own in group if own.clicked),
        Spread.of(own.score.accuracy for own in measured),
        Spread.of(own.doubt.entropy for own in measured),
        Spread.of(own.doubt.confident_errors for own in measured),
        Spread.of(own.seconds_a_step for own in group if own.seconds_a_step),
        {name: statistics.fmean(own.score.iou[name] for own in measured) for name in names},
        run.variant.published.get((protocol, run.budget)),
    )
