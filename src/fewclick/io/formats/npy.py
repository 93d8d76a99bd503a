"""NumPy's `.npy`: points × columns, or records with named fields. Pickled objects are never loaded."""

import logging
import math
import os
import tokenize
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, BinaryIO

import numpy as np

from fewclick.core.arrays import Array
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.io.columns import Columns
from fewclick.io.formats.fields import Origin, Table, find, to_cloud, to_table
from fewclick.io.formats.records import changed_types, columns_of, packed, types_of
from fewclick.io.formats.unnamed import UnclearColumnsError, mention_replaced_label, name_columns, needs_names
from fewclick.io.limits import MOST_HEADER_BYTES, check_length, check_size

_log = logging.getLogger("fewclick")
MOST_PLAIN_COLUMNS = 11  # x, y, z, intensity, colour, normals and a label
POINT_KEYS = ("xyz", "points", "coord", "coords", "coordinates", "positions", "position", "pos", "vertices")


@dataclass(frozen=True)
class _Source:
    """`table` holds the columns of `array`, whose points may lie in a `grid` of several dimensions."""

    array: Array
    grid: tuple[int, ...]
    table: dict[str, Array]
    origin: Origin

    @property
    def beyond_fields(self) -> list[str]:
        return [f"text field '{name}'" for name, values in self.table.items() if not is_numeric(values.dtype)]


def is_numeric(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "biuf"


def read_header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    try:
        with warnings.catch_warnings(action="ignore"):  # the header is parsed as a Python literal
            first = np.lib.format.read_magic(file) == (1, 0)
            reader = np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0
            shape, _, dtype = reader(file, max_header_size=MOST_HEADER_BYTES)
    except (ValueError, TypeError, SyntaxError, IndexError, RecursionError, tokenize.TokenError):
        raise InputError("this is not a NumPy array, or its header is damaged") from None
    return shape, dtype


def read_array(file: IO[bytes], size: int) -> Array:
    """`size` is that of the file."""
    _check_array(file, size)
    file.seek(0)
    try:
        with warnings.catch_warnings(action="ignore"):
            return np.lib.format.read_array(file, allow_pickle=False, max_header_size=MOST_HEADER_BYTES)
    except (ValueError, OverflowError, TypeError) as error:
        raise InputError(f"the array is damaged: {error}") from None


def grid_of(shape: tuple[int, ...], dtype: np.dtype[Any]) -> tuple[int, ...]:
    """The shape of the points in an array, without that of each point."""
    if not dtype.names and not (is_numeric(dtype) and len(shape) > 1 and shape[-1] >= 3):
        raise InputError(f"it holds {dtype} in the shape {shape}, and points need N × 3 or more numbers")
    if not dtype.names and len(shape) == 2 and 3 <= shape[0] <= MOST_PLAIN_COLUMNS < shape[1]:
        raise InputError(f"its shape is {shape}, and points must be rows; save it transposed")
    grid = shape if dtype.names else shape[:-1]
    check_size(math.prod(grid), len(dtype.names) if dtype.names else shape[-1])
    return grid


def table_of(array: Array) -> dict[str, Array]:
    if array.dtype.names:
        return columns_of(array.reshape(-1))
    columns = list(array.reshape(-1, array.shape[-1]).T)
    try:
        return dict(zip(name_columns(columns), columns, strict=True))
    except UnclearColumnsError as error:
        raise InputError(f"{error}; save them by name, as in np.savez(file, xyz=xyz, rgb=rgb, intensity=i)") from None


def cloud_of(path: Path, table: Table) -> tuple[Cloud, Origin]:
    numbers = {name: values for name, values in table.items() if is_numeric(values.dtype)}
    if points := find((name for name, values in numbers.items() if values.shape[1:] == (3,)), POINT_KEYS):
        numbers |= dict(zip("xyz", numbers.pop(points).T, strict=True))
    return to_cloud(path, numbers, others=table)


def check(file: BinaryIO, path: Path) -> None:
    grid_of(*_check_array(file, file.seek(0, os.SEEK_END)))


def read(file: BinaryIO, path: Path) -> Cloud:
    check(file, path)
    array = read_array(file, file.seek(0, os.SEEK_END))
    cloud, origin = cloud_of(path, table := table_of(array))
    cloud.source = _Source(array, grid_of(array.shape, array.dtype), table, origin)
    return cloud


def describe(cloud: Cloud) -> dict[str, str | None]:
    source = cloud.source
    assert isinstance(source, _Source)
    plain = f"{source.array.dtype.name}, taken to be {' '.join(source.table)}"
    shape = " × ".join(map(str, source.array.shape))
    return {"format": f"NumPy, {shape} {'records' if source.array.dtype.names else plain}", "crs": None}


def write(file: BinaryIO, path: Path, cloud: Cloud, columns: Columns) -> None:
    if isinstance(source := cloud.source, _Source):
        changes, grid, was_plain = source.origin.changes(cloud, columns), source.grid, not source.array.dtype.names
        table, types = changes.applied_to(source.table), changed_types(types_of(source.table), changes)
        if was_plain:
            mention_replaced_label(path, source.table, changes)
    else:
        table, grid, was_plain = to_table(cloud, columns), (len(cloud),), True
        types = types_of(table)
    if was_plain and not needs_names(table):
        fits = all(np.can_cast(own, types["x"]) for own in types.values())
        dtype = types["x"] if fits else np.result_type(*types.values())
        types, shape = dict.fromkeys(types, dtype), (*grid, len(types))
    else:
        dtype, shape = np.dtype(list(types.items())), grid
        if was_plain and isinstance(source, _Source):
            _log.warning(f"{path}: its columns could not be told apart, so they are saved by name: {', '.join(table)}")
    if all(name.isascii() for name in types):
        about = {"descr": np.lib.format.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
        writer = np.lib.format.write_array_header_1_0 if len(types) < 500 else np.lib.format.write_array_header_2_0
        writer(file, about)
        file.writelines(block.data for block in packed(table, types))
    else:  # NumPy writes such a header only with the whole array
        rows = np.concatenate([np.empty((0, dtype.itemsize), np.uint8), *packed(table, types)])
        np.lib.format.write_array(file, rows.view(dtype).reshape(shape), version=(3, 0))


def _check_array(file: IO[bytes], size: int) -> tuple[tuple[int, ...], np.dtype[Any]]:
    file.seek(0)
    shape, dtype = read_header(file)
    if dtype.hasobject:
        raise InputError(
            "it holds pickled Python objects, which could run code and are never loaded; save plain arrays"
        )
    if min(shape, default=0) < 0:
        raise InputError("its header is damaged")
    check_length(math.prod(shape[:1]), math.prod(shape) * dtype.itemsize, size - file.tell())
    return shape, dtype
