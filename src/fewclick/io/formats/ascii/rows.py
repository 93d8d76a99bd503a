"""Reading rows of text into columns, and writing them back with some columns changed."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from fewclick.core.arrays import Array, Floats
from fewclick.core.errors import InputError
from fewclick.io.formats.ascii import cells, decimals
from fewclick.io.formats.fields import Changes, Table
from fewclick.io.limits import check_size

_BLOCK_CELLS = 2**17
_WIDER = (np.uint16, np.int32, np.float64)


@dataclass(frozen=True)
class Style:
    """The `delimiter` " " is any run of blanks, and `gap` is what goes before a new cell.

    Lines that repeat the `header` are skipped, and so are lines of one whole number if it `has_counts`.
    `ragged` rows may go on past their columns.
    """

    delimiter: str = " "
    gap: str = " "
    mark: str = "."
    header: bytes = b""
    has_counts: bool = False
    ragged: bool = False

    @property
    def row_rules(self) -> tuple[int, Array, bool]:
        return ord(self.delimiter), np.frombuffer(self.header, np.uint8), self.has_counts


@dataclass(frozen=True)
class Parsed:
    """A column that holds words is None. `end` is that of the last row, and `counted` the sum of the count lines."""

    xyz: Floats
    columns: list[Array | None]
    end: int
    counted: int

    def named(self, names: Sequence[str]) -> dict[str, Array]:
        return {name: column for name, column in zip(names, self.columns, strict=True) if column is not None}


def read_rows(
    text: Array,
    start: int,
    style: Style,
    types: Sequence[np.dtype[Any] | None],
    axes: Sequence[int],
    count: int | None = None,
    strict: Collection[int] | None = None,
) -> Parsed:
    """`count` rows of the bytes in `text`, or all.

    Words are refused in the `strict` columns, which by default are all. A column with no type, or with values
    that its type cannot hold, gets a narrow one that can.
    """
    width = len(types)
    most = min(_count_lines(text[start:]), len(text) // width + 1) + 1 if count is None else count
    check_size(most, width)
    xyz, step = np.empty((most, 3)), max(_BLOCK_CELLS // width, 1)
    columns = [
        xyz[:, axes.index(at)] if at in axes else np.empty(most, np.uint8 if own is None else own)
        for at, own in enumerate(types)
    ]
    refuses, worded = np.array([strict is None or at in strict for at in range(width)]), np.zeros(width, bool)
    hard, at, rows, counted = np.empty((step * width, 4), np.int64), start, 0, 0
    while rows < most:
        block = np.empty((width, min(step, most - rows)))
        at, found, hards, counts, fault, column = decimals.parse_rows(
            text, at, *style.row_rules, ord(style.mark), style.ragged, refuses, block, worded, hard
        )
        if fault:
            raise _refusal(text, at, style, fault, column, width)
        numbers = [text[a:b].tobytes().replace(b",", b".") for a, b in hard[:hards, 2:].tolist()]
        block[hard[:hards, 0], hard[:hards, 1]] = list(map(float, numbers))
        for column in np.flatnonzero(~worded).tolist():
            columns[column] = _stored(columns[column], rows, block[column, :found], types[column])
        rows, counted = rows + found, counted + counts
        if found < block.shape[1]:
            break
    if count is not None and rows < count:
        raise InputError(f"the file is cut short, or its header is wrong: it has {rows:,} of {count:,} points")
    return Parsed(xyz[:rows], [None if w else c[:rows] for w, c in zip(worded, columns, strict=True)], at, counted)


def skip_rows(text: Array, start: int, count: int) -> tuple[int, int]:
    """The end of the last of `count` rows, and how many of them there are."""
    return cells.skip_rows(text, start, count, *Style().row_rules)


def splice_rows(file: BinaryIO, text: Array, start: int, style: Style, names: Sequence[str], changes: Changes) -> None:
    """Writes `text` from `start` to its end. The rows there have been read, and have a cell for each of `names`."""
    replaced = [name for name in changes.values if name in names]
    # A replaced column of several cells is left with one.
    kept = [
        name not in changes.dropped and (name not in replaced or names.index(name) == at)
        for at, name in enumerate(names)
    ]
    actions = np.where(kept, [replaced.index(name) if name in replaced else cells.KEEP for name in names], cells.DROP)
    values = [changes.values[name] for name in replaced] + list(changes.added_to(names).values())
    for block in _printed(values, style):
        end, _ = cells.skip_rows(text, start, block.shape[1], *style.row_rules)
        out = np.empty(end - start + block.size + block[..., 0].size, np.uint8)
        size = cells.splice_rows(text[start:end], *style.row_rules, actions, block, ord(style.gap), out)
        file.write(out[:size].data)
        start = end
    file.write(text[start:].data)


def write_rows(file: BinaryIO, table: Table, style: Style) -> None:
    for block in _printed(list(table.values()), style):
        out = np.empty(block.size + block[..., 0].size, np.uint8)
        file.write(out[: cells.join_rows(block, ord(style.gap), out)].data)


def _count_lines(text: Array) -> int:
    """Those that are not empty, or one more."""
    count = 1
    for start in range(0, len(text), _BLOCK_CELLS):
        block = text[start : start + _BLOCK_CELLS + 1]
        ends = (block == ord("\n")) | (block == ord("\r"))
        count += int(np.count_nonzero(ends[:-1] > ends[1:]))
    return count


def _stored(column: Array, at: int, values: Array, declared: np.dtype[Any] | None) -> Array:
    """`column`, or a wider copy of it, with `values` from row `at` on."""
    with np.errstate(invalid="ignore", over="ignore"):
        if declared is not None and declared.kind == "f":
            values = values.astype(declared)
        elif column.dtype.kind != "f" and (values.astype(column.dtype) != values).any():
            fits = (own for own in _WIDER if np.can_cast(column.dtype, own) and (values.astype(own) == values).all())
            earlier, column = column[:at], np.empty(len(column), next(fits, np.float64))
            column[:at] = earlier
        column[at : at + len(values)] = values
    return column


def _refusal(text: Array, at: int, style: Style, fault: int, column: int, width: int) -> InputError:
    start, stop, _ = cells.next_cell(text, at, ord(style.delimiter))
    cell = text[start:stop][:40].tobytes().decode(errors="replace").strip('"')
    cause = {
        decimals.NO_NUMBER: f"column {column + 1} is {cell!r}, which is not a plain number",
        decimals.TOO_FEW: f"{column} values where {width} are expected; the file may be cut short",
        decimals.TOO_MANY: f"more values than the {width} that are expected",
        decimals.OPEN_QUOTE: f"the quote in column {column + 1} is not closed on this line",
    }
    line = 1 + (np.count_nonzero(text[:at] == ord("\n")) or np.count_nonzero(text[:at] == ord("\r")))
    return InputError(f"row {line}: {cause[fault]}")


def _printed(columns: Sequence[Array], style: Style) -> Iterator[Array]:
    """Blocks of columns × rows × zero-padded text."""
    step = max(_BLOCK_CELLS // max(len(columns), 1), 1)
    for start in range(0, len(columns[0]) if columns else 0, step):
        parts = [column[start : start + step] for column in columns]
        block = np.zeros((len(parts), len(parts[0]), decimals.CELL_BYTES + 2), np.uint8)
        for values, texts in zip(parts, block, strict=True):
            with np.errstate(invalid="ignore"):  # a signalling NaN
                decimals.print_numbers(values.astype(np.float64), values.dtype == np.float32, ord(style.mark), texts)
            words, hard = texts.view(f"S{texts.shape[1]}")[:, 0], texts[:, 0] == 0
            words[hard] = [repr(value).replace(".", style.mark) for value in values[hard].tolist()]
            if style.mark == style.delimiter and values.dtype.kind == "f":
                words[:] = [b'"%b"' % word for word in words.tolist()]
        yield block
