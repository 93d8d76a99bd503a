"""LAZ: the points of a LAS file, compressed in chunks that a table at their end lists."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import lazrs
import numpy as np

from fewclick.core.arrays import Array
from fewclick.core.errors import InputError
from fewclick.io.las.container import COMPRESSED, Container, new_container, points_start, read_container, write_file
from fewclick.io.las.points import LAYOUTS, RAISED_FORMATS

_KEY = (b"laszip encoded", 22204)
_UNCHUNKED = b"\x01\x00"  # how the record of LASzip 1.2 begins
_TABLE_POSITION = struct.Struct("<q")
_TABLE_START = struct.Struct("<4xI")
_LAYERS = {6: 9, 7: 10, 8: 11, 9: 10, 10: 12}  # by point format; each extra byte adds one
_MOST_POINTS_A_BYTE = 1000  # well above what even identical points reach


def read_chunks(file: BinaryIO, container: Container) -> list[tuple[int, int]]:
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


def decompress(file: BinaryIO, container: Container) -> Array:
    chunks = read_chunks(file, container)
    points = np.empty((container.count, container.point_size), np.uint8)
    with _as_damage():
        if chunks:
            file.seek(int(container.header["points_start"]) + _TABLE_POSITION.size)
            data = file.read(sum(size for _, size in chunks))
            if container.point_format not in RAISED_FORMATS:
                _check_layers(container, data, chunks)
            lazrs.decompress_points_with_chunk_table(data, container.find(_KEY)[0], points.reshape(-1), chunks)
        elif len(points):
            import laszip  # lazrs panics on files without chunks

            file.seek(0)
            laszip.LasUnZipper(file).decompress_into(points.reshape(-1))
    return points


def write_plain(file: BinaryIO, container: Container, points: Array) -> None:
    plain = container.without(_KEY).with_header(point_format=container.point_format)
    write_file(file, plain, points.reshape(-1).data)


def write_compressed(file: BinaryIO, container: Container, points: Array) -> None:
    # Compressed in memory, because the libraries hide why a write to disk failed.
    if "wavepacket_index" in (LAYOUTS[container.point_format].names or ()):
        record, data, start = _compress_with_laszip(container, points)
    else:
        extra_bytes = container.point_size - LAYOUTS[container.point_format].itemsize
        scheme = lazrs.LazVlr.new_for_compression(container.point_format, extra_bytes)
        record, data, start = scheme.record_data(), lazrs.compress_points(scheme, points.reshape(-1), True), 0
    container = container.with_record(_KEY, record, b"LASzip compression")
    container = container.with_header(point_format=container.point_format | COMPRESSED)
    table_position = points_start(container) + _TABLE_POSITION.unpack_from(data, start)[0] - start
    write_file(file, container, _TABLE_POSITION.pack(table_position), memoryview(data)[start + _TABLE_POSITION.size :])


def _compress_with_laszip(container: Container, points: Array) -> tuple[bytes, bytes, int]:
    """The LASzip record, a file that holds the compressed points, and where in it they start.

    lazrs 0.8 garbles the wave packets of several scanner channels, and LASzip cannot read its formats 4 and 5.
    """
    import laszip

    plain, packed = io.BytesIO(), io.BytesIO()
    write_file(plain, new_container(container.point_format, points))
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
