"""From a PCD file to a Cloud, and back."""

import logging
import os
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import lzf
import numpy as np

from fewclick.core.arrays import Array, Floats, cached_rows
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.io.columns import Columns
from fewclick.io.formats.fields import (
    CHANNELS,
    LABEL,
    Origin,
    Table,
    find,
    find_axes,
    to_cloud,
    to_table,
    with_8_bit_colour,
)
from fewclick.io.formats.pcd.header import Header, read_header
from fewclick.io.formats.records import Types, changed_types, columns_of, packed, read_bytes, types_of
from fewclick.io.limits import check_length

_log = logging.getLogger("fewclick")
_SIZES = struct.Struct("<II")  # compressed, and not
_MOST_LZF_RATIO = 90  # its longest reference takes 3 bytes for 264
_MOST_COMPRESSED_BYTES = 2**32 - 2**28  # leaves room for data that grows
_PCL_LABEL = np.dtype("<u4")


@dataclass(frozen=True)
class _Source:
    """The points are in `table`, and in `data` before `end`."""

    header: Header
    origin: Origin
    data: Array
    end: int
    table: dict[str, Array]


def check(file: BinaryIO, path: Path) -> None:
    _checked_header(file)


def read(file: BinaryIO, path: Path) -> Cloud:
    header = _checked_header(file)
    data, xyz, layout = read_bytes(file), None, np.dtype(list(header.types.items()))
    if header.encoding == "ascii":
        table, xyz, end = _read_text(header, data)
    elif header.encoding == "binary":
        end = header.size + header.count * layout.itemsize
        table = columns_of(np.frombuffer(data, layout, header.count, header.size))
    else:
        table, end = _decompress(header, data)
    shown = {name: values for name, values in table.items() if header.spelling[name] != b"_"}
    colour = find((name for name in shown if header.types[name].itemsize == 4 == shown[name].itemsize), ("rgb", "rgba"))
    if colour and shown[colour].ndim == 1:  # blue, green, red and alpha, whatever type is declared
        shown[colour] = shown[colour][:, None].view(np.uint8)[:, 2::-1]
        shown = {"rgb" if name == colour else name: values for name, values in shown.items()}
    cloud, origin = to_cloud(path, shown, xyz)
    cloud.source = _Source(header, origin, data, end, table)
    return cloud


def describe(cloud: Cloud) -> dict[str, str | None]:
    assert isinstance(cloud.source, _Source)
    header = cloud.source.header
    grid = f", organised {header.count // header.height} × {header.height}" if header.height > 1 else ""
    return {"format": f"PCD, {header.encoding.replace('_', ' ')}{grid}", "crs": None}


def write(file: BinaryIO, path: Path, cloud: Cloud, columns: Columns) -> None:
    if not isinstance(source := cloud.source, _Source):
        table = _with_packed_colour(with_8_bit_colour(to_table(cloud, columns)))
        # PCL's point types read no other coordinates than float32.
        with np.errstate(over="ignore"):
            single = np.array_equal(cloud.xyz.astype(np.float32), cloud.xyz, equal_nan=True)
        types = _as_pcl_has_them(types_of(table), {}) | dict.fromkeys("xyz", np.dtype("<f4" if single else "<f8"))
        file.write(Header.new(len(cloud)).with_types(types))
        file.writelines(block.data for block in packed(table, types))
        return
    header, changes = source.header, source.origin.changes(cloud, columns)
    if not changes.values and not changes.dropped:
        file.write(source.data.data)
        return
    types, table = _as_pcl_has_them(changed_types(header.types, changes), header.types), source.table | changes.values
    start = header.with_types(types)
    if header.encoding == "ascii":
        from fewclick.io.formats.ascii.rows import Style, splice_rows

        file.write(start)
        splice_rows(file, source.data, header.size, Style(), header.cells, changes)
        return
    size = len(cloud) * sum(own.itemsize for own in types.values())
    if header.encoding == "binary_compressed" and size <= _MOST_COMPRESSED_BYTES:
        pieces = list(_compressed(table, types))
        file.writelines([start, _SIZES.pack(sum(map(len, pieces)), size), *pieces])
    else:
        if header.encoding == "binary_compressed":
            _log.warning(f"{path}: compressed PCD holds less than 4 GB, so this is written as binary PCD")
            start = start[: start.upper().rindex(b"DATA")] + b"DATA binary\n"
        file.write(start)
        file.writelines(block.data for block in packed(table, types))
    file.write(source.data[source.end :].data)


