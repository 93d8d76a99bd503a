"""What the threads of an open project share."""

import logging
import threading
import traceback
from collections.abc import Callable

from fewclick.core.errors import InputError

_log = logging.getLogger("fewclick")


class Changes:
    """A number that rises whenever there is something new to show."""

    def __init__(self) -> None:
        self.version, self._closed, self._condition = 1, False, threading.Condition()

    def announce(self) -> None:
        with self._condition:
            self.version += 1
            self._condition.notify_all()

    def wait(self, seen: int, seconds: float) -> None:
        with self._condition:
            self._condition.wait_for(lambda: self.version != seen or self._closed, seconds)

    def close(self) -> None:
        self._closed = True
        self.announce()


class Worker:
    """A thread that takes steps until one finds nothing to do, and then sleeps until it is woken."""

    def __init__(self, step: Callable[[], bool], failed: Callable[[str], None]) -> None:
        self._step, self._failed, self._woken, self._stopped = step, failed, threading.Event(), False
        threading.Thread(target=self._run, daemon=True).start()

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        self._stopped = True
        self._woken.set()

    def _run(self) -> None:
        while self._woken.wait() and not self._stopped:
            self._woken.clear()
            try:
                if self._step():
                    self._woken.set()
            except Exception as error:
                self._failed(explain(error))


def explain(error: Exception) -> str:
    """For the page. A fault of ours is also logged, with its traceback."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory."
    _log.error("".join(traceback.format_exception(error)))
    return f"This is a fault in fewclick; the terminal has the details. {type(error).__name__}: {error}"
