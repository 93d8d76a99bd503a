from dataclasses import asdict, replace
from pathlib import Path

import laspy
import numpy as np
import pyproj
import pytest
import torch

import fewclick
from fewclick import benchmark
from fewclick.benchmark import trial
from fewclick.benchmark.sampling import draw_sample
from fewclick.core.progress import unwatched
from fewclick.datasets.clicks import Budget
from fewclick.datasets.collection import Entry
from fewclick.training.recipe import RECIPES


def weights(outcome):
    return fewclick.Model.load(outcome.folders[0] / "final.safetensors").network.weights


def assert_same(first, second):
    assert all(np.array_equal(own, second[name]) for name, own in first.items())


@pytest.fixture
def trainings(monkeypatch):
    """The scans and labels of each call of `train`."""
    calls = []

    def spy(scans, labels, **options):
        calls.append((scans, labels))
        return fewclick.train(scans, labels, **options)

    monkeypatch.setattr(trial, "train", spy)
    return calls


def test_training_sees_no_truth_but_the_drawn_points(scannet, tmp_path, tiny, trainings):
    """With the same points listed, scrambling every other label changes no weight."""
    points = np.array([3, 400, 600, 900, 970])
    torch.save(dict.fromkeys(["scene0000_00", "scene0001_01"], points), tmp_path / "points")
    protocol = benchmark.scannet(scannet)

    def scrambled(entry):
        cloud = entry.load()
        truth = np.random.default_rng(0).choice(np.array([1, 2, 7, 18], np.uint8), len(cloud))
        truth[points] = cloud.fields["classification"][points]
        cloud.fields |= {"classification": truth, "instance": truth}
        return Entry(entry.name, lambda: cloud)

    (fold,) = protocol.folds
    other = replace(protocol, folds=[replace(fold, clicked=list(map(scrambled, fold.clicked)))])
    studies = [
        benchmark.Study(own, [], tmp_path, points=tmp_path / "points", settings=tiny) for own in (protocol, other)
    ]
    assert_same(*(weights(study.perform(study.runs[0])) for study in studies))
    scans, labels = trainings[1]
    assert [set(scan.load().fields) for scan in scans] == [{"rgb"}, {"rgb"}]
    assert sorted(labels.words) == sorted(2 * ["floor", "floor", "wall", "other furniture"])  # 970 has no class


def test_finished_runs_are_kept_until_what_decides_them_changes(scannet, tmp_path, tiny, trainings, room):
    def rows(**options):
        return benchmark.Study(
            benchmark.scannet(scannet), ["1/class"], tmp_path / "out", settings=tiny, **options
        ).complete()

    first = rows()
    assert rows() == first
    assert len(trainings) == 1
    assert rows(ablations=["table6"])[0].miou == first[0].miou  # GaIA is the paper recipe, by another name
    assert len(trainings) == 2
    changed = room("scene0011_00")
    changed.nyu40[:100] = 5
    changed.write_ply(scannet / "scans/scene0011_00/scene0011_00_vh_clean_2.labels.ply", labelled=True)
    assert "chair" in rows()[0].iou
    assert len(trainings) == 2
    changed.write_ply(scannet / "scans/scene0000_00/scene0000_00_vh_clean_2.labels.ply", labelled=True)
    rows()
    assert len(trainings) == 3


def test_a_run_that_is_stopped_goes_on_to_the_same_model(scannet, tmp_path, tiny, monkeypatch):
    monkeypatch.setattr("fewclick.training.loop._SECONDS_BETWEEN_CHECKPOINTS", 0)
    protocol, shares = benchmark.scannet(scannet), []
    whole, broken = (benchmark.Study(protocol, ["1%"], tmp_path / own, settings=tiny | {"steps": 6}) for own in "ab")

    def stop(task, done, total):
        if task == "Training" and done / total >= 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        broken.complete(stop)
    resumed = broken.perform(broken.runs[0], lambda task, done, total: shares.append((task, done / total)))
    assert min(share for task, share in shares if task == "Training") == 0.5
    assert_same(weights(resumed), weights(whole.perform(whole.runs[0])))
    stages = [fewclick.Model.load(resumed.folders[0] / f"{own}.safetensors") for own in ("early", "middle", "final")]
    assert [int(own.network.weights["steps_trained"]) for own in stages] == [2, 4, 6]
    assert not list(resumed.folders[0].glob("*.checkpoint"))


