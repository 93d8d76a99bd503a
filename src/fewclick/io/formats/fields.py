"""From the named columns of any format to a Cloud, and from a prediction back to the columns that change."""

import logging
import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import as_strided

from fewclick.core.arrays import Array, Floats, cached_rows
from fewclick.core.axes import Axes
from fewclick.core.classes import NO_CLASS
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.io.columns import Columns
from fewclick.io.limits import MOST_COLUMNS
from fewclick.io.tables import heading

_log = logging.getLogger("fewclick")

LABEL, SPARE_LABEL = "label", "fewclick_label"
CHANNELS = ("red", "green", "blue")
# What programs call each thing, best first, as `key` spells it.
_AXES = (
    ("x", "easting", "east", "positionx", "coordx", "points0", "longitude", "lon"),
    ("y", "northing", "north", "positiony", "coordy", "points1", "latitude", "lat"),
    ("z", "elevation", "height", "positionz", "coordz", "points2", "altitude", "alt", "elev"),
)
_CHANNEL_KEYS = [(name, name[0], f"diffuse{name}", f"color{name}", f"{name[0]}f") for name in CHANNELS]
_COLOUR = ("rgb", "color", "colors", "colour", "colours")
_LABELS = ("fewclicklabel", "label", "labels")
CLASS_KEYS = (*_LABELS, "classification", "class", "classes", "semantic", "semanticlabel", "segment")
_KNOWN = {
    "intensity": ("intensity", "intensities", "i", "reflectance", "remission", "reflectivity"),
    "nir": ("nir", "infrared", "nearinfrared"),
    "return_number": ("returnnumber",),
    "number_of_returns": ("numberofreturns",),
    "withheld": ("withheld",),
    "gps_time": ("gpstime",),
}
SIGNAL_KEYS = {own for keys in (*_CHANNEL_KEYS, *_KNOWN.values()) for own in keys}
_RESERVED = {"rgb", "classification", *_KNOWN}
_PREFIX = re.compile(r"^scalar_(?=.)", re.IGNORECASE)  # CloudCompare's mark of a field

Table = Mapping[str, Array]


@dataclass(frozen=True)
class Changes:
    """A column of `values` takes the place of the one of its name, or else follows the others."""

    dropped: frozenset[str]
    values: dict[str, Array]

    def added_to(self, names: Collection[str]) -> dict[str, Array]:
        return {name: values for name, values in self.values.items() if name not in names}

    def applied_to(self, table: Table) -> dict[str, Array]:
        return {name: values for name, values in table.items() if name not in self.dropped} | self.values


@dataclass(frozen=True)
class Origin:
    """Which columns of a file each field came from, the classes that it had, and the column that takes new ones."""

    count: int
    columns: dict[str, tuple[str, ...]]
    codes: Array | None
    label: str

    def changes(self, cloud: Cloud, columns: Columns) -> Changes:
        if len(cloud) != self.count:
            raise InputError(f"{cloud.name} was read with {self.count:,} points, and now has {len(cloud):,}")
        changed = columns.predicted or bool((columns.codes != (0 if self.codes is None else self.codes)).any())
        if changed and self.label == SPARE_LABEL and self.columns.get("classification") != (SPARE_LABEL,):
            _log.warning(
                f"{cloud.name}: its '{LABEL}' holds no class codes and is kept; the classes go in {SPARE_LABEL}"
            )
        values = ({self.label: columns.codes} if changed else {}) | columns.added
        stale = {column for field in columns.stale for column in self.columns.get(field, ())}
        return Changes(frozenset(stale - values.keys()), values)


@lru_cache(maxsize=2 * MOST_COLUMNS)
def key(name: str) -> str:
    return heading(_PREFIX.sub("", name))


def find(names: Iterable[str], keys: Sequence[str]) -> str | None:
    """The name with the best of these keys."""
    return min((name for name in names if key(name) in keys), key=lambda name: keys.index(key(name)), default=None)


def find_axes(names: Collection[str]) -> list[str]:
    found = [find(names, keys) for keys in _AXES]
    if missing := [axis for axis, name in zip("xyz", found, strict=True) if name is None]:
        raise InputError(f"no column is called {' or '.join(missing)}; there are {', '.join(names)[:200] or 'none'}")
    return [name for name in found if name is not None]


def matching(names: Iterable[str], patterns: Collection[str] | None) -> list[str]:
    """With no `patterns`, all."""
    return [name for name in names if patterns is None or any(fnmatchcase(name, own) for own in patterns)]


def distinct(names: Iterable[str]) -> list[str]:
    """A name that is used again gets a number."""
    seen: dict[str, None] = {}
    for at, name in enumerate(names):
        while name in seen:
            name = f"{name}_{at + 1}"
        seen[name] = None
    return list(seen)


