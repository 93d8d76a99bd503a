"""From a PLY file to a Cloud, and back. Numba is imported only for text and for uneven lists."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from fewclick.core.arrays import Array
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.io.columns import Columns
from fewclick.io.formats.fields import Origin, find_axes, to_cloud, to_table, with_8_bit_colour
from fewclick.io.formats.ply.header import Element, Header, new_header, read_header, standard
from fewclick.io.formats.ply.lists import head_mask, measure_rows
from fewclick.io.formats.records import changed_types, columns_of, packed, read_bytes
from fewclick.io.limits import check_length, check_size


@dataclass(frozen=True)
class _Source:
    """The vertices are `data[start:end]`. Binary ones are `records`, each followed by `list_sizes` bytes of lists."""

    header: Header
    origin: Origin
    data: Array
    start: int
    end: int
    records: Array | None = None
    list_sizes: Array | None = None

    @property
    def beyond_fields(self) -> list[str]:
        others = [
            f"{own.name} elements" for own in self.header.elements if own.count and own is not self.header.vertices
        ]
        return others + [own.name for own in self.header.vertices.properties if own.length is not None]


def check(file: BinaryIO, path: Path) -> None:
    _checked_header(file)


def read(file: BinaryIO, path: Path) -> Cloud:
    header = _checked_header(file)
    data, at = read_bytes(file), header.size
    for element in header.elements:
        if element is header.vertices:
            cloud, source = (_read_text if header.encoding == "ascii" else _read_binary)(path, header, data, at)
            cloud.source, at = source, source.end
        else:
            at = _skip(header, element, data, at)
    return cloud


def describe(cloud: Cloud) -> dict[str, str | None]:
    assert isinstance(cloud.source, _Source)
    header = cloud.source.header
    faces = "".join(f", {own.count:,} faces" for own in header.elements if own.name == "face" and own.count)
    return {"format": f"PLY, {header.encoding.replace('_', ' ')}{faces}", "crs": None}


def write(file: BinaryIO, path: Path, cloud: Cloud, columns: Columns) -> None:
    if not isinstance(source := cloud.source, _Source):
        table = with_8_bit_colour(to_table(cloud, columns))
        types = {name: standard(values.dtype).newbyteorder("<") for name, values in table.items()}
        file.write(new_header(len(cloud), types))
        file.writelines(block.data for block in packed(table, types))
        return
    header, changes = source.header, source.origin.changes(cloud, columns)
    types = header.storable(changed_types(header.vertices.types, changes))
    file.writelines([header.with_vertex_types(types), source.data[header.size : source.start].data])
    if source.records is None:
        from fewclick.io.formats.ascii.rows import Style, splice_rows

        splice_rows(file, source.data, source.start, Style(), list(header.vertices.types), changes)
        return
    blocks = packed(columns_of(source.records) | changes.values, types)
    file.writelines(block.data for block in (blocks if source.list_sizes is None else _with_lists(source, blocks)))
    file.write(source.data[source.end :].data)


def _checked_header(file: BinaryIO) -> Header:
    header = read_header(file)
    vertices, size = header.vertices, file.seek(0, os.SEEK_END)
    find_axes(vertices.types)
    if header.encoding == "ascii":
        needed = sum(own.count * 2 * len(own.properties) for own in header.elements) - 1
    else:
        needed = sum(own.count * own.least_row_bytes for own in header.elements)
    check_length(vertices.count, needed, size - header.size)
    check_size(vertices.count, len(vertices.properties))
    return header


def _read_text(path: Path, header: Header, data: Array, start: int) -> tuple[Cloud, _Source]:
    from fewclick.io.formats.ascii.rows import Style, read_rows

    vertices, names = header.vertices, list(header.vertices.types)
    axes = [names.index(axis) for axis in find_axes(names)]
    rows = read_rows(data, start, Style(ragged=vertices.has_lists), list(vertices.types.values()), axes, vertices.count)
    cloud, origin = to_cloud(path, rows.named(names), rows.xyz)
    return cloud, _Source(header, origin, data, start, rows.end)


def _read_binary(path: Path, header: Header, data: Array, start: int) -> tuple[Cloud, _Source]:
    vertices, layout = header.vertices, np.dtype(list(header.vertices.types.items()))
    sizes = np.empty(vertices.count, np.int64) if vertices.has_lists else None
    end = _skip(header, vertices, data, start, sizes)
    rows = data[start:end]
    if sizes is not None:
        sizes -= layout.itemsize
        rows = rows[head_mask(layout.itemsize, sizes)]
    cloud, origin = to_cloud(path, columns_of(rows.view(layout)))
    return cloud, _Source(header, origin, data, start, end, rows.view(layout), sizes)


def _skip(header: Header, element: Element, data: Array, start: int, sizes: Array | None = None) -> int:
    """The end of the element that begins at `start`."""
    if not element.count or not element.properties:
        return start
    if header.encoding == "ascii":
        from fewclick.io.formats.ascii.rows import skip_rows

        end, found = skip_rows(data, start, element.count)
        end = end if found == element.count else len(data) + 1
    elif element.has_lists:
        end = measure_rows(data, start, element, header.encoding == "binary_big_endian", sizes)
    else:
        end = start + element.count * element.least_row_bytes
    if end > len(data):
        raise InputError(f"the file is cut short or damaged: it ends among its {element.count:,} {element.name} rows")
    return end


def _with_lists(source: _Source, blocks: Iterable[Array]) -> Iterator[Array]:
    assert source.records is not None and source.list_sizes is not None
    rest, sizes = source.data[source.start :], source.list_sizes
    for block in blocks:
        old, new = (head_mask(size, sizes[: len(block)]) for size in (source.records.itemsize, block.shape[1]))
        rows = np.empty(len(new), np.uint8)
        rows[new], rows[~new] = block.ravel(), rest[: len(old)][~old]
        rest, sizes = rest[len(old) :], sizes[len(block) :]
        yield rows
