"""Where scans lie on the ground."""

from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fewclick.core.arrays import Floats
from fewclick.core.axes import Axes
from fewclick.core.cloud import Cloud, is_las
from fewclick.io.streams import LasStream, Source, Stream

_SAMPLE = 100_000
_STRAYS = 0.001


@dataclass(frozen=True)
class Footprint:
    """Corners in metres. Scans of equal `system` lie on one map."""

    system: Hashable
    low_m: Floats
    high_m: Floats
    points: int


def stated_footprint(source: Source, axes: Axes) -> Footprint | None:
    """Of a file with a projected CRS, by its header, which may be wrong."""
    if not (isinstance(source, Path) and is_las(source)):
        return None
    stream = LasStream(source, axes)
    crs, bounds = stream.head.crs, np.nan_to_num(stream.head.container.header["max_and_min"].T, posinf=0, neginf=0)
    if not (crs.projected and stream.points):
        return None
    corners_m = Cloud(bounds, path=source, units_m=crs.units_m(bounds)).measured_by(axes).in_metres()[:, :2]
    return Footprint((crs.name, crs.across, crs.up_m), corners_m.min(axis=0), corners_m.max(axis=0), stream.points)


def measured_footprint(stream: Stream, system: Hashable) -> Footprint | None:
    """By its points, without strays and missing returns."""
    stride = stream.points // _SAMPLE + 1
    xyz_m = np.vstack([chunk.in_metres(chunk.xyz[::stride]) for chunk, _ in stream.chunks()])
    if not len(xyz_m := xyz_m[np.isfinite(xyz_m).all(axis=1) & xyz_m.any(axis=1)]):
        return None
    low_m, high_m = np.quantile(xyz_m[:, :2], [_STRAYS, 1 - _STRAYS], axis=0, method="nearest")
    return Footprint(system, low_m, high_m, stream.points)
