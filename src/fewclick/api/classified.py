"""What a scan that is already classified says of its points: their classes, and perhaps their probabilities."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np

from fewclick.api.sources import Source, load
from fewclick.core.arrays import Floats, Ints
from fewclick.core.axes import Axes, Up
from fewclick.core.classes import MOST_CODE, Classes, every_class
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.core.prediction import check_probabilities
from fewclick.io.scans import read, read_fields

CLASS_FIELDS = ("classification", "withheld", "fewclick_*")
_PROBABILITY = re.compile(r"fewclick_p(0|[1-9]\d{0,2})")


def measured(source: Source | str, units: str | None, up: Up, only: Collection[str] | None = None) -> Cloud:
    """`units` and `up` are for files; a cloud has its own. A file is read faster with `only` some fields."""
    if not isinstance(source, Path | str):
        return load(source)
    return read(source, units=units, up=up) if only is None else read_fields(Path(source), only, Axes(units, up))


def path_of(source: Source) -> Path:
    return source if isinstance(source, Path) else source.path or Path("the scan")


def classification(cloud: Cloud) -> Ints:
    if "classification" not in cloud.fields:
        raise InputError(f"{cloud.name}: has no classification")
    return cloud.fields["classification"]


def without(classes: Classes, excluded: Collection[str | int]) -> Classes:
    dropped = {word: classes.find(str(word)) for word in excluded}
    if unknown := [word for word in dropped if dropped[word] is None]:
        known = "; give --classes, or its code" if classes == every_class() else f" among {', '.join(classes.names)}"
        raise InputError(f"there is no class '{unknown[0]}' to exclude{known}")
    if not (kept := classes.select(at for at in range(len(classes)) if at not in dropped.values())):
        raise InputError("every class is excluded")
    return kept


def probability_codes(cloud: Cloud) -> list[int]:
    """The classes that have a field `fewclick_p<code>`."""
    codes = (int(match[1]) for match in map(_PROBABILITY.fullmatch, cloud.fields) if match)
    return sorted(code for code in codes if code <= MOST_CODE)


def stated_probabilities(cloud: Cloud, codes: Collection[int]) -> Floats:
    """Points × codes. Zero for a code that has no field."""
    table = np.zeros((len(cloud), len(codes)), np.float32)
    for column, code in enumerate(codes):
        table[:, column] = cloud.fields.get(f"fewclick_p{code}", 0)
    return checked_probabilities(table, cloud.name)


def checked_probabilities(table: Floats, source: str) -> Floats:
    """Rows that hold a NaN become zeros, in place: such a point was not predicted."""
    table[np.isnan(table.sum(axis=1))] = 0
    check_probabilities(table, source)
    return table
