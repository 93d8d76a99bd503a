"""Long work in a process of its own, so that clicking goes on and it can be stopped at any moment."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from fewclick.core.compiling import work_clock
from fewclick.core.progress import Progress
from fewclick.project.sharing import explain

_SECONDS_BETWEEN_REPORTS, _SECONDS_TO_JUDGE_SPEED, _SECONDS_TO_TIDY = 0.3, 3, 3
_MOST_NOTES = 20

Send = Callable[[dict[str, Any]], None]


class Job:
    """`work` returns a sentence. `status["state"]` ends as done, failed or cancelled."""

    def __init__(self, work: Callable[[Progress], str], changed: Callable[[], None]) -> None:
        self.status: dict[str, Any] = {"state": "running", "task": "Starting", "done": 0, "began": time.time()}
        self._changed, self._cancelled = changed, False
        context = multiprocessing.get_context("spawn")
        self._reports, sender = context.Pipe(duplex=False)
        self._process = context.Process(target=_run, args=(work, sender), daemon=True)
        self._process.start()
        sender.close()
        self._follower = threading.Thread(target=self._follow, daemon=True)
        self._follower.start()

    @property
    def running(self) -> bool:
        return bool(self.status["state"] == "running")

    def cancel(self) -> None:
        self._cancelled = True
        for end in (self._process.terminate, self._process.kill):
            if self._follower.is_alive():
                end()
                self._follower.join(_SECONDS_TO_TIDY)

    def _follow(self) -> None:
        with self._reports, suppress(EOFError, OSError):
            while self.running:
                self.status = self.status | self._reports.recv()
                self._changed()
        self._process.join()
        if self.running:
            lost = {"state": "failed", "message": "It ended without a word, perhaps for lack of memory."}
            self.status = self.status | ({"state": "cancelled"} if self._cancelled else lost)
            self._changed()


def _run(work: Callable[[Progress], str], sender: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which then ends us
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that half-written files are removed
    if sys.platform != "win32":
        os.nice(10)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    logging.getLogger("fewclick").addHandler(_Notes(sender.send))
    try:
        end = {"state": "done", "message": work(_Reporter(sender.send))}
    except Exception as error:
        end = {"state": "failed", "message": explain(error)}
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
    sender.send(end)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


class _Notes(logging.Handler):
    def __init__(self, send: Send) -> None:
        super().__init__(logging.WARNING)
        self._send, self._notes = send, dict[str, None]()

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno > logging.WARNING:
            print(record.getMessage(), file=sys.stderr)
        elif len(self._notes) < _MOST_NOTES:
            self._notes[record.getMessage()] = None
            self._send({"notes": list(self._notes)})


class _Reporter:
    def __init__(self, send: Send) -> None:
        self._send, self._task, self._start, self._last = send, "", (0.0, 0.0), 0.0

    def __call__(self, task: str, done: float, total: float) -> None:
        now = work_clock()
        if task != self._task:
            self._task, self._start = task, (now, done)
        elif now < self._last + _SECONDS_BETWEEN_REPORTS:
            return
        self._last, spent, advanced = now, now - self._start[0], done - self._start[1]
        left = spent * (total - done) / advanced if spent > _SECONDS_TO_JUDGE_SPEED and advanced > 0 else None
        self._send({"task": task, "done": float(done / (total or 1)), "seconds_left": left and float(left)})
