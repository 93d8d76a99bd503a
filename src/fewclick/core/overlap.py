"""Working on several things at once, with the results of working on them in turn."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_THREAD_NAME = "fewclick-overlap"


def core_count() -> int:
    """As Numba counts them, without the time that importing it takes."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(os.environ.get("NUMBA_NUM_THREADS") or allowed or 1)


def overlapped(work: Callable[[_Item], _Result], items: Iterable[_Item], at_once: int) -> Iterator[_Result]:
    """As `map`, in up to `at_once` threads. The caller's thread draws the items, at most that many ahead.

    Within work that is itself overlapped, it adds no threads, since each holds memory.
    """
    is_nested = threading.current_thread().name.startswith(_THREAD_NAME)
    threads, items = 1 if is_nested else min(at_once, core_count()), iter(items)
    first = deque(islice(items, 2 if threads > 1 else 0))
    items = chain((first.popleft() for _ in range(len(first))), items)  # so that nothing here holds on to them
    if len(first) < 2:
        yield from map(work, items)
        return
    pool, pending = ThreadPoolExecutor(threads, _THREAD_NAME), deque[Future[_Result]]()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
