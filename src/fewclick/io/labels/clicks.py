"""The clicks file, `scan,x,y,z,class`, and the way to the other forms that labels come in."""

from collections.abc import Iterable
from pathlib import Path

from fewclick.core.classes import Classes
from fewclick.core.errors import InputError
from fewclick.core.labels import Labels, Question
from fewclick.io.labels.classes import read_classes
from fewclick.io.labels.clouds import is_labelled_cloud, read_class_folder, read_labelled_cloud
from fewclick.io.labels.numbers import read_numbers
from fewclick.io.labels.picks import read_picks
from fewclick.io.tables import NoHeaderError, read_table, write_table
from fewclick.io.telling import SCAN_KEYS

_REQUIRED = {
    "x": ("x", "easting"),
    "y": ("y", "northing"),
    "z": ("z", "elevation", "height"),
    "class": ("class", "classification", "classname", "label", "scalarlabel", "scalarclassification"),
}
_OPTIONAL = {"scan": SCAN_KEYS}


def read_labels(path: Path | str, classes: Classes | Path | str | None = None) -> Labels:
    """A clicks file, a list of picked points, a labelled cloud, or a folder with one cloud for each class.

    `classes` is a classes file or its content; without it, they are inferred.
    """
    if isinstance(classes, Path | str):
        classes = read_classes(classes)
    if (path := Path(path)).is_dir():
        return read_class_folder(path, classes)
    if is_labelled_cloud(path):
        return read_labelled_cloud(path, classes)
    try:
        return _read_clicks(path, classes)
    except NoHeaderError:
        if picks := read_picks(path, classes):
            return picks
        if is_labelled_cloud(path, however_small=True):
            return read_labelled_cloud(path, classes)
        raise


def _read_clicks(path: Path, classes: Classes | None) -> Labels:
    """The rows that have a class."""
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


def write_questions(path: Path | str, questions: Iterable[Question]) -> None:
    write_table(path, [*_OPTIONAL, *_REQUIRED, "guess"], [[own.scan, *own.xyz, "", own.guess] for own in questions])


def check_answers_kept(path: Path, labels: Labels) -> None:
    """Refuses to replace a file that is no list of questions, or whose answers are not among `labels` yet."""
    if not path.is_file() or not path.stat().st_size:
        return
    try:
        table = read_table(path, _REQUIRED, _OPTIONAL)
    except InputError:
        raise InputError(f"{path}: exists and is not a list of questions; remove it, or choose another name") from None
    rows = [row for row in table.rows if row.cells["class"]]
    for row, xyz in zip(rows, read_numbers(table, rows, "xyz"), strict=True):
        if not (abs(labels.xyz - xyz).max(axis=1) <= 1e-7).any():
            raise table.error(row, f"this answer is not in {labels.source}; add it there, or choose another name")