def _checked_header(file: BinaryIO) -> Header:
    header = read_header(file)
    find_axes([name for name, own in header.types.items() if not own.shape])
    present = file.seek(0, os.SEEK_END) - header.size
    size = header.count * sum(own.itemsize for own in header.types.values())
    if header.encoding == "ascii":
        check_length(header.count, 2 * header.count * len(header.cells) - 1, present)
    elif header.encoding == "binary":
        check_length(header.count, size, present)
    elif header.count:
        check_length(header.count, _SIZES.size, present)
        file.seek(header.size)
        squeezed, plain = _SIZES.unpack(file.read(_SIZES.size))
        check_length(header.count, _SIZES.size + max(squeezed, size // _MOST_LZF_RATIO), present)
        if plain != size:
            raise InputError(f"it is damaged: its points need {size:,} bytes, but unpack to {plain:,}")
    return header


def _read_text(header: Header, data: Array) -> tuple[dict[str, Array], Floats, int]:
    from fewclick.io.formats.ascii.rows import Style, read_rows

    cells = header.cells
    axes = [cells.index(axis) for axis in find_axes([name for name, own in header.types.items() if not own.shape])]
    rows = read_rows(data, header.size, Style(), [header.types[name].base for name in cells], axes, header.count)
    parts: dict[str, list[Array]] = {name: [] for name in header.types}
    for name, column in zip(cells, rows.columns, strict=True):
        assert column is not None
        parts[name].append(column)
    return {name: np.stack(own, axis=1) if own[1:] else own[0] for name, own in parts.items()}, rows.xyz, rows.end


def _compressed(table: Table, types: Types) -> Iterator[bytes]:
    """LZF refers only backwards and has no frame, so pieces that are compressed apart join into one stream."""
    for name, own in types.items():
        for rows in cached_rows(len(table[name])):
            plain = table[name][rows].astype(own.base).tobytes()
            yield lzf.compress(plain, len(plain) + len(plain) // 16 + 64)


def _decompress(header: Header, data: Array) -> tuple[dict[str, Array], int]:
    """Each field is stored for all points before the next."""
    plain, end = b"", len(data)
    if header.count:
        squeezed, size = _SIZES.unpack_from(data.data, header.size)
        end = header.size + _SIZES.size + squeezed
        try:
            plain = lzf.decompress(data[end - squeezed : end].tobytes(), size) or b""
        except ValueError:
            plain = b""
        if len(plain) != size:
            raise InputError("its compressed points are damaged")
    table, at = {}, 0
    for name, own in header.types.items():
        table[name] = np.frombuffer(plain, own, header.count, at)
        at += table[name].nbytes
    return table, end


def _as_pcl_has_them(types: Types, had: Types) -> dict[str, np.dtype[np.generic]]:
    """The types that the file `had` stay."""
    new = {name: own.newbyteorder("<") for name, own in types.items() if had.get(name) != own}
    if new.get(LABEL) == np.uint8:
        new[LABEL] = _PCL_LABEL
    return {**types, **new}


def _with_packed_colour(table: dict[str, Array]) -> dict[str, Array]:
    if "rgb" in table or any(name not in table or table[name].dtype != np.uint8 for name in CHANNELS):
        return table
    red, green, blue = (table.pop(name).astype("<u4") for name in CHANNELS)
    return {axis: table[axis] for axis in "xyz"} | {"rgb": (red << 16 | green << 8 | blue).view("<f4")} | table
