"""Scans a chunk at a time. Of LAS and LAZ only the current chunk is in memory."""

import copy
import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fewclick.core.axes import Axes
from fewclick.core.cloud import Cloud, is_las
from fewclick.core.errors import InputError
from fewclick.io.atomic import check_writable, naming_os_errors, replacing
from fewclick.io.columns import Columns
from fewclick.io.formats.las import scan as las
from fewclick.io.formats.las.compression import CHUNK_POINTS
from fewclick.io.formats.registry import opened
from fewclick.io.scans import read, write_columns
from fewclick.io.spill import NamelessFile


@dataclass(frozen=True)
class Lazy:
    """A scan called `path` that `load` makes each time it is needed, so that thousands need not be in memory."""

    path: Path
    load: Callable[[], Cloud]


Source = Cloud | Path | Lazy
ColumnsOf = Callable[[Cloud, int], Columns]
"""What to write for some whole chunks, given as one cloud with the number of its first point."""

_CHUNK_POINTS = 20 * CHUNK_POINTS
_LEAST_POINT_BYTES = 8
_AS_STATED = Axes()


class Stream(ABC):
    """Once all its chunks have been read, `fingerprint` is the whole cloud's, and `frame` has its units and up axis."""

    def __init__(self, name: str, points: int) -> None:
        self.name, self.points, self.fingerprint = name, points, ""
        self.frame = Cloud(np.empty((0, 3)))

    def chunks(self) -> Iterator[tuple[Cloud, int]]:
        """At least one cloud, each with the number of its first point."""
        digest, first = None if self.fingerprint else hashlib.sha256(), 0
        for chunk in self._chunks():
            if digest:
                digest.update(chunk.xyz.data)
            yield chunk, first
            first += len(chunk)
        self.frame = Cloud(self.frame.xyz, units_m=chunk.units_m, up=chunk.up)
        self.fingerprint = digest.hexdigest() if digest else self.fingerprint

    @abstractmethod
    def write(self, path: Path, columns_of: ColumnsOf, highest_code: int) -> None: ...

    @abstractmethod
    def _chunks(self) -> Iterator[Cloud]: ...


class _Whole(Stream):
    def __init__(self, cloud: Cloud) -> None:
        super().__init__(cloud.name, len(cloud))
        self.cloud = cloud

    def write(self, path: Path, columns_of: ColumnsOf, highest_code: int) -> None:
        write_columns(path, self.cloud, columns_of(self.cloud, 0))

    def _chunks(self) -> Iterator[Cloud]:
        for first in range(0, max(self.points, 1), _CHUNK_POINTS):
            chunk = self.cloud.part(slice(first, first + _CHUNK_POINTS))
            chunk.source = self.cloud.source  # it tells the format
            yield chunk


class LasStream(Stream):
    def __init__(self, path: Path, axes: Axes) -> None:
        with opened(path) as file:
            self.head = las.read_head(file, path)
        super().__init__(str(path), self.head.container.count)
        self._path, self._axes = path, axes

    def write(self, path: Path, columns_of: ColumnsOf, highest_code: int) -> None:
        check_writable(path, [self._path])
        blocks = ((chunk, columns_of(chunk, first)) for chunk, first in self.chunks())
        with replacing(path) as partial, partial.open("wb") as file:
            las.write_blocks(file, path, blocks, highest_code)

    def _chunks(self) -> Iterator[Cloud]:
        warn, units_m = not (self.fingerprint or self._axes.units), None
        with naming_os_errors(self._path, "cannot be read"):
            for chunk in self._blocks(warn):
                # The length of a degree is taken once, or the chunks would not meet.
                units_m = chunk.units_m = units_m or chunk.measured_by(self._axes).units_m
                chunk.units_stated, chunk.up = chunk.units_stated or bool(self._axes.units), self._axes.up
                yield chunk

    def _blocks(self, warn: bool) -> Iterator[Cloud]:
        with self._path.open("rb") as file:
            yield from las.read_blocks(file, self._path, self.head, _CHUNK_POINTS, warn)


class _Decompressed(LasStream):
    """LAZ that is decompressed once, to a file, which is ten times as fast to read again. One pass at a time."""

    def __init__(self, path: Path, axes: Axes, near: Path | None) -> None:
        super().__init__(path, axes)
        self._near = near
        self._copy: NamelessFile | None = None

    def _blocks(self, warn: bool) -> Iterator[Cloud]:
        if self._copy:
            container = self.head.container
            plain = container.with_header(point_format=container.point_format, points_start=0)
            head = replace(self.head, container=plain)
            yield from las.read_blocks(self._copy.file, self._path, head, _CHUNK_POINTS, warn)
            return
        growing = NamelessFile(self._near)
        for chunk in super()._blocks(warn):
            source: Any = chunk.source
            growing.append(source.points)
            yield chunk
        self._copy = growing


def open_stream(source: Source, axes: Axes = _AS_STATED) -> Stream:
    """Other formats are read whole here, and held for as long as the stream is."""
    source = source.load() if isinstance(source, Lazy) else source
    if isinstance(source, Cloud):
        return _Whole(source if axes == _AS_STATED else copy.copy(source).measured_by(axes))
    return LasStream(source, axes) if is_las(source) else _Whole(read(source, units=axes.units, up=axes.up))


def open_to_reread(path: Path, axes: Axes, near: Path | None) -> Stream:
    """As `open_stream`, but faster from the second pass on. LAZ holds a file open, on the disk of `near`."""
    stream = open_stream(path, axes)
    is_compressed = isinstance(stream, LasStream) and stream.head.container.compressed
    return _Decompressed(path, axes, near) if is_compressed else stream


def most_points(source: Source) -> float:
    """That a scan is likely to have, without reading them. Infinity if there is no telling."""
    if isinstance(source, Cloud):
        return len(source)
    with suppress(InputError, OSError):
        if isinstance(source, Path):
            return open_stream(source).points if is_las(source) else source.stat().st_size / _LEAST_POINT_BYTES
    return math.inf
