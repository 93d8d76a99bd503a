import pickle
import shutil

import numpy as np
import pytest
import torch

from fewclick import InputError, benchmark
from fewclick.datasets.listed_points import read_listed_points
from fewclick.datasets.s3dis import AREAS, official_rooms, read_room
from fewclick.datasets.scannet import official_scenes


def names(entries):
    return [entry.name for entry in entries]


def test_the_official_splits_have_the_published_sizes_and_share_no_room():
    splits = [official_scenes(split) for split in ("train", "val", "test")]
    assert list(map(len, splits)) == [1201, 312, 100]
    assert sum(len({name[:9] for name in own}) for own in splits) == len({n[:9] for own in splits for n in own}) == 807
    assert [len(official_rooms(area)) for area in AREAS] == [44, 40, 23, 49, 68, 48]


@pytest.mark.parametrize("layout", ["scannet", "prepared_scannet"])
def test_scannet_gives_every_vertex_with_its_own_colour_and_nyu40_id(layout, request, room):
    protocol = benchmark.scannet(request.getfixturevalue(layout))
    (fold,) = protocol.folds
    assert (names(fold.clicked), names(fold.held_out)) == (["scene0000_00", "scene0001_01"], ["scene0011_00"])
    cloud, made = fold.held_out[0].load(), room("scene0011_00")
    truth, scored = cloud.fields["classification"], made.segment20 >= 0
    assert np.array_equal(cloud.xyz, made.xyz)
    assert np.array_equal(cloud.fields["rgb"], made.rgb)
    assert np.array_equal(truth[scored], made.nyu40[scored])
    assert np.array_equal(np.isin(truth, protocol.classes.codes), scored)
    assert not protocol.official


@pytest.mark.parametrize("layout", ["s3dis", "prepared_s3dis"])
def test_s3dis_holds_out_each_area_and_takes_stairs_for_clutter(layout, request, room):
    root = request.getfixturevalue(layout)
    assert names(benchmark.s3dis(root).folds[0].held_out) == ["Area_5/office_1"]
    folds = benchmark.s3dis(root, "6-fold").folds
    for fold, area in zip(folds, AREAS, strict=True):
        assert sorted(names([*fold.clicked, *fold.held_out])) == [f"{own}/office_1" for own in AREAS]
        assert names(fold.held_out) == [f"{area}/office_1"]
    cloud, made = folds[0].held_out[0].load(), room("Area_1")
    read = np.column_stack([cloud.xyz, cloud.fields["rgb"], cloud.fields["classification"]])
    expected = np.column_stack([made.xyz, made.rgb, made.s3dis])
    assert np.array_equal(np.unique(read.round(3), axis=0), np.unique(expected.round(3), axis=0))


def test_the_stray_bytes_of_s3dis_are_read_as_what_they_were(tmp_path):
    (tmp_path / "Annotations").mkdir()
    (tmp_path / "Annotations/ceiling_1.txt").write_bytes(b"1.5 2.5 3 185\x00187 182\r\n1 -9.1\x160 3 1.\x100 2 3\n\n")
    cloud = read_room(tmp_path)
    assert cloud.xyz.tolist() == [[1.5, 2.5, 3], [1, -9.16, 3]]
    assert cloud.fields["rgb"].tolist() == [[185, 187, 182], [1, 2, 3]]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("wall_1.txt", "1 2 3 4 5 6\n1 2 3 4 5\n", r"wall_1.txt: expected x y z r g b .* row 2"),
        ("wall_1.txt", "1 2 3\n", "3 values where 6"),
        ("wall_1.txt", "", "the file is empty"),
        ("piano_1.txt", "1 2 3 4 5 6\n", "'piano' is no class"),
        ("notes.md", "", "has no labels; expected files such as Annotations"),
    ],
)
def test_a_damaged_room_is_refused(tmp_path, name, text, message):
    (tmp_path / "Annotations").mkdir()
    (tmp_path / "Annotations" / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_room(tmp_path)


@pytest.mark.parametrize(
    ("name", "array", "message"),
    [
        ("segment20", np.full(980, 150), "from 0 to 19"),
        ("segment20", np.zeros(5), "there are 980 points"),
        ("coord", np.array([print], object), "not a NumPy array of numbers"),
    ],
)
def test_a_damaged_prepared_scene_is_refused(prepared_scannet, name, array, message):
    np.save(prepared_scannet / f"val/scene0011_00/{name}.npy", array)
    with pytest.raises(InputError, match=message):
        benchmark.scannet(prepared_scannet).folds[0].held_out[0].load()


def test_lists_beside_the_scans_decide_the_split(scannet):
    (scannet / "scannetv2_val.txt").write_bytes(b"\xef\xbb\xbfscene0001_01 \r\n\r\n")
    (fold,) = benchmark.scannet(scannet).folds
    assert (names(fold.clicked), names(fold.held_out)) == (["scene0000_00"], ["scene0001_01"])
    (scannet / "scannetv2_val.txt").write_text("scene0001_01\nscene0015_00\n")
    with pytest.raises(InputError, match="val should have 2 scans, but lacks scene0015_00"):
        benchmark.scannet(scannet)


def test_the_whole_release_runs_at_full_size_and_one_missing_scene_is_named(tmp_path):
    for name in official_scenes("train") + official_scenes("val"):
        (tmp_path / "scans" / name).mkdir(parents=True)
    whole = benchmark.scannet(tmp_path)
    assert whole.official
    assert (whole.full_size["crops"], whole.voxel_size_m) == (8, 0.02)
    (tmp_path / "scans/scene0704_01").rmdir()
    with pytest.raises(InputError, match=r"val should have 312 scans, but lacks scene0704_01; .* --partial"):
        benchmark.scannet(tmp_path)
    assert not benchmark.scannet(tmp_path, partial=True).official


def test_a_folder_is_split_by_its_subfolders_or_else_by_every_fourth(tmp_path, room):
    for number in range(6):
        room(str(number)).write_ply(tmp_path / f"flat/{number}.ply", labelled=True)
    assert names(benchmark.folder(tmp_path / "flat").folds[0].held_out) == ["1.ply", "5.ply"]
    shutil.move(tmp_path / "flat", tmp_path / "Train")
    room("a").write_arrays(tmp_path / "test/a", segment=room("a").s3dis)
    (fold,) = benchmark.folder(tmp_path, merged={12: 7}).folds
    assert (len(fold.clicked), names(fold.held_out)) == (6, ["test/a"])
    assert set(fold.held_out[0].load().fields["classification"]) == {1, 2, 7}


@pytest.mark.parametrize("zipped", [False, True])
def test_listed_points_are_read_as_torch_saved_them(tmp_path, zipped):
    points = {"a": np.array([7, 70_000]), "b": np.array([3], ">i4"), "c": [1, 2]}
    torch.save(points, tmp_path / "points20", _use_new_zipfile_serialization=zipped)
    read = read_listed_points(tmp_path / "points20")
    assert {name: own.tolist() for name, own in read.items()} == {"a": [7, 70_000], "b": [3], "c": [1, 2]}


def test_listed_points_run_no_code_and_must_be_whole_numbers(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    for content in ({"a": Trap()}, {"a": np.array([0.5])}, {"a": np.array([1], object)}, {"a": [[1]]}, [1]):
        (tmp_path / "points20").write_bytes(pickle.dumps(content, 2))
        with pytest.raises(InputError, match="expected ScanNet's points20"):
            read_listed_points(tmp_path / "points20")
    assert not (tmp_path / "sprung").exists()
