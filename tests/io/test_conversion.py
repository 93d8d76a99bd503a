import tempfile
from pathlib import Path

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from fewclick.core.cloud import Cloud
from fewclick.io.scans import read, write

LOSSLESS = [".ply", ".pcd", ".xyz", ".txt", ".csv", ".npy", ".npz"]


@st.composite
def clouds(draw):
    count = draw(st.integers(0, 12))
    kinds = {"rgb": "u1", "intensity": "u2", "classification": "u1", "gps_time": "f8", "mine": "i4"}
    names = draw(st.lists(st.sampled_from(list(kinds)), unique=True))
    fields = {name: draw(arrays(kinds[name], (count, 3) if name == "rgb" else count)) for name in names}
    return Cloud(draw(arrays("f8", (count, 3))), **fields)


@pytest.mark.parametrize("suffix", LOSSLESS)
@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(cloud=clouds())
def test_any_cloud_survives_writing_and_prediction(suffix, cloud, predict):
    with tempfile.TemporaryDirectory() as folder:
        first, second = Path(folder, "a" + suffix), Path(folder, "b" + suffix)
        write(first, cloud)
        write(second, read(first), prediction := predict(cloud, (0, 255)), probabilities=True)
        before, after = read(first), read(second)
    np.testing.assert_equal((before.xyz, before.fields), (cloud.xyz, cloud.fields))
    shares = [np.float32(after.fields.pop(f"fewclick_p{code}")) for code in (0, 255)]
    np.testing.assert_equal((after.xyz, after.fields), (cloud.xyz, cloud.fields | {"classification": prediction.codes}))
    np.testing.assert_array_equal(shares, np.float32(prediction.probabilities.T))


@pytest.mark.parametrize("old", [*LOSSLESS, ".pts", ".bin", ".laz"])
def test_every_format_converts_to_every_other(tmp_path, old):
    random = np.random.default_rng(0)
    cloud = Cloud(
        random.integers(-400, 400, (200, 3)) / 8,
        rgb=random.integers(0, 256, (200, 3), "u1"),
        intensity=random.integers(0, 4000, 200),
        classification=random.choice([0, 2, 65], 200),
    )
    write(tmp_path / f"a{old}", cloud)
    for new in [*LOSSLESS, ".pts", ".bin", ".las"]:
        write(tmp_path / f"b{new}", read(tmp_path / f"a{old}"))
        found = read(tmp_path / f"b{new}")
        np.testing.assert_allclose(found.xyz, cloud.xyz, rtol=0, atol=1e-9, err_msg=new)
        for name in ["classification"] if ".bin" in (old, new) else cloud.fields:
            np.testing.assert_array_equal(found.fields[name], cloud.fields[name], new)
        assert np.corrcoef(found.fields["intensity"], cloud.fields["intensity"])[0, 1] > 0.9999


def test_the_user_is_told_what_is_left_behind(tmp_path, las, told):
    trimesh.creation.box().export(tmp_path / "mesh.ply")
    write(tmp_path / "same.ply", read(tmp_path / "mesh.ply"))
    assert not told()
    write(tmp_path / "a.laz", read(tmp_path / "mesh.ply"))
    assert "without the input's face elements" in told()
    write(tmp_path / "a.pts", read(las.build(tmp_path / "a.las", vlrs=[las.geo_keys({3072: 2992})])))
    assert all(loss in told() for loss in ("gps_time", "Oregon", "state its units"))


def test_names_of_fields_cannot_break_a_header_or_run_in_a_spreadsheet(tmp_path):
    cloud = Cloud([[1, 2, 3]], **{"=1+1": [4], "a b\nend_header": [5], "x": [6], "label": [7], "classification": [8]})
    write(tmp_path / "a.csv", cloud)
    assert (tmp_path / "a.csv").read_text() == "x,y,z,1_1,a_b_end_header,x_6,extra_label,label\n1,2,3,4,5,6,7,8\n"
