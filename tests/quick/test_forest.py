from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import ExtraTreesClassifier

from fewclick import InputError
from fewclick.quick.forest import grow_forest

FEATURES, CLASSES = make_classification(2300, 30, n_informative=8, n_classes=4, random_state=0)
FEATURES = FEATURES.astype(np.float32)


def grow(seen, features=FEATURES[:300], classes=CLASSES[:300]):
    return grow_forest(features, classes, seen, np.random.default_rng(0))


def test_votes_agree_with_scikit_learn():
    ours = grow(np.ones((400, 300), bool)).vote(FEATURES[300:], 4)
    theirs = ExtraTreesClassifier(400, random_state=0).fit(FEATURES[:300], CLASSES[:300]).predict_proba(FEATURES[300:])
    assert abs(ours - theirs).mean() < 0.03  # two draws of 400 trees differ by 0.023
    assert np.mean(ours.argmax(1) == CLASSES[300:]) > np.mean(theirs.argmax(1) == CLASSES[300:]) - 0.02


def test_votes_follow_the_stored_nodes():
    forest, expected = grow(np.ones((5, 300), bool)), np.zeros((70, 4))
    for at, row in enumerate(FEATURES[300:370]):
        for node in forest.roots:
            while forest.children[node] != node:
                node = forest.children[node] + (row[forest.columns[node]] > forest.thresholds[node])
            expected[at, forest.classes[node]] += 1 / 5
    np.testing.assert_allclose(forest.vote(FEATURES[300:370], 4), expected, atol=1e-6)


def test_hidden_samples_are_not_learned():
    noise, hidden = np.random.default_rng(1).integers(4, size=300), np.arange(60)[:, None] % 3 == np.arange(300) % 3
    forest = grow(~hidden, classes=noise)
    assert np.array_equal(forest.vote(FEATURES[:300], 4, ~hidden), np.eye(4)[noise])
    assert np.mean(forest.vote(FEATURES[:300], 4, hidden).argmax(1) == noise) < 0.35


def test_identical_samples_vote_by_majority():
    forest = grow(np.ones((3, 3), bool), np.ones((3, 5), np.float32), np.array([0, 1, 1]))
    assert forest.vote(np.zeros((1, 5), np.float32), 2).tolist() == [[0, 1]]


@pytest.mark.parametrize("part", ["roots", "children", "columns", "classes"])
def test_trees_that_point_outside_are_refused(part):
    forest = grow(np.ones((2, 300), bool))
    with pytest.raises(InputError, match="damaged"):
        replace(forest, **{part: getattr(forest, part) + np.uint32(10_000)}).vote(FEATURES, 4)


def test_rounding_noise_decides_nothing():
    rng, classes = np.random.default_rng(0), np.arange(40) % 2
    features = np.column_stack([1 + 1e-6 * classes, classes + rng.normal(0, 1, 40)]).astype(np.float32)
    forest = grow_forest(features, classes, np.ones((20, 40), bool), rng)
    assert set(forest.columns[np.isfinite(forest.thresholds)]) == {1}
