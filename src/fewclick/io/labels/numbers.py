"""Numbers in a table, with either decimal mark and with or without grouped thousands."""

import math
import re
from collections.abc import Sequence

from fewclick.io.tables import Row, Table

_PLAIN = re.compile(r"[+-]?(?=[.,]?\d)\d*(?P<decimal>[.,])?\d*(e[+-]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(
    r"[+-]?[1-9]\d{0,2}(?P<group>[.,'’\s])(\d{2,3}(?P=group))*\d{3}((?!(?P=group))(?P<decimal>[.,])\d+)?"
)


def read_numbers(table: Table, rows: Sequence[Row], columns: Sequence[str]) -> list[list[float]]:
    """Rows × columns. `1,234` is read as the table's other numbers show, and refused if they do not."""
    texts = [[row.cells[column].replace("−", "-") for column in columns] for row in rows]
    decimal_marks, group_marks = _marks([text for row in texts for text in row], table.delimiter)

    def number(row: Row, column: str, text: str) -> float:
        plain, grouped = _PLAIN.fullmatch(text), _GROUPED.fullmatch(text)
        if grouped and _is_doubtful(grouped):
            mark = grouped["group"]
            if plain and mark in decimal_marks - group_marks:
                grouped = None
            elif mark not in group_marks - decimal_marks:
                raise table.error(
                    row,
                    f"{column} is '{text}', where '{mark}' may mark decimals or thousands; "
                    "write every number with the same decimal mark, at least one decimal and no thousands marks",
                )
        if not (plain or grouped):
            raise table.error(row, f"{column} is '{text}', which is not a number" if text else f"{column} is empty")
        value = float((text.replace(grouped["group"], "") if grouped else text).replace(",", "."))
        if not math.isfinite(value):
            raise table.error(row, f"{column} is '{text}', which is too large")
        return value

    return [
        [number(row, column, text) for column, text in zip(columns, cells, strict=True)]
        for row, cells in zip(rows, texts, strict=True)
    ]


def _is_doubtful(grouped: re.Match[str]) -> bool:
    """`1.234` may be a fraction, and `1.234.567` is what a spreadsheet in another language makes of 1234.567."""
    return grouped["group"] in ".," and not grouped["decimal"]


def _marks(texts: list[str], delimiter: str) -> tuple[set[str], set[str]]:
    """The marks that the numbers which have only one reading use for decimals, and for thousands."""
    decimal_marks, group_marks, doubtful = set(), set(), []
    for text in texts:
        grouped = _GROUPED.fullmatch(text)
        if grouped and _is_doubtful(grouped):
            doubtful.append(grouped["group"])
        elif match := grouped or _PLAIN.fullmatch(text):
            decimal_marks.add(match["decimal"] or "")
            group_marks.add(match.groupdict().get("group", ""))
    decimal_marks.discard("")
    # Three digits after the same mark in every number is a fixed count of decimals.
    if len(doubtful) == len(texts) and len(set(doubtful)) == 1:
        return set(doubtful), group_marks
    return decimal_marks or ({"."} if delimiter == "," else set()), group_marks
