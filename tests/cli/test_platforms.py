"""What differs on Windows and Macs, as far as it can be imitated."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import typer.core

import fewclick

# Each line is a command of its own, and the first that fails ends the process.
COMMANDS = """
import sys
from fewclick.cli import main

for line in sys.argv[1:]:
    sys.argv[1:] = line.split()
    try:
        main()
    except SystemExit as stop:
        if stop.code:
            raise
"""


def test_windows_patterns_are_expanded_as_everywhere_else(command, monkeypatch, tmp_path):
    monkeypatch.setattr(typer.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    for name, points in [("tile[1].laz", 3), ("tile1.laz", 5)]:
        fewclick.write(name, fewclick.Cloud([[at, 0, 0] for at in range(points)]))
    (tmp_path / "notes.md").write_text("Flown in May.", "utf-8")
    assert json.loads(command("info tile[1].laz --json")[1])["points"] == 3
    code, out, _ = command("info * --json")
    assert (code, len(out.splitlines())) == (0, 2)


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_names_survive_a_console_that_cannot_show_them(village, village_clicks, tmp_path, encoding):
    fewclick.write(tmp_path / "東京/é.laz", village)
    names = [village_clicks.classes.names[at].replace("car", "машина") for at in village_clicks.indices]
    fewclick.write_labels(tmp_path / "клики.csv", fewclick.Labels(village_clicks.xyz, names))
    lines = [
        "refine --help",
        "info 東京",
        "train 東京 --labels клики.csv --recipe quick --out 模型",
        "predict 模型 東京 --out 結果",
        "suggest 模型 東京 --labels клики.csv --out вопросы.csv",
        "info 結果 --json",
        "info 大阪",
    ]
    done = subprocess.run(
        [sys.executable, "-c", COMMANDS, *lines],
        cwd=tmp_path,
        env=os.environ | {"PYTHONIOENCODING": encoding},
        capture_output=True,
        encoding=encoding,
    )
    assert done.returncode == 2
    assert done.stderr.splitlines()[-1] == r"Error: \u5927\u962a: no such file or folder"
    assert json.loads(done.stdout.splitlines()[-1])["scan"] == str(Path("結果", "é.laz"))
    assert "машина" in fewclick.Model.load(tmp_path / "模型").classes.names
    assert "é.laz" in (tmp_path / "вопросы.csv").read_text("utf-8")
