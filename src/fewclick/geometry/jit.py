"""How every Numba kernel is compiled, and spread over threads."""

import gc
import inspect
import re
import sys
import threading
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import numba
import numpy as np
from numba.core import event
from numba.extending import register_jitable

from fewclick.core.compiling import announce_compiling, work_clock

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

Part = tuple[int, int]
"""Which part of the work, and of how many."""

prange: Callable[..., range] = numba.prange

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
# Only explicit `prange` loops become parallel: looking for others doubles the time to compile.
_ONLY_PRANGE = dict.fromkeys(("comprehension", "reduction", "inplace_binop", "setitem", "numpy", "stencil"), False)
_PARTS_A_THREAD = 3

_pool = ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS, "fewclick")
_team_turn = threading.Lock()  # Numba's plainest team, which Macs get, ends the process if two threads use it at once


class _Compiling(event.Listener):  # type: ignore[misc]
    """Announces our kernels, and holds the garbage collector, which would add a tenth to their time."""

    depth, collecting = 0, False

    def on_start(self, compilation: Any) -> None:
        if not self.depth and str(compilation.data["dispatcher"].py_func.__module__).startswith("fewclick."):
            announce_compiling()
            self.collecting = gc.isenabled()
            gc.disable()
        self.depth += 1

    def on_end(self, compilation: Any) -> None:
        self.depth -= 1
        if not self.depth and self.collecting:
            self.collecting = False
            gc.enable()


class _Timekeeper(event.Listener):  # type: ignore[misc]
    def on_start(self, locking: Any) -> None:
        work_clock.pause()

    def on_end(self, locking: Any) -> None:
        work_clock.resume()


event.register("numba:compile", _Compiling())
event.register("numba:compiler_lock", _Timekeeper())  # which is also held while cached code loads


@cache
def _imports_checksum(module: str) -> int:
    """Of our files that `module` imports from, whose code and constants are compiled into its kernels."""
    imported = re.findall(r"^from (fewclick\S+) import", inspect.getsource(sys.modules[module]), re.MULTILINE)
    return zlib.crc32(
        "".join(inspect.getsource(sys.modules[name]) for name in imported if name in sys.modules).encode()
    )


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    # Numba names cache files so, and itself notices only changes to the kernel's own file.
    function.__qualname__ += f"_{_imports_checksum(function.__module__):08x}"
    compiled = numba.njit(function, nogil=True, **_OPTIONS, **options)
    with suppress(RuntimeError):  # no writable cache folder: compile in every run
        compiled.enable_caching()
    return compiled


def inner(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """For what only kernels call. It needs no entry from Python, which is much of a small function's compilation."""
    register_jitable(**_OPTIONS)(function)
    return function


def serial(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    compiled: Callable[_Arguments, _Result] = _compile(function)
    return compiled


def in_parts(function: Callable[Concatenate[Part, _Arguments], None]) -> Callable[_Arguments, None]:
    """Threads call it once for each `Part`, and it loops over its `portion`. Starting them takes some 0.1 ms."""
    compiled = _compile(function)

    @wraps(compiled, updated=())
    def run(*arguments: _Arguments.args, **named: _Arguments.kwargs) -> None:
        threads = thread_count()
        count = 1 if threads == 1 else threads * _PARTS_A_THREAD
        waiting = iter(range(count))

        def work() -> None:
            for index in waiting:
                compiled((index, count), *arguments, **named)

        helpers = [_pool.submit(work) for _ in range(threads - 1)]
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()

    return run


@inner
def portion(part: Part, count: int) -> range:
    """Of `range(count)`. Its numbers are unsigned, as `prange`'s are, which spares indexing a test for negatives."""
    index, parts = part
    return range(np.uint64(count * index // parts), np.uint64(count * (index + 1) // parts))


def threaded(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Its `prange` loop starts in microseconds, on the threads that torch keeps awake.

    That takes three times as long to compile as `in_parts`, so it is for the kernels of a training step.
    """
    compiled = _compile(function, parallel=dict(_ONLY_PRANGE))

    @wraps(compiled, updated=())
    def run(*arguments: _Arguments.args, **named: _Arguments.kwargs) -> _Result:
        with _team_turn:
            result: _Result = compiled(*arguments, **named)
        return result

    return run


def thread_count() -> int:
    return int(numba.get_num_threads())


def set_thread_count(count: int) -> None:
    numba.set_num_threads(count)
