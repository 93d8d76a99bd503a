import struct

import numpy as np
import pytest
import trimesh

from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.io.scans import check_scan, read, write

XYZ = ["float x", "float y", "float z"]


def text_ply(path, properties, rows, count=None, more=""):
    declared = "".join(f"property {own}\n" for own in properties)
    header = f"ply\nformat ascii 1.0\ncomment été\nelement vertex {count or len(rows)}\n{declared}{more}end_header\n"
    path.write_bytes((header + "".join(f"{row}\n" for row in rows)).encode())
    return path


@pytest.mark.parametrize("encoding", ["ascii", "binary"])
def test_a_mesh_keeps_its_faces_and_colours(tmp_path, predict, encoding):
    mesh = trimesh.creation.icosphere(1)
    mesh.visual.vertex_colors = np.random.default_rng(0).integers(0, 256, (42, 4), np.uint8)
    mesh.export(path := tmp_path / "a.ply", encoding=encoding)
    cloud, before = read(path), trimesh.load(path, process=False)
    np.testing.assert_array_equal(cloud.xyz, before.vertices)
    np.testing.assert_array_equal(cloud.fields["rgb"], before.visual.vertex_colors[:, :3])
    write(tmp_path / "b.ply", cloud, prediction := predict(cloud), confidence=True)
    after = trimesh.load(tmp_path / "b.ply", process=False)
    np.testing.assert_array_equal(after.triangles, before.triangles)
    np.testing.assert_array_equal(after.visual.vertex_colors, before.visual.vertex_colors)
    vertices = after.metadata["_ply_raw"]["vertex"]["data"]
    np.testing.assert_array_equal(vertices["label"].ravel(), prediction.codes)
    np.testing.assert_array_equal(vertices["fewclick_confidence"].ravel(), np.float32(prediction.confidence))


@pytest.mark.parametrize(("order", "name"), [("<", "little"), (">", "big")])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_lists_on_vertices_and_faces_of_any_size_are_kept(tmp_path, predict, order, name, ending):
    def build(labels):
        header = f"ply\nformat binary_{name}_endian 1.0\nelement face 2\nproperty list ushort int vertex_indices\n"
        header += "element vertex 3\nproperty double x\nproperty double y\nproperty double z\n"
        header += "property uchar label\n" * bool(labels) + "property list uchar uint views\nend_header\n"
        rows = [
            struct.pack(f"{order}3d", 5e6 + at / 3, 2, at)
            + labels[at : at + 1]
            + struct.pack(f"{order}B{at}I", at, *range(at))
            for at in range(3)
        ]
        faces = struct.pack(f"{order}H10iH3i", 10, *[1] * 10, 3, 0, 1, 2)
        return header.replace("\n", ending).encode() + faces + b"".join(rows)

    (tmp_path / "a.ply").write_bytes(build(b""))
    cloud = read(tmp_path / "a.ply")
    assert cloud.xyz.tolist() == [[5e6 + at / 3, 2, at] for at in range(3)]
    write(tmp_path / "b.ply", cloud, prediction := predict(cloud))
    assert (tmp_path / "b.ply").read_bytes() == build(prediction.codes.tobytes())


def test_cloudcompare_fields_are_known_and_ours_are_replaced(tmp_path, predict):
    fields = [f"float scalar_{name}" for name in ("Intensity", "label", "fewclick_confidence", "confidence")]
    cloud = read(text_ply(tmp_path / "a.ply", XYZ + fields, ["1.50 2 3 0.25 6.000 0.5 0.70 "]))
    assert {name: values.tolist() for name, values in cloud.fields.items() if name != "confidence"} == {
        "intensity": [0.25],
        "classification": [6],
        "fewclick_confidence": [0.5],
    }
    write(tmp_path / "b.ply", cloud, predict(cloud, (65,)))
    expected = text_ply(tmp_path / "c.ply", XYZ + fields[:2] + fields[3:], ["1.50 2 3 0.25 65 0.70 "])
    assert (tmp_path / "b.ply").read_bytes() == expected.read_bytes()


@pytest.mark.parametrize(("values", "codes"), [([-1, 2, 3], [255, 2, 3]), ([-100, 0, "nan"], [255, 0, 255])])
def test_negative_labels_are_no_class_and_are_kept(tmp_path, values, codes):
    cloud = read(path := text_ply(tmp_path / "a.ply", [*XYZ, "float label"], [f"0 0 0 {own}" for own in values]))
    assert cloud.fields["classification"].tolist() == codes
    write(tmp_path / "b.ply", cloud)
    assert (tmp_path / "b.ply").read_bytes() == path.read_bytes()


@pytest.mark.parametrize(("own", "kept"), [("int label", "label"), ("ushort classification", "extra_classification")])
def test_a_field_that_holds_no_codes_is_not_replaced(tmp_path, predict, own, kept):
    cloud = read(text_ply(tmp_path / "a.ply", [*XYZ, own], ["0 0 0 4001"]))
    assert "classification" not in cloud.fields
    write(tmp_path / "b.ply", cloud, predict(cloud, (65,)))
    assert {name: values[0] for name, values in read(tmp_path / "b.ply").fields.items()} == {
        "classification": 65,
        kept: 4001,
    }


def test_a_label_too_narrow_for_its_codes_is_widened(tmp_path, predict):
    cloud = read(text_ply(tmp_path / "a.ply", [*XYZ, "char label"], ["0 0 0 1"]))
    write(tmp_path / "b.ply", cloud, predict(cloud, (200,)))
    assert (tmp_path / "b.ply").read_bytes().endswith(b"property uchar label\nend_header\n0 0 0 200\n")


@pytest.mark.parametrize(
    ("properties", "rows", "count", "more", "cause"),
    [
        (XYZ, ["1 2 3"], 4_000_000_000, "", ": the file is cut short.*4,000,000,000 points"),
        (XYZ, ["1.000 2.000 3.000"], 2, "", ": .*1 of 2 points"),
        (XYZ, ["1 2 3", "1 b 3"], 2, "", ", row 10: column 2 is 'b'"),
        (XYZ, ["1 2 3 4"], 1, "", ", row 9: more values"),
        (XYZ, ["1.000 2.000 3.000"], 1, "element face 1\nproperty list uchar int v\n", ": .*ends among its 1 face"),
        (XYZ[:2], ["1 2"], 1, "", ": no column is called z"),
        ([*XYZ, "quad w"], ["1 2 3 4"], 1, "", ", row 8: the header is damaged"),
        ([*XYZ, *(f"char c{at}" for at in range(5000))], [], 0, "", ": it has 5,003 values for each point"),
        (XYZ, [], 0, "comment" + " long" * 2**18, ": there is no end_header"),
    ],
    ids=range(9),
)
def test_the_message_names_the_cause(tmp_path, properties, rows, count, more, cause):
    with pytest.raises(InputError, match=rf"a\.ply{cause}"):
        read(text_ply(tmp_path / "a.ply", properties, rows, count, more))


def test_a_cut_binary_file_is_refused_by_its_header(tmp_path):
    write(path := tmp_path / "a.ply", Cloud(np.ones((9, 3))))
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(InputError, match="cut short"):
        check_scan(path)
