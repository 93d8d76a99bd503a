import numpy as np
import pytest

import fewclick
from fewclick.core.classes import Classes
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.io.labels.clicks import read_labels
from fewclick.io.labels.clouds import MOST_POINTS_A_CLASS
from fewclick.io.scans import write

XYZ = np.random.default_rng(0).integers(-4000, 4000, (12_000, 3)) / 8


def counts(labels):
    return dict(zip(labels.classes.names, np.bincount(labels.indices).tolist(), strict=False))


@pytest.mark.parametrize(
    "text",
    [
        "ground,1.5,2.25,300\nBuilding,4.5,5,6.5\n",
        "ground, 1.5, 2.25, 300\r\n\r\nBuilding, 4.5, 5, 6.5\r\n",
        "ground;1,5;2,25;300\nBuilding;4,5;5;6,5\n",
        "sep=,\nSite 12\nground,1.5,2.25,300\nBuilding,4.5,5,6.5\n",
        "2,1.5,2.25,300\n6,4.5,5,6.5\n",
        "1.5 2.25 300 2\n4.5 5 6.5 6\n",
        "//X,Y,Z,Classification\n1.5,2.25,300,2.000000\n4.5,5,6.5,6.000000\n",
    ],
)
def test_picked_points(tmp_path, text):
    (tmp_path / "picking_list.txt").write_bytes(text.encode())
    labels = read_labels(tmp_path / "picking_list.txt")
    assert (labels.xyz.tolist(), labels.scans) == ([[1.5, 2.25, 300], [4.5, 5, 6.5]], ["", ""])
    assert [labels.classes.codes[at] for at in labels.indices] == [2, 6]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ground,1,2,3\nPoint #1234,4,5,6\n", "row 2: 'Point #1234' is no class"),
        ("0,1.5,2,3.5\n1,4,5,6\n2,7,8,9\n", "no column holds class"),
        ("ground,#N/A,2,3\nwall,4,5,6\n", "row 1: x is '#N/A'"),
        ("2,1,2,3\n6,4,5,6\n", "first or its last column"),
        ("ground,1,2,3\nwall,4,5\n", "row 2: 3 values"),
        ("1,2,3\n4,5,6\n", "no field 'label'"),
        ("x,y,z,class\n" + "".join(f"1,2,3,c{at}\n" for at in range(3000)), "3,000 different classes"),
    ],
    ids=range(7),
)
def test_picks_with_no_clear_class_are_refused(tmp_path, text, cause):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(InputError, match=rf"a\.txt.*{cause}"):
        read_labels(tmp_path / "a.txt")


@pytest.mark.parametrize("suffix", [".laz", ".ply", ".pcd", ".csv", ".xyz", ".pts", ".npy", ".npz", ".bin"])
def test_a_large_class_is_sampled_evenly_and_always_alike(tmp_path, told, suffix):
    codes = np.repeat([2, 65], [11_990, 10])
    write(path := tmp_path / f"a{suffix}", Cloud(XYZ, classification=codes))
    labels = read_labels(path)
    assert (counts(labels), set(labels.scans), labels.clicked) == (
        {"ground": MOST_POINTS_A_CLASS, "65": 10},
        {""},
        False,
    )
    rows = np.array(labels.rows) - 1
    np.testing.assert_allclose(labels.xyz, XYZ[rows], atol=1e-9)
    assert np.histogram(rows, 4)[0].min() > 400
    assert read_labels(path).rows == labels.rows
    assert "using 2,010 of its 12,000" in told()


@pytest.mark.parametrize(
    ("suffix", "codes", "listed", "expected"),
    [
        (".laz", [0, 1, 2, 6], None, (1, 2, 6)),
        (".laz", [1, 1, 1, 2, 6], None, (2, 6)),
        (".laz", [0, 1, 2, 6], (0, 6), (0, 6)),
        (".ply", [0, 1, 2, 255], None, (0, 1, 2)),
        (".ply", [0, 0, 0, 1, 2], None, (1, 2)),
        (".ply", [0, 0, 0, 1], None, (0, 1)),
    ],
)
def test_points_with_no_class_are_left_out(tmp_path, suffix, codes, listed, expected):
    write(path := tmp_path / f"a{suffix}", Cloud(XYZ[: len(codes)], classification=codes))
    labels = read_labels(path, listed and Classes(listed, tuple("ab")))
    assert tuple(np.unique(np.array(labels.classes.codes)[labels.indices])) == expected


def test_utf8_that_is_also_a_code_page_stays_utf8(tmp_path):
    (tmp_path / "a.csv").write_text("彼脖惯歼彼脖,1.5,2,3\nforêt,4,5,6\nlow wall,7,8,9\n" * 2, "utf-8")
    assert read_labels(tmp_path / "a.csv").words[:2] == ["彼脖惯歼彼脖", "forêt"]


def test_negative_classes_and_points_with_no_position_are_left_out(tmp_path):
    np.savez(tmp_path / "a.npz", xyz=[*XYZ[:3], [np.nan] * 3], label=[-1, 1, 2, 3])
    assert read_labels(tmp_path / "a.npz", Classes((0, 1, 2, 3), tuple("abcd"))).rows == [2, 3]


def test_a_long_list_of_clicks_is_kept_whole(tmp_path):
    rows = "".join(f"a.laz,{x},{y},{z},2\n" for x, y, z in XYZ[:6000].tolist())
    (tmp_path / "a.csv").write_text("scan,x,y,z,class\n" + rows)
    assert counts(read_labels(tmp_path / "a.csv")) == {"ground": 6000}


def test_a_folder_has_one_cloud_for_each_class(tmp_path):
    for name, rows in {"Ground.laz": slice(3000), "wall_1.txt": slice(2), "wall_2.ply": slice(2, 5)}.items():
        write(tmp_path / name, Cloud(XYZ[rows]))
    (tmp_path / "README.txt").write_text("One file for each class.")
    (tmp_path / "classes.csv").write_text("code,name\n0,ground\n9,wall\n")
    labels = read_labels(tmp_path)
    assert counts(labels) == {"Ground": MOST_POINTS_A_CLASS, "wall": 5}
    assert (labels.where(len(labels) - 1), labels.xyz[-1].tolist()) == (
        f"{tmp_path / 'wall_2.ply'}, point 3",
        [*XYZ[4]],
    )
    assert read_labels(tmp_path, tmp_path / "classes.csv").classes.codes == (0, 9)
    with pytest.raises(InputError, match=r"wall_1\.txt: unknown class"):
        read_labels(tmp_path, Classes((2,), ("ground",)))


@pytest.mark.parametrize(("truth", "classes"), [([-1, 1, 2], Classes((0, 1, 2), tuple("abc"))), ([-1, 0, 2], None)])
def test_unlabelled_truth_is_not_scored(tmp_path, truth, classes):
    """Whether or not this one file has points of class 0."""
    np.savez(tmp_path / "a.npz", xyz=XYZ[:3], label=truth)
    said = Cloud(XYZ[:3], classification=np.array([1, 1, 2]))
    assert fewclick.evaluate(said, tmp_path / "a.npz", classes).accuracy == 100
