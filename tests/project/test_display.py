import numpy as np
import pytest

from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.io import streams
from fewclick.project.display import PAGE_POINTS, Display


def blocks_of(display):
    first = 0
    for block in display.about["blocks"]:
        pages = range(first, first := first + -(-block["points"] // PAGE_POINTS))
        yield block, display.pages(pages)


def test_every_shown_point_is_in_one_block_where_it_belongs(monkeypatch):
    monkeypatch.setattr(streams, "_CHUNK_POINTS", 50_000)
    rng, count = np.random.default_rng(0), 170_000
    xyz = rng.random((count, 3)) * (900, 0.1, 300) + (2e6, 100, 7e6)
    xyz, withheld = xyz[np.argsort(xyz[:, 0])], rng.random(count) < 0.01
    xyz[::100], xyz[5] = np.nan, (2e6, 100, 7.1e6)
    grey = rng.integers(256, size=count)
    cloud = Cloud(xyz, units_m=(0.3048,) * 3, up="y", withheld=withheld, rgb=np.outer(grey, (257, 257, 257)))
    display, rows = Display(streams.open_stream(cloud)), []
    about = display.about
    assert (len(about["blocks"]), about["looks"]) == (8, ["rgb"])
    assert np.subtract(about["high"], about["low"]) == pytest.approx([274.3, 91.4, 0], abs=0.2)  # without the stray
    for block, points in blocks_of(display):
        own = points["row"]
        rows.append(own)
        assert ((points["xyz"] >= block["low"]) & (points["xyz"] <= block["high"])).all()
        np.testing.assert_allclose(points["xyz"] @ np.transpose(about["to_scan"]) + about["origin"], xyz[own], 0, 0.01)
        np.testing.assert_allclose(points["look"][:, 0], grey[own], atol=1)
        assert xyz[own[:PAGE_POINTS], 0].mean() == pytest.approx(xyz[own, 0].mean(), abs=5)  # an even sample
        assert block["spacing"] == pytest.approx(0.3048 * np.sqrt(900 * 300 / count), rel=0.25)
    assert np.array_equal(np.sort(np.concatenate(rows)), np.flatnonzero(np.isfinite(xyz[:, 0]) & ~withheld))
    for row in (1, 49_999, 50_001, count - 1):
        assert display.point(row).xyz.tolist() == [xyz[row].tolist()]


@pytest.mark.parametrize("count", [1, 2, 100_000])
def test_points_all_in_one_place_can_be_shown(count):
    display = Display(streams.open_stream(Cloud(np.ones((count, 3)), intensity=np.zeros(count))))
    assert [len(points) for _, points in blocks_of(display)] == [count]
    assert display.about["looks"] == [] and display.about["blocks"][0]["spacing"] > 0


@pytest.mark.parametrize("xyz", [np.empty((0, 3)), np.full((3, 3), np.nan)])
def test_a_scan_with_nothing_to_show_says_so(xyz):
    with pytest.raises(InputError, match="no points to show"):
        Display(streams.open_stream(Cloud(xyz)))


def test_a_room_opens_without_its_lid():
    xyz = np.random.default_rng(0).random((9000, 3)) * (6, 4, 2.6)
    xyz[:3000, 2], xyz[3000:6000, 2], xyz[6000:, 0] = 0, 2.6, 0
    about = Display(streams.open_stream(Cloud(xyz))).about
    assert 2 < about["ceiling"] + about["origin_height"] < 2.55
