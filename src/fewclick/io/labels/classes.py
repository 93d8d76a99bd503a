"""The classes file: `code,name[,colour]`."""

import re
from pathlib import Path

from fewclick.core.classes import MOST_CODE, Classes, as_code
from fewclick.core.errors import InputError
from fewclick.io.tables import read_table, write_table

_REQUIRED = {"code": ("code", "classcode", "id"), "name": ("name", "classname", "class", "label")}
_OPTIONAL = {"colour": ("colour", "color")}
_COLOUR = re.compile(r"#?([0-9a-f]{6})|#([0-9a-f]{3})")


def read_classes(path: Path | str) -> Classes:
    table, classes = read_table(path, _REQUIRED, _OPTIONAL), Classes((), ())
    for row in table.rows:
        code, name, colour = as_code(row.cells["code"]), row.cells["name"], row.cells["colour"]
        if code is None:
            raise table.error(row, f"code is '{row.cells['code']}', not a whole number from 0 to {MOST_CODE}")
        if not name:
            raise table.error(row, f"code {code} has no name")
        if digits := _COLOUR.fullmatch(colour.lower()):
            colour = "#" + (digits[1] or "".join(2 * digit for digit in digits[2]))
        elif colour:
            raise table.error(row, f"colour is '{colour}'; write it as #rrggbb, such as #8b5a2b")
        try:  # row by row, so that a clash is reported where it arises
            classes = Classes((*classes.codes, code), (*classes.names, name), (*classes.colours, colour))
        except InputError as error:
            raise table.error(row, str(error)) from None
    if not classes:
        raise InputError(f"{path}: there are no classes under the header")
    return classes


def write_classes(path: Path | str, classes: Classes) -> None:
    columns = {"code": classes.codes, "name": classes.names} | (
        {"colour": classes.colours} if any(classes.colours) else {}
    )
    write_table(path, list(columns), zip(*columns.values(), strict=True))
