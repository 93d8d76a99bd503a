import numpy as np
import pytest
from scipy.spatial.distance import pdist

from fewclick.core.classes import Classes
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.report.colours import class_colours
from fewclick.report.shades import scan_colours

XYZ, POINTS = np.random.default_rng(0).random((200, 3)), np.arange(200)


def test_many_classes_get_distinct_colours():
    assert pdist(class_colours(Classes.infer(map(str, range(30))))).min() > 0.1


def test_given_colours_are_kept_and_not_reused():
    colours = class_colours(Classes((2, 6, 23), ("ground", "building", "car"), ("", "#ff0000", "#d9cba8")))
    assert colours[1].tolist() == [1, 0, 0]
    assert pdist(colours).min() > 0.1


def test_a_bad_colour_is_named():
    with pytest.raises(InputError, match="#12"):
        class_colours(Classes((2,), ("ground",), ("#12",)))


@pytest.mark.parametrize(("white", "dtype"), [(1, np.float32), (255, np.uint8), (255, np.uint16), (65535, np.uint16)])
def test_colour_of_any_depth_looks_the_same(white, dtype):
    np.testing.assert_allclose(scan_colours(Cloud(XYZ, rgb=(XYZ * white).astype(dtype)), POINTS), XYZ, atol=0.05)


def test_blank_colour_gives_way_to_height():
    by_height = scan_colours(Cloud(XYZ), POINTS)
    assert np.array_equal(scan_colours(Cloud(XYZ, rgb=np.zeros((200, 3), np.uint16)), POINTS), by_height)
    assert np.corrcoef(by_height.sum(axis=1), XYZ[:, 2])[0, 1] > 0.8
