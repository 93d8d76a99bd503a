"""From a LAS or LAZ file to a Cloud, and back."""

import logging
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from fewclick.core.arrays import Array, Floats, cached_rows
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.io.atomic import naming
from fewclick.io.columns import Columns
from fewclick.io.formats.fields import matching
from fewclick.io.formats.las import compression, new_file
from fewclick.io.formats.las.container import HEADER, Container, read_container
from fewclick.io.formats.las.crs import WKT_BIT, Crs, read_crs, states_crs, with_wkt
from fewclick.io.formats.las.extra_bytes import change_extras, read_extras
from fewclick.io.formats.las.points import (
    MOST_LEGACY_CODE,
    RAISED_FORMATS,
    as_records,
    count_by_return,
    raise_format,
    set_classes,
    unpack,
)
from fewclick.io.limits import MOST_POINTS

_log = logging.getLogger("fewclick")
_COPC_INDEX = ((b"copc", 1), (b"copc", 1000))


@dataclass(frozen=True)
class Head:
    """All of a file but its points."""

    container: Container
    crs: Crs


@dataclass(frozen=True)
class _Source:
    head: Head
    points: Array


def check(file: BinaryIO, path: Path) -> None:
    _checked_container(file, path)


def read_head(file: BinaryIO, path: Path) -> Head:
    container = _checked_container(file, path)
    return Head(container, read_crs(container))


def _checked_container(file: BinaryIO, path: Path) -> Container:
    with naming(path):
        container = read_container(file)
        if container.compressed:
            compression.chunk_table(file, container)
        if container.count > MOST_POINTS:
            raise InputError(f"has {container.count:,} points, and a file may have {MOST_POINTS:,}; cut it into tiles")
    return container


def read(file: BinaryIO, path: Path, only: Collection[str] | None = None) -> Cloud:
    (cloud,) = read_blocks(file, path, read_head(file, path), MOST_POINTS, only=only)
    return cloud


def read_blocks(
    file: BinaryIO, path: Path, head: Head, most: int, warn: bool = True, only: Collection[str] | None = None
) -> Iterator[Cloud]:
    """Clouds of `most` points, the last with the rest. With `only` some fields, they have no source to write back."""
    container, units_m = head.container, None
    if warn and head.crs == Crs() and states_crs(container):
        _log.warning(f"{path}: its coordinate system is not understood, so its units are taken to be metres")
    with naming(path):
        names = matching(_fields(container, np.empty((0, container.point_size), np.uint8)), only)
        for points in compression.read_points(file, container, most, None if only is None else names):
            points.flags.writeable = False  # most fields are views of it, and it is what `write` gives back
            xyz, fields = _positions(container, points), _fields(container, points)
            units_m = units_m or head.crs.units_m(xyz)
            cloud = Cloud(xyz, path=path, units_m=units_m, source=_Source(head, points) if only is None else None)
            cloud.fields = {name: fields[name] for name in names}  # not as keywords: one may be called `path`
            yield cloud


def _positions(container: Container, points: Array) -> Floats:
    steps, xyz = as_records(points, container.point_format)["XYZ"], np.empty((len(points), 3))
    for rows in cached_rows(len(points)):
        for axis, (scale, offset) in enumerate(zip(container.header["scale"], container.header["offset"], strict=True)):
            np.add(steps[rows, axis] * scale, offset, out=xyz[rows, axis])
    return xyz


def _fields(container: Container, points: Array) -> dict[str, Array]:
    fields = unpack(points, container.point_format)
    return fields | read_extras(container, points, taken={"rgb", *fields})


def describe(cloud: Cloud) -> dict[str, str | None]:
    assert isinstance(cloud.source, _Source)
    container, crs = cloud.source.head.container, cloud.source.head.crs
    kind = "COPC" if container.find(_COPC_INDEX[0]) else "LAZ" if container.compressed else "LAS"
    major, minor = container.header["version"]
    return {"format": f"{kind} {major}.{minor}, point format {container.point_format}", "crs": crs.name}


def write(file: BinaryIO, path: Path, cloud: Cloud, columns: Columns) -> None:
    with naming(path):
        if not isinstance(source := cloud.source, _Source):
            container, points = new_file.build(cloud, columns.stale)
            cloud = Cloud(cloud.xyz, source=_Source(Head(container, Crs()), points))
        elif len(source.points) != len(cloud):
            raise InputError(f"{cloud.name} was read with {len(source.points):,} points, and now has {len(cloud):,}")
    write_blocks(file, path, [(cloud, columns)], int(columns.codes.max(initial=0)))


def write_blocks(file: BinaryIO, path: Path, blocks: Iterable[tuple[Cloud, Columns]], highest_code: int) -> None:
    """The clouds of `read_blocks`, whose size must be a multiple of `compression.CHUNK_POINTS`."""
    write_points = compression.write_compressed if path.suffix.lower() == ".laz" else compression.write_plain
    write_points(file, _changed(path, blocks, highest_code))


def _changed(path: Path, blocks: Iterable[tuple[Cloud, Columns]], highest_code: int) -> compression.Blocks:
    container = None
    for cloud, columns in blocks:
        assert isinstance(cloud.source, _Source)
        head, points = cloud.source.head, cloud.source.points
        raised = head.container.point_format in RAISED_FORMATS and highest_code > MOST_LEGACY_CODE
        with naming(path):
            if container is None:
                container = head.container.without(*_COPC_INDEX)  # it holds the positions of chunks, which now move
                container = _raise_format(path, container, head.crs) if raised else container
            if raised:
                points = raise_format(points, head.container.point_format)
                counts = container.header["count_by_return"] + count_by_return(points, container.point_format)
                container = container.with_header(point_size=points.shape[1], count_by_return=counts)
            final, points = change_extras(container, points, columns.stale, columns.added)
        set_classes(points, final.point_format, columns.codes)
        yield final, points


def _raise_format(path: Path, container: Container, crs: Crs) -> Container:
    old, new = container.point_format, RAISED_FORMATS[container.point_format]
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
    return container.with_header(
        version=(1, 4),
        header_size=HEADER.itemsize,
        global_encoding=container.header["global_encoding"] | WKT_BIT,
        point_format=new,
        legacy_count=0,
        legacy_count_by_return=0,
        count=container.count,
        count_by_return=0,
    )
