import numpy as np
import pytest
from scipy.spatial.distance import cdist

import fewclick
from fewclick import InputError, Objects
from fewclick.field.graph import adjacent_pairs
from fewclick.field.scale import suitable_radius, suitable_reach


def test_centres_boxes_and_distributions_are_those_of_the_points(mistaken):
    table = mistaken.probabilities + np.random.default_rng(0).uniform(0, 0.003, mistaken.probabilities.shape)
    prediction = fewclick.Prediction(mistaken.prediction.classes, table, np.arange(len(table)), mistaken.truth)
    objects = fewclick.find_objects(mistaken.cloud, prediction, exclude=["floor"])
    assert sorted(objects.names) == ["sink", "table", "toilet", "toilet", "toilet", "toilet"]
    for at in range(len(objects)):
        own = objects.members.object_of_point == at
        assert (len(set(mistaken.thing_of_point[own])), own.sum(), objects.members.point_counts[at]) == (1, 125, 125)
        np.testing.assert_allclose(objects.centres[at], mistaken.xyz[own].mean(axis=0), rtol=0, atol=1e-6)
        assert np.array_equal(objects.boxes[at], [mistaken.xyz[own].min(axis=0), mistaken.xyz[own].max(axis=0)])
        np.testing.assert_allclose(objects.probabilities[at], table[own].mean(axis=0))


def test_withheld_unclassified_and_missing_points_are_in_no_object(room):
    scene = room(("chair", 0, 0), ("chair", 2, 0), ("chair", 4, 0), ("chair", 6, 0))
    thing = scene.thing_of_point
    xyz, codes = np.where(thing[:, None] == 0, np.nan, scene.xyz), np.where(thing == 1, 0, scene.truth)
    objects = fewclick.find_objects(fewclick.Cloud(xyz, classification=codes, withheld=thing == 2), exclude=[2])
    assert np.array_equal(objects.members.object_of_point == 0, thing == 3)
    assert len(objects) == 1 and np.isnan(objects.confidence[0])


def test_the_radius_follows_the_spacing_whatever_copies_and_strays_there_are():
    plane = np.random.default_rng(0).random((20_000, 3)) * [1, 1, 0]
    assert suitable_radius(plane) == 0.05
    radius = suitable_radius(40 * plane)
    assert 8 < np.pi * radius**2 * len(plane) / 40**2 < 20
    cluttered = np.vstack([40 * plane, 40 * plane, np.zeros((30_000, 3)), [[1e5, 0, 0]]])
    assert suitable_radius(cluttered) == pytest.approx(radius, rel=0.04)


def test_the_reach_is_a_metre_indoors_and_grows_with_the_gaps():
    row = np.outer(np.arange(9), [1, 0, 0])
    assert [suitable_reach([gap * row, row[:1]], 0.05) for gap in (0.8, 6)] == [1, 12]
    assert suitable_reach([], 0.7) == 7


def test_pairs_are_those_within_reach_and_too_many_are_refused():
    centres = np.random.default_rng(0).random((200, 3)) * 5
    assert np.array_equal(adjacent_pairs(centres, 1), np.argwhere(np.triu(cdist(centres, centres) <= 1, 1)))
    with pytest.raises(InputError, match="take a shorter one"):
        adjacent_pairs(np.random.default_rng(0).random((7000, 3)), 10)


def test_majorities_match_counting(dining_room):
    members = fewclick.find_objects(dining_room.cloud).members
    labels = np.random.default_rng(0).choice([0, 9, 255], len(dining_room.xyz)).astype(np.uint8)
    counted = [np.bincount(labels[members.object_of_point == at]).argmax() for at in range(len(members.point_counts))]
    assert members.majorities(labels).tolist() == counted


def test_a_confidence_is_spread_evenly_or_by_confusion_and_the_label_stays_first():
    arguments = np.zeros((2, 3)), ["a", "B"], ["a", "b", "c"]
    even = Objects.from_labels(*arguments, confidence=[0.6, 0.2])
    np.testing.assert_allclose(even.probabilities[0], [0.6, 0.2, 0.2])
    assert even.names == ["a", "b"] and even.confidence[1] == 0.2
    confused = Objects.from_labels(*arguments, confidence=[0.6, 1], confusion=[[9e3, 0, 0], [3e3, 0, 0], [1e3, 0, 0]])
    np.testing.assert_allclose(confused.probabilities, [[0.6, 0.3, 0.1], [0, 1, 0]], atol=1e-3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"centres": [[0, 0]]}, "centres must be 1 × 3"),
        ({"centres": [[0, 0, np.nan]]}, "finite"),
        ({"probabilities": [[2.5, -1]]}, "softmax"),
        ({"probabilities": [[0, 0]]}, "no probability above 0"),
        ({"boxes": [[[1, 1, 1], [0, 0, 0]]]}, "lowest corner"),
    ],
)
def test_a_bad_list_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        Objects.from_probabilities(**{"centres": [[0, 0, 0]], "probabilities": [[1, 0]], "classes": "ab"} | changes)


def test_small_objects_can_be_dropped(room):
    scene = room(("chair", 0, 0), ("table", 2, 0), ("table", 2.1, 0), ("sink", 4, 0))
    objects = fewclick.find_objects(scene.cloud, scene.prediction, smallest=126)
    assert (objects.names, objects.members.point_counts.tolist()) == (["floor", "table"], [400, 250])
    assert np.array_equal(objects.members.object_of_point, np.array([-1, 1, 1, -1, 0])[scene.thing_of_point])
    np.testing.assert_allclose(objects.confidence, 0.96)
