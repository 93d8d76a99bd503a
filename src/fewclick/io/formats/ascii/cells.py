"""Kernels that find rows and cells in text. The `delimiter` SPACE stands for any run of blanks."""

import numpy as np

from fewclick.core.arrays import Array
from fewclick.geometry.jit import inner, serial

SPACE, _QUOTE, _HASH, _SLASH, _ZERO, _NINE, _LF, _CR = b' "#/09\n\r'
KEEP, DROP = -1, -2


@inner
def ends_line(byte: int) -> bool:
    return (byte == _LF) | (byte == _CR)


@inner
def line_end(data: Array, at: int) -> int:
    while at < len(data) and not ends_line(data[np.uint64(at)]):
        at += 1
    return at


@inner
def past_empty_cells(data: Array, at: int, delimiter: int) -> int:
    """The first byte of this line that says anything, or the line's end. A comment says nothing."""
    while at < len(data) and (data[at] <= SPACE or data[at] == delimiter) and not ends_line(data[at]):
        at += 1
    if at + 1 < len(data) and data[at] == _SLASH == data[at + 1]:
        return line_end(data, at)
    if at < len(data) and data[at] == _HASH:
        end = line_end(data, at)
        for place in range(at + 1, end):  # a spreadsheet's `#N/A` begins a row
            if data[place] == delimiter != SPACE and data[at + 1] > SPACE:
                return at
        return end
    return at


@inner
def next_row(data: Array, at: int, delimiter: int, header: Array, has_counts: bool) -> tuple[int, int]:
    """Where the next row starts, past empty lines, comments and a repeated `header`; and the sum of any count lines."""
    counted = 0
    while at < len(data):
        end = past_empty_cells(data, at, delimiter)
        if end < len(data) and not ends_line(data[end]):
            same = count = 0
            while same < len(header) and at + same < len(data) and data[at + same] == header[same]:
                same += 1
            while has_counts and end < len(data) and _ZERO <= data[end] <= _NINE:
                count, end = min(count, 10**15) * 10 + data[end] - _ZERO, end + 1
            end = line_end(data, at) if 0 < same == len(header) else past_empty_cells(data, end, delimiter)
            if end < len(data) and not ends_line(data[end]):
                break
            counted += count
        at = end + 1
    return min(at, len(data)), counted


@inner
def next_cell(data: Array, at: int, delimiter: int) -> tuple[int, int, int]:
    """The start and the stop of the cell's text, and the place of the delimiter or line end after it."""
    while at < len(data) and data[np.uint64(at)] <= SPACE and not ends_line(data[np.uint64(at)]):
        if data[np.uint64(at)] == delimiter != SPACE:
            break
        at += 1
    start = stop = at
    quoted, may_quote = False, at < len(data) and data[np.uint64(at)] == _QUOTE
    while at < len(data):
        byte = data[np.uint64(at)]
        if byte <= SPACE:
            if ends_line(byte) or (delimiter in (SPACE, np.int64(byte)) and not quoted):
                break
        elif byte == delimiter and not quoted:
            break
        else:
            quoted ^= may_quote and byte == _QUOTE
            stop = at + 1
        at += 1
    return start, stop, at


@serial
def skip_rows(data: Array, at: int, rows: int, delimiter: int, header: Array, has_counts: bool) -> tuple[int, int]:
    """The end of the last of these rows, and how many of them there were."""
    for row in range(rows):
        start, _ = next_row(data, at, delimiter, header, has_counts)
        if start == len(data):
            return at, row
        at = line_end(data, start)
    return at, rows


@inner
def _copy(source: Array, start: int, stop: int, out: Array, size: int) -> int:
    for at in range(start, stop):
        out[np.uint64(size + at - start)] = source[np.uint64(at)]
    return size + max(stop - start, 0)


@inner
def _put(cells: Array, cell: int, row: int, out: Array, size: int) -> int:
    for at in range(cells.shape[2]):
        if not cells[cell, row, at]:
            break
        out[size] = cells[cell, row, at]
        size += 1
    return size


@serial
def splice_rows(
    data: Array, delimiter: int, header: Array, has_counts: bool, actions: Array, cells: Array, gap: int, out: Array
) -> int:
    """Copies rows that have been parsed to `out`, and returns its size. `cells` is cells × rows × zero-padded text.

    A column's action is KEEP, DROP, or the number of the cell to take its place. The other cells follow the row's
    last column, each after a `gap`.
    """
    at = copied = size = first_added = 0
    for column in range(len(actions)):
        first_added += actions[column] >= 0
    for row in range(cells.shape[1]):
        at, _ = next_row(data, at, delimiter, header, has_counts)
        stop, leading = at, True
        for column in range(len(actions)):
            before = at
            start, stop, at = next_cell(data, at + (column > 0), delimiter)
            if actions[column] == DROP:  # with the delimiter before it, or after it if none is left before
                size = _copy(data, copied, start if leading else before, out, size)
                copied = at + leading
                continue
            leading = False
            if actions[column] != KEEP:
                size = _put(cells, actions[column], row, out, _copy(data, copied, start, out, size))
                copied = stop
        size, copied = _copy(data, copied, stop, out, size), max(copied, stop)
        for cell in range(first_added, len(cells)):
            out[size] = gap
            size = _put(cells, cell, row, out, size + 1)
        at = line_end(data, at)
    return _copy(data, copied, len(data), out, size)


@serial
def join_rows(cells: Array, gap: int, out: Array) -> int:
    """Writes `cells`, which is columns × rows × zero-padded text, to `out`, and returns its size."""
    size = 0
    for row in range(cells.shape[1]):
        for cell in range(len(cells)):
            size = _put(cells, cell, row, out, size) + 1
            out[size - 1] = gap
        out[size - 1] = _LF
    return size
