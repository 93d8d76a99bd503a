"""Tiles for CPUs other than the host's. Their shape is fixed on import, so each needs a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from numba.core import codegen

AVX2 = "+sse2,+sse4.2,+avx,+avx2,+fma"


def run(tiling, cache, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_CPU_")}
    # Numba would file another CPU's tiles under the host's features, so they must stay out of the real cache.
    environment |= {"NUMBA_CACHE_DIR": str(cache), "NUMBA_NUM_THREADS": "3", "OMP_WAIT_POLICY": "passive"} | variables
    command = [sys.executable, Path(__file__).with_name("other_tiling.py"), tiling]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert list(cache.rglob("*_convolve*.nbi"))


def test_avx2(tmp_path):
    if not set(AVX2.split(",")) <= set(codegen.get_host_cpu_features().split(",")):
        pytest.skip("the host cannot run AVX2")
    run("avx2", tmp_path, NUMBA_CPU_NAME="x86-64-v3", NUMBA_CPU_FEATURES=AVX2)


@pytest.mark.parametrize("feature", ["neon", "avx512f"])
def test_tiles_shaped_for(feature, tmp_path):
    run(feature, tmp_path)
