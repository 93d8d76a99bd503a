import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import laspy
import numpy as np
import pyproj
import pytest
from sklearn.metrics import accuracy_score, jaccard_score

import fewclick

QUICK = "train site.laz --labels clicks.csv --recipe quick"


@pytest.fixture
def run(command, village, village_clicks):
    """Commands run in a folder with `site.laz`, its truth and its clicks."""
    fewclick.write("truth/site.laz", village)
    las = laspy.read("truth/site.laz")
    las.header.add_crs(pyproj.CRS(2154))
    las.vlrs.append(laspy.VLR("someone", 7, "notes", b"keep me"))
    las.classification, las.gps_time = np.zeros(len(las), np.uint8), np.arange(len(las)) / 7
    las.write("site.laz")
    fewclick.write_labels("clicks.csv", village_clicks)
    return command


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_train_predict_evaluate(run):
    code, out, err = run("train site.laz --labels clicks.csv --out m --steps 10 --set network.unet.widths=8,8")
    assert code == 0
    assert "Voxels of" in err and "Of points like your clicks" in out
    assert not Path("m.checkpoint").exists()
    assert run("predict m site.laz --out out --confidence --probabilities")[0] == 0
    before, after, truth = (laspy.read(f"{folder}/site.laz") for folder in (".", "out", "truth"))
    for name in set(before.point_format.dimension_names) - {"classification"}:
        assert np.array_equal(before[name], after[name]), name
    assert after.header.parse_crs() == pyproj.CRS(2154)
    assert after.vlrs.get_by_id("someone")[0].record_data == b"keep me"
    np.testing.assert_allclose(
        sum(after[f"fewclick_p{code}"] for code in np.unique(after.classification)), 1, atol=1e-5
    )
    score = json.loads(run("evaluate out --truth truth --json")[1])
    pair, codes = (truth.classification, after.classification), np.unique(truth.classification)
    assert score["miou"] == pytest.approx(100 * jaccard_score(*pair, labels=codes, average="macro"))
    assert score["accuracy"] == pytest.approx(100 * accuracy_score(*pair))
    assert score["iou"]["ground"] > 95


def test_a_scans_own_classes_can_be_merged_and_ignored(run):
    merge = "--merge 'building, high vegetation=6'"
    before = set(laspy.read("truth/site.laz").classification)
    assert run(f"train truth --own-classes {merge} --ignore {max(before)} --recipe quick --out m")[0] == 0
    assert set(fewclick.Model.load("m").classes.codes) == before - {5, max(before)} > {2, 6}


def test_info_names_the_standard_codes_of_las_alone(run, village):
    fewclick.write("site.ply", village)
    ground = f"({np.sum(village.fields['classification'] == 2):,})"
    assert f"2 ground {ground}" in run("info truth/site.laz")[1]
    assert f"2 {ground}" in run("info site.ply")[1]


