"""Kills and full disks, with real processes."""

import subprocess
import sys

import numpy as np
import pytest

import fewclick

PREDICT = [sys.executable, "-m", "fewclick", "predict", "model", "in", "--out", "out"]


@pytest.fixture
def folder(quick_model, other_village, tmp_path):
    quick_model.save(tmp_path / "model")
    for at in range(12):
        fewclick.write(tmp_path / "in" / f"{at}.las", other_village)
    return tmp_path


def test_a_kill_loses_no_finished_scan_and_leaves_no_unfinished_one(folder, quick_model):
    with subprocess.Popen(PREDICT, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        reported = [process.stdout.readline().split(":")[0] for _ in range(2)]
        process.kill()
    expected = quick_model.predict(folder / "in/0.las").codes
    outputs = list((folder / "out").glob("[!.]*"))
    assert 2 <= len(outputs) < 12
    assert all(np.array_equal(fewclick.read(path).fields["classification"], expected) for path in outputs)
    rerun = subprocess.run(PREDICT, cwd=folder, capture_output=True, text=True, check=True).stdout.splitlines()
    assert len(rerun) == 12
    assert {f"{name}: already finished" for name in reported} <= set(rerun)


def test_a_full_disk_is_named_and_leaves_nothing(folder):
    pytest.importorskip("resource")
    # Over this limit a write fails as on a full disk, once its signal is ignored, as Python does.
    limited = "import resource, runpy; resource.setrlimit(resource.RLIMIT_FSIZE, (400_000,) * 2); "
    command = [sys.executable, "-c", limited + "runpy.run_module('fewclick', run_name='__main__')", *PREDICT[3:]]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr.count("cannot be written: File too large") == 12
    assert not list((folder / "out").iterdir())
