"""From a text file to a Cloud, and back."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from fewclick.core.arrays import Array
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.io.columns import Columns
from fewclick.io.formats.fields import LABEL, SIGNAL_KEYS, Origin, find_axes, key, to_cloud, to_table, with_8_bit_colour
from fewclick.io.formats.text.layout import Layout, as_bytewise_text, find_layout, is_number
from fewclick.io.formats.unnamed import UnclearColumnsError, mention_replaced_label, name_columns, needs_names
from fewclick.io.limits import MOST_HEADER_BYTES

if TYPE_CHECKING:
    from fewclick.io.formats.ascii.rows import Style

_log = logging.getLogger("fewclick")
_PTS_COLUMNS = ("x", "y", "z", "intensity", "red", "green", "blue")
_DELIMITER_NAMES = {" ": "spaces", "\t": "tabs", ",": "commas", ";": "semicolons", "|": "bars"}


@dataclass(frozen=True)
class _Source:
    """`table` holds those of the columns `names` that are numbers."""

    suffix: str
    data: bytes
    layout: Layout
    style: "Style"
    names: list[str]
    table: dict[str, Array]
    origin: Origin

    @property
    def beyond_fields(self) -> list[str]:
        return [f"text column '{name}'" for name in self.names if name not in self.table]


def read_layout(file: BinaryIO) -> Layout:
    return find_layout(as_bytewise_text(file.read(MOST_HEADER_BYTES)))


def check(file: BinaryIO, path: Path) -> None:
    read_layout(file)


def read(file: BinaryIO, path: Path) -> Cloud:
    from fewclick.io.formats.ascii.rows import Style, read_rows

    check(file, path)
    file.seek(0)
    layout = find_layout(data := as_bytewise_text(file.read()))
    axes, repeated, strict = [0, 1, 2], b"", []
    if heading := layout.heading:
        axes = [heading.names.index(axis) for axis in find_axes(heading.names)]
        repeated = data[heading.spans[0][0] : heading.spans[2][1]]
        first = zip(heading.names, layout.sample[0] if layout.sample else [], strict=False)
        strict = [at for at, (name, cell) in enumerate(first) if key(name) in SIGNAL_KEYS and is_number(cell)]
    elif layout.sample and not any(is_number(cells[0]) for cells in layout.sample if cells):
        raise _ask_for_names("its first column holds text")
    style = Style(layout.delimiter, layout.gap, layout.mark, repeated, layout.has_counts)
    rows = read_rows(
        np.frombuffer(data, np.uint8), layout.start, style, [None] * layout.width, axes, strict=axes + strict
    )
    if rows.counted > len(rows.xyz):
        raise InputError(
            f"the file is cut short, or its count is wrong: it has {len(rows.xyz):,} of {rows.counted:,} points"
        )
    names = heading.names if heading else _guess_names(rows.columns, path)
    table = rows.named(names)
    cloud, origin = to_cloud(path, table, rows.xyz, names)
    cloud.source = _Source(path.suffix.lower(), data, layout, style, names, table, origin)
    return cloud


def describe(cloud: Cloud) -> dict[str, str | None]:
    source = cloud.source
    assert isinstance(source, _Source)
    guess = "" if source.layout.heading else f", taken to be {' '.join(source.names)}"
    return {"format": f"text, separated by {_DELIMITER_NAMES[source.layout.gap]}{guess}", "crs": None}


def write(file: BinaryIO, path: Path, cloud: Cloud, columns: Columns) -> None:
    from fewclick.io.formats.ascii.rows import splice_rows

    if not isinstance(source := cloud.source, _Source) or source.suffix != path.suffix.lower():
        _write_new(file, path, cloud, columns)
        return
    data, layout, changes = source.data, source.layout, source.origin.changes(cloud, columns)
    if heading := layout.heading:
        file.write(heading.rewritten(data, changes.dropped, list(changes.added_to(source.names))))
        file.write(data[heading.spans[-1][1] : layout.start])
    else:
        mention_replaced_label(path, source.table, changes)
        file.write(data[: layout.start])
        if needs_names(table := changes.applied_to(source.table), pts=source.suffix == ".pts"):
            ending = re.compile(rb"\r?\n|\r").search(data, layout.start)
            file.write(_naming_line(table, layout.gap, source.suffix) + (ending[0] if ending else b"\n"))
    splice_rows(file, np.frombuffer(data, np.uint8), layout.start, source.style, source.names, changes)


def _guess_names(columns: list[Array | None], path: Path) -> list[str]:
    numbers = [column for column in columns if column is not None]
    if len(numbers) < len(columns):
        raise _ask_for_names(f"column {[own is None for own in columns].index(True) + 1} holds text")
    try:
        return name_columns(numbers, pts=path.suffix.lower() == ".pts")
    except UnclearColumnsError as error:
        raise _ask_for_names(str(error)) from None


def _ask_for_names(cause: str) -> InputError:
    return InputError(
        f"{cause}; add a first line that names each column, with x, y and z, "
        "and any of intensity, red, green, blue and label, and other names for the rest"
    )


def _naming_line(table: dict[str, Array], gap: str, suffix: str) -> bytes:
    """Outside CSV it is a comment, which programs that expect no names skip."""
    return (("" if suffix == ".csv" else "# ") + gap.join(table)).encode()


def _write_new(file: BinaryIO, path: Path, cloud: Cloud, columns: Columns) -> None:
    from fewclick.io.formats.ascii.rows import Style, write_rows

    table, suffix = with_8_bit_colour(to_table(cloud, columns)), path.suffix.lower()
    if suffix == ".pts":
        kept = {name: table[name] for name in (*_PTS_COLUMNS, *columns.added, LABEL) if name in table}
        if lost := [name for name in table if name not in kept]:
            _log.warning(f"{path}: PTS has no place for {', '.join(lost)}; write .txt or .ply to keep them")
        table = kept
    gap = "," if suffix == ".csv" else " "
    if suffix == ".csv" or (not len(cloud) and suffix != ".pts") or needs_names(table, pts=suffix == ".pts"):
        file.write(_naming_line(table, gap, suffix) + b"\n")
    if suffix == ".pts":
        file.write(b"%d\n" % len(cloud))
    write_rows(file, table, Style(gap=gap))
