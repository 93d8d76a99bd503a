"""Compiling kernels is announced, and is left out of the clock that time limits and estimates follow."""

import logging
import threading
import time
from functools import cache


@cache
def announce_compiling() -> None:
    logging.getLogger("fewclick").info("Compiling kernels for this machine. Each is compiled only once.")


class WorkClock:
    """Seconds that stand still between `pause` and `resume`. Pauses may nest, and overlap across threads."""

    def __init__(self) -> None:
        self._lock, self._pauses, self._paused_at, self._lost = threading.Lock(), 0, 0.0, 0.0

    def __call__(self) -> float:
        with self._lock:
            return (self._paused_at if self._pauses else time.monotonic()) - self._lost

    def pause(self) -> None:
        with self._lock:
            if not self._pauses:
                self._paused_at = time.monotonic()
            self._pauses += 1

    def resume(self) -> None:
        with self._lock:
            if self._pauses == 1:
                self._lost += time.monotonic() - self._paused_at
            self._pauses = max(self._pauses - 1, 0)


work_clock = WorkClock()
