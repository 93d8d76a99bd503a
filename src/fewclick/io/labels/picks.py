"""Picked points with no header, as CloudCompare's point list picking saves them: `label,x,y,z`."""

import re
from pathlib import Path

from fewclick.core.classes import MOST_CODE, Classes, as_code
from fewclick.core.errors import InputError
from fewclick.core.labels import Labels
from fewclick.io.labels.numbers import read_numbers
from fewclick.io.tables import Table, read_bare_table

_NUMERIC = re.compile(r"[-+−]?[\d.,\s]+(e[-+]?\d+)?", re.IGNORECASE)
_NEVER_RENAMED = re.compile(r"point #\d+", re.IGNORECASE)


def read_picks(path: Path, classes: Classes | None) -> Labels | None:
    """None if the file is no such list. A class code may also come last, as in a very small labelled cloud."""
    table = read_bare_table(path, ["class", "x", "y", "z"])
    if table is None or not table.rows:
        return None
    name, *position = (bool(_NUMERIC.fullmatch(cell)) for cell in table.rows[0].cells.values())
    if sum(position) < 2 + name:
        return None
    if all(_NUMERIC.fullmatch(row.cells["class"]) for row in table.rows) and _codes_come_last(table):
        table = read_bare_table(path, ["x", "y", "z", "class"]) or table
    for row in table.rows:
        if not row.cells["class"] or _NEVER_RENAMED.fullmatch(row.cells["class"]):
            raise table.error(row, f"'{row.cells['class']}' is no class; give each picked point its class as its name")
    names, lines = [row.cells["class"] for row in table.rows], [row.line for row in table.rows]
    return Labels(read_numbers(table, table.rows, "xyz"), names, classes=classes, source=str(path), rows=lines)


def _codes_come_last(table: Table) -> bool:
    first, last = (_are_codes([row.cells[column] for row in table.rows]) for column in ("class", "z"))
    if first == last:
        cause = "its first or its last column may be the class" if first else "no column holds class names or codes"
        raise InputError(f"{table.path}: {cause}; add a first row that names the columns, such as class,x,y,z")
    return last


def _are_codes(cells: list[str]) -> bool:
    """Not if they count the rows, as in CloudCompare's `index,x,y,z`."""
    codes = list(map(as_code, cells))
    counting = len(codes) > 2 and codes in (list(range(len(codes))), list(range(1, len(codes) + 1)))
    return not counting and all(code is not None and 0 <= code <= MOST_CODE for code in codes)