def to_cloud(path: Path, table: Table, xyz: Floats | None = None, others: Iterable[str] = ()) -> tuple[Cloud, Origin]:
    """`xyz`, if given, holds the table's coordinates already. `others` names the columns that are not numbers."""
    flat = [name for name, values in table.items() if values.ndim == 1]
    axes = find_axes(flat)
    with np.errstate(invalid="ignore"):  # a signalling NaN
        cloud = Cloud(_positions([table[axis] for axis in axes]) if xyz is None else xyz, path=path)
    if key(axes[0]).startswith("lon"):
        cloud.measured_by(Axes("deg"))
    sources: dict[str, tuple[str, ...]] = {}
    channels = tuple(name for keys in _CHANNEL_KEYS if (name := find(flat, keys)))
    if colour := find((name for name, values in table.items() if values.shape[1:] == (3,)), _COLOUR):
        sources["rgb"] = (colour,)
    elif len(channels) == 3:
        sources["rgb"] = channels
    sources |= {field: (name,) for field, keys in _KNOWN.items() if (name := find(flat, keys))}
    codes, label = None, SPARE_LABEL if find([*table, *others], _LABELS) else LABEL
    for name in filter(None, (find(flat, [own]) for own in CLASS_KEYS)):
        if (codes := as_codes(table[name])) is not None:
            sources["classification"], label = (name,), name if key(name) in _LABELS else label
            break
    used = {*axes, *(name for names in sources.values() for name in names)}
    for name in table:
        if name not in used:
            field = _PREFIX.sub("", name)
            while field in sources or field in _RESERVED:
                field = f"extra_{field}"
            sources[field] = (name,)
    for field, names in sources.items():
        values = table[names[0]] if len(names) == 1 else _stacked([table[name] for name in names])
        cloud.fields[field] = values.astype(values.dtype.newbyteorder("="), copy=False).view()
        cloud.fields[field].flags.writeable = False  # `write` takes all but the classes from the file
    if codes is not None:
        cloud.fields["classification"] = codes.copy()
    return cloud, Origin(len(cloud), sources, codes, label)


def _positions(axes: list[Array]) -> Floats:
    xyz = np.empty((len(axes[0]), 3))
    for rows in cached_rows(len(xyz)):
        for at, values in enumerate(axes):
            xyz[rows, at] = values[rows]
    return xyz


def _stacked(columns: list[Array]) -> Array:
    """With no copy where they lie side by side in the same rows."""
    first = columns[0]
    if all(map(lies_after, columns[1:], columns)) and all(values.dtype == first.dtype for values in columns):
        return as_strided(first, (len(first), len(columns)), (first.strides[0], first.itemsize))
    return np.stack(columns, axis=1)


def lies_after(values: Array, before: Array) -> bool:
    """Whether each value follows its fellow in memory, in rows that hold them both."""
    in_rows = values.strides == before.strides >= (before.itemsize + values.itemsize,)
    return in_rows and before.ctypes.data + before.itemsize == values.ctypes.data


def as_codes(values: Array) -> Array | None:
    """None if these are no class codes. Negative and missing ones become `NO_CLASS`."""
    if values.dtype == np.uint8:
        return values
    with np.errstate(invalid="ignore"):
        codes, labelled = values.astype(np.uint8), values >= 0
        if (labelled & (codes != values)).any():
            return None
        codes[~labelled] = NO_CLASS
    return codes


def to_fields(cloud: Cloud, columns: Columns) -> dict[str, Array]:
    """All but the coordinates, under names that any format holds, for a file that the cloud did not come from."""
    kept = {name: values for name, values in cloud.fields.items() if name not in {"classification", *columns.stale}}
    classified, fields = columns.predicted or "classification" in cloud.fields, list[tuple[str, Array]]()
    for name, values in (kept | columns.added).items():
        if values.dtype.kind not in "biuf":
            raise InputError(f"field '{name}' is {values.dtype}, and only numbers can be written")
        name = re.sub(r"[^\w.()%]+", "_", name).strip("_") or "unnamed"
        fields.append((f"extra_{name}" if classified and key(name) in _LABELS else name, values))
    fields += [(LABEL, columns.codes)] * classified
    return dict(zip(distinct(name for name, _ in fields), (values for _, values in fields), strict=True))


def to_table(cloud: Cloud, columns: Columns) -> dict[str, Array]:
    """The coordinates and `to_fields`, with one number a point in each column."""
    fields, table = to_fields(cloud, columns), list(zip("xyz", cloud.xyz.T, strict=True))
    if "rgb" in fields:
        table += zip(CHANNELS, fields.pop("rgb").T, strict=True)
    for name, values in fields.items():
        parts = values.reshape(len(values), math.prod(values.shape[1:])).T
        table += [(name, values)] if values.ndim == 1 else [(f"{name}_{at}", part) for at, part in enumerate(parts)]
    plain: dict[str, type] = {"b1": np.uint8, "f2": np.float32, "f16": np.float64}
    arrays = (values.astype(plain.get(values.dtype.str[1:], values.dtype), copy=False) for _, values in table)
    return dict(zip(distinct(name for name, _ in table), arrays, strict=True))


def with_8_bit_colour(table: dict[str, Array]) -> dict[str, Array]:
    """Colour as bytes, which is all that most viewers show, where that loses nothing."""
    names = [name for name in CHANNELS if name in table and table[name].dtype.kind in "iu"]
    for step in (1, 257) if len(names) == 3 else ():
        colour = {name: (table[name] // np.uint16(step)).astype(np.uint8) for name in names}
        if all((colour[name] * np.uint16(step) == table[name]).all() for name in names):
            return table | colour
    return table
