"""Binary rows that hold lists, and so have no fixed size."""

import numpy as np

from fewclick.core.arrays import Array
from fewclick.geometry.jit import serial
from fewclick.io.formats.ply.header import Element


def measure_rows(data: bytes, start: int, element: Element, big_endian: bool, sizes: Array | None = None) -> int:
    """The end of the element, or a place past the data if it does not fit. `sizes` takes that of each row."""
    parts = [(0 if own.length is None else own.length.itemsize, own.dtype.itemsize) for own in element.properties]
    sizes = np.empty(0, np.int64) if sizes is None else sizes
    return _walk(np.frombuffer(data, np.uint8), start, element.count, np.array(parts, np.int64), big_endian, sizes)


def head_mask(head_size: int, tail_sizes: Array) -> Array:
    """True for the bytes of each row's plain properties, and False for those of the lists after them."""
    runs = np.column_stack([np.full(len(tail_sizes), head_size), tail_sizes])
    return np.repeat(np.tile([True, False], len(runs)), runs.ravel())


@serial
def _walk(data: Array, at: int, count: int, parts: Array, big_endian: bool, sizes: Array) -> int:
    for row in range(count):
        start = at
        for part in range(len(parts)):
            length_size, length = parts[part, 0], 0
            if at + length_size > len(data):
                return len(data) + 1
            for byte in range(length_size):
                length = min(length, len(data)) << 8 | data[at + (byte if big_endian else length_size - 1 - byte)]
            at += length_size + parts[part, 1] * (length if length_size else 1)
        if len(sizes):
            sizes[row] = at - start
    return at
