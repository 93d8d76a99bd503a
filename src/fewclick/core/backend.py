"""The ways to run a network."""

from typing import Literal, get_args

from fewclick.core.errors import InputError

Backend = Literal["auto", "cpu", "triton", "reference"]
"""`cpu` is the Numba kernels, `triton` those for a GPU, and `reference` plain torch. `auto` takes the best there is."""


def check_backend(backend: str) -> None:
    if backend not in get_args(Backend):
        raise InputError(f"there is no backend '{backend}'; choose from {', '.join(get_args(Backend))}")
