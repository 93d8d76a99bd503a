"""Progress and messages on stderr, results on stdout."""

import logging
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from fewclick.core.compiling import work_clock
from fewclick.core.errors import InputError
from fewclick.core.progress import Progress
from fewclick.core.ranks import launched_rank

_SECONDS_BETWEEN_LINES = 15
_SECONDS_TO_JUDGE_SPEED = 3
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_Item = TypeVar("_Item")


def _plain(text: object) -> str:
    """Names come from users' files, and must not be able to steer the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], str(text))


def say(text: object = "") -> None:
    print(_plain(text), flush=True)


def mention(text: object) -> None:
    print(_plain(text), file=sys.stderr, flush=True)


def complain(error: Exception) -> None:
    mention(f"Error: {error}")


def attempt_all(items: Iterable[_Item], work: Callable[[_Item], object]) -> list[_Item]:
    """Those that succeeded. One bad scan is reported, and does not stop the others."""
    succeeded = []
    for item in items:
        try:
            work(item)
            succeeded.append(item)
        except InputError as error:
            complain(error)
    return succeeded


class _Mentions(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        mention(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


def show_log() -> None:
    log = logging.getLogger("fewclick")
    log.handlers, log.propagate = [_Mentions()], False
    log.setLevel(logging.INFO if launched_rank().leads else logging.WARNING)


@contextmanager
def watching() -> Iterator[Progress]:
    """Bars on a terminal; an occasional line in a log."""
    if not sys.stderr.isatty():
        yield _Lines()
        return
    from rich import console, progress

    columns = "{task.description}", progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeRemainingColumn()
    stderr, tasks = console.Console(stderr=True), {}
    with progress.Progress(
        *columns, console=stderr, transient=True, redirect_stdout=sys.stdout.isatty(), get_time=work_clock
    ) as bars:

        def show(task: str, done: float, total: float) -> None:
            if task not in tasks:
                tasks[task] = bars.add_task(task, total=total, completed=int(done))
            bars.update(tasks[task], completed=done)

        yield show


class _Lines:
    def __init__(self) -> None:
        self._starts: dict[str, tuple[float, float]] = {}
        self._moving: set[str] = set()
        self._last = work_clock()

    def __call__(self, task: str, done: float, total: float) -> None:
        now = work_clock()
        began, first = self._starts.setdefault(task, (now, done))
        if done > first and task not in self._moving:
            self._moving.add(task)
            if done - first < total / 20:  # the first of many steps also loads libraries, and waits for other processes
                began, first = self._starts[task] = now, done
        if now > max(self._last + _SECONDS_BETWEEN_LINES, began + _SECONDS_TO_JUDGE_SPEED) and first < done < total:
            mention(f"{task}: {done / total:.0%}, about {(now - began) * (total - done) / (done - first):.0f} s left")
            self._last = now
