import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import trimesh

from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.io.describing import describe
from fewclick.io.finding import find_scans
from fewclick.io.outputs import find_truths, plan_outputs
from fewclick.io.scans import write


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ["in/b.laz", "in/a.LAZ", "in/c.las", "in/._b.laz", "in/b.txt", "in/sub/b.laz", "t [1]/é [2].laz"]:
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()


def test_describe_reports_the_points_and_not_the_header(tmp_path):
    write(path := tmp_path / "a.laz", Cloud([[1, 5, 3], [4, 2, 6], [2, 3, 4]], classification=[2, 65, 2]))
    path.write_bytes((data := path.read_bytes())[:179] + bytes(48) + data[227:])
    found = json.loads(json.dumps(describe(path)))
    assert {"intensity", "classification"} <= set(found.pop("fields"))
    assert found == {
        "scan": str(path),
        "points": 3,
        "min": [1, 2, 3],
        "max": [4, 5, 6],
        "format": "LAZ 1.4, point format 6",
        "crs": None,
        "units_m": [1, 1, 1],
        "up": "z",
        "classes": {"2": 2, "65": 1},
    }


def test_binary_scans_are_read_and_written_with_nothing_heavy(tmp_path, las):
    """And so with nothing to compile."""
    trimesh.creation.box().export(mesh := tmp_path / "mesh.ply")
    script = """if True:
        import sys, fewclick
        from fewclick.io.describing import describe
        for path in sys.argv[1:]:
            for suffix in (path[-4:], ".laz", ".pcd", ".npy"):
                fewclick.write(path + suffix, fewclick.read(path))
                describe(path + suffix)
        print(*sys.modules)"""
    modules = subprocess.check_output([sys.executable, "-c", script, las.build(tmp_path / "a.las"), mesh], text=True)
    assert not {"torch", "numba", "scipy", "pyproj"} & set(modules.split())


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        (["in"], ["in/a.LAZ", "in/b.laz", "in/c.las"]),
        (["in/*.laz"], ["in/a.LAZ", "in/b.laz"]),
        (["in/**"], ["in/a.LAZ", "in/b.laz", "in/c.las", "in/sub/b.laz"]),
        (["**/b.*"], ["in/b.laz", "in/sub/b.laz"]),
        (["in/c.las", "in", "in/sub/../b.laz"], ["in/c.las", "in/a.LAZ", "in/b.laz"]),
        (["t [1]/é [2].laz"], ["t [1]/é [2].laz"]),
        (["t [1]/*.laz"], ["t [1]/é [2].laz"]),
    ],
)
def test_find_scans(tree, patterns, expected):
    assert find_scans(patterns) == list(map(Path, expected))
    assert find_scans(Path.cwd() / p for p in patterns) == [Path.cwd() / name for name in expected]


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [("in/d.laz", "no such file"), ("in/*.txt", "matches no"), (".", "subfolders"), ("n" * 300, "no such file")],
)
def test_finding_nothing_is_refused(tree, pattern, cause):
    with pytest.raises(InputError, match=cause):
        find_scans(["in", pattern])


@pytest.mark.parametrize(
    ("scans", "expected"),
    [
        (["a/x.laz", "b/y.laz"], ["x.laz", "y.laz"]),
        (["a/x.laz", "b/X.LAZ", "b/y.laz"], ["a/x.laz", "b/X.LAZ", "y.laz"]),
        (["a/Raw/x.laz", "b/raw/x.laz"], ["a/Raw/x.laz", "b/raw/x.laz"]),
        (["a/x.laz", "a/../b/x.laz"], ["a/x.laz", "b/x.laz"]),
        (["a/x.laz", "a/X.laz"], ["x.laz", "2/X.laz"]),
    ],
)
def test_outputs_never_collide(tmp_path, scans, expected):
    out = tmp_path / "out"
    assert plan_outputs([tmp_path / scan for scan in scans], out) == [out / name for name in expected]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("folder", ["in", "new/../in", "linked", "soft", "hard"])
def test_an_output_that_is_an_input_is_refused(tree, folder):
    Path("soft").mkdir()
    Path("hard").mkdir()
    Path("linked").symlink_to("in")
    Path("soft/b.laz").symlink_to("../in/b.laz")
    Path("hard/c.las").hardlink_to("in/b.laz")
    with pytest.raises(InputError, match="would overwrite the input"):
        plan_outputs(find_scans(["in"]), Path(folder))


def test_a_file_is_no_output_folder(tree):
    with pytest.raises(InputError, match=r"b\.txt is not a folder"):
        plan_outputs(find_scans(["in"]), Path("in/b.txt"))


def test_side_files_are_not_taken_for_scans(tmp_path, told):
    random = np.random.default_rng(0)
    cloud, few = Cloud(random.normal(size=(300, 3)), classification=random.choice([2, 6], 300)), Cloud([[1, 2, 3]])
    scans = [tmp_path / f"scan.{own}" for own in ("bin", "csv", "laz", "npy", "npz", "txt")]
    for path in scans:
        write(path, cloud)
    write(tile := tmp_path / "tile.csv", Cloud(few.xyz, classification=[2]))
    write(tmp_path / "control.csv", few)
    texts = {
        "README.txt": "Scanned in 2024 with 3 stations.\n",
        "classes.csv": "code,name\n2,ground\n",
        "mine.csv": "scan,x,y,z,class\n" + "scan.laz,1,2,3,2\n" * 300,
        "more.csv": "x,y,z,class\n" + "1,2,3,2\n" * 300,
        "list.txt": "ground,1,2,3\n" * 300,
        "calib.txt": "P0: 1 0 0 0\n",
        "weights.bin": "no sweep at all" * 300,
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    np.savetxt(tmp_path / "poses.txt", random.normal(size=(300, 12)))
    for name, array in {"p": random.dirichlet([1] * 4, 300), "color": cloud.xyz, "ids": np.arange(300)}.items():
        np.save(tmp_path / name, array)
    assert find_scans([tmp_path]) == [*scans, tile]
    assert "control.csv" in told()


def test_a_damaged_scan_is_found_so_that_it_can_be_reported(tmp_path):
    for name in ("a.npy", "b.bin", "c.csv"):
        write(path := tmp_path / name, Cloud(np.random.default_rng(0).normal(size=(300, 3))))
        path.write_bytes(path.read_bytes()[:-30])
    (tmp_path / "d.txt").write_text("version https://git-lfs.github.com/spec/v1\n")
    found = find_scans([tmp_path])
    assert len(found) == 4
    for path in found:
        with pytest.raises(InputError, match=r"cut short|LFS"):
            describe(path)


def test_a_changed_suffix_collides_with_nothing_and_finds_its_truth(tmp_path):
    scans = [tmp_path / name for name in ("a.e57", "a.ply", "b.E57")]
    for scan in scans:
        scan.touch()
    outputs = plan_outputs(scans, tmp_path / "out")
    assert [output.name for output in outputs] == ["a.e57.ply", "a.ply", "b.ply"]
    assert find_truths(tmp_path, outputs) == scans
    with pytest.raises(InputError, match="the truth could be"):
        find_truths(tmp_path, [Path("a.laz")])


def test_describe_takes_units(tmp_path):
    write(tmp_path / "a.ply", Cloud([[1, 2, 3]]))
    assert describe(tmp_path / "a.ply", units="mm,m", up="y")["units_m"] == [0.001, 1, 0.001]
