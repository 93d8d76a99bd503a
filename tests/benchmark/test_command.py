import csv
import json
import shutil
import statistics
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.metrics import accuracy_score, jaccard_score

import fewclick
from fewclick import benchmark


@pytest.mark.parametrize("layout", ["scannet", "prepared_scannet"])
def test_scannet_is_scored_as_its_submission_would_be(layout, run, request, room):
    request.getfixturevalue(layout)
    code, out, err = run(f"benchmark scannet {layout} --budget 1/class TINY --steps 20 --submission files --json")
    assert code == 0
    assert "cannot be compared" in err
    (row,) = json.loads(out)["rows"]
    made, said = room("scene0011_00"), np.loadtxt("files/scene0011_00.txt", int)
    truth, said = made.nyu40[made.segment20 >= 0], said[made.segment20 >= 0]
    assert row["miou"]["mean"] == pytest.approx(100 * jaccard_score(truth, said, average="macro"))
    assert row["accuracy"]["mean"] == pytest.approx(100 * accuracy_score(truth, said))
    assert row["miou"]["mean"] > 60
    assert (row["clicks"], row["published"]) == (6, 41.9)


@pytest.mark.parametrize("layout", ["scannet", "prepared_scannet"])
def test_the_test_split_makes_a_submission_from_the_official_points(layout, run, request):
    request.getfixturevalue(layout)
    points = dict.fromkeys(["scene0000_00", "scene0001_01", "scene0002_00"], np.arange(20) * 47)
    torch.save(points, "points20", _use_new_zipfile_serialization=False)
    code, out, _ = run(f"benchmark scannet {layout} --split test --points points20 --submission files TINY")
    assert code == 0
    assert "20/scan" in out
    assert "63.8" in out
    lines = Path("files/scene0707_00.txt").read_bytes().split(b"\n")
    assert len(lines) == 981
    assert set(lines[:-1]) <= {b"1", b"2", b"39"}


@pytest.mark.parametrize("layout", ["s3dis", "prepared_s3dis"])
def test_six_fold_sums_the_counts_before_dividing(layout, run, request):
    root = request.getfixturevalue(layout)
    code, out, _ = run(f"benchmark s3dis {layout} --budget 1% TINY")
    assert code == 0
    assert "S3DIS Area 5. Scans: 5 clicked, 1 held out" in out
    assert "66.5" in out
    code, out, err = run(f"benchmark s3dis {layout} --budget 1% --split 6-fold TINY --json")
    assert err.count("Using the model") == 1
    (scores,) = csv.DictReader(Path("fewclick-benchmark/benchmark.csv").read_text().splitlines())
    truth, said = [], []
    for fold, folder in zip(benchmark.s3dis(root, "6-fold").folds, scores["folders"].split(), strict=True):
        cloud = fold.held_out[0].load()
        truth.extend(cloud.fields.pop("classification"))
        said.extend(fewclick.Model.load(f"fewclick-benchmark/{folder}/final.safetensors").predict(cloud).codes)
    (row,) = json.loads(out)["rows"]
    assert row["miou"]["mean"] == pytest.approx(100 * jaccard_score(truth, said, average="macro"))
    assert row["published"] == 70.8


def test_an_ablation_is_one_table_with_the_spread_over_seeds(run, prepared_scannet):
    command = "benchmark scannet prepared_scannet --budget 1% --ablation table3 --seeds 2 TINY"
    code, out, _ = run(command)
    assert code == 0
    runs = list(csv.DictReader(Path("fewclick-benchmark/benchmark.csv").read_text().splitlines()))
    assert len({own["folders"] for own in runs}) == 12
    base = [float(own["miou"]) for own in runs if own["variant"] == "base"]
    (line,) = (own for own in out.splitlines() if " base " in own)
    assert line.split()[3:7] == [f"{statistics.mean(base):.1f}", "±", f"{statistics.stdev(base):.1f}", "42.7"]


def test_a_folder_says_what_each_budget_buys(run, room):
    for name in "abc":
        room(name).write_ply(Path(f"site/{name}.ply"), labelled=True)
    Path("classes.csv").write_text("code,name\n2,floor\n1,=wall\n39,table\n")
    command = "benchmark folder site --budget 1/class --budget 10% --classes classes.csv --merge 40=39 --recipe quick"
    code, out, _ = run(f"{command} --json --report")
    few, many = json.loads(out)["rows"]
    assert (code, few["clicks"], many["clicks"], few["published"]) == (0, 6, 196, None)
    assert list(many["iou"]) == ["floor", "=wall", "table"]
    assert min(many["miou"]["mean"], many["clicked_miou"]["mean"]) > 80
    assert len(list(Path("fewclick-benchmark").glob("*/report.html"))) == 2


@pytest.mark.parametrize(
    ("arguments", "removed", "message"),
    [
        ("scannet nowhere", None, "nowhere: cannot be read as a folder"),
        ("scannet s3dis", None, "not ScanNet; expected scans/scene0000_00/"),
        ("s3dis scannet", None, "not S3DIS; expected Area_1/"),
        ("folder scannet", None, "expected labelled scans here, or in the folders train and test"),
        ("scannet scannet --split test", None, "test scans have no labels"),
        ("scannet scannet --split area5", None, "choose val or test"),
        (
            "scannet scannet",
            "scannet/scans/scene0011_00",
            "no scan of val; expected at least one, such as scene0011_00",
        ),
        ("scannet scannet", "scannet/scans/scene0011_00/*.labels.ply", "labels.ply: is missing"),
        ("s3dis s3dis", "s3dis/*/Area_5", "there is no scan of Area_5"),
        ("s3dis s3dis --submission files", None, "a submission is of ScanNet"),
        ("s3dis s3dis --merge 1=2", None, "--merge does not apply"),
        ("scannet scannet --ablation table9", None, "choose from table3"),
        ("scannet scannet --budget 5", None, "such as 1/class"),
        ("scannet scannet --set crop=1", None, "there is no setting 'crop'"),
    ],
)
def test_bad_input_is_named_before_any_training(run, scannet, s3dis, arguments, removed, message):
    for path in Path().glob(removed) if removed else ():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    code, out, err = run(f"benchmark {arguments} --budget 1/class")
    assert (code, out) == (2, "")
    assert message in err
    assert not Path("fewclick-benchmark").exists()


def test_held_out_scans_must_have_labels_and_be_new(run, room):
    room("a").write_ply(Path("site/train/a.ply"), labelled=True)
    blank = room("b")
    blank.nyu40[:] = 0
    for made, labelled, message in (
        (blank, False, "b.ply: has no labels; expected a field"),
        (blank, True, "test/b.ply: no labels; expected class codes other than 0"),
        (room("a"), True, "test/b.ply: is held out, but has the same points as train/a.ply"),
    ):
        made.write_ply(Path("site/test/b.ply"), labelled)
        code, _, err = run("benchmark folder site --budget 1/class")
        assert code == 2
        assert message in err
