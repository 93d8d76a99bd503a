"""The standard part of a point record, in formats 0 to 10. `points` is always N × record size bytes."""

from typing import Any

import numpy as np

from fewclick.core.arrays import Array
from fewclick.core.errors import InputError

MOST_LEGACY_CODE = 31
# The format of LAS 1.4 that has every field of each older one.
RAISED_FORMATS = {0: 6, 1: 6, 2: 7, 3: 7, 4: 9, 5: 10}
_SCAN_ANGLE_STEP_DEG = 0.006

_Fields = list[tuple[Any, ...]]
_START: _Fields = [("XYZ", "<i4", 3), ("intensity", "<u2"), ("returns", "u1"), ("flags", "u1")]
_TIME: _Fields = [("gps_time", "<f8")]
_RGB: _Fields = [("rgb", "<u2", 3)]
_NIR: _Fields = [("nir", "<u2")]
_WAVE: _Fields = [
    ("wavepacket_index", "u1"),
    ("wavepacket_offset", "<u8"),
    ("wavepacket_size", "<u4"),
    *((name, "<f4") for name in ("return_point_wave_location", "x_t", "y_t", "z_t")),
]
_LEGACY: _Fields = [*_START, ("scan_angle_rank", "i1"), ("user_data", "u1"), ("point_source_id", "<u2")]
_MODERN: _Fields = [
    *_START,
    ("classification", "u1"),
    ("user_data", "u1"),
    ("scan_angle", "<i2"),
    ("point_source_id", "<u2"),
    *_TIME,
]
LAYOUTS = (
    *(np.dtype(_LEGACY + more) for more in ([], _TIME, _RGB, _TIME + _RGB, _TIME + _WAVE, _TIME + _RGB + _WAVE)),
    *(np.dtype(_MODERN + more) for more in ([], _RGB, _RGB + _NIR, _WAVE, _RGB + _NIR + _WAVE)),
)

# The fields that share a byte, lowest bits first, and the bits in each.
_LEGACY_BITS = {
    "returns": {"return_number": 3, "number_of_returns": 3, "scan_direction_flag": 1, "edge_of_flight_line": 1},
    "flags": {"classification": 5, "synthetic": 1, "key_point": 1, "withheld": 1},
}
_MODERN_BITS = {
    "returns": {"return_number": 4, "number_of_returns": 4},
    "flags": {
        "synthetic": 1,
        "key_point": 1,
        "withheld": 1,
        "overlap": 1,
        "scanner_channel": 2,
        "scan_direction_flag": 1,
        "edge_of_flight_line": 1,
    },
}


def check_layout(point_format: int, point_size: int) -> None:
    if point_format >= len(LAYOUTS):
        raise InputError(f"point format {point_format} is unknown; formats 0 to 10 can be read")
    if point_size < LAYOUTS[point_format].itemsize:
        raise InputError(f"the header is damaged: {point_size} bytes cannot hold a point of format {point_format}")


def as_records(points: Array, point_format: int) -> Array:
    """A view of the standard part of each point, by name."""
    layout = LAYOUTS[point_format]
    return points[:, : layout.itemsize].view(layout)[:, 0]


def unpack(points: Array, point_format: int) -> dict[str, Array]:
    """Every standard field but the coordinates. Those that fill whole bytes are views of `points`."""
    records, fields = as_records(points, point_format), {}
    shared = _LEGACY_BITS if point_format in RAISED_FORMATS else _MODERN_BITS
    for name in (records.dtype.names or ())[1:]:
        if name not in shared:
            fields[name] = records[name]
            continue
        byte, shift = records[name].copy(), 0
        for part, width in shared[name].items():
            values = (byte >> shift) & (2**width - 1)
            fields[part] = values.view(bool) if width == 1 else values
            shift += width
    fields["classification"] = fields["classification"].copy()  # the one field that callers may edit and write
    return fields


def standard_names(point_format: int) -> list[str]:
    return list(unpack(np.empty((0, LAYOUTS[point_format].itemsize), np.uint8), point_format))


def pack(xyz: Array, fields: dict[str, Array], point_format: int) -> Array:
    """Points of a format from 6 to 10, at whole-number coordinates. What `fields` lacks is 0."""
    points = np.zeros((len(xyz), LAYOUTS[point_format].itemsize), np.uint8)
    records = as_records(points, point_format)
    records["XYZ"] = xyz
    for name in (records.dtype.names or ())[1:]:
        shift = 0
        for part, width in _MODERN_BITS.get(name, {}).items():
            if part in fields:
                records[name] |= fields[part].astype(np.uint8) << shift
            shift += width
        if name in fields and name not in _MODERN_BITS:
            records[name] = fields[name]
    return points


def raise_format(points: Array, point_format: int) -> Array:
    """The same points, extra bytes included, in `RAISED_FORMATS[point_format]`."""
    fields = unpack(points, point_format)
    fields["scan_angle"] = np.round(fields["scan_angle_rank"] / _SCAN_ANGLE_STEP_DEG)
    standard = pack(as_records(points, point_format)["XYZ"], fields, RAISED_FORMATS[point_format])
    return np.hstack([standard, points[:, LAYOUTS[point_format].itemsize :]])


def set_classes(points: Array, point_format: int, codes: Array) -> None:
    records = as_records(points, point_format)
    if point_format in RAISED_FORMATS:
        records["flags"] = (records["flags"] & (0xFF - MOST_LEGACY_CODE)) | codes
    else:
        records["classification"] = codes


def count_by_return(points: Array, point_format: int) -> Array:
    """The header's 15 counts, for a format from 6 to 10."""
    return np.bincount(as_records(points, point_format)["returns"] & 0x0F, minlength=16)[1:]
