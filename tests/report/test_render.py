import numpy as np
import pytest

from fewclick.report.render import View


def slab(z, low=0, high=6, count=4000):
    return np.column_stack([np.random.default_rng(0).uniform(low, high, (count, 2)), np.full(count, z)])


def test_near_points_hide_far_ones_and_project_to_where_they_are_drawn():
    xyz = np.vstack([slab(0), slab(1, 2, 4)])
    view = View(xyz, 150, 150)
    image = view.paint(np.where(view.points[:, None] >= 4000, (1.0, 0, 0), (0, 0, 1.0)))
    x, y = view.project(np.array([[3.0, 3, 1]]))[0].astype(int)
    assert image[y, x, 0] > 200
    assert image[y, x, 2] == 0


@pytest.mark.parametrize("stray", [(1e7, 0, 0), (3, 3, -500), (np.nan, 0, np.inf)])
def test_a_stray_point_does_not_change_the_framing(stray):
    xyz = slab(0)
    np.testing.assert_allclose(View(np.vstack([stray, xyz]), 150, 150).project(xyz), View(xyz, 150, 150).project(xyz))


def test_a_room_is_shown_without_its_ceiling():
    assert View(np.vstack([slab(0), slab(2.7)]), 150, 150).points.max() < 4000
