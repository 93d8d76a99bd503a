"""Telling scans from the other files in a folder, where a suffix such as `.txt`, `.npy` or `.bin` does not."""

import logging
import os
import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from fewclick.core.errors import InputError
from fewclick.io.formats import kitti, npy, npz
from fewclick.io.formats.fields import CLASS_KEYS, key
from fewclick.io.formats.registry import FORMATS, LFS_POINTER
from fewclick.io.formats.text.layout import Layout, is_number
from fewclick.io.formats.text.scan import read_layout
from fewclick.io.formats.unnamed import UnclearColumnsError, name_columns

_log = logging.getLogger("fewclick")
_LEAST_POINTS = 100
_MOST_CLICKS_BYTES = 2**20
_CLICKS_NAME = re.compile(r"(?<![a-z])(clicks|picking|picked|questions)(?![a-z])", re.IGNORECASE)
_FIELD_NAME = re.compile(r"(^|[\W_])(colou?rs?|normals?|poses?|probabilities|logits)$", re.IGNORECASE)
SCAN_KEYS = ("scan", "file", "filename")


@dataclass(frozen=True)
class _Look:
    """A file that may hold points. One that is not `sure` is a scan if a sure one has the same `form`."""

    sure: bool
    form: Hashable = None


def scans_among(paths: Iterable[Path], *, however_small: bool = False) -> list[Path]:
    """Sorted. Hidden files are left out: macOS puts a `._tile.laz` beside each `tile.laz` on foreign disks."""
    known = sorted(p for p in paths if p.suffix.lower() in FORMATS and not p.name.startswith(".") and not p.is_dir())
    looks = {path: look for path in known if (look := _look_at(path))}
    forms = {(path.suffix.lower(), look.form) for path, look in looks.items() if look.sure}
    scans = [
        path for path, look in looks.items() if (path.suffix.lower(), look.form) in forms or however_small or not forms
    ]
    if others := sorted(looks.keys() - set(scans)):
        listed = ", ".join(map(str, others[:3])) + (f" and {len(others) - 3} more" if others[3:] else "")
        _log.info(f"Not taken for scans, unless named one by one: {listed}")
    return scans


def lists_clicks(layout: Layout) -> bool:
    """Whether each row names its scan, or its class in a word."""
    keys = list(map(key, layout.heading.names)) if layout.heading else []
    worded = {
        own for cells in layout.sample for own, cell in zip(keys, cells, strict=False) if cell and not is_number(cell)
    }
    return bool(worded & {*SCAN_KEYS, *CLASS_KEYS, "classname"}) or "guess" in keys or {"scan", "class"} <= set(keys)


def _look_at(path: Path) -> _Look | None:
    suffix = path.suffix.lower()
    looker = {".txt": _text, ".csv": _text, ".asc": _text, ".npy": _array, ".npz": _archive, ".bin": _sweep}.get(suffix)
    if looker is None:
        return None if suffix == ".label" else _Look(True)
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            if file.read(len(LFS_POINTER)) == LFS_POINTER:
                return _Look(True)
            file.seek(0)
            return looker(file, path)
    except InputError:
        return None
    except OSError:
        return _Look(True)  # so that reading it says what is wrong


def _text(file: BinaryIO, path: Path) -> _Look | None:
    layout, small = read_layout(file), file.seek(0, os.SEEK_END) < _MOST_CLICKS_BYTES
    if _CLICKS_NAME.search(path.stem) or not layout.sample or (small and lists_clicks(layout)):
        return None
    sure = len(layout.sample) >= _LEAST_POINTS
    if layout.heading:
        keys = tuple(map(key, layout.heading.names))
        rows = [cells for cells in layout.sample if sum(map(is_number, cells)) >= 3]
        return _Look(sure and not (small and set(keys) == {"x", "y", "z", "class"}), keys) if rows else None
    rows = [cells for cells in layout.sample if len(cells) == layout.width and all(map(is_number, cells))]
    if 2 * len(rows) < len(layout.sample):
        return None
    try:
        name_columns(list(np.array([[float(cell.replace(b",", b".")) for cell in cells] for cells in rows]).T))
    except UnclearColumnsError:
        sure = sure and not small
    return _Look(sure, layout.width)


def _array(file: BinaryIO, path: Path) -> _Look | None:
    shape, dtype = npy.read_header(file)
    grid = npy.grid_of(shape, dtype)
    if dtype.names:
        npy.cloud_of(path, npy.table_of(np.zeros(0, dtype)))
    elif _FIELD_NAME.search(path.stem) or shape[-1] > npy.MOST_PLAIN_COLUMNS:
        return None
    else:
        start = file.read(_LEAST_POINTS * shape[-1] * dtype.itemsize)
        rows = np.frombuffer(start, dtype, len(start) // dtype.itemsize // shape[-1] * shape[-1]).reshape(-1, shape[-1])
        if len(rows) > 3 and ((rows >= 0) & (rows <= 1)).all() and np.allclose(rows.sum(axis=1), 1, atol=0.01):
            return None  # each class's probability
    return _Look(bool(np.prod(grid) >= _LEAST_POINTS), dtype.names or shape[-1])


def _archive(file: BinaryIO, path: Path) -> _Look | None:
    try:
        return _Look(npz.count_points(file) >= _LEAST_POINTS)
    except npz.DamagedArchiveError:
        return _Look(False)


def _sweep(file: BinaryIO, path: Path) -> _Look | None:
    return _Look(len(kitti.sample_values(file)) >= 4 * _LEAST_POINTS)
