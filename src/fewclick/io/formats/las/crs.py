"""The coordinate system of a LAS file, from its WKT or its GeoTIFF keys, and the units that follow from it."""

import math
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from fewclick.core.arrays import Floats
from fewclick.core.axes import Units, metres_per_angle
from fewclick.io.formats.las.container import Container

if TYPE_CHECKING:
    import pyproj

WKT_BIT = 16
_WKT_KEY = (b"LASF_Projection", 2112)
_LIBLAS_WKT_KEY = (b"liblas", 2112)
_GEO_KEYS, _GEO_DOUBLES, _GEO_TEXT = ((b"LASF_Projection", number) for number in (34735, 34736, 34737))

# GeoTIFF's keys, and two values of `_MODEL`.
_MODEL, _CITATION, _GEOGRAPHIC_CRS, _PROJECTED_CRS, _PROJECTED_CITATION = 1024, 1026, 2048, 3072, 3073
_LINEAR_UNIT, _LINEAR_UNIT_M, _VERTICAL_CRS, _VERTICAL_UNIT = 3076, 3077, 4096, 4099
_PROJECTED, _GEOGRAPHIC = 1, 2


@dataclass(frozen=True)
class Crs:
    """`across` is the unit of x and y, in radians if `geographic` and else in metres. None means not stated.

    `wkt` is the same system as text, where it can be had in the same units.
    """

    name: str | None = None
    wkt: str | None = None
    geographic: bool = False
    across: float | None = None
    up_m: float | None = None
    projected: bool = False

    def units_m(self, xyz: Floats) -> Units | None:
        if self.geographic:
            # With no latitude, these are projected points of whose system only the datum was recorded.
            east, north = metres_per_angle(xyz, self.across or math.radians(1)) or (1.0, 1.0)
            return east, north, self.up_m or 1.0
        across = self.across or 1.0
        return (across, across, self.up_m or across) if self.across or self.up_m else None


def states_crs(container: Container) -> bool:
    return bool(container.find(_GEO_KEYS)) or any("[" in text for text in _wkt_texts(container))


def read_crs(container: Container) -> Crs:
    """A file may have both forms. The header says which rules, and the other fills its gaps."""
    wkt, keys = _from_wkt(container), _from_keys(container)
    first, second = (wkt, keys) if container.header["global_encoding"] & WKT_BIT else (keys, wkt)
    plan = first if first.across else second
    agreed = first.wkt or (second.wkt if _agree(first.across, second.across) else None)
    up_m = first.up_m or second.up_m
    return Crs(first.name or second.name, agreed, plan.geographic, plan.across, up_m, plan.projected)


def with_wkt(container: Container, crs: Crs) -> Container | None:
    """The container with a WKT record, its own if it has one. None if its system cannot be put that way."""
    if not states_crs(container) or any(b"[" in data for data in container.find(_WKT_KEY)):
        return container
    return container.with_record(_WKT_KEY, crs.wkt.encode() + b"\0", b"Coordinate system") if crs.wkt else None


def _agree(unit: float | None, other: float | None) -> bool:
    return unit is None or other is None or math.isclose(unit, other, rel_tol=1e-7)


def _wkt_texts(container: Container) -> list[str]:
    records = container.find(_WKT_KEY) + container.find(_LIBLAS_WKT_KEY)
    return [data.partition(b"\0")[0].decode(errors="replace") for data in records]


@lru_cache(maxsize=16)  # every file of a tile set has the same
def _parse(text: str) -> "pyproj.CRS | None":
    import pyproj

    with suppress(pyproj.exceptions.CRSError):
        return pyproj.CRS(text)
    return None


def _summarise(system: "pyproj.CRS | None", wkt: str | None = None) -> Crs:
    if system is None:
        return Crs()
    units = {axis.direction in ("up", "down"): axis.unit_conversion_factor for axis in system.axis_info}
    return Crs(system.name, wkt, system.is_geographic, units.get(False), units.get(True), system.is_projected)


def _from_wkt(container: Container) -> Crs:
    parsed = (_summarise(system, text) for text in _wkt_texts(container) if "[" in text and (system := _parse(text)))
    return next(parsed, Crs())


def _from_keys(container: Container) -> Crs:
    keys, citation = _read_keys(container)
    if not keys:
        return Crs()
    import pyproj

    projected = keys.get(_MODEL) == _PROJECTED or bool(keys.get(_PROJECTED_CRS))
    plan, height = (
        _parse(f"EPSG:{keys[key]:.0f}") if key in keys else None
        for key in (_PROJECTED_CRS if projected else _GEOGRAPHIC_CRS, _VERTICAL_CRS)
    )
    height = height if height and height.is_vertical else None
    coded, coded_up_m = _summarise(plan), _summarise(height).up_m
    geographic = coded.geographic if plan else not projected and keys.get(_MODEL) == _GEOGRAPHIC
    # A unit key overrules the unit of the coded system: state planes in feet are often written that way.
    lengths = {int(u.code): u.conv_factor for u in pyproj.get_units_map("EPSG", "linear").values()}
    linear = lengths.get(int(keys.get(_LINEAR_UNIT, 0))) or keys.get(_LINEAR_UNIT_M)
    across = (coded.across or math.radians(1)) if geographic else linear or coded.across
    up_m = lengths.get(int(keys.get(_VERTICAL_UNIT, 0))) or coded_up_m
    wkt = None
    if plan and _agree(across, coded.across):
        with suppress(pyproj.exceptions.CRSError):
            both = height is not None and _agree(up_m, coded_up_m)
            whole = pyproj.crs.CompoundCRS(f"{plan.name} + {height.name}", [plan, height]) if both and height else plan
            wkt = whole.to_wkt("WKT1_GDAL")
    return Crs(coded.name or citation, wkt, geographic, across, up_m, coded.projected or projected)


def _read_keys(container: Container) -> tuple[dict[int, float], str | None]:
    """The keys that are positive numbers, and the name that the file gives its system."""
    directory, doubles, text = (next(iter(container.find(key)), b"") for key in (_GEO_KEYS, _GEO_DOUBLES, _GEO_TEXT))
    numbers = np.frombuffer(doubles, "<f8", len(doubles) // 8).tolist()
    keys, texts = {}, {}
    for key, place, length, value in np.frombuffer(directory, ("<u2", 4), len(directory) // 8)[1:].tolist():
        if place == 0:
            keys[key] = value
        elif place == _GEO_DOUBLES[1] and value < len(numbers):
            keys[key] = numbers[value]
        elif place == _GEO_TEXT[1]:
            texts[key] = text[value : value + length].decode(errors="replace").partition("|")[0].strip("\0 ")
    citation = texts.get(_CITATION) or texts.get(_PROJECTED_CITATION) or None
    return {key: value for key, value in keys.items() if 0 < value < math.inf}, citation
