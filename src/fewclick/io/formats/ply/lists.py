"""Binary rows that hold lists, and so have no fixed size."""

import numpy as np

from fewclick.core.arrays import Array
from fewclick.io.formats.ply.header import Element


def measure_rows(data: Array, start: int, element: Element, big_endian: bool, sizes: Array | None = None) -> int:
    """The end of the element, or a place past the data if it does not fit. `sizes` takes that of each row."""
    sizes = np.empty(0, np.int64) if sizes is None else sizes
    if size := _shared_size(data[start:], element):
        sizes[:] = size
        return start + size * element.count
    from fewclick.io.formats.ply.walk import walk_rows

    parts = [(0 if own.length is None else own.length.itemsize, own.dtype.itemsize) for own in element.properties]
    return walk_rows(data, start, element.count, np.array(parts, np.int64), big_endian, sizes)


def _shared_size(data: Array, element: Element) -> int | None:
    """Of each row, if all have lists as long as the first's. Most meshes do, and then need no kernel."""
    size, length_bytes = 0, list[int]()
    for own in element.properties:
        length = 1
        if own.length is not None:
            end = size + own.length.itemsize
            if end > len(data) or (length := int(data[size:end].view(own.length)[0])) < 0:
                return None
            length_bytes += range(size, end)
            size = end
        size += length * own.dtype.itemsize
    if size * element.count > len(data):
        return None
    rows = data[: size * element.count].reshape(-1, size)
    return size if all((rows[:, at] == rows[0, at]).all() for at in length_bytes) else None


def head_mask(head_size: int, tail_sizes: Array) -> Array:
    """True for the bytes of each row's plain properties, and False for those of the lists after them."""
    runs = np.column_stack([np.full(len(tail_sizes), head_size), tail_sizes])
    return np.repeat(np.tile([True, False], len(runs)), runs.ravel())
