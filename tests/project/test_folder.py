import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import fewclick
from fewclick.core.axes import Axes
from fewclick.core.errors import InputError
from fewclick.project.edits import AddClass, ChangeClass, ChangeClick, LabelPoint, RemoveClass, SetAxes, Travel
from fewclick.project.project import Project, UnsavedError

STORED = Path(__file__).parent / "stored"


def on_disk(folder):
    """Each clicked position's class, as the commands read it."""
    if len(folder.clicks.read_bytes().splitlines()) < 2:
        return {}
    labels = fewclick.read_labels(folder.clicks, folder.classes)
    return {tuple(xyz): labels.classes.names[at] for xyz, at in zip(labels.xyz.tolist(), labels.indices, strict=True)}


def test_a_project_of_the_first_format_opens(begin, tmp_path):
    shutil.copytree(STORED / "format-1", tmp_path / "moved")
    user = begin(folder=tmp_path / "moved/project")
    contents = user.workspace.project.contents
    assert contents.scan_names == ["east/tile.laz", "west/tile.laz"]
    assert contents.axes == Axes("m", "z")
    assert contents.classes == fewclick.Classes((2, 5, 23), ("ground", "végétation", "=roof"), contents.classes.colours)
    assert contents.classes.colours[2] == "#aa3377"
    assert [(click.scan, click.code) for click in contents.clicks[::3]] == [(0, 2), (0, 5), (1, 23)]
    user.open(0)
    state = user.settled()
    assert state["trained"] == {"current": True, "fits": True}
    assert state["preview"]["network"] and not state["preview"]["misses"]


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"format_version": 2}', "newer fewclick"), ("{", "damaged"), ('{"format_version": 1, "scans": 3}', "damaged")],
)
def test_a_project_that_cannot_be_understood_is_left_alone(tmp_path, dots, text, message):
    (tmp_path / "project.json").write_text(text)
    with pytest.raises(InputError, match=message):
        Project([dots], tmp_path)
    assert (tmp_path / "project.json").read_text() == text
    assert not (tmp_path / "clicks.csv").exists()


def test_random_edits_leave_the_files_as_a_plain_model_expects(begin, dots):
    user, xyz, rng = begin(dots), fewclick.read(dots).xyz.tolist(), np.random.default_rng(0)
    user.add_classes("ground", "building", "water")
    names, history, future = {2: "ground", 6: "building", 9: "water"}, [{}], []
    for kind in rng.choice(["click", "click", "move", "delete", "undo", "redo"], 120):
        now, (a, b), code = dict(history[-1]), rng.integers(8, size=2).tolist(), int(rng.choice([*names]))
        if kind == "undo" and len(history) > 1:
            user.edit(Travel("undo"))
            future.append(history.pop())
        elif kind == "redo" and future:
            user.edit(Travel("redo"))
            history.append(future.pop())
        elif kind == "delete" and now.pop(tuple(xyz[a]), None):
            user.edit(ChangeClick("change_click", 0, tuple(xyz[a])))
            history, future = [*history, now], []
        elif kind in ("click", "move") and now.get(tuple(xyz[a])) != names[code]:
            moved = tuple(xyz[b]) if kind == "move" else None
            user.edit(LabelPoint("label", 0, a, code, moved))
            now.pop(moved, None)
            history, future = [*history, now | {tuple(xyz[a]): names[code]}], []
        assert on_disk(user.folder) == history[-1]
    assert Project([], user.folder.path).contents == user.workspace.project.contents


@pytest.mark.parametrize("undone", [False, True])
@pytest.mark.parametrize(
    "edit",
    [
        ChangeClass("change_class", 2, "name", "soil"),
        ChangeClass("change_class", 2, "code", "40"),
        RemoveClass("remove_class", 6),
        AddClass("add_class", "car"),
    ],
    ids=["name", "code", "remove", "add"],
)
def test_a_kill_between_any_two_writes_loses_no_click(begin, dots, monkeypatch, tmp_path, edit, undone):
    user = begin(dots)
    user.add_classes("ground", "building")
    for row in range(4):
        user.click(row, (2, 6)[row % 2])
    if undone:
        user.edit(edit)
    moments, before = [], on_disk(user.folder)
    replace = Path.replace

    def replace_and_copy(partial, path):
        replace(partial, path)
        moments.append(shutil.copytree(user.folder.path, tmp_path / str(len(moments))))

    monkeypatch.setattr(Path, "replace", replace_and_copy)
    user.edit(Travel("undo") if undone else edit)
    monkeypatch.undo()
    assert len(moments) == 3
    for moment in moments:
        assert on_disk(Project([], moment).folder) in (before, on_disk(user.folder))


