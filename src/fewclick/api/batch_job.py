"""Labelling one batch of files, in this process or on a worker."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fewclick.api.labelling import Labelled, Labeller
from fewclick.api.scan_set import ScanSet
from fewclick.core.arrays import Array, Ints
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.core.prediction import Prediction
from fewclick.core.progress import Progress, unwatched
from fewclick.field.changes import Change, ChangeRow, change_rows
from fewclick.inference.mosaic import Member, Mosaic
from fewclick.inference.neighbours import Batch
from fewclick.io.columns import Columns, output_columns
from fewclick.io.spill import Scratch, Slot, as_records
from fewclick.io.streams import Stream


@dataclass(frozen=True)
class Outcome:
    """What became of one scan: it was labelled, `skipped` as finished by an earlier run, or refused with `error`.

    `changes` are the rows of the table of what a prior corrected.
    """

    scan: Path
    output: Path
    points: int = 0
    clicked: int = 0
    skipped: bool = False
    error: InputError | None = None
    changes: tuple[ChangeRow, ...] = ()


@dataclass(frozen=True)
class Task:
    batch: Batch
    finished: frozenset[int]
    size_bytes: int


@dataclass(frozen=True)
class Job:
    """`files` are the input and the output of each of the `scans`, and `names` what tables call them."""

    labeller: Labeller
    scans: ScanSet
    files: list[tuple[Path, Path]]
    names: list[str]
    folder: Path
    confidence: bool
    probabilities: bool

    def run(self, task: Task, progress: Progress = unwatched) -> Iterator[Outcome]:
        model, errors = self.labeller.model, dict[int, InputError]()
        waiting = [scan for scan in task.batch.own if scan not in task.finished]
        with Scratch(self.folder) as scratch:
            scans = self.scans.rereading(waiting, self.folder)
            opened = scans.open(task.batch, model.sampling, model.classes, scratch, errors.__setitem__)
            yield from (Outcome(*self.files[scan], error=errors[scan]) for scan in waiting if scan in errors)
            waiting = [scan for scan in waiting if scan not in errors]
            answers = _Answers(opened.mosaic, self.confidence, self.probabilities)
            try:
                for tile in self.labeller.label_mosaic(opened.mosaic, progress) if waiting else ():
                    answers.add(tile)
            except InputError as error:
                for path, output in (self.files[scan] for scan in waiting):
                    yield Outcome(path, output, error=InputError(f"{path}: {error}"))
                return
            for scan in waiting:
                yield self._write(scan, opened.streams[scan], opened.members[scan], answers)

    def _write(self, number: int, stream: Stream, member: Member, answers: "_Answers") -> Outcome:
        (scan, output), classes, changes = self.files[number], self.labeller.model.classes, list[ChangeRow]()

        def columns_of(chunk: Cloud, first: int) -> Columns:
            nothing = Prediction(
                classes, np.empty((0, len(classes)), np.float32), np.full(len(chunk), -1), chunk.stated_codes()
            )
            columns = output_columns(chunk, nothing, confidence=self.confidence, probabilities=self.probabilities)
            start, kept = member.first_row + first, self.labeller.kept(chunk)
            here = [change for row, change in answers.changes if start <= row < start + len(chunk)]
            changes.extend(change_rows(self.names[number], here, chunk))
            for rows, records in answers.between(start, start + len(chunk)):
                if kept.any():
                    rows, records = rows[~kept[rows]], records[~kept[rows]]
                for name, values in {"code": columns.codes, **columns.added}.items():
                    values[rows] = records[name]
            return columns

        try:
            stream.write(output, columns_of, answers.highest_code(member))
        except InputError as error:
            return Outcome(scan, output, error=error)
        clicks = self.labeller.model.clicks.get(member.fingerprint)
        return Outcome(scan, output, member.points, len(clicks.points) if clicks else 0, changes=tuple(changes))


class _Answers:
    """What is said of each point, put aside tile by tile and read back chunk by chunk."""

    def __init__(self, mosaic: Mosaic, confidence: bool, probabilities: bool) -> None:
        self._scratch, self._chunk_starts = mosaic.scratch, np.array(mosaic.chunk_starts)
        self._wanted = {"confidence": confidence, "probabilities": probabilities}
        self._chunks: dict[int, list[tuple[Slot, Slot]]] = defaultdict(list)
        self.changes: list[tuple[int, Change]] = []
        self._highest = np.zeros(len(self._chunk_starts) - 1, np.uint8)

    def add(self, tile: Labelled) -> None:
        units = tile.prediction.voxel_of_point
        by_unit = replace(tile.prediction, voxel_of_point=np.arange(len(tile.prediction.voxel_probabilities)))
        table = as_records({"code": by_unit.codes, **by_unit.fields(**self._wanted)})
        starts = np.searchsorted(tile.rows, self._chunk_starts)
        for chunk in np.flatnonzero(np.diff(starts)).tolist():
            here = slice(starts[chunk], starts[chunk + 1])
            rows, records = (tile.rows[here] - self._chunk_starts[chunk]).astype(np.int32), table.take(units[here])
            self._chunks[chunk].append((self._scratch.put(rows), self._scratch.put(records)))
            self._highest[chunk] = max(self._highest[chunk], records["code"].max())
        self.changes += tile.changes

    def between(self, first_row: int, end_row: int) -> Iterator[tuple[Ints, Array]]:
        """Rows, counted from the first, and their records. Both ends must be where chunks start."""
        for chunk in range(*np.searchsorted(self._chunk_starts, [first_row, end_row])):
            for rows, records in self._chunks[chunk]:
                yield self._scratch.get(rows) + (self._chunk_starts[chunk] - first_row), self._scratch.get(records)

    def highest_code(self, member: Member) -> int:
        first, end = np.searchsorted(self._chunk_starts, [member.first_row, member.first_row + member.points])
        return int(self._highest[first:end].max(initial=0))
