import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fewclick.core.errors import InputError
from fewclick.io.scans import check_scan, read, write


def patched(data, at, layout, value):
    return data[:at] + struct.pack(layout, value) + data[at + struct.calcsize(layout) :]


@pytest.fixture(scope="module")
def files(tmp_path_factory, las, laz_bytes):
    folder = tmp_path_factory.mktemp("whole")
    vlrs = [las.geo_keys({3072: 2263}), (b"LASF_Spec", 4, las.descriptor(b"a", 3))]
    write(folder / "new.laz", read(las.build(folder / "new.las", extra=2, vlrs=vlrs, evlrs=[(b"late", 1, b"abc")])))
    las.build(folder / "old.las", 2, 3)
    return {path.name: path.read_bytes() for path in folder.iterdir()} | {"old.laz": laz_bytes}


@pytest.mark.parametrize("look", [check_scan, read])
@pytest.mark.parametrize("name", ["old.las", "old.laz", "new.las", "new.laz"])
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "is empty"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS"),
        (lambda data: b"x,y,z\n1,2,3\n", "not a LAS"),
        (lambda data: data[:20], "cut short"),
        (lambda data: data[:240], "cut short"),
        (lambda data: data[:-500], "cut short"),
        (lambda data: data[:-6], "cut short"),
        (lambda data: patched(data, 247 if data[25] == 4 else 107, "<I", 4_000_000_000), "4,000,000,000 points"),
        (lambda data: patched(data, 247 if data[25] == 4 else 107, "<I", 60_000), "60,000 points"),
        (lambda data: patched(data, 100, "<I", 4_000_000_000), "VLRs do not fit"),
        (lambda data: patched(data, 24, "B", 2), "version 2"),
        (lambda data: patched(data, 104, "B", 11), "format 11"),
        (lambda data: patched(data, 105, "<H", 0), "0 bytes"),
        (lambda data: patched(data, 131, "<d", np.nan), "scale"),
    ],
)
def test_the_message_names_the_file_and_the_cause(tmp_path, files, look, name, damage, cause):
    (tmp_path / name).write_bytes(damage(files[name]))
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        look(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "cause"), [("absent.las", "no such file"), ("", "not a file"), ("a.obj", "must end in")]
)
def test_what_is_no_scan_is_refused(tmp_path, name, cause):
    (tmp_path / "a.obj").write_bytes(b"ASTM-E57")
    with pytest.raises(InputError, match=cause):
        check_scan(tmp_path / name)


@pytest.mark.parametrize(("place", "value"), [(0, 49), (4, 4_000_000_000)])
def test_a_chunk_with_a_wrong_count_or_layer_size_is_refused(tmp_path, files, place, value):
    start, _, _, point_size = struct.unpack_from("<IIBH", files["new.laz"], 96)
    (tmp_path / "a.laz").write_bytes(patched(files["new.laz"], start + 8 + point_size + place, "<I", value))
    with pytest.raises(InputError, match="a chunk holds less"):
        read(tmp_path / "a.laz")


def test_laz_written_to_a_stream_is_read(tmp_path, laz_bytes):
    (start,) = struct.unpack_from("<I", laz_bytes, 96)
    (tmp_path / "a.laz").write_bytes(patched(laz_bytes, start, "<q", -1) + laz_bytes[start : start + 8])
    assert len(read(tmp_path / "a.laz")) == 1000


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(
    name=st.sampled_from(["old.las", "old.laz", "new.las", "new.laz"]),
    at=st.integers(-40, 900),
    byte=st.integers(0, 255),
)
def test_a_damaged_byte_gives_a_message_or_a_scan_that_survives(tmp_path_factory, files, name, at, byte):
    path, out = (tmp_path_factory.getbasetemp() / f"{prefix}-{name}" for prefix in ("damaged", "out"))
    path.write_bytes(patched(files[name], at % len(files[name]), "B", byte))
    try:
        cloud = read(path)
    except InputError as error:
        assert name in str(error)
    else:
        write(out, cloud)
        np.testing.assert_array_equal(read(out).xyz, cloud.xyz)
