"""A LAS 1.4 file for points that did not come from one."""

import logging
import time
from collections.abc import Collection

import numpy as np

from fewclick.core.arrays import Array, finite_rows
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.io.formats.las.container import Container, new_container
from fewclick.io.formats.las.crs import WKT_BIT
from fewclick.io.formats.las.extra_bytes import change_extras
from fewclick.io.formats.las.points import count_by_return, pack, standard_names, unpack

_log = logging.getLogger("fewclick")
_STEP_M = 1e-4
_MOST_STEPS = 2e9
_FULL_SCALE = 65535
_BRIGHTNESS = ("rgb", "intensity", "nir")


def build(cloud: Cloud, dropped: Collection[str]) -> tuple[Container, Array]:
    """Fields that LAS has no place for become extra bytes. The classes are left at 0."""
    fields = {name: values for name, values in cloud.fields.items() if name not in {"classification", *dropped}}
    point_format = 6 if "rgb" not in fields else 8 if "nir" in fields else 7
    ones = np.ones(len(cloud), np.uint8)
    standard: dict[str, Array] = {"return_number": ones, "number_of_returns": ones}
    for name in standard_names(point_format):
        if name in fields:
            values = fields.pop(name)
            if values.dtype.kind not in "biuf" or (values.ndim != 1 and name != "rgb"):
                raise InputError(f"field '{name}' is {values.dtype} {values.shape}, not one number for each point")
            standard[name] = _as_16_bits(name, values) if name in _BRIGHTNESS else values

    finite = finite_rows(cloud.xyz)
    placed = cloud.xyz[finite] if finite.any() else np.zeros((1, 3))
    low, high = placed.min(axis=0), placed.max(axis=0)
    offset = np.round(low / 2 + high / 2)
    finest = np.floor(np.log10(_STEP_M / np.array(cloud.units_m)))
    scale = 10 ** np.maximum(finest, np.ceil(np.log10((high - offset + 1) / _MOST_STEPS)))
    if not finite.all():
        _log.warning(
            f"{cloud.name}: LAS cannot hold the {(~finite).sum():,} points without a position; marked withheld"
        )
        standard["withheld"] = np.logical_or(standard.get("withheld", False), ~finite)
    with np.errstate(invalid="ignore"):
        points = pack(np.where(finite[:, None], np.round((cloud.xyz - offset) / scale), 0), standard, point_format)
    for name, stored in unpack(points, point_format).items():
        if name in standard and not np.array_equal(stored, standard[name], equal_nan=True):
            raise InputError(f"field '{name}' has values that the LAS field of that name cannot hold")

    today = time.gmtime()
    container = new_container(point_format, points).with_header(
        global_encoding=WKT_BIT,
        system=b"OTHER",
        software=b"fewclick",
        day_and_year=(today.tm_yday, today.tm_year),
        scale=scale,
        offset=offset,
        max_and_min=(np.round((np.stack([high, low]) - offset) / scale) * scale + offset).T,
        count_by_return=count_by_return(points, point_format),
    )
    return change_extras(container, points, (), fields)


def _as_16_bits(name: str, values: Array) -> Array:
    """Whole numbers that fit are kept; fractions from 0 to 1 fill the range."""
    numbers = np.nan_to_num(values.astype(np.float64), posinf=0, neginf=0)
    low, high = numbers.min(initial=0), numbers.max(initial=0)
    if low < 0 or high > _FULL_SCALE:
        _log.warning(f"{name} from {low:g} to {high:g} is stretched over LAS's range, 0 to {_FULL_SCALE}")
        numbers = (numbers - low) / (high - low) * _FULL_SCALE
    elif high <= 1 and values.dtype.kind == "f":
        numbers = numbers * _FULL_SCALE
    return np.round(numbers)
