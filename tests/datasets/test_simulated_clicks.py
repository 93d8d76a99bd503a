import numpy as np
import pytest

from fewclick.core.classes import Classes
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.datasets.clicks import Budget, simulate_clicks

CLASSES = Classes((2, 6, 9), ("ground", "building", "water"))
TRUTH = np.repeat([2, 6, 1], [40, 3, 7])
XYZ = np.arange(50.0)[:, None].repeat(3, axis=1)  # each coordinate is the point's number


def test_clicks_are_distinct_points_of_their_class():
    labels = simulate_clicks(Cloud(XYZ, classification=TRUTH), CLASSES, 5)
    points = labels.xyz[:, 0].astype(int)
    assert labels.classes == CLASSES
    assert np.bincount(labels.indices).tolist() == [5, 3]
    assert len(set(points)) == 8
    assert np.array_equal(TRUTH[points], np.array(CLASSES.codes)[labels.indices])


def test_the_seed_decides_the_clicks():
    first, again, other = (simulate_clicks(Cloud(XYZ, classification=TRUTH), CLASSES, 5, s).xyz for s in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(("path", "scan"), [(None, ""), ("tiles/a.laz", "a.laz")])
def test_clicks_name_their_scan(path, scan):
    assert simulate_clicks(Cloud(XYZ, path=path, classification=TRUTH), CLASSES, 1).scans == [scan, scan]


def test_withheld_and_missing_points_are_not_clicked():
    cloud = Cloud(np.where(XYZ == 40, np.nan, XYZ), classification=TRUTH, withheld=np.arange(50) < 39)
    assert sorted(simulate_clicks(cloud, CLASSES, 5).xyz[:, 0]) == [39, 41, 42]


@pytest.mark.parametrize(
    ("fields", "per_class", "message"),
    [
        ({}, 1, "no classification"),
        ({"classification": 0 * TRUTH}, 1, "no point"),
        ({"classification": TRUTH}, 0, "at least 1"),
    ],
)
def test_nothing_to_click_is_an_input_error(fields, per_class, message):
    with pytest.raises(InputError, match=message):
        simulate_clicks(Cloud(XYZ, **fields), CLASSES, per_class)


@pytest.mark.parametrize(
    ("text", "counts"),
    [("2/class", [2, 2]), (" 5 / Class", [5, 3]), ("10%", [4, 1]), ("0,1 %", [1, 1]), ("99/scene", [40, 3])],
)
def test_a_budget_draws_its_count_of_each_class(text, counts):
    points = Budget.parse(text).draw(Cloud(XYZ, classification=TRUTH), CLASSES.codes, np.random.default_rng(0))
    assert np.unique(TRUTH[points], return_counts=True)[1].tolist() == counts
    assert len(set(points)) == len(points)


def test_a_budget_by_scan_follows_the_shares_of_the_classes():
    budget, cloud, rng = Budget.parse("4/scan"), Cloud(XYZ, classification=TRUTH), np.random.default_rng(0)
    drawn = np.array([TRUTH[budget.draw(cloud, CLASSES.codes, rng)] for _ in range(300)])
    assert drawn.shape == (300, 4)
    assert np.mean(drawn == 6) == pytest.approx(3 / 43, abs=0.02)


@pytest.mark.parametrize("text", ["", "5", "0/class", "1.5/class", "0%", "101%", "-1%", "nan%", "1/room"])
def test_a_budget_that_means_nothing_is_refused(text):
    with pytest.raises(InputError, match="such as 1/class"):
        Budget.parse(text)