def test_questions_can_be_answered_and_answers_are_not_lost(run):
    run(f"{QUICK} --out m")
    ask = "suggest m site.laz --labels clicks.csv --count 4 --out next.csv"
    assert run(ask)[0] == run(ask)[0] == 0
    rows = list(csv.DictReader(Path("next.csv").read_text().splitlines()))
    assert [(row["scan"], row["class"]) for row in rows] == [("site.laz", "")] * 4
    answer = ",".join(rows[0][column] for column in ("scan", "x", "y", "z", "guess")) + "\n"
    Path("next.csv").write_text("scan,x,y,z,class\n" + answer)
    assert "this answer is not in clicks.csv" in run(ask)[2]
    Path("clicks.csv").write_text(Path("clicks.csv").read_text() + answer)
    assert run(ask)[0] == run(f"{QUICK} --from m --out m2")[0] == 0


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train gone.laz --labels clicks.csv --out m", "gone.laz: no such file"),
        ("train site.laz cut.laz --labels clicks.csv --out m", "cut.laz"),
        ("train site.laz --labels gone.csv --out m", "gone.csv"),
        ("train site.laz --labels far.csv --out m", "far.csv, row 2: the click hits no point"),
        ("train site.laz --labels one.csv --out m", "at least two classes"),
        ("train site.laz --labels clicks.csv --classes few.csv --out m", "unknown class 'vegetation'"),
        ("train site.laz --labels clicks.csv --out clicks.csv", "never overwritten"),
        ("train site.laz --labels clicks.csv --out truth/site.laz", "is not a fewclick model"),
        ("train site.laz --labels clicks.csv --out m --steps 5 --minutes 1", "not both"),
        ("train site.laz --labels clicks.csv --out m --set margin=1", "no setting 'margin'"),
        ("train site.laz --labels clicks.csv --out m --without colour", "no signal 'colour'"),
        ("train truth --own-classes --merge 3,4 --out m", "--merge is '3,4'"),
        ("train truth --own-classes --merge 3=5,6 --out m", "--merge is '3=5,6'"),
        ("train truth --own-classes --ignore 300 --out m", "got '300'"),
        ("predict gone site.laz --out out", "gone: cannot be read"),
        ("predict site.laz site.laz --out out", "not a fewclick model"),
        ("predict m site.laz --out .", "would overwrite the input"),
        ("suggest m site.laz --labels clicks.csv --out few.csv", "not a list of questions"),
        ("evaluate site.laz --truth cut.laz", "cut.laz"),
        ("demo --out .", "is not the demo's"),
        ("info cut.laz", "cut.laz"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(run, quick_model, line, cause):
    quick_model.save("m")
    Path("cut.laz").write_bytes(Path("site.laz").read_bytes()[:20_000])
    Path("far.csv").write_text("x,y,z,class\n1,2,3,a\n4,5,6,b\n")
    Path("one.csv").write_text("\n".join(Path("clicks.csv").read_text().splitlines()[:4]))
    Path("few.csv").write_text("code,name\n2,ground\n6,building\n")
    before = files()
    code, out, err = run(line)
    assert (code, out, len(err.splitlines())) == (2, "", 1)
    assert cause in err
    assert files() == before


def test_one_damaged_scan_does_not_stop_the_others(run, quick_model):
    quick_model.save("m")
    Path("cut.laz").write_bytes(Path("site.laz").read_bytes()[:20_000])
    shutil.copy("site.laz", "été 1.LAZ")
    code, _, err = run("predict m . --out out")
    assert (code, len(err.splitlines())) == (2, 1)
    assert sorted(path.name for path in Path("out").iterdir()) == [".fewclick-finished", "site.laz", "été 1.LAZ"]


def test_names_cannot_steer_the_terminal(run):
    Path("clicks.csv").write_text(Path("clicks.csv").read_text().replace("car", "[red]\x1b[2Jcar"))
    out = run(f"{QUICK} --out m")[1]
    assert "[red]\\x1b[2Jcar" in out
    assert "\x1b" not in out


def test_demo_reports_its_true_score(run):
    code, out, _ = run("demo --out d --steps 5")
    score = fewclick.evaluate("d/labelled", "d/truth", fewclick.read_classes("d/classes.csv"))
    assert (code, f"mIoU {score.miou:.1f}" in out, score.miou > 85) == (0, True, True)
    assert not laspy.read("d/village.laz").classification.any()
    assert Path("d/village.png").read_bytes().startswith(b"\x89PNG")
    assert run("train d/village.laz --labels d/clicks.csv --recipe quick --out m")[0] == 0


@pytest.mark.parametrize(
    ("line", "heavy"), [("--help", "numpy"), ("info site.laz --json", "numba"), (f"{QUICK} --out m", "torch")]
)
def test_light_commands_skip_heavy_imports(run, line, heavy):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "fewclick", *line.split()], capture_output=True, text=True
    )
    imported = {row.rpartition("|")[2].strip() for row in done.stderr.splitlines()}
    assert (done.returncode, "typer" in imported, imported & {heavy, "torch"}) == (0, True, set())
