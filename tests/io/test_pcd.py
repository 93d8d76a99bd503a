import struct

import numpy as np
import pypcd4
import pytest

from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.io.scans import check_scan, read, write

RGB = np.random.default_rng(0).integers(0, 256, (60, 3), np.uint8)
XYZ = np.random.default_rng(1).integers(-999, 999, (60, 3)) / 8
XYZ[7] = np.nan


@pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed"])
def test_pypcd4_reads_what_it_wrote_and_the_label(tmp_path, predict, encoding):
    packed = pypcd4.PointCloud.encode_rgb(RGB).view("u4").ravel()
    names, types = ("x", "y", "z", "rgb", "intensity"), (*[np.float32] * 3, np.uint32, np.uint16)
    before = pypcd4.PointCloud.from_points([*XYZ.T, packed, np.arange(60)], names, types)
    before.save(tmp_path / "a.pcd", pypcd4.Encoding(encoding))
    cloud = read(tmp_path / "a.pcd")
    np.testing.assert_array_equal(cloud.xyz, XYZ)
    np.testing.assert_array_equal(cloud.fields["rgb"], RGB)
    write(tmp_path / "b.pcd", cloud, prediction := predict(cloud), confidence=True)
    after = pypcd4.PointCloud.from_path(tmp_path / "b.pcd")
    assert (after.metadata.data, after.pc_data["label"].dtype) == (encoding, np.uint32)
    np.testing.assert_array_equal(after.numpy(names), before.numpy(names))
    np.testing.assert_array_equal(after.pc_data["label"], prediction.codes)
    np.testing.assert_array_equal(after.pc_data["fewclick_confidence"], np.float32(prediction.confidence))


def test_a_new_file_has_the_types_that_pcl_expects(tmp_path):
    write(tmp_path / "a.pcd", Cloud(XYZ, rgb=RGB.astype("u2") * 257, classification=np.arange(60)))
    found = pypcd4.PointCloud.from_path(tmp_path / "a.pcd")
    assert (found.fields, found.types) == (("x", "y", "z", "rgb", "label"), (*[np.float32] * 4, np.uint32))
    np.testing.assert_array_equal(pypcd4.PointCloud.decode_rgb(found.pc_data["rgb"]), RGB)


def ros(label=b"", count=2, data="binary"):
    more = ["label", "4", "U", "1"] if label else [""] * 4
    lists = ["FIELDS x y z _ intensity _ pair", "SIZE 4 4 4 1 4 1 2", "TYPE F F F U F U I", "COUNT 1 1 1 4 1 12 2"]
    header = "# mine\nVERSION .5\n" + "".join(
        f"{own} {new}".strip() + "\n" for own, new in zip(lists, more, strict=True)
    )
    row = struct.pack("<3f4sf12s2h", 1, 2, 3, b"pad!", 0.5, b"more padding", -1, 1) + label
    return f"{header}WIDTH 1\nHEIGHT {count}\nVIEWPOINT 9 9 9 0 1 0 0\nDATA {data}\n".encode() + 2 * row


def test_padding_and_the_header_are_kept(tmp_path, predict):
    (tmp_path / "a.pcd").write_bytes(ros())
    cloud = read(tmp_path / "a.pcd")
    assert cloud.xyz.tolist() == [[1, 2, 3]] * 2
    assert {name: own[0].tolist() for name, own in cloud.fields.items()} == {"intensity": 0.5, "pair": [-1, 1]}
    write(tmp_path / "b.pcd", cloud, predict(cloud, (65,)))
    assert (tmp_path / "b.pcd").read_bytes() == ros(struct.pack("<I", 65))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (ros(count=3), "cut short"),
        (ros(count=4_000_000_000), "claims 4,000,000,000 points"),
        (ros(data="binary_compressed"), "cut short"),
        (ros(data="zip"), "DATA is 'zip'"),
        (ros().replace(b"SIZE 4 4", b"SIZE 4"), "SIZE must be 7"),
        (ros().replace(b"1 12 2", b"1 12 99999"), "values for each point"),
        (b"1 2 3\n", "not a PCD file"),
    ],
    ids=range(7),
)
def test_the_header_is_enough_to_refuse(tmp_path, data, cause):
    (tmp_path / "a.pcd").write_bytes(data)
    with pytest.raises(InputError, match=rf"a\.pcd: .*{cause}"):
        check_scan(tmp_path / "a.pcd")


def test_pypcd4_reads_what_was_compressed_in_many_pieces(tmp_path, predict):
    xyz = np.random.default_rng(0).integers(0, 50, (40_000, 3)).astype(np.float32)
    pypcd4.PointCloud.from_xyz_points(xyz).save(tmp_path / "a.pcd", pypcd4.Encoding.BINARY_COMPRESSED)
    write(tmp_path / "b.pcd", cloud := read(tmp_path / "a.pcd"), prediction := predict(cloud))
    after = pypcd4.PointCloud.from_path(tmp_path / "b.pcd")
    assert after.metadata.data == "binary_compressed"
    np.testing.assert_array_equal(after.numpy(), np.column_stack([xyz, prediction.codes]))
