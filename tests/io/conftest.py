"""LAS files built and taken apart with `struct` alone, so that nothing here shares a mistake with the reader."""

import logging
import struct
from types import SimpleNamespace

import laspy
import numpy as np
import pytest

from fewclick.core.classes import Classes
from fewclick.core.prediction import Prediction

POINT_SIZES = (20, 28, 26, 34, 57, 63, 30, 36, 38, 59, 67)
LASZIP = (b"laszip encoded", 22204)


def record(user, number, data, length="H"):
    return struct.pack(f"<H16sH{length}32s", 0xAABB, user, number, len(data), b"d\xe9crit\0junk") + data


def descriptor(name, kind, options=0, scale=0.0, offset=0.0):
    return struct.pack("<2xBB32s76xd16xd16x32s", kind, options, name, scale, offset, b"the user's \xe9")


def build(path, minor=4, point_format=6, count=50, extra=0, vlrs=(), evlrs=(), wkt_bit=False, waves=b"", y=5.4e6):
    """Random bytes in every field of every point, and something odd wherever the format leaves room."""
    size = POINT_SIZES[point_format] + extra
    points = np.random.default_rng(point_format).integers(0, 256, (count, size), np.uint8).tobytes()
    header_size = (227, 227, 227, 235, 375)[minor] + 3
    records = b"".join(record(*vlr) for vlr in [(b"someone\0junk", 7, b"\xff\0\1"), *vlrs])
    start = header_size + len(records) + 2
    header = struct.pack("<4sHH16sBB", b"LASF", 9, 1 + 16 * wkt_bit, bytes(range(16)), 1, minor)
    header += struct.pack("<32s32sHH", "Géomètre".encode("latin-1"), "Søft\0junk".encode(), 400, 0)
    header += struct.pack("<HIIBH", header_size, start, len(vlrs) + 1, point_format, size)
    header += struct.pack("<6I", count if point_format < 6 else 0, 1, 2, 3, 4, 5)
    header += struct.pack("<12d", 1e-3, 1e-12, 1e-2, 5e5, y, -3, 1, 2, 3, 4, 5, 6)  # the bounds are wrong
    end, waves = start + len(points), waves and record(b"LASF_Spec", 65535, waves, "Q")
    if minor >= 3:
        header += struct.pack("<Q", end if waves else 0)
    if minor >= 4:
        header += struct.pack("<QI16Q", end if evlrs or waves else 0, len(evlrs) + bool(waves), count, *range(15))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(
        header + b"usr" + records + b"\xdd\xcc" + points + waves + b"".join(record(*e, "Q") for e in evlrs)
    )
    return path


def parse(path):
    """`vlrs` and `evlrs` are lists of (key, whole record); compressed points are unpacked by LASzip."""
    data = path.read_bytes()
    header_size, start, vlr_count, point_format, size, count = struct.unpack_from("<HIIBHI", data, 94)
    waves, evlr_start, evlr_count = struct.unpack_from("<Q", data, 227)[0] if data[25] >= 3 else 0, 0, 0
    if data[25] >= 4:
        evlr_start, evlr_count, count = struct.unpack_from("<QIQ", data, 235)

    def records(at, how_many, layout):
        found = []
        for _ in range(how_many):
            user, number, length = struct.unpack_from(layout, data, at)
            end = at + struct.calcsize(layout) + length
            found.append(((user.split(b"\0")[0], number), data[at:end]))
            at = end
        return found, at

    vlrs, at = records(header_size, vlr_count, "<2x16sHH32x")
    points = bytearray(data[start : start + count * size])
    if point_format & 0x80:
        import laszip

        points = bytearray(count * size)
        with path.open("rb") as file:
            laszip.LasUnZipper(file).decompress_into(points)
    positions = [
        *range(96, 107),
        *(range(227, 235) if data[25] >= 3 else ()),
        *(range(235, 247) if data[25] >= 4 else ()),
    ]
    return SimpleNamespace(
        header=bytes(0 if at in positions else byte for at, byte in enumerate(data[:header_size])),
        point_format=point_format & 0x3F,
        vlrs=[vlr for vlr in vlrs if vlr[0] != LASZIP],
        gap=data[at:start],
        points=np.frombuffer(points, np.uint8).reshape(count, size),
        waves=data[waves : waves + 100] if waves else b"",
        evlrs=records(evlr_start, evlr_count, "<2x16sHQ32x")[0],
    )


def assert_only_classes_changed(before, after, codes):
    before, after = parse(before), parse(after)
    expected = before.points.copy()
    if before.point_format < 6:
        expected[:, 15] = expected[:, 15] // 32 * 32 + codes
    else:
        expected[:, 16] = codes
    np.testing.assert_array_equal(after.points, expected)
    for part in ("header", "point_format", "gap", "waves"):
        assert getattr(after, part) == getattr(before, part), part
    for part in ("vlrs", "evlrs"):
        assert getattr(after, part) == [record for record in getattr(before, part) if record[0][0] != b"copc"], part


def geo_keys(keys):
    entries = [number for key, value in keys.items() for number in (key, 0, 1, value)]
    return b"LASF_Projection", 34735, struct.pack(f"<{4 + len(entries)}H", 1, 1, 0, len(keys), *entries)


@pytest.fixture(scope="session")
def las():
    return SimpleNamespace(
        build=build,
        parse=parse,
        descriptor=descriptor,
        geo_keys=geo_keys,
        assert_only_classes_changed=assert_only_classes_changed,
    )


@pytest.fixture(scope="session")
def predict():
    def predict(cloud, codes=(2, 6, 31)):
        probabilities = np.random.default_rng(0).dirichlet(np.ones(len(codes)), len(cloud))
        classes = Classes(codes, tuple(map(str, codes)))
        return Prediction(classes, probabilities, np.arange(len(cloud)), np.zeros(len(cloud), np.uint8))

    return predict


@pytest.fixture(scope="session")
def laz_bytes(tmp_path_factory):
    """A LAZ 1.2 file of 1,000 points from another writer."""
    scan = laspy.create(point_format=3, file_version="1.2")
    scan.x, scan.y, scan.z = np.random.default_rng(0).uniform(0, 100, (3, 1000))
    path = tmp_path_factory.mktemp("laz") / "scan.laz"
    scan.write(path)
    return path.read_bytes()


@pytest.fixture
def told(caplog, monkeypatch):
    """All that the user has been told so far."""
    monkeypatch.setattr(logging.getLogger("fewclick"), "propagate", True)
    caplog.set_level(logging.INFO, "fewclick")
    return lambda: caplog.text
