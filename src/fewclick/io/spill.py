"""Arrays put aside while a large scan is worked on."""

import os
import tempfile
import threading
from collections.abc import Sequence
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
    """`place` is the bytes themselves, or their offset in the file."""

    place: Array | int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]


class Scratch:
    """In memory while it is small, then in a nameless file, which even a kill does not leave behind.

    The file goes on the disk of `near`, since the system's folder for such files is often in memory itself.
    Any thread may use it. It is closed at the end of a `with` block, or else when the last one lets go of it.
    """

    def __init__(self, near: Path | None = None) -> None:
        self._near, self._bytes, self._lock = near and near.absolute(), 0, threading.Lock()
        self._file: Any = None  # its type differs between systems

    def put(self, array: Array) -> Slot:
        data = _as_bytes(np.ascontiguousarray(array))
        with self._lock:
            self._bytes += len(data)
            if self._bytes > _IN_MEMORY_BYTES:
                return Slot(self._write(data), array.dtype, array.shape)
        return Slot(data.copy(), array.dtype, array.shape)

    def get(self, slot: Slot, start: int = 0, stop: int | None = None) -> Array:
        """Rows `start` to `stop` of what was put."""
        return self.gather(slot, [(start, slot.shape[0] if stop is None else stop)])

    def gather(self, slot: Slot, spans: Sequence[Sequence[int]]) -> Array:
        """The rows from each span's start to its stop, end to end."""
        array = np.empty((sum(stop - start for start, stop in spans), *slot.shape[1:]), slot.dtype)
        unfilled, row_bytes = _as_bytes(array), array[:1].nbytes
        for start, stop in spans:
            first, size = int(start) * row_bytes, int(stop - start) * row_bytes
            if isinstance(slot.place, int):
                self._read(slot.place + first, unfilled[:size])
            else:
                unfilled[:size] = slot.place[first : first + size]
            unfilled = unfilled[size:]
        return array

    def _write(self, data: Array) -> int:
        folders = [self._near, *self._near.parents] if self._near else []
        folder = next((folder for folder in folders if folder.is_dir()), None)
        with naming_os_errors(folder or "the temporary folder", "cannot hold the working copy of a large scan"):
            self._file = self._file or tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
            offset: int = self._file.seek(0, os.SEEK_END)
            self._file.write(data.data)
            self._file.flush()
        return offset

    def _read(self, offset: int, into: Array) -> None:
        with self._lock:
            self._file.seek(offset)
            self._file.readinto(into.data)

    def close(self, *failure: object) -> None:
        if self._file:
            with self._lock, suppress(OSError):  # closing tries again the write that a full disk refused
                self._file.close()

    def __enter__(self) -> "Scratch":
        return self

    __exit__ = __del__ = close


def _as_bytes(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)


def as_records(columns: dict[str, Array]) -> Array:
    """Columns of equal length as one array, so that a range of rows is one read."""
    length = len(next(iter(columns.values())))
    records = np.empty(length, [(name, values.dtype, values.shape[1:]) for name, values in columns.items()])
    for name, values in columns.items():
        records[name] = values
    return records
