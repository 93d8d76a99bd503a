"""`fewclick.predict`: from files of any size to files."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fewclick.api.labelling import Labelled, Labeller, own_codes
from fewclick.api.model import Model
from fewclick.api.scan_set import ScanSet
from fewclick.core.arrays import Array, Ints
from fewclick.core.axes import Up
from fewclick.core.backend import Backend
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.core.prediction import Prediction
from fewclick.core.progress import Progress, unwatched
from fewclick.inference.mosaic import Member, Mosaic
from fewclick.inference.neighbours import Batch
from fewclick.io.bundle import digest
from fewclick.io.columns import Columns, output_columns
from fewclick.io.finished import Finished, stamp
from fewclick.io.scans import check_scan, find_scans, plan_outputs
from fewclick.io.spill import Scratch, Slot, as_records
from fewclick.io.streams import Stream


@dataclass(frozen=True)
class Outcome:
    """What became of one scan: it was labelled, `skipped` as finished by an earlier run, or refused with `error`."""

    scan: Path
    output: Path
    points: int = 0
    clicked: int = 0
    skipped: bool = False
    error: InputError | None = None


def predict(model: Model, scans: Path | str | Iterable[Path | str], out: Path | str, **options: Any) -> list[Outcome]:
    """Writes each scan to the folder `out`, as `predict_each` does. A bad scan raises once the others are finished."""
    outcomes = list(predict_each(model, scans, out, **options))
    if errors := [str(outcome.error) for outcome in outcomes if outcome.error]:
        raise InputError("\n".join(errors))
    return outcomes


def predict_each(
    model: Model,
    scans: Path | str | Iterable[Path | str],
    out: Path | str,
    *,
    confidence: bool = False,
    probabilities: bool = False,
    keep: Collection[str | int] = (),
    units: str | None = None,
    up: Up | None = None,
    together: bool = False,
    backend: Backend = "auto",
    progress: Progress = unwatched,
) -> Iterator[Outcome]:
    """Labels files, folders or globs in bounded memory, and yields what became of each scan as it goes."""
    paths, axes = find_scans([scans] if isinstance(scans, Path | str) else scans), model.axes(units, up)
    labeller, outputs = Labeller(model, backend, keep), dict(zip(paths, plan_outputs(paths, Path(out)), strict=True))
    for path in paths:
        try:
            check_scan(path)
        except InputError as error:
            yield Outcome(path, outputs.pop(path), error=error)
    job = _Job(labeller, ScanSet([*outputs], axes, together), [*outputs.items()], Path(out), confidence, probabilities)
    settings = digest([model.digest, labeller.kept_codes, asdict(axes), together, confidence, probabilities], {})
    finished, stamps, sizes = Finished(Path(out)), [*map(stamp, outputs)], [path.stat().st_size for path in outputs]
    keys, tasks = dict[Path, str](), []
    for batch in job.scans.batches(model.sampling.voxel_size_m):
        inputs = digest([settings, sorted(stamps[at] for at in (*batch.own, *batch.context))], {})
        keys |= {job.files[at][1]: f"{inputs} {job.files[at][0].resolve()!a}" for at in batch.own}
        done = [at for at in batch.own if finished.has(job.files[at][1], keys[job.files[at][1]])]
        yield from (Outcome(*job.files[at], skipped=True) for at in done)
        if len(done) < len(batch.own):
            tasks.append(_Task(batch, frozenset(done), sum(sizes[at] for at in batch.own)))
    for outcome in _in_turn(job, tasks, progress):
        if not outcome.error:
            finished.add(outcome.output, keys[outcome.output])
        yield outcome


@dataclass(frozen=True)
class _Task:
    batch: Batch
    finished: frozenset[int]
    size_bytes: int


@dataclass(frozen=True)
class _Job:
    """`files` are the input and the output of each of the `scans`."""

    labeller: Labeller
    scans: ScanSet
    files: list[tuple[Path, Path]]
    folder: Path
    confidence: bool
    probabilities: bool

    def run(self, task: _Task, progress: Progress = unwatched) -> Iterator[Outcome]:
        model, errors = self.labeller.model, dict[int, InputError]()
        waiting = [scan for scan in task.batch.own if scan not in task.finished]
        with Scratch(self.folder) as scratch:
            opened = self.scans.open(task.batch, model.sampling, model.classes, scratch, errors.__setitem__)
            yield from (Outcome(*self.files[scan], error=errors[scan]) for scan in waiting if scan in errors)
            waiting, answers = [scan for scan in waiting if scan not in errors], _Answers(opened.mosaic)
            try:
                for tile in self.labeller.label_mosaic(opened.mosaic, progress) if waiting else ():
                    answers.add(
                        tile, tile.prediction.fields(confidence=self.confidence, probabilities=self.probabilities)
                    )
            except InputError as error:
                yield from (
                    Outcome(*self.files[at], error=InputError(f"{self.files[at][0]}: {error}")) for at in waiting
                )
                return
            for scan in waiting:
                yield self._write(*self.files[scan], opened.streams[scan], opened.members[scan], answers)

    def _write(self, scan: Path, output: Path, stream: Stream, member: Member, answers: "_Answers") -> Outcome:
        classes = self.labeller.model.classes

        def columns_of(chunk: Cloud, first: int) -> Columns:
            nothing = Prediction(
                classes, np.empty((0, len(classes)), np.float32), np.full(len(chunk), -1), own_codes(chunk)
            )
            columns = output_columns(chunk, nothing, confidence=self.confidence, probabilities=self.probabilities)
            kept = self.labeller.kept(chunk)
            for records in answers.between(member.first_row + first, member.first_row + first + len(chunk)):
                records = records[~kept[records["row"] - member.first_row - first]] if kept.any() else records
                rows = records["row"] - member.first_row - first
                for name, values in {"code": columns.codes, **columns.added}.items():
                    values[rows] = records[name]
            return columns

        try:
            stream.write(output, columns_of, answers.highest_code(member))
        except InputError as error:
            return Outcome(scan, output, error=error)
        clicks = self.labeller.model.clicks.get(member.fingerprint)
        return Outcome(scan, output, member.points, len(clicks.points) if clicks else 0)


class _Answers:
    """What is said of each point, put aside tile by tile and read back chunk by chunk."""

    def __init__(self, mosaic: Mosaic) -> None:
        self._scratch, self._chunk_starts = mosaic.scratch, np.array(mosaic.chunk_starts)
        self._tiles: list[tuple[Slot, Ints]] = []
        self._highest = np.zeros(len(self._chunk_starts) - 1, np.uint8)

    def add(self, tile: Labelled, fields: dict[str, Array]) -> None:
        codes, starts = tile.prediction.codes, np.searchsorted(tile.rows, self._chunk_starts)
        self._tiles.append((self._scratch.put(as_records({"row": tile.rows, "code": codes, **fields})), starts))
        for chunk in np.flatnonzero(np.diff(starts)):
            self._highest[chunk] = max(self._highest[chunk], codes[starts[chunk] : starts[chunk + 1]].max())

    def between(self, first_row: int, end_row: int) -> Iterator[Array]:
        """Both must be where chunks start."""
        first, end = np.searchsorted(self._chunk_starts, [first_row, end_row])
        return (self._scratch.get(slot, starts[first], starts[end]) for slot, starts in self._tiles)

    def highest_code(self, member: Member) -> int:
        first, end = np.searchsorted(self._chunk_starts, [member.first_row, member.first_row + member.points])
        return int(self._highest[first:end].max(initial=0))


def _in_turn(job: _Job, tasks: list[_Task], progress: Progress) -> Iterator[Outcome]:
    starts = np.cumsum([0, *(task.size_bytes for task in tasks)]).tolist()

    def part_of(at: int) -> Callable[[str, float, float], None]:
        return lambda name, done, total: progress(
            name, starts[at] + tasks[at].size_bytes * done / (total or 1), starts[-1]
        )

    for at, task in enumerate(tasks):
        yield from job.run(task, part_of(at))
