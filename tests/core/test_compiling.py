import importlib.util
import sys
import time

import pytest

from fewclick.cli import terminal
from fewclick.core import compiling
from fewclick.geometry import jit


@pytest.fixture
def clock(monkeypatch):
    """A work clock on which `wait` passes time."""
    now = [100.0]
    monkeypatch.setattr(compiling, "time", type("Time", (), {"monotonic": staticmethod(lambda: now[0])}))
    own = compiling.WorkClock()
    own.wait = lambda seconds: now.append(now.pop() + seconds)
    return own


def test_nested_pauses_count_once(clock):
    for action in (clock.pause, clock.pause, clock.resume, clock.resume):
        action()
        clock.wait(1)
    assert clock() == 101


def test_time_left_leaves_out_compilation_and_the_first_step(clock, monkeypatch, capsys):
    monkeypatch.setattr(terminal, "work_clock", clock)
    with terminal.watching() as progress:
        clock.wait(20)
        progress("Training", 0, 1000)
        clock.pause()
        clock.wait(30)
        clock.resume()
        clock.wait(5)
        for step in range(1, 50):
            clock.wait(0.1)
            progress("Training", step, 1000)
    assert capsys.readouterr().err == "Training: 3%, about 97 s left\n"


def test_compiling_a_kernel_is_announced_and_stops_the_clock(monkeypatch, tmp_path):
    announced, source = [], tmp_path / "example.py"  # new, so never cached
    source.write_text("def double(x): return 2 * x")
    spec = importlib.util.spec_from_file_location("fewclick.example", source)
    monkeypatch.setitem(sys.modules, spec.name, module := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(module)
    monkeypatch.setattr(jit, "announce_compiling", lambda: announced.append(True))
    double, lost = jit.serial(module.double), time.monotonic() - compiling.work_clock()
    assert [double(1), double(2)] == [2, 4]
    assert len(announced) == 1
    assert time.monotonic() - compiling.work_clock() > lost + 1e-3
