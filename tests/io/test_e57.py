import sys

import numpy as np
import pye57
import pytest
from scipy.spatial.transform import Rotation

from fewclick.core.errors import InputError
from fewclick.io.formats import e57
from fewclick.io.outputs import find_truths, plan_outputs
from fewclick.io.scans import read, write

LOCAL = np.random.default_rng(0).integers(-800, 800, (50, 3)) / 8
TURN, SHIFT = Rotation.from_euler("zyx", [30, 20, -70], degrees=True), np.array([512340.125, 5412345.5, 301])


@pytest.fixture
def site(tmp_path):
    points = dict(zip(["cartesianX", "cartesianY", "cartesianZ"], LOCAL.T.copy(), strict=True))
    colour = {f"color{name}": np.arange(50, dtype="u1") + at for at, name in enumerate(["Red", "Green", "Blue"])}
    with pye57.E57(str(tmp_path / "é.e57"), "w") as file:
        file.write_scan_raw(points | {"intensity": np.linspace(0, 1, 50, dtype="f4")})
        invalid = {"cartesianInvalidState": 2 * (np.arange(50) == 3).astype("i1")}
        file.write_scan_raw(points | colour | invalid, rotation=np.roll(TURN.as_quat(), 1), translation=SHIFT)
    return tmp_path / "é.e57"


def test_poses_are_applied_and_invalid_rows_stay(site, monkeypatch):
    monkeypatch.setattr(e57, "_BLOCK_POINTS", 16)
    cloud, expected = read(site), np.vstack([LOCAL, TURN.apply(LOCAL) + SHIFT])
    expected[53] = np.nan
    np.testing.assert_allclose(cloud.xyz, expected, rtol=0, atol=1e-8)
    assert cloud.fields["scan_index"].tolist() == [0] * 50 + [1] * 50
    assert cloud.fields["rgb"][[0, -1]].tolist() == [[0, 0, 0], [49, 50, 51]]
    assert cloud.fields["intensity"][[49, 50]].tolist() == [1, 0]


def test_the_output_is_ply_and_leads_back_to_its_truth(site, tmp_path, predict, told):
    [out] = plan_outputs([site], tmp_path / "out")
    assert (out.name, "written as .ply" in told()) == ("é.ply", True)
    write(out, cloud := read(site), predict(cloud))
    np.testing.assert_array_equal(read(out).xyz, cloud.xyz)
    assert find_truths(tmp_path, [out]) == [site]
    with pytest.raises(InputError, match="read but not written"):
        write(tmp_path / "b.e57", cloud)


def test_a_missing_package_is_named(site, monkeypatch):
    monkeypatch.setitem(sys.modules, "pye57", None)
    with pytest.raises(InputError, match=r"pip install pye57"):
        read(site)


@pytest.mark.parametrize(
    ("damage", "cause"), [(lambda d: d[:-9], "cut short"), (lambda d: d[:99] + b"?" + d[100:], "damaged")]
)
def test_damage_is_refused(site, damage, cause):
    site.write_bytes(damage(site.read_bytes()))
    with pytest.raises(InputError, match=cause):
        read(site)
