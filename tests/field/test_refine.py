from dataclasses import replace

import numpy as np
import pytest

import fewclick
from fewclick import InputError, Objects
from fewclick.field.prior import Counts

RULES = ["default", "paper"]


def published_update(objects, g, at):
    """Section IV-B, one neighbour at a time."""
    belief = objects.probabilities[at]
    for other, (z, p) in enumerate(zip(objects.labels, objects.confidence, strict=True)):
        if other != at and np.linalg.norm(objects.centres[other] - objects.centres[at]) <= 1:
            belief = belief * (p * g[:, z] + (1 - p) * (1 - g[:, z]))
            belief = belief / belief.sum()
    return belief


def random_list(seed, names, count=60):
    rng = np.random.default_rng(seed)
    centres, half = rng.random((count, 3)) * [5, 5, 1], rng.uniform(0.1, 0.6, (count, 3))
    boxes, clicked = np.stack([centres - half, centres + half], axis=1), rng.random(count) < 0.2
    table = rng.dirichlet([0.2] * len(names), count)
    return Objects.from_probabilities(centres, table, names, boxes=boxes, clicked=clicked)


def test_the_published_rule_on_a_worked_example(prior):
    """g(table | chair) = 0.8, g(table | table) = 0.5, g(table | toilet) = 0.1, and a table with p = 0.9.

    The factors are 0.74, 0.5 and 0.18, so (0.3, 0.1, 0.6) becomes (0.222, 0.05, 0.108) / 0.38.
    """
    counts = Counts(1, np.ones(4, int), np.array([[2, 8, 0, 0], [5, 5, 0, 0], [0, 1, 4, 5], [0, 0, 1, 0]]))
    table = [[0.3, 0.1, 0.6], [0.05, 0.9, 0.05]]
    objects = Objects.from_probabilities([[0, 0, 0], [1, 0, 0]], table, ["chair", "table", "toilet"])
    refined = fewclick.refine_objects(objects, replace(prior, by_scene_type={"": counts}), rule="paper")
    np.testing.assert_allclose(refined.after.probabilities[0], np.array([0.222, 0.05, 0.108]) / 0.38)
    assert [(own.before, own.after, own.because) for own in refined.changes] == [("toilet", "chair", "table at 1.00 m")]
    assert refined.changes[0].causes[0].support == pytest.approx(np.log(0.74 / 0.18))


@pytest.mark.parametrize("seed", range(4))
def test_the_published_rule_matches_its_recursion(seed):
    prior = fewclick.read_prior("scannet")
    objects = replace(random_list(seed, prior.names), clicked=np.zeros(60, bool))
    beliefs = np.array([published_update(objects, prior.counts().adjacency, at) for at in range(len(objects))])
    refined = fewclick.refine_objects(objects, prior, rule="paper")
    changed = [own.object for own in refined.changes]
    assert changed and np.array_equal(refined.after.labels, beliefs.argmax(axis=1))
    np.testing.assert_allclose(refined.after.probabilities[changed], beliefs[changed], atol=1e-4)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("seed", range(6))
def test_promises_hold_on_random_lists_in_any_order(rule, seed):
    objects = random_list(seed, ["wall", "chair", "table", "toilet", "sink", "counter", "lamp"], 150)
    refined = fewclick.refine_objects(objects, "scannet", rule=rule)
    changed, after = refined.after.labels != objects.labels, refined.after
    assert changed.any() and np.flatnonzero(changed).tolist() == [own.object for own in refined.changes]
    assert not objects.clicked[changed].any() and not {0, 6} & {*objects.labels[changed], *after.labels[changed]}
    assert rule == "paper" or objects.confidence[changed].max() < 0.9
    assert np.array_equal(after.probabilities[~changed], objects.probabilities[~changed])
    assert np.array_equal(after.probabilities.argmax(axis=1), after.labels)
    np.testing.assert_allclose(after.probabilities.sum(axis=1), 1, atol=1e-3)
    for change in refined.changes:
        assert change.causes and all(own.distance_m <= 1 and own.name not in ("wall", "lamp") for own in change.causes)
    order = np.random.default_rng(0).permutation(len(objects))
    shuffled = fewclick.refine_objects(objects.select(order), "scannet", rule=rule)
    assert np.array_equal(shuffled.after.labels, after.labels[order])


@pytest.mark.parametrize("built_in", [False, True])
def test_only_the_doubted_object_in_wrong_company_changes(prior, mistaken, built_in):
    before = mistaken.prediction
    refined = fewclick.refine(mistaken.cloud, "scannet" if built_in else prior, before)
    own = mistaken.thing_of_point == 0
    assert np.array_equal(refined.prediction.codes, np.where(own, 5, before.codes))
    assert np.array_equal(refined.prediction.probabilities[~own], before.probabilities[~own])
    (change,) = refined.changes
    assert (change.before, change.after, change.points, change.because) == ("toilet", "chair", 125, "table at 0.70 m")
    np.testing.assert_allclose(change.centre_m, mistaken.xyz[own].mean(axis=0), rtol=0, atol=1e-6)
    assert change.confidence_before == pytest.approx(0.55) and 0.5 < change.confidence_after < 1


def test_a_rare_class_can_win_too():
    table = [[0.55, 0.45, 0], [0, 0.02, 0.98]]
    objects = Objects.from_probabilities([[0, 0, 0], [0.8, 0, 0]], table, ["chair", "toilet", "bathtub"])
    assert fewclick.refine_objects(objects, "scannet").after.names == ["toilet", "bathtub"]


