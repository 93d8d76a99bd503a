"""All of a LAS file but its points: the header, the variable-length records, and the bytes between them."""

import io
import struct
from dataclasses import dataclass, replace
from typing import Any, BinaryIO

import numpy as np

from fewclick.core.arrays import Array
from fewclick.core.errors import InputError
from fewclick.io.formats.las.points import check_layout

# LAS 1.4's header. Those of earlier versions are its first 227 or 235 bytes.
HEADER = np.dtype(
    [
        ("signature", "S4"),
        ("source_id", "<u2"),
        ("global_encoding", "<u2"),
        ("project_id", "V16"),
        ("version", "u1", 2),
        ("system", "S32"),
        ("software", "S32"),
        ("day_and_year", "<u2", 2),
        ("header_size", "<u2"),
        ("points_start", "<u4"),
        ("vlr_count", "<u4"),
        ("point_format", "u1"),
        ("point_size", "<u2"),
        ("legacy_count", "<u4"),
        ("legacy_count_by_return", "<u4", 5),
        ("scale", "<f8", 3),
        ("offset", "<f8", 3),
        ("max_and_min", "<f8", (3, 2)),
        ("waveform_start", "<u8"),
        ("evlr_start", "<u8"),
        ("evlr_count", "<u4"),
        ("count", "<u8"),
        ("count_by_return", "<u8", 15),
    ]
)
COMPRESSED = 0x80
_FORMAT_BITS = 0x3F
_HEADER_SIZES = (227, 227, 227, 235, 375, 375)  # by minor version; what LAS 1.5 adds is kept as `after_header`
_VLR, _EVLR = struct.Struct("<2s16sHH32s"), struct.Struct("<2s16sHQ32s")
_WAVEFORMS = (b"LASF_Spec", 65535)

Key = tuple[bytes, int]


@dataclass(frozen=True)
class Record:
    """A variable-length record (VLR), or an extended one (EVLR), which follows the points."""

    user: bytes
    number: int
    data: bytes
    description: bytes = b""
    reserved: bytes = b""

    @property
    def key(self) -> Key:
        return self.user.partition(b"\0")[0], self.number

    def pack(self, layout: struct.Struct) -> bytes:
        return layout.pack(self.reserved, self.user, self.number, len(self.data), self.description) + self.data


@dataclass(frozen=True)
class Container:
    """The parts in file order. The points lie between `before_points` and `after_points`.

    `header` is one `HEADER`, never changed in place. Its positions, and `points_end`, are as they were read.
    """

    header: Array
    after_header: bytes = b""
    vlrs: tuple[Record, ...] = ()
    before_points: bytes = b""
    after_points: bytes = b""
    evlrs: tuple[Record, ...] = ()
    after_evlrs: bytes = b""
    points_end: int = 0

    @property
    def point_format(self) -> int:
        return int(self.header["point_format"]) & _FORMAT_BITS

    @property
    def point_size(self) -> int:
        return int(self.header["point_size"])

    @property
    def count(self) -> int:
        return int(self.header["count"]) or int(self.header["legacy_count"])

    @property
    def compressed(self) -> bool:
        return int(self.header["point_format"]) > _FORMAT_BITS

    def find(self, key: Key) -> list[bytes]:
        return [record.data for record in self.vlrs + self.evlrs if record.key == key]

    def with_header(self, **values: Any) -> "Container":
        header = self.header.copy()
        for name, value in values.items():
            header[name] = value
        return replace(self, header=header)

    def without(self, *keys: Key) -> "Container":
        vlrs, evlrs = (tuple(r for r in records if r.key not in keys) for records in (self.vlrs, self.evlrs))
        return replace(self, vlrs=vlrs, evlrs=evlrs)

    def with_record(self, key: Key, data: bytes, description: bytes) -> "Container":
        """With one VLR of this key: in the place, and with the description, of the first that there was."""
        if len(data) > np.iinfo(np.uint16).max:
            raise InputError(f"the record '{description.decode()}' needs {len(data):,} bytes, more than LAS allows")
        at = next((at for at, record in enumerate(self.vlrs) if record.key == key), len(self.vlrs))
        record = replace(self.vlrs[at], data=data) if at < len(self.vlrs) else Record(*key, data, description)
        rest = self.without(key)
        return replace(rest, vlrs=(*rest.vlrs[:at], record, *rest.vlrs[at:]))

    def with_waveforms_as_evlr(self) -> "Container":
        """LAS 1.3 keeps waveforms in a record after the points, which LAS 1.4 counts among its EVLRs."""
        tail, at = io.BytesIO(self.after_points), int(self.header["waveform_start"]) - self.points_end
        if at < 0:
            return self
        before, evlrs = (
            tail.read(min(at, len(self.after_points))),
            _read_records(tail, _EVLR, 1, len(self.after_points)),
        )
        return replace(self, after_points=before, evlrs=evlrs, after_evlrs=tail.read()) if evlrs else self


