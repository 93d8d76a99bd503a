import json
import struct
from pathlib import Path

import laspy
import numpy as np
import pyproj
import pytest

from fewclick.core.axes import Axes
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.io.describing import describe
from fewclick.io.scans import check_scan, read, read_fields, write

SAMPLES = Path(__file__).parents[3] / "shared" / "data" / "formats"
VERSIONS = [(0, 0), (0, 1), (1, 1), (2, 2), (2, 3), (3, 4), (3, 5), *((4, number) for number in range(11))]
EXTRA_BYTES = (b"LASF_Spec", 4)


def assert_fields_as_laspy_reads_them(cloud, scan):
    np.testing.assert_array_equal(cloud.xyz, scan.xyz)
    for name in set(scan.point_format.dimension_names) - set("XYZ"):
        colours = ("red", "green", "blue")
        ours = cloud.fields["rgb"][:, colours.index(name)] if name in colours else cloud.fields[name]
        np.testing.assert_array_equal(ours, np.asarray(scan[name]), name)


@pytest.mark.parametrize("suffix", [".las", ".LAZ"])
@pytest.mark.parametrize(("minor", "point_format"), VERSIONS)
def test_only_the_classes_change(tmp_path, las, predict, minor, point_format, suffix):
    waves = bytes(range(99)) if point_format in (4, 5, 9, 10) else b""
    evlrs = [(b"late", 1, b"\xfe" * 70_000)] if minor == 4 else []
    source = las.build(tmp_path / "in.las", minor, point_format, extra=3, evlrs=evlrs, waves=waves)
    cloud, out = read(source), tmp_path / f"côte d'or{suffix}"
    assert_fields_as_laspy_reads_them(cloud, laspy.read(source))
    write(out, cloud, predict(cloud))
    las.assert_only_classes_changed(source, out, predict(cloud).codes)

    again = read(out)
    again.fields["classification"] = cloud.fields["classification"]
    write(tmp_path / "back.las", again)
    assert (tmp_path / "back.las").read_bytes() == source.read_bytes()


@pytest.mark.parametrize("point_format", [0, 4, 6, 9])
@pytest.mark.parametrize("count", [0, 1, 50_001])
def test_any_number_of_points_survives_compression(tmp_path, las, predict, point_format, count):
    cloud = read(las.build(tmp_path / "in.las", 4, point_format, count))
    write(tmp_path / "out.laz", cloud, predict(cloud), confidence=True)
    np.testing.assert_array_equal(read(tmp_path / "out.laz").xyz, cloud.xyz)
    np.testing.assert_array_equal(laspy.read(tmp_path / "out.laz").classification, predict(cloud).codes)


@pytest.mark.parametrize("name", sorted(path.name for path in SAMPLES.glob("las/*")))
def test_samples_from_other_programs(tmp_path, las, predict, name):
    source, expected = SAMPLES / "las" / name, json.loads((SAMPLES / "expected.json").read_text())[f"las/{name}"]
    check_scan(source)
    found, cloud = describe(source), read(source)
    assert [found[key] for key in ("points", "min", "max")] == [expected[key] for key in ("points", "min", "max")]
    write(tmp_path / name, cloud, predict(cloud))
    las.assert_only_classes_changed(source, tmp_path / name, predict(cloud).codes)
    assert_fields_as_laspy_reads_them(read(tmp_path / name), laspy.read(tmp_path / name))

    write(tmp_path / name, cloud, predict(cloud, (2, 200)), confidence=True, probabilities=True)
    raised = read(tmp_path / name)
    assert_fields_as_laspy_reads_them(raised, laspy.read(tmp_path / name))
    assert raised.units_m == pytest.approx(cloud.units_m)
    for field in cloud.fields.keys() - {"classification", "scan_angle_rank"}:
        np.testing.assert_array_equal(raised.fields[field], cloud.fields[field], field)


def test_copc_loses_only_its_index(tmp_path, las):
    evlrs = [(b"copc", 1000, bytes(32)), (b"late", 1, b"kept")]
    source = las.build(tmp_path / "in.las", vlrs=[(b"copc", 1, bytes(160))], evlrs=evlrs)
    write(tmp_path / "out.laz", cloud := read(source))
    las.assert_only_classes_changed(source, tmp_path / "out.laz", cloud.fields["classification"])
    assert describe(tmp_path / "out.laz")["format"] == "LAZ 1.4, point format 6"


