"""KITTI's `.bin` of float32 rows, nuScenes' with a fifth column, and SemanticKITTI's `.label` of classes."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from fewclick.core.arrays import Array
from fewclick.core.classes import MOST_CODE
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.io.atomic import check_writable, naming_os_errors, replacing
from fewclick.io.columns import Columns
from fewclick.io.formats.fields import LABEL, Origin, to_cloud
from fewclick.io.formats.unnamed import all_whole
from fewclick.io.limits import check_size

_log = logging.getLogger("fewclick")
_COLUMNS = ("x", "y", "z", "intensity", "ring")
_OTHER_WIDTHS = (3, 5, 6, 7)
_SAMPLE_VALUES = 40_000
_MOST_ROUNDING_M = 1e-3
# SemanticKITTI's moving things whose codes pass 255, as the same things at rest: on rails, bus, truck, other vehicle.
_AT_REST = {256: 16, 257: 13, 258: 18, 259: 20}


@dataclass(frozen=True)
class _Source:
    """`labels` has the class in its low 16 bits and the instance above them. `files` are all that were read."""

    rows: Array
    labels: Array | None
    origin: Origin
    files: list[Path]


def partner(path: Path) -> Path | None:
    """The `.label` of a `.bin`, or the reverse: beside it, or in the neighbouring folder as in SemanticKITTI."""
    is_sweep = path.suffix.lower() == ".bin"
    suffix, folder, own = (".label", "labels", "velodyne") if is_sweep else (".bin", "velodyne", None)
    places, parent = [path.with_suffix(suffix)], Path(os.path.normpath(path.absolute())).parent
    if own in (None, parent.name):
        places.append(parent.parent / folder / places[0].name)
    return next((place for place in places if place.is_file()), None)


def sample_values(file: BinaryIO) -> Array:
    """The first values of a file that holds plausible float32 numbers."""
    start = file.read(4 * _SAMPLE_VALUES)
    if start.startswith(b"CCB"):
        raise InputError("this is CloudCompare's own format; save it from there as LAZ or PLY")
    values = np.frombuffer(start, "<f4", len(start) // 4)
    with np.errstate(invalid="ignore"):
        sizes = np.abs(values[np.isfinite(values) & (values != 0)])
        if len(sizes) and np.mean((sizes > 1e9) | (sizes < 1e-20)) > 0.02:
            raise InputError("this is not a KITTI sweep, which is float32 x, y, z and intensity")
        return values.astype(np.float64)


def check(file: BinaryIO, path: Path) -> None:
    if path.suffix.lower() == ".bin":
        _width(file)
    elif not partner(path):
        raise InputError(f"it holds no positions, and there is no {path.stem}.bin beside it or in ../velodyne")


def read(file: BinaryIO, path: Path) -> Cloud:
    check(file, path)
    other = partner(path)
    sweep_path, label_path = (path, other) if path.suffix.lower() == ".bin" else (other or path, path)
    with naming_os_errors(sweep_path, "cannot be read"), sweep_path.open("rb") as sweep:
        width = _width(sweep)
        sweep.seek(0)
        rows = np.fromfile(sweep, "<f4").reshape(-1, width)
    table, labels = dict(zip(_COLUMNS, rows.T, strict=False)), None
    if label_path:
        labels = _read_labels(label_path, len(rows))
        table |= {LABEL: _codes_in(labels, label_path), "instance": (labels >> 16).astype(np.uint16)}
    cloud, origin = to_cloud(path, table)
    cloud.source = _Source(rows, labels, origin, [path, *filter(None, [other])])
    return cloud


def describe(cloud: Cloud) -> dict[str, str | None]:
    source = cloud.source
    assert isinstance(source, _Source)
    kind = "KITTI, 4 columns" if source.rows.shape[1] == 4 else "nuScenes, 5 columns"
    return {"format": kind + "".join(f", with {other}" for other in source.files[1:]), "crs": None}


def write(file: BinaryIO, path: Path, cloud: Cloud, columns: Columns) -> None:
    """A `.bin` gets its `.label` beside it, which is in place before the `.bin` appears."""
    if columns.added:
        raise InputError(f"KITTI files have no place for {', '.join(columns.added)}; write .ply or .pcd")
    source = cloud.source if isinstance(cloud.source, _Source) else None
    old = source.labels if source else None
    if source and not source.origin.changes(cloud, columns).values:
        labels = old
    elif columns.predicted or "classification" in cloud.fields:
        labels = (columns.codes.astype("<u4") | (0 if old is None else old >> 16 << 16)).astype("<u4")
    else:
        labels = None
    blank, beside = np.zeros(len(cloud), "<u4"), path.with_suffix(".label")
    check_writable(path, source.files if source else [])
    if path.suffix.lower() == ".label":
        file.write((blank if labels is None else labels).data)
        return
    file.write((source.rows if source else _new_rows(path, cloud)).tobytes())
    file.flush()
    if labels is not None or beside.exists():  # one left from before would be read as this sweep's
        check_writable(beside, source.files if source else [])
        with replacing(beside) as partial:
            partial.write_bytes((blank if labels is None else labels).data)


def _width(file: BinaryIO) -> int:
    values, size = sample_values(file), file.seek(0, os.SEEK_END)
    check_size(size // 16, 4)
    width = _width_shown(values, size)
    if size % (4 * width):
        raise InputError(f"the file is cut short: {size:,} bytes are no whole number of points of {width} float32")
    return width


def _width_shown(values: Array, size: int) -> int:
    """There is no header, so the values must show it: a wrong width mixes coordinates into every column."""
    fourth, fifth, finite = (own[np.isfinite(own)] for own in (values[3::4], values[4::5], values))
    fractions = ((fourth >= 0) & (fourth <= 1)).all()
    if fractions and ((finite < 0) | (finite > 1)).any():
        return 4
    has_rings = len(fifth) > 1 and all_whole(fifth, most=255) and not all_whole(np.abs(finite))
    if has_rings and not (values[3::5] < 0).any():
        return 5
    rival = min((_unlikeness(finite, own) for own in _OTHER_WIDTHS if size % (4 * own) == 0), default=np.inf)
    margin = 1.1 if fractions or all_whole(fourth) else 0.9
    if (fourth < 0).any() or (len(finite) > 8 and _unlikeness(finite, 4) > margin * rival):
        raise InputError(
            "its values are neither KITTI's x, y, z, intensity nor nuScenes' x, y, z, intensity, ring; "
            "save it as .npy or .pcd, which say how many columns there are"
        )
    return 4


def _unlikeness(values: Array, width: int) -> float:
    """How much each value differs from the one above it, if rows have this width."""
    return float(np.abs(np.arcsinh(values[width:]) - np.arcsinh(values[:-width])).sum() / max(len(values) - width, 1))


def _read_labels(path: Path, count: int) -> Array:
    with naming_os_errors(path, "cannot be read"):
        if (size := path.stat().st_size) != 4 * count:
            raise InputError(f"{path} has {size:,} bytes, but the labels of {count:,} points need {4 * count:,}")
        return np.fromfile(path, "<u4")


def _codes_in(labels: Array, path: Path) -> Array:
    codes = labels & 0xFFFF
    for moving, at_rest in _AT_REST.items():
        codes[codes == moving] = at_rest
    if codes.max(initial=0) > MOST_CODE:
        raise InputError(f"{path} has the class {codes.max()}, and codes run from 0 to {MOST_CODE}")
    return codes.astype(np.uint8)


def _new_rows(path: Path, cloud: Cloud) -> Array:
    rows, finite = np.zeros((len(cloud), 4), "<f4"), np.isfinite(cloud.xyz)
    with np.errstate(over="ignore", invalid="ignore"):
        rows[:, :3] = cloud.xyz
        moved_m = (np.abs(rows[:, :3] - cloud.xyz) * cloud.units_m).max(where=finite, initial=0)
    if moved_m > _MOST_ROUNDING_M:
        raise InputError(f"KITTI's float32 would move points by up to {moved_m:.3g} m; write .ply or .laz")
    if "intensity" in cloud.fields:
        intensity = np.nan_to_num(cloud.fields["intensity"].astype(np.float64), posinf=0, neginf=0)
        low, high = intensity.min(initial=0), intensity.max(initial=1)
        if (low, high) != (0, 1):
            _log.warning(f"{path}: intensity from {low:g} to {high:g} is scaled to KITTI's range, 0 to 1")
        rows[:, 3] = (intensity - low) / (high - low)
    if lost := [name for name in cloud.fields if name not in ("intensity", "classification")]:
        _log.warning(f"{path}: KITTI files have no place for {', '.join(lost)}; write .ply or .pcd to keep them")
    return rows
