"""Arrays put aside while a large scan is worked on."""

import os
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fewclick.core.arrays import Array
from fewclick.io.atomic import naming_os_errors

_IN_MEMORY_BYTES = 200 << 20


@dataclass(frozen=True)
class Slot:
    offset: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]


class Scratch:
    """In memory while it is small, then in a nameless file, which even a kill does not leave behind.

    The file goes on the disk of `near`, since the system's folder for such files is often in memory itself.
    """

    def __init__(self, near: Path | None = None) -> None:
        folders = [near.absolute(), *near.absolute().parents] if near else []
        self._folder = next((str(folder) for folder in folders if folder.is_dir()), None)
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES, dir=self._folder)  # noqa: SIM115

    def put(self, array: Array) -> Slot:
        with naming_os_errors(self._folder or "the temporary folder", "cannot hold the working copy of a large scan"):
            slot = Slot(self._file.seek(0, os.SEEK_END), array.dtype, array.shape)
            self._file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
            self._file.flush()
        return slot

    def get(self, slot: Slot, start: int = 0, stop: int | None = None) -> Array:
        """Rows `start` to `stop` of what was put."""
        array = np.empty(((slot.shape[0] if stop is None else stop) - start, *slot.shape[1:]), slot.dtype)
        if array.size:
            self._file.seek(slot.offset + start * array.nbytes // len(array))
            self._file.readinto(array.reshape(-1).view(np.uint8).data)
        return array

    def __enter__(self) -> "Scratch":
        return self

    def __exit__(self, *failure: object) -> None:
        with suppress(OSError):  # closing tries again the write that a full disk refused
            self._file.close()


def as_records(columns: dict[str, Array]) -> Array:
    """Columns of equal length as one array, so that a range of rows is one read."""
    length = len(next(iter(columns.values())))
    records = np.empty(length, [(name, values.dtype, values.shape[1:]) for name, values in columns.items()])
    for name, values in columns.items():
        records[name] = values
    return records
