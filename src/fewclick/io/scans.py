"""Reading and writing scans, whatever their format."""

import logging
from collections.abc import Collection, Mapping
from pathlib import Path

from fewclick.core.arrays import Array
from fewclick.core.axes import Axes, Up
from fewclick.core.cloud import Cloud, is_las
from fewclick.core.prediction import Prediction
from fewclick.io.atomic import check_writable, naming, replacing
from fewclick.io.columns import Columns, output_columns
from fewclick.io.formats.fields import matching
from fewclick.io.formats.las import scan as las
from fewclick.io.formats.registry import FORMATS, format_of, opened

_log = logging.getLogger("fewclick")


def read(path: Path | str, *, units: str | None = None, up: Up = "z") -> Cloud:
    """Every point of a scan, with all that is needed to write it back unchanged.

    `units`, such as `ft` or `ft,m` (across, up), overrule the file's own.
    """
    path, axes = Path(path), Axes(units, up)
    with opened(path) as file:
        return format_of(path).read(file, path).measured_by(axes)


def read_fields(path: Path, only: Collection[str], axes: Axes) -> Cloud:
    """The points and those of the fields `only` that they have, where `*` stands for any letters. Not to write back.

    LAZ of point formats 6 to 10 is read several times faster so.
    """
    with opened(path) as file:
        cloud = las.read(file, path, only) if is_las(path) else format_of(path).read(file, path)
        cloud.fields, cloud.source = {name: cloud.fields[name] for name in matching(cloud.fields, only)}, None
        return cloud.measured_by(axes)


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
