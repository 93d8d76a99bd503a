"""The clicks file: `scan,x,y,z,class`."""

from pathlib import Path

from fewclick.core.classes import Classes
from fewclick.core.errors import InputError
from fewclick.core.labels import Labels
from fewclick.io.classes import read_classes
from fewclick.io.numbers import read_numbers
from fewclick.io.tables import read_table, write_table

_REQUIRED = {
    "x": ("x", "easting"),
    "y": ("y", "northing"),
    "z": ("z", "elevation", "height"),
    "class": ("class", "classification", "classname", "label"),
}
_OPTIONAL = {"scan": ("scan", "file", "filename")}


def read_labels(path: Path | str, classes: Classes | Path | str | None = None) -> Labels:
    """The rows that have a class. `classes` is a classes file or its content; without it, they are inferred."""
    if isinstance(classes, Path | str):
        classes = read_classes(classes)
    table = read_table(path, _REQUIRED, _OPTIONAL)
    # A row that has lost a cell is not an open question: its class has slid under another heading.
    read_numbers(table, [row for row in table.rows if row.short and not row.cells["class"]], "xyz")
    rows = [row for row in table.rows if row.cells["class"]]
    if not rows:
        raise InputError(f"{path}: no row has a class; fill in the column 'class'")
    return Labels(
        read_numbers(table, rows, "xyz"),
        [row.cells["class"] for row in rows],
        scans=[row.cells["scan"] for row in rows],
        classes=classes,
        source=str(path),
        rows=[row.line for row in rows],
    )


def write_labels(path: Path | str, labels: Labels) -> None:
    clicks = zip(labels.scans, labels.xyz.tolist(), labels.indices, strict=True)
    write_table(path, [*_OPTIONAL, *_REQUIRED], [[scan, *xyz, labels.classes.names[i]] for scan, xyz, i in clicks])
