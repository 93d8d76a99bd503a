"""From a LAS or LAZ file to a Cloud, and back."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from fewclick.core.arrays import Array
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.io.columns import Columns
from fewclick.io.las import compression, new_file
from fewclick.io.las.container import HEADER, Container, read_container
from fewclick.io.las.crs import WKT_BIT, Crs, read_crs, states_crs, with_wkt
from fewclick.io.las.extra_bytes import change_extras, read_extras
from fewclick.io.las.points import (
    MOST_LEGACY_CODE,
    RAISED_FORMATS,
    as_records,
    count_by_return,
    raise_format,
    set_classes,
    unpack,
)

_log = logging.getLogger("fewclick")
_COPC_INDEX = ((b"copc", 1), (b"copc", 1000))


@dataclass(frozen=True)
class _Source:
    container: Container
    points: Array
    crs: Crs


def check(file: BinaryIO, path: Path) -> None:
    with _naming(path):
        container = read_container(file)
        if container.compressed:
            compression.read_chunks(file, container)


def read(file: BinaryIO, path: Path) -> Cloud:
    with _naming(path):
        container = read_container(file)
        if container.compressed:
            points = compression.decompress(file, container)
        else:
            file.seek(int(container.header["points_start"]))
            points = np.fromfile(file, (np.uint8, (container.point_size,)), container.count)
    points.flags.writeable = False  # most fields are views of it, and it is what `write` gives back

    steps, xyz = as_records(points, container.point_format)["XYZ"], np.empty((len(points), 3))
    for axis in range(3):
        np.add(steps[:, axis] * container.header["scale"][axis], container.header["offset"][axis], out=xyz[:, axis])
    crs = read_crs(container)
    if crs == Crs() and states_crs(container):
        _log.warning(f"{path}: its coordinate system is not understood, so its units are taken to be metres")
    cloud = Cloud(xyz, path=path, units_m=crs.units_m(xyz), source=_Source(container, points, crs))
    # Not as keywords: an extra field may be called `source` or `path`.
    cloud.fields |= unpack(points, container.point_format)
    cloud.fields |= read_extras(container, points, taken={"rgb", *cloud.fields})
    return cloud


def describe(cloud: Cloud) -> dict[str, str | None]:
    assert isinstance(cloud.source, _Source)
    container = cloud.source.container
    kind = "COPC" if container.find(_COPC_INDEX[0]) else "LAZ" if container.compressed else "LAS"
    major, minor = container.header["version"]
    return {"format": f"{kind} {major}.{minor}, point format {container.point_format}", "crs": cloud.source.crs.name}


def write(file: BinaryIO, path: Path, cloud: Cloud, columns: Columns) -> None:
    with _naming(path):
        if isinstance(source := cloud.source, _Source):
            # COPC's index holds the positions of chunks, which compressing again moves.
            container, points = source.container.without(*_COPC_INDEX), source.points
            if len(points) != len(cloud):
                raise InputError(f"{cloud.name} was read with {len(points):,} points, and now has {len(cloud):,}")
            if container.point_format in RAISED_FORMATS and columns.codes.max(initial=0) > MOST_LEGACY_CODE:
                container, points = _raise_format(path, container, points, source.crs)
        else:
            container, points = new_file.build(cloud, columns.stale)
        container, points = change_extras(container, points, columns.stale, columns.added)
        set_classes(points, container.point_format, columns.codes)
    write_points = compression.write_compressed if path.suffix.lower() == ".laz" else compression.write_plain
    write_points(file, container, points)


def _raise_format(path: Path, container: Container, points: Array, crs: Crs) -> tuple[Container, Array]:
    old, new = container.point_format, RAISED_FORMATS[container.point_format]
    points = raise_format(points, old)
    _log.warning(
        f"{path}: point format {old} holds no class code above {MOST_LEGACY_CODE}, "
        f"so this is written as LAS 1.4 with point format {new}; every field is kept"
    )
    if converted := with_wkt(container, crs):  # the new formats ask for WKT in place of GeoTIFF keys
        container = converted
    else:
        _log.warning(f"{path}: the coordinate system stays as GeoTIFF keys, which some programs ignore in format {new}")
    if container.header["waveform_start"] and container.header["version"][1] == 3:
        container = container.with_waveforms_as_evlr()
    container = container.with_header(
        version=(1, 4),
        header_size=HEADER.itemsize,
        global_encoding=container.header["global_encoding"] | WKT_BIT,
        point_format=new,
        point_size=points.shape[1],
        legacy_count=0,
        legacy_count_by_return=0,
        count=len(points),
        count_by_return=count_by_return(points, new),
    )
    return container, points


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
