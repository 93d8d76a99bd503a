import subprocess
import sys

import numpy as np
import pytest

import fewclick
from fewclick.api.batch import predict
from fewclick.core.errors import InputError
from fewclick.project import library, tiles
from fewclick.project.edits import ChangeClass, RemoveClass, SetAxes, Travel

CODES = (2, 5, 6)


@pytest.fixture
def clicked(begin, saved, village):
    """A user who has clicked the village, the first of the scans."""

    def clicked(*others, **options):
        user = begin(saved(village), *others, **options)
        user.add_classes("ground", "vegetation", "building")
        user.open(0)
        user.click_truth(village, CODES)
        return user

    return clicked


def agreement(user, cloud):
    known = np.isin(truth := cloud.fields["classification"], CODES)
    return np.mean(user.seen_codes()[known] == truth[known])


def test_the_preview_is_the_quick_model_of_the_files_and_follows_every_edit(clicked, village, tmp_path):
    user = clicked()
    user.settled()
    labels = fewclick.read_labels(user.folder.clicks, user.folder.classes)
    expected = fewclick.train(tmp_path / "site.laz", labels, recipe="quick").predict(tmp_path / "site.laz").codes
    assert np.mean(user.seen_codes() == expected) > 0.98
    assert agreement(user, village) > 0.9

    user.edit(ChangeClass("change_class", 2, "code", "0"))
    user.edit(RemoveClass("remove_class", 6))
    user.settled()
    assert set(user.seen_codes()) == {0, 5}
    user.edit(RemoveClass("remove_class", 5))
    user.until(lambda state: not state["preview"]["version"])
    assert set(user.seen_codes()) == {-1}
    with pytest.raises(InputError, match="two classes"):
        user.workspace.question(0)


def test_a_wrong_click_is_doubted_and_one_in_the_air_is_marked(clicked, village):
    user = clicked()
    user.click_truth(village, [2], each=8)
    user.click_truth(village, [5], each=8)
    treetop = np.where(village.fields["classification"] == 5, village.xyz[:, 2], 0).argmax()
    user.click(treetop, 2)
    with user.folder.clicks.open("a") as file:
        file.write("site.laz,1,2,3,ground\n")
    preview = user.settled()["preview"]
    assert [(pytest.approx(village.xyz[treetop], abs=0.01), 5)] == [(d["xyz"], d["likely"]) for d in preview["doubts"]]
    assert preview["misses"] == [(1, 2, 3)]


def test_questions_are_new_points_and_reach_scans_that_nobody_opened(clicked, saved, other_village):
    user, asked = clicked(saved(other_village, "other.laz")), set()
    user.settled()
    while len(asked) < 4 or (len(asked) < 60 and {scan for scan, _ in asked} != {0, 1}):
        question = user.workspace.question(0)
        scan, row = question["scan"], question["row"]
        display = user.workspace.display(scan)
        assert (scan, row) not in asked and question["guess"] in CODES
        np.testing.assert_allclose(display.local(display.point(row).xyz)[0], question["at"], atol=1e-4)
        asked.add((scan, row))
        user.click(row, question["guess"], scan)
        user.settled()
    assert {scan for scan, _ in asked} == {0, 1}


def test_a_large_scan_is_previewed_tile_by_tile(clicked, village, monkeypatch):
    for name, value in {"_WHOLE_VOXELS": 1000, "_TILE_VOXELS": 4000, "_TILES_IN_MEMORY": 1}.items():
        monkeypatch.setattr(tiles, name, value)
    monkeypatch.setattr("fewclick.project.lesson._MOST_FITTED_PATCHES", 1)
    user = clicked()
    assert not user.settled()["preview"]["misses"]
    assert len(user.workspace._preview._library.scans[0]) > 2
    assert user.seen_codes().min() >= 0 and agreement(user, village) > 0.9


def test_clicks_in_scans_that_are_not_in_memory_still_teach(clicked, saved, rebuilt, other_village, monkeypatch):
    monkeypatch.setattr(library, "_MOST_SPARE_SCANS", 0)
    colourless = rebuilt(other_village, rgb=None, intensity=None)
    user = clicked(saved(colourless, "grey.laz"), saved(other_village, "third.laz"))
    user.click_truth(other_village, [2], each=1, scan=2)
    user.open(1)
    user.settled()
    assert agreement(user, other_village) > 0.85
    assert set(user.workspace._preview._library.scans) == {1, 2}


def test_the_up_axis_can_be_put_right_without_losing_clicks(begin, saved, village, rebuilt):
    x, y, z = village.xyz.T
    user = begin(saved(rebuilt(village, xyz=np.column_stack([x, z, -y]))))
    user.add_classes("ground", "vegetation", "building")
    user.open(0)
    user.click_truth(village, CODES)
    user.edit(SetAxes("axes", None, "y"))
    assert not user.settled()["preview"]["misses"]
    about = user.workspace.about(0)
    assert about["high"][2] - about["low"][2] == pytest.approx(np.ptp(z), abs=0.1)
    assert agreement(user, village) > 0.9
    user.edit(Travel("undo"))
    assert user.workspace.about(0)["key"] != about["key"]


def test_objects_come_with_their_neighbours_and_a_priors_corrections(clicked, village, tmp_path):
    user = clicked()
    user.settled()
    graph = user.workspace.objects(0)
    houses = [own for own in graph["objects"] if own["code"] == 6]
    centres = user.workspace.display(0).local(village.xyz[village.fields["classification"] == 6])
    assert all(np.linalg.norm(centres - house["at"], axis=1).min() < 3 for house in houses[:2]) and houses
    assert graph["links"] and not any(own["correction"] for own in graph["objects"])
    user.folder.prior.write_text("{}")
    with pytest.raises(InputError, match="not a fewclick prior"):
        user.workspace.objects(0)


def test_a_trained_network_joins_the_preview_and_export_has_later_clicks_too(clicked, village, tmp_path):
    (tmp_path / "broken.laz").write_bytes(b"LASF")
    user = clicked(tmp_path / "broken.laz", steps=5)
    assert "broken.laz" in user.finish("train")["notes"][0]
    assert user.settled()["preview"]["network"]
    late = np.flatnonzero(village.fields["classification"] == 23)[0]
    user.click(late, 6)
    assert user.settled()["trained"] == {"current": False, "fits": True}

    export = user.finish("export", confidence=True)
    assert export["state"] == "failed" and "Only 1 of the 2 scans" in export["message"]
    model = fewclick.Model.load(user.folder.export_model)
    assert model.network.weights["steps_trained"] == 5
    predict(model, tmp_path / "site.laz", tmp_path / "again", confidence=True)
    assert (user.folder.export / "site.laz").read_bytes() == (tmp_path / "again/site.laz").read_bytes()
    codes = fewclick.read(user.folder.export / "site.laz").fields["classification"]
    assert codes[late] == 6 and np.mean(codes == user.seen_codes()) > 0.98


def test_the_first_picture_needs_neither_numba_nor_torch(dots, tmp_path):
    script = """
import sys
from pathlib import Path
import fewclick.app.server
from fewclick.project.project import Project
from fewclick.project.workspace import Workspace
workspace = Workspace(Project([sys.argv[1]], Path(sys.argv[2])))
workspace.state("tab")
print(len(workspace.points(0, workspace.about(0)["key"], [0])), {"numba", "torch", "scipy"} & set(sys.modules))
"""
    done = subprocess.run([sys.executable, "-c", script, dots, tmp_path / "p"], capture_output=True, text=True)
    assert done.stdout == "1000 set()\n", done.stderr