def test_a_fragment_takes_the_class_of_what_it_is_part_of(prior, room):
    pieces = [("sink", 0.1 * x, 0.1 * y) for x, y in np.ndindex(3, 3)]
    pieces[4] = "sink", 0.1, 0.1, {"table": 0.45, "sink": 0.4}
    scene = room(*pieces, *(("chair", 3 * at, 9) for at in range(3)))
    assert np.array_equal(fewclick.refine(scene.cloud, prior, scene.prediction).prediction.codes, scene.truth)


def test_ten_fragments_are_not_ten_witnesses(prior):
    def posterior(tables):
        centres = [[0, 0, 0], *([0.8, 0.01 * at, 0] for at in range(tables))]
        objects = Objects.from_labels(
            centres, ["toilet"] + ["table"] * tables, prior.names, confidence=[0.4] + [1] * tables
        )
        return fewclick.refine_objects(objects, prior, scene_type="dining room").changes[0].confidence_after

    assert posterior(10) == pytest.approx(posterior(1))


def test_the_scene_type_is_inferred_or_given(prior, dining_room, bathroom):
    def scene_type(scene, given=None):
        return fewclick.refine(scene.cloud, prior, scene.prediction, scene_type=given).scene_type

    assert [scene_type(dining_room), scene_type(bathroom)] == ["Dining room", "Bathroom / WC"]
    assert scene_type(dining_room, "BATHROOM") == "Bathroom / WC"


@pytest.mark.parametrize("rule", RULES)
def test_the_scene_type_decides_what_a_table_has_beside_it(rule):
    def pairs(*names):
        return [Objects.from_labels([[0, 0, 0], [0.5, 0, 0]], names, ["table", "chair", "stool"])] * 100

    scenes = pairs("table", "chair") + pairs("stool", "stool") + pairs("table", "stool") + pairs("chair", "chair")
    prior = fewclick.learn_prior_from_objects(scenes, ["office"] * 200 + ["bar"] * 200)
    objects = replace(scenes[0], probabilities=np.array([[1, 0, 0], [0, 0.51, 0.49]]))
    names = [fewclick.refine_objects(objects, prior, rule=rule, scene_type=t).after.names[1] for t in ("office", "bar")]
    assert names == ["chair", "stool"]


@pytest.mark.parametrize("rule", RULES)
def test_a_click_protects_its_object(prior, mistaken, rule):
    point = np.flatnonzero(mistaken.thing_of_point == 0)[7]

    def code(probabilities, **options):
        return fewclick.refine(mistaken.cloud, prior, probabilities, rule=rule, **options).prediction.codes[point + 1]

    assert code(mistaken.prediction) == 5
    assert code(mistaken.prediction, clicked=[point]) == 33
    assert code(mistaken.prediction, clicked=np.arange(len(mistaken.xyz)) == point) == 33
    mistaken.probabilities[point] = [0, 0, 0, 1, 0]
    assert code(mistaken.prediction) == 33
    assert code(mistaken.probabilities, classes=mistaken.prediction.classes) == 5  # another network's 1 is no click


def test_plain_arrays_in_other_units_and_axes(prior, mistaken, classes):
    feet = (mistaken.xyz / 0.3048)[:, [0, 2, 1]] * [1, 1, -1]
    refined = fewclick.refine(feet, prior, mistaken.probabilities, classes=classes.names, units="ft", up="y")
    assert [own.because for own in refined.changes] == ["table at 0.70 m"]
    assert set(refined.prediction.codes[mistaken.thing_of_point == 0]) == {1}


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("rows", [slice(0), slice(1), slice(400), slice(400, 402), slice(400, 419), slice(525)])
def test_no_objects_or_no_neighbours_changes_nothing(prior, mistaken, classes, rule, rows):
    refined = fewclick.refine(mistaken.xyz[rows], prior, mistaken.probabilities[rows], classes=classes, rule=rule)
    assert not refined.changes
    assert np.array_equal(refined.prediction.probabilities, mistaken.probabilities[rows])
    assert not fewclick.refine_objects(Objects.from_labels([], [], classes), prior, rule=rule).changes


def test_a_stray_point_and_missing_rows_change_nothing_else(prior, mistaken, classes):
    xyz = np.vstack([mistaken.xyz, mistaken.xyz[0] + 1e5, [np.nan] * 3, mistaken.xyz[0]])
    table = np.vstack([mistaken.probabilities, mistaken.probabilities[[400, 400]], [np.nan] * 5])
    refined = fewclick.refine(xyz, prior, table, classes=classes)
    assert [own.points for own in refined.changes] == [125]
    assert refined.prediction.codes[-3:].tolist() == [33, 0, 0]


def test_bad_arguments_are_named(prior, mistaken, classes):
    good = {"scan": mistaken.xyz, "prior": prior, "probabilities": mistaken.probabilities, "classes": classes}
    for changes, message in [
        ({"classes": None}, "give the classes"),
        ({"classes": "abcde"}, "shares no class"),
        ({"probabilities": None}, "has no probabilities"),
        ({"probabilities": mistaken.probabilities.T}, "must be 1,150 × 5"),
        ({"probabilities": np.log(mistaken.probabilities)}, "softmax"),
        ({"scan": mistaken.xyz[1:], "probabilities": mistaken.prediction}, "is for 1,150 points"),
        ({"clicked": [10**6]}, "row numbers"),
        ({"rule": "best"}, "no rule 'best'"),
        ({"radius_m": float("nan")}, "radius must be"),
        ({"prior": "scanet"}, "no such file"),
    ]:
        with pytest.raises(InputError, match=message):
            fewclick.refine(**good | changes)
