from urllib.parse import urlsplit

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from playwright.sync_api import expect
from scipy.spatial import KDTree

import fewclick

ORIGIN = np.array([652_000, 6_861_000, 40])


@pytest.fixture
def site(tmp_path, village):
    fewclick.write(tmp_path / "site.laz", village)
    return fewclick.read(tmp_path / "site.laz")


@pytest.fixture
def masts(tmp_path):
    """A floor, and last in the file nine points far above it, three by three, that nothing can hide from above."""
    floor = np.mgrid[0:20:0.2, 0:20:0.2, 0:1].reshape(3, -1).T
    tips = np.mgrid[4:17:6, 4:17:6, 4:5].reshape(3, -1).T + np.random.default_rng(0).random((9, 3))
    fewclick.write(tmp_path / "masts.laz", fewclick.Cloud(np.vstack([floor, tips]) + ORIGIN))
    return fewclick.read(tmp_path / "masts.laz")


def add_classes(tab, names):
    tab.page.fill("#new-class", names)
    tab.press("Enter", "Escape")
    tab.saved()


def amid(tab, cloud, code, count):
    """Pixels, well apart, around which only points of this class show from above."""
    pixels, depths = tab.project(cloud.xyz)
    own, chosen = cloud.fields["classification"] == code, []
    order = np.random.default_rng(0).permutation(np.flatnonzero(own))[:400]
    for point, near in zip(order, KDTree(pixels).query_ball_point(pixels[order], 8), strict=True):
        clear = (own[near] | (depths[near] > depths[point] + 1)).all() and 70 < pixels[point, 1] < 410
        if clear and all(np.linalg.norm(pixels[point] - other) > 20 for other in chosen):
            chosen.append(pixels[point])
    return chosen[:count]


def share_of(picture, colour):
    hue = np.array(to_rgb(colour)) / np.linalg.norm(to_rgb(colour))
    return np.mean(picture @ hue > 0.998 * np.maximum(np.linalg.norm(picture, axis=-1), 0.3))


def test_the_whole_journey(label, visit, site):
    command = label(site.path, "--steps", 5)
    tab = visit(command.address)
    page, truth, tree = tab.page, site.fields["classification"], KDTree(site.xyz)
    expect(page.locator("#prompt")).to_contain_text("Start by naming your classes")
    expect(page.locator("#train")).to_be_disabled()
    page.click("#suggestions >> text=ground")
    add_classes(tab, "vegetation, building")
    classes = fewclick.read_classes(command.folder / "classes.csv")
    assert classes.codes == (2, 5, 6)

    tab.press("t")
    before = tab.picture()
    for key, code in zip("123", classes.codes, strict=True):
        tab.press(key)
        for pixel in amid(tab, site, code, 4):
            tab.click(pixel)
    tab.settled()
    distances, points = tree.query([xyz for xyz, _ in command.clicks()])
    assert not distances.any() and truth[points].tolist() == [2] * 4 + [5] * 4 + [6] * 4
    after = tab.picture()
    for colour in classes.colours[1:]:
        assert share_of(after, colour) > 0.01 + share_of(before, colour)
    tab.press("3", "h")
    assert share_of(tab.picture(), classes.colours[2]) < 0.003
    tab.press("i")
    assert share_of(tab.picture(), classes.colours[1]) < 0.003 < share_of(tab.picture(), classes.colours[2])
    tab.press("i")

    page.click("#train")
    page.click("#train-job >> text=Cancel")
    expect(page.locator("#train-job")).to_contain_text("Training cancelled")
    assert not (command.folder / "model.safetensors").exists()
    page.click("#train")

    tab.press("n")
    tab.until("session.question && viewer.atRest")
    asked = page.evaluate("() => fewclick.session.question.row")
    assert tab.project(site.xyz[asked])[0][0] == pytest.approx([tab.box["width"] / 2, tab.box["height"] / 2], abs=0.5)
    tab.press("2")
    tab.until(f"session.question && session.question.row !== {asked}")
    assert command.clicks()[-1] == (site.xyz[asked].tolist(), "vegetation")
    tab.press("Escape", "Control+z", "o")
    expect(page.locator("#prompt")).to_contain_text("objects, joined to their neighbours")

    tab.until("state.jobs.train.state === 'done' && state.preview.network")
    page.click("#export")
    expect(page.locator("#export-model")).to_contain_text("the trained network")
    expect(page.locator("#export-codes")).to_contain_text("2 for ground, 5 for vegetation, 6 for building")
    page.click("#export-start")
    tab.until("state.jobs.export && state.jobs.export.state !== 'running'")
    expect(page.locator("#export-job")).to_contain_text("Wrote 1 labelled scan")
    exported, known = fewclick.read(command.folder / "export/site.laz"), np.isin(truth, classes.codes)
    assert np.array_equal(exported.xyz, site.xyz)
    assert np.mean(exported.fields["classification"][known] == truth[known]) > 0.9


