"""Which device and which kernels serve a backend."""

import logging
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec

import torch
from torch import Tensor

from fewclick.core.arrays import Array
from fewclick.core.backend import Backend
from fewclick.core.errors import InputError
from fewclick.core.ranks import launched_rank

_log = logging.getLogger("fewclick")
_LEAST_FREE_BYTES = 1 << 28


def choose_device(backend: Backend) -> torch.device:
    """A GPU that has passed its trial, or else the CPU."""
    gpu = None if backend == "cpu" else _own_gpu()
    if backend == "triton":
        if gpu is None and _interpreted():
            return torch.device("cpu")
        if gpu is None or (obstacle := _triton_obstacle(gpu)):
            cause = obstacle if gpu else f"torch {torch.__version__} sees no GPU"
            raise InputError(f"the triton backend cannot run here: {cause}; --backend auto takes what can")
        return gpu
    if gpu is None:
        return torch.device("cpu")
    # Triton first: if it crashes, the GPU is lost to this process, and the second trial will show that.
    if (backend == "auto" and not _triton_obstacle(gpu)) or not (obstacle := _plain_obstacle(gpu)):
        return gpu
    if launched_rank().count > 1:  # the others would wait for it on their GPUs
        raise InputError(f"{gpu} cannot be used: {obstacle}; give every process a GPU, or use --backend cpu")
    _warn_once(f"{gpu} cannot be used: {obstacle}. The CPU does the work.")
    return torch.device("cpu")


def uses_triton(backend: Backend, device: torch.device) -> bool:
    if backend == "triton" and device.type == "cpu" and not _interpreted():
        raise ValueError("the triton backend takes tensors on a GPU, unless TRITON_INTERPRET=1")
    return backend == "triton" or (backend == "auto" and device.type != "cpu" and _serves_unasked(device))


def free_bytes(device: torch.device) -> int:
    """Of a GPU, with what torch holds but does not use."""
    return torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)


def to_device(values: Array | Tensor, device: torch.device) -> Tensor:
    """Does not wait for the work that a GPU has queued."""
    return torch.as_tensor(values).to(device, non_blocking=device.type != "cpu")


def _own_gpu() -> torch.device | None:
    if not torch.cuda.is_available():
        return None
    rank = launched_rank()
    if rank.count > 1:
        return torch.device("cuda", rank.local % torch.cuda.device_count())
    return torch.device("cuda", torch.cuda.current_device() if torch.cuda.is_initialized() else 0)  # type: ignore[no-untyped-call]


def _interpreted() -> bool:
    if not find_spec("triton"):
        return False
    from fewclick.sparse.gpu.launch import INTERPRETED

    return INTERPRETED


@cache
def _serves_unasked(device: torch.device) -> bool:
    if obstacle := _triton_obstacle(device):
        _log.info("Using %s through plain torch. Triton's kernels are faster, but %s.", device, obstacle)
    else:
        _log.info("Using %s with Triton's kernels.", device)
    return not obstacle


@cache
def _triton_obstacle(device: torch.device) -> str | None:
    from fewclick.sparse.trial import try_triton

    def attempt() -> None:
        if device.type != "cuda" or not find_spec("triton"):
            raise RuntimeError("Triton is not installed for this device")
        if torch.cuda.get_device_capability(device) < (8, 0):
            raise RuntimeError("this GPU is older than compute capability 8.0")
        try_triton(device)

    return _failure(device, attempt)


@cache
def _plain_obstacle(device: torch.device) -> str | None:
    from fewclick.sparse.trial import try_plain

    return _failure(device, lambda: try_plain(device))


def _failure(device: torch.device, attempt: Callable[[], None]) -> str | None:
    try:
        if device.type == "cuda" and free_bytes(device) < _LEAST_FREE_BYTES:
            return "the GPU's memory is full"
        with torch.autocast(device.type, enabled=False):
            attempt()
    except Exception as error:  # no C compiler, an old driver, a GPU that this torch was not built for, and so on
        _log.debug("The trial of %s failed.", device, exc_info=True)
        return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")[:300]
    return None


@cache
def _warn_once(message: str) -> None:
    _log.warning(message)