@pytest.mark.parametrize(("minor", "old", "new"), [(0, 0, 6), (1, 1, 6), (2, 2, 7), (2, 3, 7), (3, 4, 9), (4, 5, 10)])
def test_a_high_code_raises_the_format(tmp_path, las, predict, caplog, minor, old, new):
    vlrs, waves = [las.geo_keys({1024: 1, 3072: 32632, 4096: 5703})], bytes(range(99)) * (old > 3)
    source, out = las.build(tmp_path / "in.las", minor, old, extra=2, vlrs=vlrs, waves=waves), tmp_path / "out.laz"
    cloud = read(source)
    write(out, cloud, predict(cloud, (2, 65)))
    assert f"point format {new}" in caplog.text

    before, after = laspy.read(source), laspy.read(out)
    assert (str(after.header.version), after.point_format.id) == ("1.4", new)
    np.testing.assert_array_equal(after.classification, predict(cloud, (2, 65)).codes)
    np.testing.assert_array_equal(np.round(after.scan_angle * 0.006), before.scan_angle_rank)
    for name in set(before.point_format.dimension_names) - {"classification", "scan_angle_rank"}:
        assert np.asarray(after[name]).tobytes() == np.asarray(before[name]).tobytes(), name
    assert list(after.header.number_of_points_by_return) == [np.sum(after.return_number == n) for n in range(1, 16)]
    assert after.header.global_encoding.wkt
    assert [part.to_epsg() for part in after.header.parse_crs(prefer_wkt=True).sub_crs_list] == [32632, 5703]
    before, after = las.parse(source), las.parse(out)
    assert (after.vlrs[:-1], after.gap, after.waves) == (before.vlrs, before.gap, before.waves)
    assert (after.header[8:24], after.header[26:94], after.header[-3:]) == (
        before.header[8:24],
        before.header[26:94],
        b"usr",
    )
    assert len(after.evlrs) == bool(waves)


def test_raising_the_format_keeps_the_files_own_wkt(tmp_path, las, predict):
    wkt = (b"LASF_Projection", 2112, pyproj.CRS(32632).to_wkt("WKT1_ESRI").encode())
    cloud = read(las.build(tmp_path / "in.las", 2, 0, vlrs=[las.geo_keys({3072: 32632}), wkt]))
    write(tmp_path / "out.las", cloud, predict(cloud, (2, 65)))
    assert las.parse(tmp_path / "out.las").vlrs == las.parse(cloud.path).vlrs


def test_raising_the_format_invents_no_wkt_in_other_units(tmp_path, las, predict, caplog):
    cloud = read(las.build(tmp_path / "in.las", 2, 0, vlrs=[las.geo_keys({3072: 32104, 3076: 9002})]))
    write(tmp_path / "out.las", cloud, predict(cloud, (2, 65)))
    assert "stays as GeoTIFF keys" in caplog.text
    assert las.parse(tmp_path / "out.las").vlrs == las.parse(cloud.path).vlrs
    assert read(tmp_path / "out.las").units_m == (0.3048,) * 3


def test_extra_fields_are_read_under_their_names(tmp_path, las):
    names = [b"path", b"source", b"units_m", b"xyz", b"self", b"rgb", b"intensity", b"path"]
    data = b"".join(las.descriptor(name, 1) for name in names)
    data += las.descriptor(b"height", 4, 8 + 16, 0.5, 10) + las.descriptor(b"normal", 29)
    source = las.build(tmp_path / "in.las", extra=22, vlrs=[(*EXTRA_BYTES, data)])
    cloud, raw = read(source), las.parse(source).points[:, 30:]
    names = ["path", "source", "units_m", "xyz", "self", "extra_rgb", "extra_intensity", "extra_path"]
    np.testing.assert_array_equal(np.column_stack([cloud.fields[name] for name in names]), raw[:, :8])
    assert cloud.fields["height"][0] == struct.unpack("<h", raw[0, 8:10])[0] * 0.5 + 10
    assert cloud.fields["normal"].shape == (50, 3)
    assert cloud.path == source


@pytest.mark.parametrize("undescribed", [0, 24, 300])
@pytest.mark.parametrize("records", [[[0, 1]], [[0], [1]], [[0, 1], [0, 1]], [[0], [0, 1]]])
def test_our_fields_follow_the_users(tmp_path, las, predict, records, undescribed):
    descriptors = [struct.pack("<2xBB32s156x", kind, 0, name) for kind, name in [(9, b"confidence"), (3, b"tree")]]
    vlrs = [(*EXTRA_BYTES, b"".join(descriptors[i] for i in record)) for record in records]
    source, out = las.build(tmp_path / "in.las", extra=6 + undescribed, vlrs=vlrs), tmp_path / "out.las"
    cloud = read(source)
    prediction = predict(cloud)
    write(out, cloud, prediction, confidence=True, probabilities=True)
    before, after, scan = las.parse(source), las.parse(out), laspy.read(out)
    np.testing.assert_array_equal(after.points[:, 17 : 36 + undescribed], before.points[:, 17:])
    assert dict(after.vlrs)[EXTRA_BYTES][54:].startswith(b"".join(descriptors))
    np.testing.assert_array_equal(scan.fewclick_confidence, prediction.confidence.astype(np.float32), strict=True)
    np.testing.assert_array_equal(scan.fewclick_entropy, prediction.entropy.astype(np.float32))
    np.testing.assert_array_equal(scan.fewclick_p31, prediction.probabilities[:, 2].astype(np.float32))


def test_a_descriptor_of_a_field_that_is_gone_is_ignored(tmp_path, las, predict):
    cloud = read(las.build(tmp_path / "in.las", vlrs=[(*EXTRA_BYTES, las.descriptor(b"gone", 9))]))
    write(tmp_path / "out.las", cloud, predict(cloud), confidence=True)
    names = list(laspy.read(tmp_path / "out.las").point_format.extra_dimension_names)
    assert names == ["fewclick_confidence", "fewclick_entropy"]


