import errno
import os
from pathlib import Path

import pytest

from fewclick.core.errors import InputError
from fewclick.io.atomic import check_writable, replacing
from fewclick.io.finding import find_scans


@pytest.fixture
def old(tmp_path):
    (tmp_path / "old.laz").write_text("old")
    return tmp_path / "old.laz"


def test_the_output_appears_at_the_end_with_usual_permissions(tmp_path, old):
    target = tmp_path / "new" / "deep" / "a.laz"
    with replacing(target) as partial:
        partial.write_text("new")
        partial.chmod(0o600)
        assert not target.exists()
        assert find_scans([tmp_path / "**"]) == [old]
    assert list(target.parent.iterdir()) == [target]
    assert (target.read_text(), target.stat().st_mode) == ("new", old.stat().st_mode)


@pytest.mark.parametrize(
    ("fault", "seen", "message"),
    [
        (OSError(errno.ENOSPC, "No space left"), InputError, "old.laz.*No space"),
        (KeyboardInterrupt(), KeyboardInterrupt, None),
    ],
)
def test_a_fault_leaves_the_old_file_and_nothing_else(tmp_path, old, fault, seen, message):
    with pytest.raises(seen, match=message), replacing(old) as partial:
        partial.write_text("half")
        raise fault
    assert (list(tmp_path.iterdir()), old.read_text()) == ([old], "old")


def test_an_output_held_open_is_named(tmp_path, old, monkeypatch):
    def refuse(self, target):
        raise PermissionError(errno.EACCES, "Access is denied")

    monkeypatch.setattr(Path, "replace", refuse)
    with pytest.raises(InputError, match=r"old\.laz.*another program"), replacing(old) as partial:
        partial.write_text("new")
    assert (list(tmp_path.iterdir()), old.read_text()) == ([old], "old")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("", "is a folder"),
        ("old.laz/a/b", "not a folder"),
        ("old.laz", "is an input"),
        ("n" * 300, "cannot be written"),
    ],
)
def test_check_writable_refuses(tmp_path, old, name, cause):
    with pytest.raises(InputError, match=cause):
        check_writable(tmp_path / name, [old])


def test_check_writable_leaves_nothing_behind(tmp_path, old):
    check_writable(tmp_path / "new" / "deep" / "a.laz", [old])
    check_writable(old)
    assert (list(tmp_path.iterdir()), old.read_text()) == ([old], "old")


def test_a_closed_folder_is_refused_at_the_first_try(tmp_path, monkeypatch):
    """On Windows `tempfile` takes a refusal for a name in use, and tries two billion others."""
    tries = []

    def refuse(*arguments, **named):
        tries.append(arguments)
        raise PermissionError(errno.EACCES, "Access is denied")

    monkeypatch.setattr(os, "open", refuse)
    with pytest.raises(InputError, match="Access is denied"):
        check_writable(tmp_path / "a.laz")
    assert len(tries) == 1


def test_a_virus_scanners_brief_hold_is_waited_out(old, monkeypatch):
    replace = Path.replace

    def refuse_once(self, target):
        monkeypatch.setattr(Path, "replace", replace)
        raise PermissionError(errno.EACCES, "Access is denied")

    monkeypatch.setattr(Path, "replace", refuse_once)
    with replacing(old) as partial:
        partial.write_text("new")
    assert old.read_text() == "new"


@pytest.mark.parametrize("other", ["OUT/É.csv", "out/e\u0301.csv"])
def test_files_yet_to_be_written_clash_in_any_case(tmp_path, other):
    with pytest.raises(InputError, match="is an input"):
        check_writable(tmp_path / "out/é.csv", [tmp_path / other])
