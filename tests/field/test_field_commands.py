import csv
import json
import re
import shutil
from dataclasses import astuple
from pathlib import Path

import laspy
import numpy as np
import pytest
from matplotlib.image import imread
from sklearn.metrics import accuracy_score, precision_recall_fscore_support

import fewclick
from fewclick.core.metrics import compare_objects

REFINE = "refine said --prior prior.json --out out"
LEARN = "prior learn truth --classes classes.csv"


def table(path):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_objects_lists_numbers_and_draws_them(run, mistaken):
    code, out, _ = run("objects said --classes classes.csv --exclude floor --out o.csv --ids ids --plot graph.png")
    assert code == 0 and re.search(r"toilet +4", out)
    rows, before, after = table("o.csv"), laspy.read("said/room.laz"), laspy.read("ids/room.laz")
    assert len(rows) == 6 and not after.fewclick_object[mistaken.thing_of_point < 0].any()
    for row in rows:
        own = after.fewclick_object == int(row["object"])
        assert set(before.classification[own]) == {int(row["code"])} and int(row["points"]) == own.sum() == 125
        for prefix, reduce in [("", np.mean), ("min_", np.min), ("max_", np.max)]:
            assert [float(row[prefix + axis]) for axis in "xyz"] == pytest.approx(reduce(before.xyz[own], 0), abs=1e-4)
        assert float(row["confidence"]) == float(row[f"p{row['code']}"])
    (at_table,) = (row["neighbours"].split() for row in rows if row["class"] == "table")
    assert sorted(rows[int(number) - 1]["confidence"] for number in at_table) == ["0.55", "0.91"]
    assert all(np.array_equal(before[name], after[name]) for name in before.point_format.dimension_names)
    assert imread("graph.png").std() > 0.02


def test_tables_are_in_the_scans_own_units_and_axes(run, mistaken):
    feet = ((mistaken.xyz - mistaken.xyz[0]) / 0.3048)[:, [0, 2, 1]] * [1, 1, -1]
    fewclick.write("feet.laz", fewclick.Cloud(feet), mistaken.prediction, probabilities=True)
    assert run("objects feet.laz --units ft --up y --out o.csv")[0] == 0
    assert run("refine feet.laz --units ft --up y --prior prior.json --out out --changes c.csv")[0] == 0
    own = feet[mistaken.thing_of_point == 0]
    (change,) = table("c.csv")
    (row,) = (row for row in table("o.csv") if row["x"] == change["x"])
    assert [float(change[axis]) for axis in "xyz"] == pytest.approx(own.mean(axis=0), abs=0.002)
    assert [float(row[f"min_{axis}"]) for axis in "xyz"] == pytest.approx(own.min(axis=0), abs=0.002)


def test_learn_show_and_merge(run):
    Path("types.csv").write_text("scan,type\nroom,Flat\n")
    assert run(f"{LEARN} --exclude floor --radius 0.05 --reach 1.5 --scene-types types.csv --out p.json")[0] == 0
    shown = json.loads(run("prior show p.json --json")[1])
    assert shown == {
        "classes": ["chair", "table", "toilet", "sink"],
        "existence": [3 / 6, 1 / 6, 1 / 6, 1 / 6],
        "adjacency": [[0.5, 0.5, 0, 0], [1, 0, 0, 0], [0, 0, 0, 1], [0, 0, 1, 0]],
    }
    assert run("prior merge p.json p.json --out twice.json")[0] == 0
    assert json.loads(run("prior show twice.json --scene-type flat --json")[1]) == shown
    assert "Flat (2)" in run("prior show twice.json --plot p.png")[1] and imread("p.png").std() > 0.02
    assert "Sato" in run("prior show scannet")[1]


def test_a_prior_from_confident_predictions(run):
    assert run("prior learn said --classes classes.csv --exclude floor --min-confidence 0.9 --out p.json")[0] == 0
    assert fewclick.read_prior("p.json").counts().objects.tolist() == [0, 1, 1, 1]


@pytest.mark.parametrize("name", ["prior.json", "scannet", "scannet --classes classes.csv"])
def test_refine_changes_one_object_and_nothing_else(run, mistaken, name):
    code, out, _ = run(f"refine said --prior {name} --out out --changes changes.csv")
    assert code == 0 and "changed 1 of 6 objects" in out and "table at 0.70 m" in out
    before, after, own = laspy.read("said/room.laz"), laspy.read("out/room.laz"), mistaken.thing_of_point == 0
    assert before.point_format == after.point_format and np.array_equal(before.xyz, after.xyz)
    assert np.array_equal(before.points.array[~own], after.points.array[~own])
    assert set(after.classification[own]) == {5}
    assert np.array_equal(after.fewclick_confidence[own], after.fewclick_p5[own])
    assert [(row["scan"], row["from"], row["to"]) for row in table("changes.csv")] == [("room.laz", "toilet", "chair")]


def test_refine_keeps_clicks_and_classes_set_by_hand(run, mistaken):
    x, y, z = mistaken.xyz[400]
    Path("clicks.csv").write_text(f"x,y,z,class\n{x},{y},{z},toilet\n")
    assert "changed 0 of" in run(f"{REFINE} --labels clicks.csv")[1]
    edited = laspy.read("said/room.laz")
    edited.classification[400:525], edited.classification[:9] = 34, 99
    edited.write("said/room.laz")
    assert "134 points have another class" in run(REFINE)[2]
    assert np.array_equal(laspy.read("out/room.laz").points.array, edited.points.array)