def test_our_earlier_fields_are_replaced(tmp_path, las, predict):
    source, first, second, third = (tmp_path / f"{number}.las" for number in range(4))
    cloud = read(las.build(source))
    write(first, cloud, predict(cloud), confidence=True, probabilities=True)
    write(second, read(first), predict(cloud, (2, 9)), probabilities=True)
    assert list(laspy.read(second).point_format.extra_dimension_names) == ["fewclick_p2", "fewclick_p9"]
    write(third, read(second), predict(cloud))
    las.assert_only_classes_changed(source, third, predict(cloud).codes)


def test_writing_leaves_the_cloud_and_its_file_alone(tmp_path, las, predict):
    source = las.build(tmp_path / "in.las", 2, 3)
    cloud, original = read(source), source.read_bytes()
    for codes in [(2, 6), (2, 65)]:
        write(tmp_path / "out.laz", cloud, predict(cloud, codes), confidence=codes[1] > 31)
    with pytest.raises(InputError, match="never overwritten"):
        write(tmp_path / "absent" / ".." / "in.las", cloud, predict(cloud))
    write(tmp_path / "same.las", cloud)
    assert (tmp_path / "same.las").read_bytes() == source.read_bytes() == original


@pytest.mark.parametrize(("units_m", "origin", "size"), [(1, 5.4e6, 100), (1, 0, 1e5), (1e5, 45, 0.01)])
def test_a_cloud_from_memory_becomes_las_14(tmp_path, units_m, origin, size):
    rng = np.random.default_rng(0)
    xyz = origin + rng.uniform(0, size, (40, 3))
    fields = {
        "rgb": rng.integers(0, 65536, (40, 3)),
        "intensity": rng.integers(0, 4096, 40),
        "nir": rng.integers(0, 4096, 40),
        "classification": rng.integers(0, 256, 40),
        "return_number": rng.integers(1, 16, 40),
        "number_of_returns": np.full(40, 15),
        "withheld": rng.random(40) < 0.5,
        "gps_time": rng.random(40),
        "normal": rng.random((40, 3), np.float32),
    }
    write(tmp_path / "new.laz", Cloud(xyz, units_m=(units_m,) * 3, **fields))
    cloud, scan = read(tmp_path / "new.laz"), laspy.read(tmp_path / "new.laz")
    assert_fields_as_laspy_reads_them(cloud, scan)
    assert (str(scan.header.version), scan.point_format.id) == ("1.4", 8)
    np.testing.assert_allclose(cloud.xyz, xyz, rtol=0, atol=1e-4 / units_m)
    np.testing.assert_array_equal([scan.header.mins, scan.header.maxs], [scan.xyz.min(axis=0), scan.xyz.max(axis=0)])
    for name, values in fields.items():
        np.testing.assert_array_equal(cloud.fields[name], values, name)


def test_what_las_cannot_hold_is_adapted_and_reported(tmp_path, caplog):
    cloud = Cloud([[1, 2, 3], [np.nan, 0, 0], [4, 5, 6]], rgb=np.eye(3), intensity=[-20.0, 0, 20])
    write(tmp_path / "new.las", cloud)
    scan = laspy.read(tmp_path / "new.las")
    assert [list(scan[name]) for name in ("withheld", "red", "intensity")] == [
        [0, 1, 0],
        [65535, 0, 0],
        [0, 32768, 65535],
    ]
    assert "without a position" in caplog.text
    assert "intensity from -20 to 20" in caplog.text
    write(tmp_path / "empty.laz", Cloud(np.empty((0, 3))))
    assert describe(tmp_path / "empty.laz")["min"] is None


@pytest.mark.parametrize(
    "fields",
    [{"classification": [256]}, {"classification": [1.5]}, {"return_number": [16]}, {"note": ["a"]}, {"n" * 33: [1]}],
)
def test_a_field_that_would_be_garbled_is_refused(tmp_path, fields):
    with pytest.raises(InputError, match=next(iter(fields))):
        write(tmp_path / "new.las", Cloud([[0, 0, 0]], **fields))
    assert not list(tmp_path.iterdir())


def test_a_prediction_for_another_scan_is_refused(tmp_path, predict):
    with pytest.raises(InputError, match="the prediction is for 3"):
        write(tmp_path / "new.las", Cloud(np.eye(3)[:2]), predict(Cloud(np.eye(3))))


@pytest.mark.parametrize("point_format", [3, 6, 7, 8, 10])
def test_any_field_can_be_read_without_the_others(tmp_path, las, point_format):
    vlrs = [(*EXTRA_BYTES, las.descriptor(b"mine", 3) + las.descriptor(b"nir", 1))]
    write(path := tmp_path / "a.laz", whole := read(las.build(tmp_path / "a.las", 4, point_format, 300, 3, vlrs)))
    for name, values in whole.fields.items():
        cloud = read_fields(path, [name, "absent*"], Axes())
        np.testing.assert_equal((cloud.xyz, cloud.fields, cloud.source), (whole.xyz, {name: values}, None), name)
