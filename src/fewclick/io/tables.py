"""CSV files as people and spreadsheets save them."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer

from fewclick.core.errors import InputError
from fewclick.io.atomic import naming_os_errors, replacing
from fewclick.io.limits import MOST_TABLE_BYTES

# Among all the world's code pages, a few accents in a table of numbers are too little to choose by.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_DELIMITERS = ",;\t| "
MOST_TITLE_LINES = 100
_UNSEEN = str.maketrans({"\N{NO-BREAK SPACE}": " ", "\N{ZERO WIDTH SPACE}": "", "\ufeff": "", "\0": ""})
_FIGURE = re.compile(r"[,;|\s]\s*\"?[-+−]?\d[\d.]*(?=[,;|\s\"]|$)")
# A spreadsheet would run these, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@]")


class NoHeaderError(InputError):
    """No line names any of the wanted columns."""


@dataclass(frozen=True)
class Row:
    """`line` is where the row starts in the file. A row is `short` if it ends before a required column."""

    line: int
    cells: dict[str, str]
    short: bool


@dataclass(frozen=True)
class Table:
    path: Path
    delimiter: str
    rows: list[Row]

    def error(self, row: Row, cause: str) -> InputError:
        return InputError(f"{self.path}, row {row.line}: {cause}")


Headings = Mapping[str, Sequence[str]]


def read_table(path: Path | str, required: Headings, optional: Headings) -> Table:
    """The wanted columns of each row that is not empty. Each column has a list of headings, best first."""
    path = Path(path)
    lines = list(io.StringIO(_read_text(path), newline=""))
    at, delimiter, header = _find_header(path, lines, required)
    places = {}
    for column, headings in {**required, **optional}.items():
        if found := next((own for own in headings if own in header), None):
            if header.count(found) > 1:
                raise InputError(f"{path}, row {at + 1}: two columns are called '{found}'; keep one")
            places[column] = header.index(found)
    needed, rows = max(places[column] for column in required) + 1, []
    for line, cells in _split(path, lines, at + 1, delimiter):
        if not any(cells) or list(map(heading, cells)) == header:  # files joined end to end repeat the header
            continue
        if any(cells[len(header) :]):
            raise InputError(
                f"{path}, row {line}: {len(cells)} values under {len(header)} headings; "
                f"put quotes around any value that contains {delimiter!r}"
            )
        wanted = {column: _as_typed(cells[place]) for column, place in places.items() if place < len(cells)}
        rows.append(Row(line, dict.fromkeys([*required, *optional], "") | wanted, len(cells) < needed))
    return Table(path, delimiter, rows)


def read_bare_table(path: Path, columns: Sequence[str]) -> Table | None:
    """A table with no header; None unless its first line with two figures has just these columns."""
    lines = list(io.StringIO(_read_text(path), newline=""))
    start = next((at for at, line in enumerate(lines[:MOST_TITLE_LINES]) if len(_FIGURE.findall(line)) > 1), 0)
    first = "".join(lines[start : start + 1])
    for delimiter in ";\t|, ":  # a comma may be the decimal mark of the others
        if len(_cells(first.rstrip(_DELIMITERS + "\r\n"), delimiter)) == len(columns):
            table = Table(path, delimiter, [])
            for line, cells in _split(path, lines, start, delimiter):
                row = Row(line, dict(zip(columns, map(_as_typed, cells), strict=False)), False)
                if any(cells) and (len(cells) < len(columns) or any(cells[len(columns) :])):
                    raise table.error(row, f"{len(cells)} values where {len(columns)} are expected")
                table.rows.extend([row] if any(cells) else [])
            return table
    return None


def write_table(path: Path | str, header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    """Text stays text when a spreadsheet opens the file, and numbers keep every digit."""
    buffer = io.StringIO()
    safe = ([f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row] for row in rows)
    csv.writer(buffer, lineterminator="\n").writerows([header, *safe])
    text = buffer.getvalue()
    with replacing(path) as partial:
        # Excel shows accents rightly only after a byte-order mark, which plain scripts trip over.
        partial.write_bytes(text.encode("ascii" if text.isascii() else "utf-8-sig", errors="replace"))


def write_records(path: Path | str, rows: Sequence[Mapping[str, str | float]], first: Sequence[str] = ()) -> None:
    """The columns are those named `first`, then any others that a row has. Cells that a row lacks stay empty."""
    header = list(dict.fromkeys([*first, *(column for row in rows for column in row)]))
    write_table(path, header, ([row.get(column, "") for column in header] for row in rows))


def _read_text(path: Path) -> str:
    with naming_os_errors(path, "cannot be read"):
        if (size := path.stat().st_size) > MOST_TABLE_BYTES:
            raise InputError(
                f"{path}: it has {size:,} bytes, and a list of clicks or classes may have {MOST_TABLE_BYTES:,}"
            )
        data = path.read_bytes()
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{path}: this is a workbook or an archive; save the sheet as CSV")
    try:
        return decode(data)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def decode(data: bytes) -> str:
    # No threshold: a table of numbers looks like noise to a judge of prose. Nor is anything valid UTF-8 by chance.
    texts = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf)
    text = next((own for own in texts if own.encoding == "utf_8" and b"\0" not in data), texts.best())
    if text is None:
        raise InputError("this is not text in a known encoding; save it as CSV in UTF-8")
    return str(text)


def heading(cell: str) -> str:
    """`// X (m)` is `x`."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", cell).casefold()


def _as_typed(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def _find_header(path: Path, lines: list[str], required: Headings) -> tuple[int, str, list[str]]:
    """The first line that names every required column, with the delimiter that makes it do so."""
    closest, fewest = 0, list(required)
    for at, line in enumerate(lines[:MOST_TITLE_LINES]):
        for delimiter in _DELIMITERS:
            header = list(map(heading, _cells(line.strip(" \r\n"), delimiter)))
            missing = [column for column, headings in required.items() if not set(headings) & set(header)]
            # A title such as "x y z class of each click" is no header.
            if not missing and (delimiter != " " or not any(mark in "".join(lines[at + 1 :]) for mark in ",;\t|")):
                return at, delimiter, header
            if 0 < len(missing) < len(fewest):
                closest, fewest = at, missing
    wanted = ",".join(required)
    if len(fewest) < len(required):
        raise InputError(f"{path}, row {closest + 1}: no column is called {' or '.join(fewest)}; expected {wanted}")
    raise NoHeaderError(
        f"{path}: {'no header was found' if lines else 'the file is empty'}; the first row must be {wanted}"
    )


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True), [])


def _split(path: Path, lines: list[str], start: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    # Strict, or a quote that is never closed would silently swallow the rest of the file.
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    line = start + 1
    try:
        for cells in reader:
            yield line, [cell.translate(_UNSEEN).strip() for cell in cells]
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, row {line}: a quote is misplaced or never closed ({error})") from None
