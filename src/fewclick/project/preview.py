"""The colours that follow each click. One thread describes scans, and another learns from the clicks and paints."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from fewclick.api.model import Model
from fewclick.core.arrays import Array, Floats
from fewclick.core.compiling import announce_compiling
from fewclick.core.errors import InputError
from fewclick.core.prediction import Prediction
from fewclick.geometry.scene import Sampling
from fewclick.io.finished import stamp
from fewclick.project.folder import Folder
from fewclick.project.lesson import Lesson, Question, Syllabus, TileKey
from fewclick.project.library import FewerSignalsError, Library, Opener, Wishes
from fewclick.project.sharing import Worker, explain
from fewclick.project.tasks import network_suits
from fewclick.project.tiles import Tile, TiledScan
from fewclick.quick.model import fit_quick
from fewclick.quick.propagation import Seeds

_log = logging.getLogger("fewclick")
_Answer = TypeVar("_Answer")
_SECONDS_BETWEEN_PAINTS = 1.0
_QUESTIONS_A_SCOUT = 3


@dataclass
class _Canvas:
    """A shade is a class code, and above it a byte that is 0 for no prediction or else 1 + 254 × the entropy."""

    shades: Array
    version: int = 0
    painted: dict[int, object] = field(default_factory=dict)


class Preview:
    def __init__(self, folder: Folder, opener: Opener, changed: Callable[[], None]) -> None:
        self._folder, self._changed, self._wishes = folder, changed, Wishes()
        self._new_library = partial(Library, near=folder.path, opener=opener)
        self._library = self._new_library(self._wishes.contents, None)
        self._lesson: Lesson | None = None
        self._trained: Model | None = None
        self._canvases: dict[int, _Canvas] = {}
        self._requests: deque[Callable[[], None]] = deque()
        self._trained_stamp, self._fault = "", ""
        self._paints, self._questions, self._announced, self._warm = 0, 0, 0.0, False
        self._rng = np.random.default_rng()
        self._describer, self._learner = Worker(self._describe, self._failed), Worker(self._learn, self._gave_up)

    def follow(self, wishes: Wishes) -> None:
        self._wishes, self._fault = wishes, ""
        self._learner.wake()
        self._describer.wake()

    def close(self) -> None:
        self._describer.stop()
        self._learner.stop()

    def shades(self, scan: int, rows: Array) -> Array:
        canvas = self._canvases.get(scan)
        return canvas.shades.take(rows, mode="clip") if canvas else np.zeros(len(rows), "<u2")

    def status(self, scan: int) -> dict[str, Any]:
        """The `version` changes with the shades, and is 0 while there are none."""
        library, lesson, canvas = self._library, self._lesson, self._canvases.get(scan)
        contents, tiled = self._wishes.contents, library.scans.get(scan)
        tiles = 1 if tiled is None else len(tiled)
        clicks = [click for click in contents.clicks if click.scan == scan]
        reports = {int(own.name): own for own in lesson.assessment.classes} if lesson else {}
        tested = [own for own in reports.values() if own.clicks > 1]
        return {
            "version": canvas.version if canvas else 0,
            "settled": self._is_settled(scan),
            "error": self._fault or library.failures.get(scan, ""),
            "described": 0 if tiled is None else len(tiled.patch_counts) / tiles if tiles else 1,
            "compiling": not self._warm and announce_compiling.cache_info().currsize > 0,
            "unread_scans": len({click.scan for click in library.unlocated(contents.clicks)} - {scan}),
            "network": bool(tiled and tiled.learned and self._network(library)),
            "held_out": [sum(own.found for own in tested), sum(own.clicks for own in tested)] if tested else None,
            "classes": [{"code": code, "share": own.share, "weak": own.weak} for code, own in reports.items()],
            "doubts": [{"xyz": c.xyz, "likely": lesson.doubts[c]} for c in clicks if lesson and c in lesson.doubts],
            "misses": [click.xyz for click in clicks if library.places.get((scan, click.xyz), True) is None],
        }

    def question(self, scan: int) -> Question:
        def ask(lesson: Lesson) -> Question:
            library = lesson.syllabus.library
            scans, tiles = library.scans, dict[TileKey, TiledScan]()
            for number in (scan, library.scout):
                if number in scans and (built := list(scans[number].patch_counts)):
                    tiles |= {(number, int(at)): scans[number] for at in self._rng.permutation(built)[:2]}
            if not (question := lesson.question(tiles, self._rng)):
                raise InputError("There is nothing to ask about here yet.")
            if question.scan != scan or self._questions % _QUESTIONS_A_SCOUT == 0:
                library.send_scout(replace(self._wishes, views={**self._wishes.views, question.scan: None}))
                self._describer.wake()
            self._questions += 1
            return question

        return self._request(ask)

    def examine(self, scan: int, look: Callable[[Tile, Prediction, list[int]], _Answer]) -> _Answer:
        """Shows `look` the tile in view, with what is predicted of its points and those that are clicked."""

        def examine(lesson: Lesson) -> _Answer:
            library = lesson.syllabus.library
            key, tiled = next(((key, own) for key, own in self._in_view(library) if key[0] == scan), (None, None))
            if key is None or tiled is None:
                raise InputError("This scan is still being prepared.")
            tile, beliefs = tiled.tile(key[1]), lesson.opinions(key, tiled, self._network(library))[1]
            classes = self._wishes.contents.classes
            classes = classes.select(classes.codes.index(code) for code in lesson.classes.codes)
            prediction = Prediction(classes, beliefs, tile.patch_of_point, np.zeros(1, np.uint8))
            return look(tile, prediction, lesson.clicked_points(key))

        return self._request(examine)

    def _request(self, answer: Callable[[Lesson], _Answer]) -> _Answer:
        """Answered in the learner's thread, after it has learned the latest click."""
        future = Future[_Answer]()

        def serve() -> None:
            try:
                if self._lesson is None:
                    ready = len(self._wishes.contents.clicked_codes) > 1
                    raise InputError("The scan is still being prepared." if ready else "First click two classes.")
                future.set_result(answer(self._lesson))
            except Exception as error:
                future.set_exception(InputError(explain(error)))

        self._requests.append(serve)
        self._learner.wake()
        return future.result()

    def _is_settled(self, scan: int) -> bool:
        """Whether every point of this scan has the colour that it will keep until the next edit."""
        wishes, library, lesson, canvas = self._wishes, self._library, self._lesson, self._canvases.get(scan)
        scans = library.scans
        if not (lesson and canvas and scan in scans) or library.unlocated(wishes.contents.clicks):
            return False
        latest = (lesson.number, self._network(library))
        return (
            library.suits(wishes)
            and self._trained_stamp == stamp(self._folder.model)
            and lesson.syllabus == Syllabus.of(library, scans, wishes)
            and all(canvas.painted.get(at) == latest for at in range(len(scans[scan])))
        )

    def _failed(self, message: str) -> None:
        self._fault = message
        self._changed()

    def _gave_up(self, message: str) -> None:
        self._failed(message)
        while self._serve():
            pass

    def _describe(self) -> bool:
        wishes = self._wishes
        if not self._library.suits(wishes):
            self._library, self._trained_stamp = self._new_library(wishes.contents, None), ""
        if (now := stamp(self._folder.model)) != self._trained_stamp:
            try:
                self._trained = Model.load(self._folder.model) if now else None
            except InputError as error:
                self._trained = None
                _log.warning("%s", error)
            if self._trained and network_suits(self._trained, wishes.contents):
                sampling = Sampling(self._trained.sampling.voxel_size_m, self._trained.sampling.signals)
                if sampling != self._library.sampling:
                    self._library = self._new_library(wishes.contents, sampling)
            self._trained_stamp = now
            self._learner.wake()
        try:
            if not self._library.step(wishes, self._network(self._library)):
                return False
        except FewerSignalsError as fewer:
            self._library = self._new_library(wishes.contents, fewer.sampling)
        self._learner.wake()
        self._changed()
        return True

    def _network(self, library: Library) -> Model | None:
        """The trained model, if its network can join in."""
        trained, lesson, contents = self._trained, self._lesson, self._wishes.contents
        if trained and lesson and lesson.classes.codes == trained.classes.codes and network_suits(trained, contents):
            return trained if replace(trained.sampling, usual_sizes_m=None) == library.sampling else None
        return None

    def _learn(self) -> bool:
        wishes, library = self._wishes, self._library
        scans, clicks = library.scans, wishes.contents.clicks
        if not library.suits(wishes):  # the describer is about to replace it, and will wake us
            return self._serve()
        library.locate(clicks)
        self._canvases = {scan: own for scan, own in self._canvases.items() if scan in wishes.views}
        syllabus, old = Syllabus.of(library, scans, wishes), self._lesson
        if syllabus != (old and old.syllabus):
            self._lesson = Lesson(syllabus, scans, old) if syllabus else None
            self._announced, self._warm = 0, self._warm or bool(syllabus)
            self._describer.wake()
        if len(wishes.contents.clicked_codes) < 2:
            self._canvases = {}
        stale = self._stale(library)
        if next_up := next(stale, None):
            self._paint(*next_up)
        if time.monotonic() > self._announced or not next(stale, None):
            self._announced = time.monotonic() + _SECONDS_BETWEEN_PAINTS
            self._changed()
        return self._serve() or bool(next_up) or self._warm_up(library)

    def _serve(self) -> bool:
        if not self._requests:
            return False
        self._requests.popleft()()
        return True

    def _in_view(self, library: Library) -> Iterator[tuple[TileKey, TiledScan]]:
        for number, focus_m in self._wishes.views.items():
            if scan := library.scans.get(number):
                yield from (((number, at), scan) for at in scan.nearest_first(focus_m) if at in scan.patch_counts)

    def _stale(self, library: Library) -> Iterator[tuple[TileKey, TiledScan, Lesson, Model | None]]:
        """The tiles to paint, that of the latest click first."""
        if (lesson := self._lesson) and lesson.syllabus.library is library:
            for key, scan in sorted(self._in_view(library), key=lambda pair: pair[0] != lesson.syllabus.fitted[0]):
                trained, canvas = self._network(library), self._canvases.get(key[0])
                trained = trained if trained and (key[1], trained.digest) in scan.learned else None
                if canvas is None or canvas.painted.get(key[1]) != (lesson.number, trained):
                    yield key, scan, lesson, trained

    def _paint(self, key: TileKey, scan: TiledScan, lesson: Lesson, trained: Model | None) -> None:
        beliefs: Floats = lesson.opinions(key, scan, trained)[1]
        patches = Prediction(lesson.classes, beliefs, np.arange(len(beliefs)), np.zeros(1, np.uint8))
        shades, tile = patches.codes | (1 + 254 * patches.entropy).astype(np.uint16) << 8, scan.tile(key[1])
        canvas = self._canvases.get(key[0])
        if canvas is None or len(canvas.shades) != scan.points:
            canvas = self._canvases[key[0]] = _Canvas(np.zeros(scan.points, "<u2"))
        canvas.shades[tile.rows] = shades.take(tile.patch_of_point)
        self._paints += 1
        canvas.version, canvas.painted[key[1]] = self._paints, (lesson.number, trained)

    def _warm_up(self, library: Library) -> bool:
        """Loads the kernels with a fit that nobody sees, while the user is still choosing the first points."""
        for key, scan in () if self._warm else self._in_view(library):
            patches = scan.tile(key[1]).patches
            patches = patches.select(np.arange(len(patches)) < 100)
            seeds = Seeds(np.array([0, len(patches) - 1], np.int32), np.arange(2), np.ones(2, np.float32))
            fit_quick([patches], [seeds], 2, 0)
            self._warm = True
            self._changed()
            break
        return False
