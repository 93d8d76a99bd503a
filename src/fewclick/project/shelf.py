"""The scans that are open for drawing. Each is loaded when it is first looked at, and let go when long unseen."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock
from typing import Any

from fewclick.core.axes import Axes
from fewclick.core.errors import InputError
from fewclick.io.finished import stamp
from fewclick.io.streams import Stream, open_to_reread
from fewclick.project.display import Display
from fewclick.project.sharing import explain

_MOST_SPARE_SCANS, _MOST_SPARE_POINTS = 8, 10_000_000
_SECONDS_BETWEEN_REPORTS = 0.2


@dataclass
class _Entry:
    source: tuple[Path, Axes, str]
    display: Future[Display] = field(default_factory=Future)
    task: str = "Reading"
    done: float = 0
    reported: float = 0
    wanted: bool = True
    awaited: bool = False

    @property
    def points(self) -> int:
        return self.display.result().points if self.display.done() and not self.display.exception() else 0


class Shelf:
    def __init__(self, near: Path, changed: Callable[[], None]) -> None:
        self._near, self._changed, self._lock = near, changed, Lock()
        self._entries: dict[Path, _Entry] = {}
        self._loaders, self._closed = ThreadPoolExecutor(2), False
        self._last_read: dict[tuple[Path, Axes, str], Stream] = {}

    def display(self, path: Path, axes: Axes) -> Display:
        """Waits until it is loaded, even if it is let go meanwhile: a click may depend on it."""
        entry = self._entry(path, axes)
        entry.awaited = True
        return entry.display.result()

    def status(self, path: Path, axes: Axes) -> Display | dict[str, Any]:
        """The display, or else how far it has come or why it cannot."""
        entry = self._entry(path, axes)
        if not entry.display.done():
            return {"task": entry.task, "done": entry.done}
        return {"error": str(error)} if (error := entry.display.exception()) else entry.display.result()

    def reopen(self, path: Path, axes: Axes) -> Stream:
        """For the preview. The scan that was loaded last need not be parsed or decompressed again."""
        return self._last_read.pop((path, axes, stamp(path)), None) or open_to_reread(path, axes, self._near)

    def trim(self, watched: set[Path]) -> None:
        with self._lock:
            spare = [path for path in reversed(self._entries) if path not in watched]
            points = 0
            for at, path in enumerate(spare):
                points += (entry := self._entries[path]).points
                if not entry.points or at >= _MOST_SPARE_SCANS or points > _MOST_SPARE_POINTS:
                    self._entries.pop(path).wanted = False

    def close(self) -> None:
        self._closed = True

    def _entry(self, path: Path, axes: Axes) -> _Entry:
        with self._lock:
            entry, source = self._entries.pop(path, None), (path, axes, stamp(path))
            if entry is None or entry.source != source:
                if entry:
                    entry.wanted = False
                entry = _Entry(source)
                self._loaders.submit(self._load, entry)
            self._entries[path] = entry
            return entry

    def _load(self, entry: _Entry) -> None:
        def report(task: str, done: float, total: float) -> None:
            if self._closed or not (entry.wanted or entry.awaited):
                raise InputError("the scan was closed before it had opened")
            entry.task, entry.done = task, done / (total or 1)
            if time.monotonic() > entry.reported + _SECONDS_BETWEEN_REPORTS:
                entry.reported = time.monotonic()
                self._changed()

        try:
            report("Reading", 0, 1)
            stream = open_to_reread(*entry.source[:2], self._near)
            display = Display(stream, self._near, report)
            self._last_read = {entry.source: stream}
            entry.display.set_result(display)
        except Exception as error:
            entry.display.set_exception(InputError(explain(error)))
        self._changed()