def test_every_ablation_is_a_different_recipe_with_the_papers_figures():
    for variants in benchmark.ABLATIONS.values():
        recipes = [repr(asdict(RECIPES["paper"].changed(own.settings))) for own in variants]
        assert len(set(recipes)) == len(variants)
        assert recipes.count(repr(asdict(RECIPES["paper"]))) == 1
    one_percent = {
        name: [own.published["ScanNet val", "1%"] for own in benchmark.ABLATIONS[name]]
        for name in ("table3", "table4", "table5", "table6")
    }
    assert list(map(len, one_percent.values())) == [6, 7, 5, 2]
    assert one_percent["table3"] == sorted(one_percent["table3"])


def test_clicks_follow_the_seed_and_not_the_other_scans(scannet):
    protocol, budgets = benchmark.scannet(scannet), [Budget.parse("20/scan")]
    fewer = replace(protocol, folds=[replace(protocol.folds[0], clicked=protocol.folds[0].clicked[1:])])
    both, one = (draw_sample(own, budgets, [0, 1], unwatched).scans["scene0001_01"].clicks for own in (protocol, fewer))
    assert np.array_equal(both["20/scan", 0][0], one["20/scan", 0][0])
    assert not np.array_equal(both["20/scan", 0][0], both["20/scan", 1][0])


def test_a_point_stored_twice_with_two_classes_is_clicked_once(tmp_path, room):
    made = room("a")
    made.xyz[500:520] = made.xyz[:20]
    made.write_ply(tmp_path / "scans/a.ply", labelled=True)
    (row,) = benchmark.Study(benchmark.folder(tmp_path / "scans"), ["100%"], tmp_path, recipe="quick").complete()
    assert row.clicks == len(np.unique(made.xyz, axis=0)) <= 960


def test_a_launcher_of_several_processes_is_refused(scannet, tmp_path, monkeypatch):
    for name, value in {"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "4", "SLURM_LOCALID": "0"}.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(fewclick.InputError, match="run it as one task"):
        benchmark.Study(benchmark.scannet(scannet), ["1%"], tmp_path)


@pytest.mark.parametrize("overlap_m", [0, 15])
def test_tiles_are_joined_as_train_and_predict_join_them(tmp_path, village, trainings, overlap_m):
    """Side by side they are one scan, and where they overlap they are two dates."""
    fewclick.write(tmp_path / "whole.las", village)
    (tmp_path / "site/train").mkdir(parents=True)
    east_m = village.xyz[:, 0] - np.median(village.xyz[:, 0])
    for name, chosen in {"east": east_m >= 0, "west": east_m < overlap_m}.items():
        tile = laspy.read(tmp_path / "whole.las")
        tile.header.add_crs(pyproj.CRS(2154))
        tile.points = tile.points[chosen]
        tile.write(tmp_path / f"site/train/{name}.las")
    study = benchmark.Study(benchmark.folder(tmp_path / "site"), ["2/class"], tmp_path, recipe="quick", report=True)
    outcome = study.perform(study.runs[0])

    (_, drawn), tiles = trainings[0], tmp_path / "site/train"
    names = [Path(scan).name for scan in drawn.scans]
    model = fewclick.train(
        tiles, fewclick.Labels(drawn.xyz, drawn.words, scans=names, classes=drawn.classes), recipe="quick"
    )
    fewclick.predict(model, tiles, tmp_path / "said")
    score = fewclick.evaluate(tmp_path / "said", tiles)
    assert outcome.clicked.score == score
    assert f"<b>{score.miou:.1f}</b>mIoU" in (outcome.folders[0] / "report.html").read_text("utf-8")
