import numpy as np
import pytest
from scipy.spatial import KDTree

from fewclick.core.errors import InputError
from fewclick.datasets.village import VILLAGE_CLASSES, generate_village


@pytest.fixture(scope="module")
def village():
    return generate_village(size_m=50, points_per_m2=12)


def is_class(cloud, name):
    return cloud.fields["classification"] == VILLAGE_CLASSES.codes[VILLAGE_CLASSES.find(name)]


def test_the_seed_decides_the_village():
    first, again, other = (generate_village(seed, 30, 6) for seed in (1, 1, 2))
    assert first.fingerprint == again.fingerprint != other.fingerprint
    assert all(np.array_equal(values, again.fields[name]) for name, values in first.fields.items())


@pytest.mark.parametrize(("size_m", "points_per_m2"), [(30, 6), (45, 2)])
def test_every_class_is_present(size_m, points_per_m2):
    for seed in range(10):
        codes, counts = np.unique(
            generate_village(seed, size_m, points_per_m2).fields["classification"], return_counts=True
        )
        assert tuple(codes) == VILLAGE_CLASSES.codes
        assert counts.min() >= 10


def test_size_and_density_are_as_asked_in_map_coordinates(village):
    assert np.ptp(village.xyz[:, :2], axis=0) == pytest.approx([50, 50], abs=0.3)
    assert (village.xyz[:, :2] > 1e6).all()
    assert (village.fields["return_number"] == 1).sum() == pytest.approx(50 * 50 * 12, rel=0.01)
    assert village.fields["rgb"].dtype == village.fields["intensity"].dtype == np.uint16


def test_pulses_pass_through_leaves_but_not_roofs(village):
    number, returns = village.fields["return_number"], village.fields["number_of_returns"]
    assert ((number >= 1) & (number <= returns) & (returns <= 5)).all()
    assert (returns[is_class(village, "vegetation")] > 1).mean() > 0.5
    solid = is_class(village, "ground") | is_class(village, "building") | is_class(village, "car")
    assert (number == returns)[solid].all()


@pytest.mark.parametrize("name", ["building", "car"])
def test_there_is_no_ground_beneath(village, name):
    distance_m, _ = KDTree(village.xyz[is_class(village, "ground"), :2]).query(village.xyz[is_class(village, name), :2])
    assert np.median(distance_m) > 0.3


def test_ground_under_a_crown_takes_its_colour(village):
    number, rgb = village.fields["return_number"], village.fields["rgb"]
    beneath = np.flatnonzero(is_class(village, "ground") & (number > 1) & np.roll(is_class(village, "vegetation"), 1))
    assert len(beneath) > 100
    assert (rgb[beneath] == rgb[beneath - 1]).all(axis=1).mean() > 0.9


@pytest.mark.parametrize("options", [{"size_m": 0}, {"points_per_m2": -1}, {"size_m": float("nan")}])
def test_impossible_villages_are_refused(options):
    with pytest.raises(InputError, match="positive size and density"):
        generate_village(**options)
