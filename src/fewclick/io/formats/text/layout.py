"""How a text scan is laid out, from its first lines."""

import re
from codecs import BOM_UTF8
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from fewclick.core.errors import InputError
from fewclick.io.formats.fields import distinct, find_axes
from fewclick.io.limits import MOST_HEADER_BYTES, check_size
from fewclick.io.tables import MOST_TITLE_LINES, decode

_DELIMITERS = "\t;,| "
_SAMPLE_ROWS = 200
_LINE = re.compile(rb"[^\r\n]+")
_REMARK = re.compile(rb"\s*(#+|//+)\s*|")
_REMARK_LINE = re.compile(rb"\s*(//|#(\s|[^\t;,|]*$))")
_COUNT = re.compile(rb"\s*\d+[\s,;]*")
_NUMBER = re.compile(rb"[+-]?((\d+(\.\d*|,\d+)?|[.,]\d+)(e[+-]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
_CELLS = {own: re.compile(rb'(?:^|(?<=[%b]))(?: *"[^"]*")*[^%b]*' % (own.encode(), own.encode())) for own in "\t;,|"}
_CELLS[" "] = re.compile(rb'(?:(?:"[^"]*")+|\S+)(?:\s+[(\[][^)\]]{0,20}[)\]])?')  # `X (m)` is one heading


@dataclass(frozen=True)
class Heading:
    """The line that names the columns: where each name is in the file, and what goes between two."""

    names: list[str]
    spans: list[tuple[int, int]]
    gap: str

    def rewritten(self, data: bytes, dropped: Collection[str], added: Sequence[str]) -> bytes:
        """The file up to the end of the last name."""
        parts = [data[: self.spans[0][0]]]
        for at, (name, (start, stop)) in enumerate(zip(self.names, self.spans, strict=True)):
            if name not in dropped:
                parts.append(data[self.spans[at - 1][1] if len(parts) > 1 else start : stop])
        return b"".join([*parts, *(f"{self.gap}{name}".encode() for name in added)])


@dataclass(frozen=True)
class Layout:
    """The rows, and any count line, begin at `start`. `sample` holds the cells of the first rows."""

    heading: Heading | None
    start: int
    width: int
    delimiter: str
    gap: str
    mark: str
    has_counts: bool
    sample: list[list[bytes]]


def is_number(cell: bytes) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def as_bytewise_text(data: bytes) -> bytes:
    """UTF-16 as UTF-8. In any other encoding, numbers are ASCII already."""
    return decode(data).encode() if b"\0" in data[:64] or data.startswith((b"\xff\xfe", b"\xfe\xff")) else data


def find_layout(data: bytes) -> Layout:
    lines = _lines(data)
    titles: list[re.Match[bytes]] = []
    for line in islice(lines, MOST_TITLE_LINES):
        if heading := _as_heading(line):
            return _layout(heading, line.end(), list(islice(lines, _SAMPLE_ROWS)))
        if _is_row(line[0]):
            _refuse_other_heading(titles[-1:], line[0])
            first = [title for title in titles[-1:] if _COUNT.fullmatch(title[0])] + [line]
            return _layout(None, first[0].start(), [*first, *islice(lines, _SAMPLE_ROWS)])
        titles.append(line)
    if len(titles) == 1 and titles[0][0].strip() == b"0":
        return _layout(None, titles[0].start(), titles)
    raise InputError(f"no points were found: none of its first {MOST_TITLE_LINES} lines has x, y and z")


def _lines(data: bytes) -> Iterator[re.Match[bytes]]:
    for line in _LINE.finditer(data, len(BOM_UTF8) if data.startswith(BOM_UTF8) else 0, MOST_HEADER_BYTES):
        if line.end() < MOST_HEADER_BYTES and line[0].strip(b" \t,;|"):
            yield line


def _cells(line: bytes, delimiter: str) -> list[bytes]:
    line = line.partition(b" #")[0] if delimiter == " " else line
    cells = [cell.strip().strip(b'"') for cell in _CELLS[delimiter].findall(line)]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _delimiter_of(row: bytes, likeliest: str = "") -> str:
    return max(likeliest + _DELIMITERS, key=lambda delimiter: sum(map(is_number, _cells(row, delimiter))))


def _is_remark(line: bytes) -> bool:
    return bool(_REMARK_LINE.match(line))


def _is_row(line: bytes) -> bool:
    """Two numbers that are most of the line, so that a damaged first row is refused and not taken for a title."""
    cells = _cells(line, _delimiter_of(line))
    numbers = sum(map(is_number, cells))
    return not _is_remark(line) and numbers >= 2 and 2 * numbers > len(cells)


def _as_heading(line: re.Match[bytes]) -> Heading | None:
    remark = _REMARK.match(line[0])
    skipped = remark.end() if remark else 0
    for delimiter in _DELIMITERS:
        cells = list(_CELLS[delimiter].finditer(line[0][skipped:].rstrip(f" \t{delimiter}".encode())))
        if len(cells) < 3 or is_number(cells[-1][0].strip()):
            continue
        check_size(0, len(cells))
        texts = [_text(cell[0]).strip().strip('"').strip() for cell in cells]
        names = distinct(text or f"column_{at + 1}" for at, text in enumerate(texts))
        with suppress(InputError):
            find_axes(names)
            spans = [(line.start() + skipped + cell.start(), line.start() + skipped + cell.end()) for cell in cells]
            heading = Heading(names, spans, delimiter)
            if not _is_prose(heading, line):
                return heading
    return None


def _is_prose(heading: Heading, line: re.Match[bytes]) -> bool:
    """A title such as `the x y z of each point` has the wrong number of words for the rows, or the names follow it."""
    for following in islice(_LINE.finditer(line.string, line.end(), MOST_HEADER_BYTES), MOST_TITLE_LINES):
        if _is_row(following[0]):
            cells = _cells(following[0], _delimiter_of(following[0]))
            return heading.gap == " " and heading.names[0].lower() != "x" and len(cells) != len(heading.names)
        words = set(re.findall(rb"[a-z]+", following[0].lower()))
        if {b"x", b"y", b"z"} <= words and not following[0].startswith(line.string[line.start() : heading.spans[2][1]]):
            return True
    return False


def _text(cell: bytes) -> str:
    return cell.decode(errors="replace")


def _refuse_other_heading(titles: list[re.Match[bytes]], row: bytes) -> None:
    delimiter = _delimiter_of(row)
    for title in titles:
        names = _cells(title[0], delimiter)
        if len(names) == len(_cells(row, delimiter)) and not _is_remark(title[0]) and not any(map(is_number, names)):
            find_axes(list(map(_text, names)))


def _layout(heading: Heading | None, start: int, lines: list[re.Match[bytes]]) -> Layout:
    rows = [line[0] for line in lines if not _is_remark(line[0])]
    has_counts = bool(rows and _COUNT.fullmatch(rows[0]))
    rows = [row for row in rows if not _COUNT.fullmatch(row)]
    first = rows[0] if rows else b"0 0 0"
    delimiter = gap = _delimiter_of(first, heading.gap if heading else "") if rows else heading.gap if heading else " "
    cells = _cells(first, delimiter)
    if delimiter == "\t" and b"" in cells and len(cells) > len(heading.names if heading else ()):
        delimiter = " "  # the tabs only line the numbers up
    width = len(heading.names) if heading else len(_cells(first, delimiter))
    if width < 3:
        raise InputError(f"its rows have {width} values, and a point needs x, y and z")
    check_size(0, width)
    sample = [_cells(row, delimiter) for row in rows]
    axes = [heading.names.index(axis) for axis in find_axes(heading.names)] if heading else range(3)
    commas = any(b"," in cell and is_number(cell) for cells in sample for cell in cells)
    points = any(b"." in cells[axis] for cells in sample for axis in axes if axis < len(cells))
    return Layout(heading, start, width, delimiter, gap, "," if commas and not points else ".", has_counts, sample)
