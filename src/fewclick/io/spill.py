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

from fewclick.core.arrays import Array, cached_rows
from fewclick.io.atomic import naming_os_errors

_IN_MEMORY_BYTES = 200 << 20


@dataclass(frozen=True)
class Slot:
    """`place` is the bytes themselves, or their offset in the file."""

    place: Array | int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]


class NamelessFile:
    """A file that even a kill does not leave behind, made when it is first written to. One thread at a time.

    It goes on the disk of `near`, since the system's folder for such files is often in memory itself.
    """

    def __init__(self, near: Path | None) -> None:
        self._near = near and near.absolute()
        self.file: Any = None  # its type differs between systems

    def append(self, array: Array) -> int:
        """Returns the offset of its bytes."""
        folders = [self._near, *self._near.parents] if self._near else []
        folder = next((folder for folder in folders if folder.is_dir()), None)
        with naming_os_errors(folder or "the temporary folder", "cannot hold the working copy of a large scan"):
            self.file = self.file or tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
            offset: int = self.file.seek(0, os.SEEK_END)
            self.file.write(_as_bytes(array).data)
            self.file.flush()
        return offset

    def close(self) -> None:
        if self.file:
            with suppress(OSError):  # closing tries again the write that a full disk refused
                self.file.close()

    __del__ = close


class Scratch:
    """In memory while it is small, then in a `NamelessFile`. Any thread may use it.

    The space is freed at the end of a `with` block, or else when the last thread lets go of it.
    """

    def __init__(self, near: Path | None = None) -> None:
        self._overflow, self._bytes, self._lock = NamelessFile(near), 0, threading.Lock()

    def put(self, array: Array) -> Slot:
        data = _as_bytes(array)
        with self._lock:
            self._bytes += len(data)
            if self._bytes > _IN_MEMORY_BYTES:
                return Slot(self._overflow.append(data), array.dtype, array.shape)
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

    def _read(self, offset: int, into: Array) -> None:
        with self._lock:
            self._overflow.file.seek(offset)
            self._overflow.file.readinto(into.data)

    def __enter__(self) -> "Scratch":
        return self

    def __exit__(self, *failure: object) -> None:
        with self._lock:
            self._overflow.close()


def _as_bytes(array: Array) -> Array:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def as_records(columns: dict[str, Array]) -> Array:
    """Columns of equal length as one array, so that a range of rows is one read."""
    length = len(next(iter(columns.values())))
    records = np.empty(length, [(name, values.dtype, values.shape[1:]) for name, values in columns.items()])
    for rows in cached_rows(length):
        for name, values in columns.items():
            records[name][rows] = values[rows]
    return records
