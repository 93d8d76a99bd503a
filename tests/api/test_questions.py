import numpy as np
import pytest

import fewclick
from fewclick.api import questions
from fewclick.datasets.clicks import simulate_clicks
from fewclick.datasets.village import VILLAGE_CLASSES


@pytest.fixture(scope="module")
def start(village, other_village, rebuilt):
    scans = {"a/s.laz": rebuilt(village, path="a/s.laz"), "b/s.laz": rebuilt(other_village, path="b/s.laz")}
    clicks = simulate_clicks(village, VILLAGE_CLASSES, 1)
    labels = fewclick.Labels(clicks.xyz, clicks.words, scans=["a/s.laz"] * 5, classes=VILLAGE_CLASSES)
    return scans, labels, fewclick.train(scans.values(), labels, recipe="quick")


def test_questions_are_new_points_spread_over_scans_and_classes_where_the_model_errs(start):
    scans, labels, model = start
    asked = fewclick.suggest(model, scans.values(), labels, 30)
    assert asked == fewclick.suggest(model, scans.values(), labels, 30)
    assert len({(own.scan, own.xyz) for own in asked} - {("a/s.laz", tuple(xyz)) for xyz in labels.xyz}) == 30
    assert {own.scan for own in asked} == set(scans)
    places = [(own.scan, np.flatnonzero((scans[own.scan].xyz == own.xyz).all(axis=1))[0]) for own in asked]
    assert len({scans[name].fields["classification"][point] for name, point in places}) >= 4
    wrong = {name: model.predict(scan).codes != scan.fields["classification"] for name, scan in scans.items()}
    assert np.mean([wrong[name][point] for name, point in places]) > 2 * np.concatenate([*wrong.values()]).mean()


def test_only_so_many_scans_are_looked_at(start, monkeypatch):
    scans, labels, model = start
    monkeypatch.setattr(questions, "_MOST_SCANS", 1)
    assert len({own.scan for own in fewclick.suggest(model, scans.values(), labels, 30)}) == 1


def test_a_scan_with_few_places_gives_few_questions():
    scan = fewclick.Cloud([[0, 0, 0], [9, 0, 0], [0, 9, 0]])
    labels = fewclick.Labels(scan.xyz[:2], ["a", "b"])
    model = fewclick.train(scan, labels, recipe="quick", voxel_size_m=0.1)
    assert [own.xyz for own in fewclick.suggest(model, scan, labels, 5)] == [(0, 9, 0)]