def test_refine_takes_another_networks_array(run, mistaken):
    Path("arrays").mkdir()
    np.save("arrays/room.npy", mistaken.probabilities.astype(np.float16))
    assert run("refine truth --prior prior.json --probabilities arrays --classes classes.csv --out out")[0] == 0
    expected = np.where(mistaken.thing_of_point == 0, 5, mistaken.prediction.codes)
    assert np.array_equal(laspy.read("out/room.laz").classification, expected)


def test_las_codes_are_not_taken_for_scannets(run, mistaken):
    outdoors = fewclick.Classes((1, 2, 5, 6, 9), "abcde")
    prediction = fewclick.Prediction(outdoors, mistaken.probabilities, np.arange(len(mistaken.xyz)), mistaken.truth)
    fewclick.write("tile.laz", mistaken.cloud, prediction, probabilities=True)
    code, _, err = run("refine tile.laz said --prior scannet --out out")
    assert (code, "name them with --classes" in err, [*Path("out").iterdir()]) == (2, True, [Path("out/room.laz")])


def test_evaluate_counts_fixed_and_broken_objects(run):
    run(REFINE)
    compare = "evaluate out --truth truth --before said --classes classes.csv --exclude floor"
    objects = json.loads(run(f"{compare} --json")[1])["objects"]
    assert [objects[name] for name in ("objects", "kept_right", "fixed", "broken", "still_wrong")] == [6, 3, 1, 0, 2]
    assert (objects["before"]["accuracy"], objects["fixed_by_confidence"][5]) == (50, 1)
    assert "1 fixed" in run(f"{compare} --report r.html")[1] and "1 fixed" in Path("r.html").read_text("utf-8")
    assert set(json.loads(run("evaluate out --truth truth --json")[1])) == {"miou", "accuracy", "iou"}
    assert json.loads(run("evaluate truth --truth truth --objects --json")[1])["objects"]["after"]["f1"] == 100


def test_object_scores_match_scikit_learn():
    rng = np.random.default_rng(0)
    truth, before, after = rng.integers(1, 6, 300), rng.integers(1, 5, 300), rng.integers(1, 8, 300)
    compared = compare_objects(truth, before, after, rng.random(300), averaged=[2, 3, 4, 5, 6])
    for score, said in [(compared.before, before), (compared.after, after)]:
        p, r, *_ = precision_recall_fscore_support(truth, said, labels=[2, 3, 4, 5], average="macro", zero_division=0)
        assert astuple(score) == pytest.approx(100 * np.array([accuracy_score(truth, said), p, r, 2 / (1 / p + 1 / r)]))
    assert sum(compared.broken_by_confidence) == compared.broken == np.sum((before == truth) & (after != truth))


def test_names_stay_text(run):
    Path("classes.csv").write_text("code,name\n5,=1+1\n7,<b>$x_$</b>\n33,_toilet\n")
    assert run("objects truth --classes classes.csv --out o.csv --plot g.png")[0] == 0
    assert run(f"{LEARN} --scene-type '$^$' --out p.json")[0] == run("prior show p.json --plot p.png")[0] == 0
    assert run("evaluate said --truth truth --classes classes.csv --report r.html")[0] == 0
    page = Path("r.html").read_text("utf-8")
    assert "<b>$" not in page and "&lt;b&gt;" in page and "'=1+1" in Path("o.csv").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("refine truth --prior prior.json --out out", "room.laz: has no probabilities"),
        (f"{REFINE} --scene-type garage", "no scene type 'garage'; its scene types are Dining room"),
        (f"{REFINE} --classes trees.csv", "room.laz: the prior shares no class"),
        (f"{REFINE} --probabilities trees.csv --classes classes.csv", "not a .npy file"),
        (f"{REFINE} --changes prior.json", "must end in .csv"),
        (f"{REFINE} --classes classes.csv --changes classes.csv", "this is an input"),
        ("refine said --prior prior.json --out said", "overwrite the input"),
        ("refine said --prior classes.csv --out out", "not a fewclick prior"),
        (f"{LEARN} --exclude wall --out p.json", "no class 'wall' to exclude"),
        (f"{LEARN} --out said/room.laz", "is not a fewclick prior"),
        (f"{LEARN} --reach 0 --out p.json", "reach must be"),
        (f"{LEARN} --radius 0.001 --out p.json", "no object to learn from"),
        (f"{LEARN} --min-confidence 0.9 --out p.json", "predict with --confidence"),
        ("prior merge prior.json scannet --out prior.json", "this is an input"),
        ("prior show scannet --scene-type Office", "it has none"),
        ("prior show scannet --plot prior.json", "must end in .png"),
        ("objects said --out said/room.laz", "this is an input"),
        ("objects said copy.laz --out o.csv --plot g.png", "one scan"),
        ("objects said --out o.csv --exclude chair", "give --classes, or its code"),
        ("evaluate said --truth truth --exclude 2", "add --objects"),
        ("evaluate said --truth truth --report said/room.laz", "must end in .html"),
    ],
)
def test_bad_input_gets_a_message_and_touches_nothing(run, line, message):
    Path("trees.csv").write_text("code,name\n5,oak\n7,ash\n")
    shutil.copy("said/room.laz", "copy.laz")
    before = files()
    code, _, err = run(line)
    assert (code, files() == before) == (2, True) and message in err
