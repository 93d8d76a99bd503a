import numpy as np
import pytest

from fewclick.core.errors import InputError
from fewclick.io.scans import read, write

XYZ = np.random.default_rng(0).normal(size=(120, 3)).astype("f4")
RGB = np.random.default_rng(1).integers(0, 256, (120, 3), np.uint8)


@pytest.mark.parametrize("shape", [(120, 6), (10, 12, 6)])
@pytest.mark.parametrize("dtype", ["<f4", ">f8"])
def test_a_plain_array_gains_one_column_once(tmp_path, predict, shape, dtype):
    np.save(tmp_path / "0.npy", np.asfortranarray(np.hstack([XYZ, RGB]).astype(dtype).reshape(shape)))
    for turn, codes in enumerate([(2, 6), (0, 200)]):
        cloud = read(tmp_path / f"{turn}.npy")
        np.testing.assert_array_equal(cloud.fields["rgb"], RGB)
        write(tmp_path / f"{turn + 1}.npy", cloud, prediction := predict(cloud, codes))
        after = np.load(tmp_path / f"{turn + 1}.npy")
        assert (after.dtype, after.shape) == (dtype, (*shape[:-1], 7))
        np.testing.assert_array_equal(after.reshape(120, 7), np.column_stack([XYZ, RGB, prediction.codes]))


def test_added_fields_get_names_and_the_user_is_told(tmp_path, predict, told):
    np.save(tmp_path / "a.npy", XYZ)
    write(tmp_path / "b.npy", cloud := read(tmp_path / "a.npy"), predict(cloud), confidence=True)
    assert np.load(tmp_path / "b.npy").dtype.names == (
        "x",
        "y",
        "z",
        "label",
        "fewclick_confidence",
        "fewclick_entropy",
    )
    assert "saved by name" in told()


@pytest.mark.filterwarnings("ignore:Stored array in format 3.0")
def test_records_keep_every_field(tmp_path, predict):
    before = np.zeros(120, [("高", "U3"), ("pos", "f4", 3), ("Label", "i8")])
    before["高"], before["pos"] = "abc", XYZ
    np.save(tmp_path / "a.npy", before)
    np.testing.assert_array_equal((cloud := read(tmp_path / "a.npy")).xyz, XYZ)
    write(tmp_path / "b.npy", cloud, prediction := predict(cloud))
    before["Label"] = prediction.codes
    np.testing.assert_array_equal(np.load(tmp_path / "b.npy"), before, strict=True)


@pytest.mark.parametrize(
    "points",
    [
        {"coord": XYZ, "color": RGB},
        {"points": np.hstack([XYZ, RGB])},
        dict(zip(["X", "Y", "Z", "red", "green", "blue"], [*XYZ.T, *RGB.T], strict=True)),
    ],
)
def test_an_archive_keeps_its_other_arrays(tmp_path, predict, points):
    kept = {**points, "pose": np.eye(4), "notes": np.array({"a": 1})}
    np.savez_compressed(tmp_path / "a.npz", **kept, labels=np.ones((120, 1), "i8"), fewclick_p9=XYZ[:, 0])
    cloud = read(tmp_path / "a.npz")
    np.testing.assert_array_equal(np.hstack([cloud.xyz, cloud.fields["rgb"]]), np.hstack([XYZ, RGB]))
    write(tmp_path / "b.npz", cloud, prediction := predict(cloud))
    with np.load(tmp_path / "b.npz", allow_pickle=True) as after:
        np.testing.assert_equal(dict(after), kept | {"labels": prediction.codes[:, None]})
        assert after["labels"].dtype == "i8"


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.array([{"xyz": XYZ}]), "pickled"),
        (XYZ.T, "transposed"),
        (XYZ[:, 0], "N × 3"),
        (np.hstack([XYZ, XYZ[:, :2]]), "save them by name"),
    ],
)
def test_arrays_that_are_not_points_are_refused(tmp_path, array, cause):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(InputError, match=rf"a\.npy: .*{cause}"):
        read(tmp_path / "a.npy")


def test_a_header_that_claims_too_much_is_refused(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (4 * 10**9, 3)})
    with pytest.raises(InputError, match="cut short"):
        read(tmp_path / "a.npy")
