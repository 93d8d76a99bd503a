"""Pointcept's prepared layout: a folder a scene, with an array each for positions, colours and classes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fewclick.core.arrays import Array
from fewclick.core.classes import NO_CLASS
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.datasets.collection import METRES, existing
from fewclick.io.atomic import naming_os_errors

_SEGMENTS = "segment20.npy", "segment.npy"


def is_prepared(folder: Path) -> bool:
    return any((folder / name).is_file() for name in ("coord.npy", "color.npy", *_SEGMENTS))


def read_prepared(folder: Path, codes: Sequence[int] = range(NO_CLASS), *, labelled: bool = True) -> Cloud:
    """Class number `i` becomes `codes[i]`, and −1 becomes `NO_CLASS`."""
    xyz = _read_array(existing(folder / "coord.npy", "positions"))
    fields: dict[str, Array] = {}
    if (folder / "color.npy").exists():
        fields["rgb"] = _read_array(folder / "color.npy")
    if labelled:
        path = next((folder / name for name in _SEGMENTS if (folder / name).exists()), None)
        if path is None:
            raise InputError(f"{folder}: has no labels; expected {' or '.join(_SEGMENTS)}")
        numbers = _read_array(path).ravel()
        if not np.isin(numbers, np.arange(-1, len(codes))).all():
            raise InputError(
                f"{path}: expected class numbers from 0 to {len(codes) - 1}, or −1 for none; "
                f"found {numbers.min()} to {numbers.max()}"
            )
        fields["classification"] = np.array([*codes, NO_CLASS], np.uint8)[numbers.astype(np.int64)]
    return Cloud(xyz, path=folder, units_m=METRES, up="z", source=None, **fields)


def _read_array(path: Path) -> Array:
    with naming_os_errors(path, "cannot be read"):
        try:
            array = np.array(np.lib.format.open_memmap(path, "r"))  # which checks the size that the header claims
        except ValueError:
            raise InputError(f"{path}: not a NumPy array of numbers, or one that is cut short") from None
    if array.dtype.kind not in "iuf":
        raise InputError(f"{path}: holds {array.dtype}, not numbers")
    return array
