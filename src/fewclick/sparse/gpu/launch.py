"""How every Triton kernel is compiled and launched."""

import inspect
import time
from collections.abc import Callable
from typing import Any, TypeVar

import torch
import triton
import triton.language as tl
from torch import Tensor

from fewclick.core.compiling import announce_compiling, work_clock

__all__ = ["INTERPRETED", "Kernel", "blocks", "device_function", "kernel", "power_of_two", "tl"]

INTERPRETED = bool(triton.knobs.runtime.interpret)
_SECONDS_TO_LOAD = 2.0  # a first launch that takes longer did not come from Triton's cache
_Function = TypeVar("_Function", bound=Callable[..., Any])


class Kernel:
    """Call it with the grid, then with what changes from batch to batch, then with the rest by name."""

    def __init__(self, function: Callable[..., None], varying: tuple[str, ...]) -> None:
        # Triton compiles again for each integer that is 1 or a multiple of 16, and each pointer that is aligned.
        assert set(varying) <= set(inspect.signature(function).parameters)
        self.jitted = triton.jit(function, do_not_specialize=varying)
        self._loaded: set[tuple[object, ...]] = set()

    def __call__(self, grid: tuple[int, ...], first: Tensor, *others: Tensor | int, **fixed: object) -> None:
        if 0 in grid:
            return
        variant = first.device, *fixed.values()
        with torch.cuda.device_of(first):  # type: ignore[no-untyped-call]  # Triton launches on the current one
            if variant in self._loaded or INTERPRETED:
                self.jitted[grid](first, *others, **fixed)
                return
            began = time.monotonic()
            work_clock.pause()
            try:
                self.jitted[grid](first, *others, **fixed)
            finally:
                work_clock.resume()
        self._loaded.add(variant)
        if time.monotonic() - began > _SECONDS_TO_LOAD:
            announce_compiling()


def kernel(*varying: str) -> Callable[[Callable[..., None]], Kernel]:
    """One compilation serves all values of the `varying` arguments."""
    return lambda function: Kernel(function, varying)


def device_function(function: _Function) -> _Function:
    jitted: _Function = triton.jit(function)
    return jitted


def blocks(count: int, size: int) -> int:
    return -(-count // size)


def power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()
