import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np
import pytest

import fewclick
from fewclick.geometry.jit import in_parts, portion, prange, serial, thread_count, threaded

KERNELS = """
import numpy as np
from fewclick.geometry import voxels
from fewclick.core.grid import Grid

grid = Grid(np.zeros((1, 3), int), np.zeros(3, int))
assert voxels.lowest_points(grid, np.array([2.0, 1, 3])).tolist() == [1]
stats = voxels._find_lowest.stats
print(voxels.__file__, sum(stats.cache_hits.values()), stats.cache_path, sep="\\n")
"""


@serial
def quotient(a, b):
    return a / b


@threaded
def record_threads(out):
    for at in prange(len(out)):
        out[at] = numba.get_thread_id()


@in_parts
def count_visits(part, visits):
    for at in portion(part, len(visits)):
        visits[at] += 1


@pytest.mark.parametrize("count", [0, 1, 5, 1001])
def test_parts_cover_every_row_once_whoever_calls(count):
    visits = np.zeros((6, count), int)
    with ThreadPoolExecutor(3) as callers:
        list(callers.map(count_visits, visits))
    assert (visits == 1).all()


def test_threads_may_share_the_plainest_team():
    program = """
import numba, numpy as np
from concurrent.futures import ThreadPoolExecutor
from fewclick.geometry.knn import nearest_neighbours

found = list(ThreadPoolExecutor(4).map(nearest_neighbours, np.random.rand(16, 3000, 3), [8] * 16))
print(numba.threading_layer(), len(found))
"""
    environment = os.environ | {"NUMBA_THREADING_LAYER": "workqueue"}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert done.stdout.split() == ["workqueue", "16"], done.stderr


def test_division_follows_numpy():
    assert quotient(1.0, 0.0) == np.inf


@pytest.mark.parametrize("threads", [1, 2])
def test_threaded_loops_use_the_threads_asked_for(threads):
    if threads > numba.config.NUMBA_NUM_THREADS:
        pytest.skip("too few threads")
    before, out = numba.get_num_threads(), np.full(64, -1)
    numba.set_num_threads(threads)
    try:
        assert thread_count() == threads
        record_threads(out)
    finally:
        numba.set_num_threads(before)
    assert out.min() >= 0
    if numba.threading_layer() != "tbb":  # which may give all the work to one thread
        assert len(set(out)) == threads


@pytest.fixture
def run_copy(tmp_path):
    """Runs a kernel from a copy of the package, and gives its cache hits and cache folder."""
    shutil.copytree(Path(fewclick.__file__).parent, tmp_path / "fewclick", ignore=shutil.ignore_patterns("__pycache__"))
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(tmp_path / "home")) | {"PYTHONPATH": str(tmp_path)}

    def run():
        done = subprocess.run([sys.executable, "-c", KERNELS], env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        source, hits, folder = done.stdout.splitlines()
        assert Path(source).is_relative_to(tmp_path)
        return int(hits), folder

    return run


def test_compiled_code_is_cached_until_a_file_that_it_imports_changes(run_copy, tmp_path):
    assert [run_copy()[0] for _ in range(2)] == [0, 1]
    with (tmp_path / "fewclick" / "geometry" / "jit.py").open("a", encoding="utf-8") as imported:
        imported.write("UPGRADED = True\n")
    assert run_copy()[0] == 0


@pytest.mark.skipif(sys.platform == "win32", reason="the user's cache folder cannot be moved by a variable")
def test_kernels_work_with_no_writable_cache_folder(run_copy, tmp_path):
    # A file in a folder's place stops even root, which permissions would not.
    (tmp_path / "home").touch()
    (tmp_path / "fewclick" / "geometry" / "__pycache__").touch()
    assert run_copy() == (0, "None")