def test_names_stay_text_and_read_back_as_themselves(begin, dots):
    user, names = begin(dots), ["=1+1", "<b>x</b>", 'a "b"; c, d', "@sum", "Straße 木"]
    user.add_classes(*names)
    for row, code in enumerate(user.workspace.project.contents.classes.codes):
        user.click(row, code)
    assert list(on_disk(user.folder).values()) == names
    for table in (user.folder.clicks, user.folder.classes):
        assert not any(cell[0] in "=@" for row in csv.reader(table.read_text("utf-8").splitlines()) for cell in row)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (AddClass("add_class", " GROUND"), "already a class 'ground'"),
        (AddClass("add_class", " \n"), "needs a name"),
        (ChangeClass("change_class", 6, "name", "Ground"), "already a class"),
        (ChangeClass("change_class", 6, "name", "9"), "taken for a code"),
        (ChangeClass("change_class", 6, "code", "2"), "given to both"),
        (ChangeClass("change_class", 6, "code", "256"), "0 to 255"),
        (ChangeClass("change_class", 6, "colour", "red"), "#rrggbb"),
        (LabelPoint("label", 0, 50, 2), "no point 50"),
        (LabelPoint("label", 1, 0, 2), "no scan 1"),
        (LabelPoint("label", 0, 0, 9), "has been removed"),
        (SetAxes("axes", "furlong", "z"), "unknown units"),
    ],
)
def test_a_bad_edit_is_refused_and_changes_nothing(begin, dots, edit, message):
    user = begin(dots)
    user.add_classes("ground", "building")
    before = user.workspace.project.contents
    with pytest.raises(InputError, match=message):
        user.edit(edit)
    assert Project([], user.folder.path).contents == before


def test_noise_takes_only_a_class_of_its_own_code(begin, saved):
    user = begin(saved(fewclick.Cloud(np.eye(3), classification=np.array([7, 1, 1], np.uint8))))
    user.add_classes("ground", "noise")
    with pytest.raises(InputError, match="marks this point as noise"):
        user.click(0, 2)
    user.click(0, 7)
    assert on_disk(user.folder) == {(1, 0, 0): "noise"}


def test_an_edit_that_is_sent_twice_is_made_once(begin, dots):
    user = begin(dots)
    user.add_classes("ground", "building", "water")
    for _ in range(2):
        user.workspace.edit(Travel("undo"), "the same")
    assert fewclick.read_classes(user.folder.classes).names == ("ground", "building")


def test_an_edit_that_the_disk_refuses_is_not_shown_and_can_be_sent_again(begin, dots, monkeypatch):
    user, edit = begin(dots), LabelPoint("label", 0, 3, 2)
    user.add_classes("ground")

    def held_open(*_):
        raise PermissionError(13, "Access is denied")

    with monkeypatch.context() as patch, pytest.raises(UnsavedError, match="another program has it open"):
        patch.setattr(Path, "replace", held_open)
        user.workspace.edit(edit, "ticket")
    assert not user.workspace.project.contents.clicks
    user.workspace.edit(edit, "ticket")
    assert len(on_disk(user.folder)) == 1


def test_what_a_spreadsheet_saves_meanwhile_is_taken_in_and_its_notes_are_kept(begin, dots):
    user, xyz = begin(dots), fewclick.read(dots).xyz.tolist()
    user.add_classes("ground", "building")
    typed = "X;Y;Z;Class;note\r\n" + ";".join(map(str, xyz[0])).replace(".", ",") + ";Building;à vérifier\r\n"
    user.folder.clicks.write_bytes(typed.encode("cp1252"))
    user.folder.classes.write_text("Name;Code;why\nground;2;bare earth\nbuilding;6;\n")
    user.click(1, 2)
    user.add_classes("water")
    assert "bare earth" in (user.folder.path / "classes-original-1.csv").read_text()
    assert on_disk(user.folder) == {tuple(xyz[0]): "building", tuple(xyz[1]): "ground"}
    assert (user.folder.path / "clicks-original-1.csv").read_bytes() == typed.encode("cp1252")

    user.folder.clicks.write_text("scan,x,y,z,class\nsite.laz,1,2,oops,ground\n")
    assert "row 2: z is 'oops'" in user.workspace.state("tab")["problem"]
    with pytest.raises(UnsavedError):
        user.click(2, 2)
    assert "oops" in user.folder.clicks.read_text()


def test_clicks_stay_with_their_scan_when_a_namesake_joins_or_it_moves(begin, dots, tmp_path):
    user, other = begin(dots), tmp_path / "other" / dots.name
    user.add_classes("ground")
    user.click(0, 2)
    other.parent.mkdir()
    shutil.copyfile(dots, other)
    contents = Project([other], user.folder.path).contents
    assert (contents.scans, contents.clicks[0].scan) == ((dots, other), 0)
    assert fewclick.read_labels(user.folder.clicks).scans == [f"{tmp_path.name}/site.laz"]

    (tmp_path / "new").mkdir()
    moved = dots.rename(tmp_path / "new" / dots.name)
    contents = Project([moved], user.folder.path).contents
    assert (contents.scans, contents.clicks[0].scan) == ((moved, other), 0)
    assert json.loads(user.folder.index.read_text())["scans"] == ["../new/site.laz", "../other/site.laz"]


def test_the_usual_folder_is_named_for_the_scans_and_its_exports_are_no_scans(dots, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = Project(["site.laz"]).folder
    assert folder.path == tmp_path / "site-fewclick"
    folder.export.mkdir()
    shutil.copyfile(dots, folder.export / dots.name)
    assert Project(["**"], folder.path).contents.scans == (dots,)
    assert Project(["site-fewclick"]).folder.path == folder.path


def test_with_no_scan_a_village_is_made_once_and_does_not_give_away_its_classes(
    tmp_path, monkeypatch, rebuilt, village
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("fewclick.datasets.village.generate_village", lambda: rebuilt(village, np.arange(500)))
    contents = Project().contents
    assert contents.scans == (tmp_path / "village-fewclick/village.laz",) and len(contents.classes) == 5
    assert not fewclick.read(contents.scans[0]).fields["classification"].any()
    monkeypatch.setattr("fewclick.datasets.village.generate_village", None)
    assert Project().contents == contents
