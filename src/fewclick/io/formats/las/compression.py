"""LAZ: the points of a LAS file, compressed in chunks that a table at their end lists."""

import io
import struct
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

import lazrs
import numpy as np

from fewclick.core.arrays import Array
from fewclick.core.errors import InputError
from fewclick.io.formats.las.container import (
    COMPRESSED,
    Container,
    new_container,
    read_container,
    write_back,
    write_front,
)
from fewclick.io.formats.las.points import LAYOUTS, RAISED_FORMATS, standard_names

_KEY = (b"laszip encoded", 22204)
_UNCHUNKED = b"\x01\x00"  # how the record of LASzip 1.2 begins
_TABLE_POSITION = struct.Struct("<q")
_TABLE_START = struct.Struct("<4xI")
_LAYERS = {6: 9, 7: 10, 8: 11, 9: 10, 10: 12}  # by point format; each extra byte adds one
_LAYER_OF_FIELD = {
    "classification": lazrs.SELECTIVE_DECOMPRESS_CLASSIFICATION,
    "withheld": lazrs.SELECTIVE_DECOMPRESS_FLAGS,
    "intensity": lazrs.SELECTIVE_DECOMPRESS_INTENSITY,
    "rgb": lazrs.SELECTIVE_DECOMPRESS_RGB,
    "nir": lazrs.SELECTIVE_DECOMPRESS_NIR,
    "return_number": lazrs.SELECTIVE_DECOMPRESS_XY_RETURNS_CHANNEL,
    "number_of_returns": lazrs.SELECTIVE_DECOMPRESS_XY_RETURNS_CHANNEL,
}
_MOST_POINTS_A_BYTE = 1000  # well above what even identical points reach

CHUNK_POINTS = 50_000  # as both libraries write them
Blocks = Iterable[tuple[Container, Array]]
"""At least one block of points, each with the container as it stands after it. All but the last are whole chunks."""


def chunk_table(file: BinaryIO, container: Container) -> list[tuple[int, int]]:
    """The points and bytes of each chunk, checked against the header. The oldest files have no chunks."""
    start, count = int(container.header["points_start"]) + _TABLE_POSITION.size, container.count
    overclaim = InputError(f"the file is cut short: its header claims {count:,} points, more than it holds")
    if not container.find(_KEY):
        raise InputError("the points are marked as compressed, but the record that says how is missing")
    if count > _MOST_POINTS_A_BYTE * max(container.points_end - start, 0):
        raise overclaim
    record = container.find(_KEY)[0]
    if not count or record.startswith(_UNCHUNKED):
        return []
    with _as_damage():
        scheme = lazrs.LazVlr(record)
        if scheme.item_size() != container.point_size:
            raise InputError("the header is damaged: the compressed points are not of the size that it gives")
        _seek_table(file, start, container.points_end)
        table = lazrs.read_chunk_table_only(file, scheme)
    chunks, left = [], count
    for points, size in table:
        if left:
            chunks.append((min(left, points if scheme.uses_variable_size_chunks() else scheme.chunk_size()), size))
            left -= chunks[-1][0]
    if left or start + sum(size for _, size in chunks) > container.points_end:
        raise overclaim
    return chunks


def read_points(file: BinaryIO, container: Container, most: int, only: Collection[str] | None) -> Iterator[Array]:
    """The points in blocks of `most`, the last with the rest. A file with no points gives one empty block.

    With `only` some fields, the others may be wrong: formats 6 to 10 compress fields apart, so they can be skipped.
    """
    sizes = [min(most, container.count - first) for first in range(0, container.count, most)]
    if container.compressed and (chunks := chunk_table(file, container)):
        layers = lazrs.SELECTIVE_DECOMPRESS_ALL if only is None else _layers_of(only, container.point_format)
        yield from _in_blocks(_decompress(file, container, chunks, most, layers), most)
    elif container.compressed and sizes:
        import laszip  # lazrs panics on files without chunks

        file.seek(0)
        with _as_damage():
            unzipper = laszip.LasUnZipper(file)
        for size in sizes:
            points = np.empty((size, container.point_size), np.uint8)
            with _as_damage():
                unzipper.decompress_into(points.reshape(-1))
            yield points
    else:
        file.seek(int(container.header["points_start"]))
        for size in sizes or [0]:
            yield np.fromfile(file, (np.uint8, (container.point_size,)), size)


def _decompress(
    file: BinaryIO, container: Container, chunks: list[tuple[int, int]], most: int, layers: int
) -> Iterator[Array]:
    file.seek(int(container.header["points_start"]) + _TABLE_POSITION.size)
    blocks = (np.cumsum([count for count, _ in chunks]) - 1) // most
    for block in np.split(np.array(chunks), np.flatnonzero(np.diff(blocks)) + 1):
        own = [(count, size) for count, size in block.tolist()]
        data, points = file.read(block[:, 1].sum()), np.empty((block[:, 0].sum(), container.point_size), np.uint8)
        with _as_damage():
            if container.point_format not in RAISED_FORMATS:
                _check_layers(container, data, own)
            record, selection = container.find(_KEY)[0], lazrs.DecompressionSelection(layers)
            lazrs.decompress_points_with_chunk_table(data, record, points.reshape(-1), own, selection)
        yield points


