"""NumPy's `.npz`: the points, and an array for each field. Arrays that do not change are copied unread."""

import io
import lzma
import math
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, BinaryIO

import numpy as np

from fewclick.core.arrays import Array
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.io.columns import Columns
from fewclick.io.formats import npy
from fewclick.io.formats.fields import Origin, distinct, find, find_axes, to_fields
from fewclick.io.formats.records import changed_types, types_of
from fewclick.io.limits import check_size

_Arrays = dict[str, tuple[tuple[int, ...], np.dtype[Any]]]


class DamagedArchiveError(InputError):
    """It cannot be told whether it held points."""


@dataclass(frozen=True)
class _Source:
    """`own` are the arrays that have a value for each point, with their shapes in `arrays`."""

    data: bytes
    arrays: _Arrays
    grid: tuple[int, ...]
    own: dict[str, Array]
    origin: Origin
    beyond_fields: list[str]


def count_points(file: BinaryIO) -> int:
    with _archive(file) as archive:
        return math.prod(_find_points(_arrays_in(archive))[1])


def check(file: BinaryIO, path: Path) -> None:
    count_points(file)


def read(file: BinaryIO, path: Path) -> Cloud:
    with _archive(io.BytesIO(data := file.read())) as archive:
        arrays = _arrays_in(archive)
        points, grid = _find_points(arrays)

        def load(name: str) -> Array:
            with archive.open(f"{name}.npy") as member:
                return npy.read_array(member, archive.getinfo(f"{name}.npy").file_size)

        own = {}
        for name, (shape, dtype) in arrays.items():
            if name != points and shape[: len(grid)] == grid and npy.is_numeric(dtype):
                each = shape[len(grid) :]
                check_size(0, math.prod(each))
                own[name] = load(name).reshape(math.prod(grid), *(() if each == (1,) else each))
        inner = npy.table_of(load(points)) if points else {}
    table = dict(zip(distinct([*own, *inner]), [*own.values(), *inner.values()], strict=True))
    cloud, origin = npy.cloud_of(path, table)
    others = [f"array '{name}'" for name in arrays if name not in own and name != points]
    cloud.source = _Source(data, arrays, grid, own, origin, others)
    return cloud


def describe(cloud: Cloud) -> dict[str, str | None]:
    assert isinstance(cloud.source, _Source)
    return {"format": f"NumPy archive of {', '.join(cloud.source.arrays)}", "crs": None}


def write(file: BinaryIO, path: Path, cloud: Cloud, columns: Columns) -> None:
    with zipfile.ZipFile(file, "w") as out:
        if not isinstance(source := cloud.source, _Source):
            fields = to_fields(cloud, columns)
            for name, values in zip(distinct(["xyz", *fields]), [cloud.xyz, *fields.values()], strict=True):
                _add(out, name, values)
            return
        changes = source.origin.changes(cloud, columns)
        if taken := [name for name in changes.added_to(source.own) if name in source.arrays]:
            raise InputError(f"{cloud.name} has an array '{taken[0]}' of another shape, which would be lost; rename it")
        types = changed_types(types_of(source.own), changes)
        with _archive(io.BytesIO(source.data)) as archive:
            out.compression, out.comment = archive.infolist()[0].compress_type, archive.comment
            for member in archive.namelist():
                if member.removesuffix(".npy") not in {*changes.dropped & source.own.keys(), *changes.values}:
                    with archive.open(member) as old, out.open(member, "w", force_zip64=True) as new:
                        shutil.copyfileobj(old, new)
        for name, values in changes.values.items():
            shape = source.arrays[name][0] if name in source.own and source.own[name].ndim == 1 else source.grid
            _add(out, name, values.astype(types[name], copy=False).reshape(shape))


@contextmanager
def _archive(file: IO[bytes]) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(file) as archive:
            yield archive
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError, OverflowError) as error:
        raise DamagedArchiveError(f"this is not a NumPy archive, or it is cut short or damaged: {error}") from None


def _arrays_in(archive: zipfile.ZipFile) -> _Arrays:
    check_size(0, len(archive.namelist()))
    arrays = {}
    for name in archive.namelist():
        if name.endswith(".npy"):
            with archive.open(name) as member:
                arrays[name.removesuffix(".npy")] = npy.read_header(member)
    return arrays


def _find_points(arrays: _Arrays) -> tuple[str | None, tuple[int, ...]]:
    """The array of points, unless x, y and z are apart; and the shape in which they lie."""
    if points := find(arrays, npy.POINT_KEYS) or (next(iter(arrays)) if len(arrays) == 1 else None):
        return points, npy.grid_of(*arrays[points])
    try:
        grid = arrays[find_axes(arrays)[0]][0]
    except InputError:
        names = ", ".join(arrays)[:200] or "none"
        raise InputError(f"no array is called xyz or points, nor x, y and z; there are {names}") from None
    check_size(math.prod(grid), 0)
    return None, grid


def _add(archive: zipfile.ZipFile, name: str, values: Array) -> None:
    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
        np.lib.format.write_array(member, values, allow_pickle=False)
