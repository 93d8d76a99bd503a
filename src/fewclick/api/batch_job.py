"""Labelling one batch of files, in this process or on a worker."""

from collections.abc import Iterator
from dataclasses import dataclass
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
            for records in answers.between(start, start + len(chunk)):
                records = records[~kept[records["row"] - start]] if kept.any() else records
                rows = records["row"] - start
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

    def __init__(self, mosaic: Mosaic) -> None:
        self._scratch, self._chunk_starts = mosaic.scratch, np.array(mosaic.chunk_starts)
        self._tiles: list[tuple[Slot, Ints]] = []
        self.changes: list[tuple[int, Change]] = []
        self._highest = np.zeros(len(self._chunk_starts) - 1, np.uint8)

    def add(self, tile: Labelled, fields: dict[str, Array]) -> None:
        codes, starts = tile.prediction.codes, np.searchsorted(tile.rows, self._chunk_starts)
        self._tiles.append((self._scratch.put(as_records({"row": tile.rows, "code": codes, **fields})), starts))
        self.changes += tile.changes
        for chunk in np.flatnonzero(np.diff(starts)):
            self._highest[chunk] = max(self._highest[chunk], codes[starts[chunk] : starts[chunk + 1]].max())

    def between(self, first_row: int, end_row: int) -> Iterator[Array]:
        """Both must be where chunks start."""
        first, end = np.searchsorted(self._chunk_starts, [first_row, end_row])
        return (self._scratch.get(slot, starts[first], starts[end]) for slot, starts in self._tiles)

    def highest_code(self, member: Member) -> int:
        first, end = np.searchsorted(self._chunk_starts, [member.first_row, member.first_row + member.points])
        return int(self._highest[first:end].max(initial=0))