def new_container(point_format: int, points: Array) -> Container:
    """The least LAS 1.4 file that holds these points."""
    return Container(np.zeros((), HEADER)).with_header(
        signature=b"LASF",
        version=(1, 4),
        header_size=HEADER.itemsize,
        point_format=point_format,
        point_size=points.shape[1],
        scale=1,
        count=len(points),
    )


def read_container(file: BinaryIO) -> Container:
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    header, after_header = _read_header(file, size)
    start = int(header["points_start"])
    vlrs = _read_records(file, _VLR, int(header["vlr_count"]), start)
    if vlrs is None:
        raise InputError(f"the header is damaged: its {header['vlr_count']} VLRs do not fit before the points")
    container = Container(header, after_header, vlrs, file.read(start - file.tell()))
    check_layout(container.point_format, container.point_size)

    evlr_start = int(header["evlr_start"]) if header["evlr_count"] else size
    if not start <= evlr_start <= size:
        raise InputError(f"the file is cut short or damaged: it has {size:,} bytes, and EVLRs at byte {evlr_start:,}")
    if container.compressed:
        waveform_start = int(header["waveform_start"])
        end = waveform_start if start < waveform_start < evlr_start else evlr_start
    elif (end := start + container.count * container.point_size) > evlr_start:
        room = (evlr_start - start) // container.point_size
        raise InputError(f"the file is cut short: its header claims {container.count:,} points, but it holds {room:,}")
    file.seek(end)
    after_points = file.read(evlr_start - end)
    evlrs = _read_records(file, _EVLR, int(header["evlr_count"]), size)
    if evlrs is None:
        raise InputError(f"the file is cut short: its {header['evlr_count']} EVLRs do not fit after the points")
    return replace(container, after_points=after_points, evlrs=evlrs, after_evlrs=file.read(), points_end=end)


def write_front(file: BinaryIO, container: Container) -> None:
    """Writes all that comes before the points, with room for the header."""
    file.writelines([bytes(_header_size(container.header)), container.after_header])
    file.writelines([*(record.pack(_VLR) for record in container.vlrs), container.before_points])


def write_back(file: BinaryIO, container: Container) -> None:
    """Writes all that follows the points, and then the header, with the positions that the parts now have."""
    old, size, moved = container.header, _header_size(container.header), {}
    if 0 < container.points_end <= old["waveform_start"]:
        moved["waveform_start"] = int(old["waveform_start"]) - container.points_end + file.tell()
    file.write(container.after_points)
    if container.evlrs or old["evlr_count"]:
        moved["evlr_start"] = file.tell() if container.evlrs else 0
    for record in container.evlrs:
        if record.key == _WAVEFORMS and old["waveform_start"]:
            moved["waveform_start"] = file.tell()
        file.write(record.pack(_EVLR))
    file.write(container.after_evlrs)
    vlrs = sum(_VLR.size + len(record.data) for record in container.vlrs)
    new = container.with_header(
        header_size=size + len(container.after_header),
        points_start=size + len(container.after_header) + vlrs + len(container.before_points),
        vlr_count=len(container.vlrs),
        evlr_count=len(container.evlrs),
        **moved,
    )
    file.seek(0)
    file.write(new.header.tobytes()[:size])


def _header_size(header: Array) -> int:
    """How much of `HEADER` this file has. Some LAS 1.3 files have the shorter header of 1.2."""
    return min(_HEADER_SIZES[int(header["version"][1])], int(header["header_size"]))


def _read_header(file: BinaryIO, size: int) -> tuple[Array, bytes]:
    def parse(raw: bytes) -> Array:
        return np.frombuffer(raw.ljust(HEADER.itemsize, b"\0"), HEADER).reshape(())

    raw = file.read(HEADER.itemsize)
    header = parse(raw)
    major, minor = header["version"]
    if not raw.startswith(b"LASF"):
        raise InputError("not a LAS or LAZ file: it does not begin with 'LASF'")
    if size < max(_HEADER_SIZES[0], int(header["points_start"])):
        raise InputError(f"the file is cut short: it ends after {size:,} bytes, before its first point")
    if major != 1 or minor >= len(_HEADER_SIZES):
        raise InputError(f"LAS version {major}.{minor} is unknown; versions 1.0 to 1.5 can be read")
    if not _HEADER_SIZES[0] <= header["header_size"] <= header["points_start"]:
        raise InputError(f"the header is damaged: it gives its own size as {header['header_size']} bytes")
    if not (np.isfinite([header["scale"], header["offset"]]).all() and header["scale"].all()):
        raise InputError(f"the header is damaged: its scale is {header['scale']} and its offset {header['offset']}")
    known = _header_size(header)
    file.seek(known)
    return parse(raw[:known]), file.read(int(header["header_size"]) - known)


def _read_records(file: BinaryIO, layout: struct.Struct, count: int, end: int) -> tuple[Record, ...] | None:
    """None if they would run past `end`."""
    records = []
    for _ in range(count):
        if file.tell() + layout.size > end:
            return None
        reserved, user, number, length, description = layout.unpack(file.read(layout.size))
        if file.tell() + length > end:
            return None
        records.append(Record(user, number, file.read(length), description, reserved))
    return tuple(records)
