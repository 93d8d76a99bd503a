"""Reading and writing scans, whatever their format."""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fewclick.core.arrays import Array
from fewclick.core.axes import Axes, Up
from fewclick.core.classes import MOST_CODE
from fewclick.core.cloud import Cloud
from fewclick.core.prediction import Prediction
from fewclick.io.atomic import check_writable, replacing
from fewclick.io.columns import Columns, output_columns
from fewclick.io.finding import find_scans as find_scans
from fewclick.io.formats import FORMATS, format_of, naming, opened
from fewclick.io.las import scan as las
from fewclick.io.outputs import find_truths as find_truths
from fewclick.io.outputs import mirror_in as mirror_in
from fewclick.io.outputs import plan_outputs as plan_outputs

_log = logging.getLogger("fewclick")


def read(path: Path | str, *, units: str | None = None, up: Up = "z") -> Cloud:
    """Every point of a scan, with all that is needed to write it back unchanged.

    `units`, such as `ft` or `ft,m` (across, up), overrule the file's own.
    """
    path, axes = Path(path), Axes(units, up)
    with opened(path) as file:
        return format_of(path).read(file, path).measured_by(axes)


def write(
    path: Path | str,
    cloud: Cloud,
    prediction: Prediction | None = None,
    *,
    confidence: bool = False,
    probabilities: bool = False,
    fields: Mapping[str, Array] | None = None,
) -> None:
    """Writes `cloud` with the classes of `prediction`, and nothing else changed, in the format that `path` ends in.

    `confidence` adds `fewclick_confidence` and `fewclick_entropy`; `probabilities` adds `fewclick_p<code>`.
    `fields` are added too, in the place of any of the same names.
    """
    columns = output_columns(cloud, prediction, confidence=confidence, probabilities=probabilities)
    write_columns(Path(path), cloud, columns.with_fields(fields or {}, cloud))


def write_columns(path: Path, cloud: Cloud, columns: Columns) -> None:
    check_writable(path, [cloud.path] if cloud.path else [])
    scan_format = format_of(path)
    with replacing(path) as partial, partial.open("wb") as file, naming(path):
        scan_format.write(file, path, cloud, columns)
    _tell_losses(path, cloud)


def check_scan(path: Path | str) -> None:
    """Refuses a file that is missing, cut short or no scan at all, without reading its points."""
    with opened(path := Path(path)) as file:
        format_of(path).check(file, path)


def read_chunks(path: Path, *, units: str | None = None, up: Up = "z") -> Iterable[tuple[Cloud, int]]:
    """As few points at a time as the format allows, each cloud with its `source` and the number of its first point."""
    from fewclick.io.streams import open_stream  # which is built on this module

    if format_of(path) is las:
        return open_stream(path, Axes(units, up)).chunks()
    return [(read(path, units=units, up=up), 0)]


def describe(path: Path | str, *, units: str | None = None, up: Up = "z") -> dict[str, Any]:
    """What `fewclick info` prints. The bounds come from the points, since headers are often wrong."""
    path, points, counts = Path(path), 0, np.zeros(MOST_CODE + 1, np.int64)
    low, high = np.full(3, np.inf), np.full(3, -np.inf)
    for chunk, _ in read_chunks(path, units=units, up=up):
        points += len(chunk)
        finite = chunk.xyz if np.isfinite(chunk.xyz).all() else chunk.xyz[np.isfinite(chunk.xyz).all(axis=1)]
        for axis, values in enumerate(finite.T):
            low[axis], high[axis] = values.min(initial=low[axis]), values.max(initial=high[axis])
        counts += np.bincount(chunk.fields.get("classification", np.empty(0, np.uint8)), minlength=len(counts))
    return {
        "scan": str(path),
        "points": points,
        "min": low.tolist() if low[0] <= high[0] else None,
        "max": high.tolist() if low[0] <= high[0] else None,
        "fields": list(chunk.fields),
        **format_of(path).describe(chunk),
        "units_m": list(chunk.units_m),
        "up": chunk.up,
        "classes": {code: int(count) for code, count in enumerate(counts) if count},
    }


def _tell_losses(path: Path, cloud: Cloud) -> None:
    """What a change of format leaves behind."""
    if not cloud.path or cloud.source is None or cloud.path.suffix.lower() == path.suffix.lower():
        return
    old = FORMATS.get(cloud.path.suffix.lower())
    lost = list(getattr(cloud.source, "beyond_fields", ()))
    if old and old is not format_of(path) and (crs := old.describe(cloud)["crs"]):
        lost.append(f"coordinate system, {crs}" + "; state its units when you read it" * (cloud.units_m != (1, 1, 1)))
    if lost:
        _log.warning(f"{path}: written without the input's {', '.join(lost)}")
