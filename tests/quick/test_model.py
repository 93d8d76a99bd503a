import numpy as np
import pytest

import fewclick
from fewclick.datasets.clicks import simulate_clicks
from fewclick.datasets.village import VILLAGE_CLASSES


def test_a_few_clicks_label_this_scan_and_another(quick_model, village, other_village, accuracy):
    assert accuracy(quick_model, village) > 0.98
    assert accuracy(quick_model, other_village) > 0.95
    assert quick_model.assessment.doubts == ()


def test_clicks_separate_objects_that_look_alike():
    slab = np.random.default_rng(0).random((1500, 3)) * [6, 6, 0.02]
    scan = fewclick.Cloud(np.vstack([slab, slab + np.array([12.8, 0, 0])]))
    model = fewclick.train(scan, fewclick.Labels(scan.xyz[[0, 1500]], [2, 9]), recipe="quick")
    assert np.mean(model.predict(scan).codes == np.repeat([2, 9], 1500)) > 0.99


def test_wrong_clicks_are_listed_and_do_little_harm(village, accuracy):
    right = simulate_clicks(village, VILLAGE_CLASSES, 10)
    words, spoiled = list(right.words), [3, 14, 25, 36, 47]
    for at in spoiled:
        words[at] = right.words[(at + 20) % 50]
    model = fewclick.train(village, fewclick.Labels(right.xyz, words, classes=VILLAGE_CLASSES), recipe="quick")
    doubts = {doubt.row - 1: doubt.likely for doubt in model.assessment.doubts}
    assert [doubts.get(at) for at in spoiled] == [right.words[at] for at in spoiled]
    assert len(doubts) <= len(spoiled) + 1
    assert accuracy(model, village) > 0.97


@pytest.mark.parametrize("spared", ["ground", "building", "vegetation"])
def test_a_class_may_be_in_a_scan_where_nobody_clicked_it(village, other_village, village_clicks, rebuilt, spared):
    a, b = rebuilt(village, path="a.laz"), rebuilt(other_village, path="b.laz")
    more = simulate_clicks(b, VILLAGE_CLASSES, 6)
    kept = np.array(more.words) != spared
    labels = fewclick.Labels(
        np.vstack([village_clicks.xyz, more.xyz[kept]]),
        [*village_clicks.words, *np.array(more.words)[kept]],
        scans=["a.laz"] * 30 + ["b.laz"] * 24,
        classes=VILLAGE_CLASSES,
    )
    codes, code = fewclick.train([a, b], labels, recipe="quick").predict(b).codes, VILLAGE_CLASSES.find(spared)
    assert (
        np.mean(codes[b.fields["classification"] == VILLAGE_CLASSES.codes[code]] == VILLAGE_CLASSES.codes[code]) > 0.9
    )


def test_classes_that_cannot_be_told_apart_are_called_weak(village):
    right = simulate_clicks(village, VILLAGE_CLASSES, 20)
    words = [f"{word} {'ab'[at % 2]}" if word == "ground" else word for at, word in enumerate(right.words)]
    assessment = fewclick.train(village, fewclick.Labels(right.xyz, words), recipe="quick").assessment
    weak = {own.name: own.mistaken_for for own in assessment.classes if own.weak}
    assert weak == {"ground a": "ground b", "ground b": "ground a"}
    assert 0.4 < assessment.accuracy < 0.85


def test_the_least_sure_points_hold_the_errors(quick_model, other_village):
    result = quick_model.predict(other_village)
    wrong = result.codes != other_village.fields["classification"]
    assert wrong[np.argsort(result.confidence)[: len(wrong) // 10]].sum() > 0.5 * wrong.sum() > 0