def test_a_click_is_on_the_very_point_that_shows_and_can_be_changed(label, visit, masts):
    command = label(masts.path)
    tab, tips = visit(command.address), masts.xyz[-9:].tolist()
    add_classes(tab, "<img src=x>, b")
    expect(tab.page.locator(".class .name").first).to_have_text("<img src=x>")
    assert tab.page.locator("main img, li img").count() == 0

    def pixel(tip):
        tab.rest()
        return tab.project(tips[tip])[0][0]

    tab.click(pixel(0))
    pivot, other = pixel(4), pixel(8)
    tab.drag(pivot, np.add(pivot, (70, 25)))
    assert pixel(4) == pytest.approx(pivot, abs=0.1) and np.linalg.norm(pixel(8) - other) > 10
    tab.drag(pivot, pivot - 15, button="right")
    tab.page.mouse.wheel(0, -60)
    tab.until("viewer.atRest")
    assert pixel(4) == pytest.approx(pivot - 15, abs=1)
    tab.press("2")
    tab.click(pixel(4))
    tab.saved()
    assert command.clicks() == [(tips[0], "<img src=x>"), (tips[4], "b")]

    tab.press("f", "t")
    tab.drag(pixel(4), pixel(5))
    tab.saved()
    tab.click(pixel(0), button="right")
    tab.saved()
    assert command.clicks() == [(tips[5], "b")]
    tab.press("Control+z", "Control+z", "Control+Shift+z")
    tab.saved()
    assert command.clicks() == [(tips[0], "<img src=x>"), (tips[5], "b")]
    tab.click(pixel(0))
    tab.press("2")
    tab.page.dblclick(".class .name >> nth=1")
    tab.page.keyboard.type("mast 1\n")
    tab.saved()
    assert command.clicks() == [(tips[5], "mast 1"), (tips[0], "mast 1")]

    handle = tab.page.locator("#slice-high").bounding_box()
    start = np.array([handle["x"] - tab.box["x"] + 9, handle["y"] + 5])
    tab.drag(start, np.add(start, (0, 100)))
    tab.click(pixel(3))
    tab.saved()
    assert command.clicks()[-1][0] == pytest.approx([*tips[3][:2], ORIGIN[2]], abs=0.3)  # the floor under the tip

    tab.page.click("[title=Display]")
    tab.page.select_option("#up", "y")
    tab.until("stage.about && stage.about.high[2] - stage.about.low[2] > 19 && state.clicks.length === 3")


def test_classes_can_be_named_one_by_one_between_clicks(label, visit, masts):
    command = label(masts.path)
    tab = visit(command.address)
    pixels = tab.project(masts.xyz[-9:])[0]
    add_classes(tab, "mast")
    for pixel in pixels[:3]:
        tab.click(pixel)
    tab.saved()
    tab.page.click("#suggestions >> text=other")
    tab.saved()
    tab.click(pixels[3])
    tab.saved()
    assert [name for _, name in command.clicks()] == ["mast"] * 3 + ["other"]


def test_a_reload_a_second_tab_a_lost_connection_and_a_kill_lose_nothing(label, visit, masts, tmp_path):
    (tmp_path / "broken.laz").write_bytes(b"LASF")
    command = label(masts.path, tmp_path / "broken.laz")
    first, tips = visit(command.address), masts.xyz[-9:].tolist()
    add_classes(first, "mast")
    second, pixels = visit(command.address), first.project(tips)[0]
    first.click(pixels[0])
    second.click(pixels[1])
    for tab in (first, second):
        expect(tab.page.locator(".class .count")).to_have_text("2")
    second.press("PageDown")
    expect(second.page.locator("#curtain")).to_contain_text("broken.laz cannot be opened")
    second.page.close()

    first.page.route("**/call/edit", lambda route: route.abort())
    first.click(pixels[2])
    expect(first.page.locator("#saved")).to_have_text("1 not saved")
    first.page.reload()
    expect(first.page.locator("#saved")).to_have_text("1 not saved")
    assert len(command.clicks()) == 2
    first.page.unroute("**/call/edit")
    expect(first.page.locator("#saved")).to_have_text("Saved")
    command.kill()
    assert len(command.clicks()) == 3

    first.rest()
    first.click(pixels[3])
    expect(first.page.locator("#alert")).to_contain_text("cannot be reached")
    command = label(port=urlsplit(command.address).port)
    expect(first.page.locator("#alert")).to_contain_text("started again")
    visit(command.address).saved()
    assert sorted(xyz for xyz, _ in command.clicks()) == sorted(tips[:4])