def _layers_of(fields: Collection[str], point_format: int) -> int:
    standard = standard_names(point_format)
    layers: int = lazrs.SELECTIVE_DECOMPRESS_XY_RETURNS_CHANNEL | lazrs.SELECTIVE_DECOMPRESS_Z
    for name in fields:
        if name in standard:
            layers |= _LAYER_OF_FIELD.get(name, lazrs.SELECTIVE_DECOMPRESS_ALL)
        else:
            layers |= lazrs.SELECTIVE_DECOMPRESS_ALL_EXTRA_BYTES
    return layers


def _in_blocks(parts: Iterable[Array], size: int) -> Iterator[Array]:
    rest = None
    for part in parts:
        rest = part if rest is None or not len(rest) else np.concatenate([rest, part])
        while len(rest) >= size:
            yield rest[:size]
            rest = rest[size:]
    if rest is not None and len(rest):
        yield rest


def write_plain(file: BinaryIO, blocks: Blocks) -> None:
    for number, (container, points) in enumerate(blocks):
        plain = container.without(_KEY).with_header(point_format=container.point_format)
        if not number:
            write_front(file, plain)
        file.write(points.reshape(-1).data)
    write_back(file, plain)


def write_compressed(file: BinaryIO, blocks: Blocks) -> None:
    """Each block is compressed in memory, because the libraries hide why a write to disk failed."""
    chunks, table = [], io.BytesIO()
    for number, (container, points) in enumerate(blocks):
        record, data, start = _compress(container, points)
        packed = container.with_record(_KEY, record, b"LASzip compression")
        packed, scheme = packed.with_header(point_format=container.point_format | COMPRESSED), lazrs.LazVlr(record)
        if not number:
            write_front(file, packed)
            points_start = file.tell()
            file.write(_TABLE_POSITION.pack(0))
        (end,) = _TABLE_POSITION.unpack_from(data, start)
        file.write(memoryview(data)[start + _TABLE_POSITION.size : end])
        chunks += lazrs.read_chunk_table_only(io.BytesIO(data[end:]), scheme)
    lazrs.write_chunk_table(table, chunks, scheme)
    table_position = file.tell()
    file.write(table.getvalue())
    write_back(file, packed)
    file.seek(points_start)
    file.write(_TABLE_POSITION.pack(table_position))


def _compress(container: Container, points: Array) -> tuple[bytes, bytes, int]:
    """The LASzip record, a file that holds the compressed points, and where in it they start."""
    if "wavepacket_index" not in (LAYOUTS[container.point_format].names or ()):
        extra_bytes = container.point_size - LAYOUTS[container.point_format].itemsize
        scheme = lazrs.LazVlr.new_for_compression(container.point_format, extra_bytes)
        return scheme.record_data(), lazrs.compress_points(scheme, points.reshape(-1), True), 0
    # lazrs 0.8 garbles the wave packets of several scanner channels, and LASzip cannot read its formats 4 and 5.
    import laszip

    plain, packed = io.BytesIO(), io.BytesIO()
    write_plain(plain, [(new_container(container.point_format, points), points[:0])])
    zipper = laszip.LasZipper(packed, plain.getvalue())
    zipper.compress(points.reshape(-1))
    zipper.done()
    result = read_container(packed)
    return result.find(_KEY)[0], packed.getvalue(), int(result.header["points_start"])


def _seek_table(file: BinaryIO, start: int, end: int) -> None:
    """lazrs trusts the table's length, and aborts the whole program if it cannot allocate that much."""
    file.seek(start - _TABLE_POSITION.size)
    (position,) = _TABLE_POSITION.unpack(file.read(_TABLE_POSITION.size))
    if position == -1:  # written to a stream, so the position comes last
        file.seek(-_TABLE_POSITION.size, io.SEEK_END)
        (position,) = _TABLE_POSITION.unpack(file.read(_TABLE_POSITION.size))
    if not start <= position <= end - _TABLE_START.size:
        raise InputError("the file is cut short: the end of its compressed points is missing")
    file.seek(position)
    if _TABLE_START.unpack(file.read(_TABLE_START.size))[0] > position - start:
        raise InputError("the compressed points are damaged: their table lists more chunks than there are bytes")
    file.seek(position)


def _check_layers(container: Container, data: bytes, chunks: list[tuple[int, int]]) -> None:
    """After its first point a chunk gives its count and its layers' sizes, which lazrs allocates unchecked."""
    layers = _LAYERS[container.point_format] + container.point_size - LAYOUTS[container.point_format].itemsize
    start = 0
    for points, size in chunks:
        if points:
            count, *sizes = struct.unpack_from(f"<{1 + layers}I", data, start + container.point_size)
            if count < points or sum(sizes) > size:
                raise InputError("the compressed points are damaged: a chunk holds less than is claimed for it")
        start += size


@contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a Rust panic is no Exception, and its class cannot be imported
        raise InputError(f"the compressed points are damaged or cut short ({error})") from None
