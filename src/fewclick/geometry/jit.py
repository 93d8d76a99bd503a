"""How every Numba kernel is compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, ParamSpec, TypeVar

import numba
from numba.core import event

from fewclick.core.compiling import announce_compiling, work_clock

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

prange: Callable[..., range] = numba.prange

# Only explicit `prange` loops become parallel: looking for others doubles the time to compile.
_ONLY_PRANGE = dict.fromkeys(("comprehension", "reduction", "inplace_binop", "setitem", "numpy", "stencil"), False)


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, compilation: Any) -> None:
        if str(compilation.data["dispatcher"].py_func.__module__).startswith("fewclick."):
            announce_compiling()

    def on_end(self, compilation: Any) -> None:
        pass


class _Timekeeper(event.Listener):  # type: ignore[misc]
    def on_start(self, locking: Any) -> None:
        work_clock.pause()

    def on_end(self, locking: Any) -> None:
        work_clock.resume()


event.register("numba:compile", _Announcer())
event.register("numba:compiler_lock", _Timekeeper())  # which is also held while cached code loads


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    compiled = numba.njit(function, nogil=True, error_model="numpy", **options)
    with suppress(RuntimeError):  # no writable cache folder: compile in every run
        compiled.enable_caching()
    return compiled


def serial(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    compiled: Callable[_Arguments, _Result] = _compile(function)
    return compiled


def threaded(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    compiled: Callable[_Arguments, _Result] = _compile(function, parallel=dict(_ONLY_PRANGE))
    return compiled


def thread_count() -> int:
    return int(numba.get_num_threads())


def set_thread_count(count: int) -> None:
    numba.set_num_threads(count)
