"""How every Numba kernel is compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, ParamSpec, TypeVar

import numba

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

prange: Callable[..., range] = numba.prange

# Only explicit `prange` loops become parallel: looking for others doubles the time to compile.
_ONLY_PRANGE = dict.fromkeys(("comprehension", "reduction", "inplace_binop", "setitem", "numpy", "stencil"), False)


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
