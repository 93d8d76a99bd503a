"""Any folder of labelled scans."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np

from fewclick.core.axes import Axes
from fewclick.core.classes import code_after_merging
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.datasets.collection import SENSED, Entry, Part, subfolders
from fewclick.datasets.pointcept import is_prepared, read_prepared
from fewclick.io.finding import find_scans
from fewclick.io.footprints import stated_footprint
from fewclick.io.scans import read_fields

_FIELDS = ("classification", *SENSED)
_HELD_OUT_FOLDERS = "val", "validation", "test"
_HELD_OUT = slice(1, None, 4)


def find_labelled(folder: Path, merged: Mapping[int, int], axes: Axes) -> tuple[Part, Part]:
    """The scans to click and those to hold out: as its subfolders say, or else every fourth, from the second on."""
    inside = {own.name.lower(): own for own in subfolders(folder)}
    codes = np.array(code_after_merging(merged), np.uint8)

    def load(path: Path) -> Cloud:
        cloud = read_prepared(path).measured_by(axes) if path.is_dir() else read_fields(path, _FIELDS, axes)
        if "classification" not in cloud.fields:
            raise InputError(f"{path}: has no labels; expected a field such as classification or label")
        cloud.fields["classification"] = codes[cloud.fields["classification"]]
        return cloud

    def entries(home: Path) -> list[Entry]:
        paths = [own for own in subfolders(home) if is_prepared(own)] or _scans_in(home)
        return [
            Entry(path.relative_to(folder).as_posix(), partial(load, path), stated_footprint(path, axes))
            for path in paths
        ]

    if "train" in inside:
        other = next((inside[name] for name in _HELD_OUT_FOLDERS if name in inside), None)
        return Part("train", entries(inside["train"])), Part("held out", entries(other) if other else [])
    clicked = entries(folder)
    held_out = clicked[_HELD_OUT]
    del clicked[_HELD_OUT]
    return Part("train", clicked), Part("held out", held_out)


def _scans_in(folder: Path) -> list[Path]:
    try:
        return find_scans([folder])
    except InputError:
        raise InputError(f"{folder}: expected labelled scans here, or in the folders train and test") from None
