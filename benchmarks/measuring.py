"""Time, memory and processor use of a call or of another process, on any system."""

import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

FEWCLICK = "-m", "fewclick"
_SECONDS_BETWEEN_LOOKS = 0.02
_LOOKS_BETWEEN_CHILDREN = 25  # finding them is slow


class Cost(NamedTuple):
    """`cores` is how many were busy on average."""

    seconds: float
    gigabytes: float
    cores: float


class Row(NamedTuple):
    """`yardstick` names the peer or the floor that took `their_seconds`."""

    action: str
    scan: str
    cost: Cost
    yardstick: str
    their_seconds: float

    @property
    def ratio(self):
        return self.cost.seconds / self.their_seconds


class Meter:
    """Watches a process and its children, or else this one, for the length of a `with` block."""

    def __init__(self, pid=None):
        self._process, self._ended = psutil.Process(pid), threading.Event()
        self._watcher = threading.Thread(target=self._watch)
        self._family, self._bytes, self._busy = [self._process], 0, {}

    def __enter__(self):
        self._look()
        self._began, self._busy_before = time.perf_counter(), sum(self._busy.values())
        self._watcher.start()
        return self

    def __exit__(self, *failure):
        took = time.perf_counter() - self._began
        self._ended.set()
        self._watcher.join()
        self._look()
        self.cost = Cost(took, self._bytes / 1e9, (sum(self._busy.values()) - self._busy_before) / took)

    def _watch(self):
        looks = 0
        while not self._ended.wait(_SECONDS_BETWEEN_LOOKS):
            if (looks := looks + 1) % _LOOKS_BETWEEN_CHILDREN == 0:
                with suppress(psutil.Error):
                    self._family = [self._process, *self._process.children()]
            self._look()

    def _look(self):
        resident = 0
        for process in self._family:
            with suppress(psutil.Error):
                resident += process.memory_info().rss
                self._busy[process.pid] = sum(process.cpu_times()[:2])
        self._bytes = max(self._bytes, resident)


def seconds(run):
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def command(*words, folder=None):
    """The cost of running Python with these arguments."""
    with tempfile.TemporaryFile() as said:
        child = subprocess.Popen([sys.executable, *map(str, words)], stdout=said, stderr=said, cwd=folder)
        with Meter(child.pid) as meter:
            child.wait()
        if child.returncode:
            said.seek(0)
            sys.exit(f"failed: {' '.join(map(str, words))}\n{said.read().decode(errors='replace')}")
    return meter.cost


def table_line(row):
    took, memory, cores = row.cost
    used = ("–", "–") if memory is None else (f"{memory:.2f}", f"{cores:.1f}")
    cells = (
        row.action,
        row.scan,
        f"{took:.3g}",
        *used,
        f"{row.yardstick}, {row.their_seconds:.2g} s",
        f"{row.ratio:.1f}",
    )
    return f"| {' | '.join(cells)} |"


def print_table(rows):
    """As Markdown."""
    print("| Action | Scan, points | Seconds | Peak GB | Cores busy | Against | Ratio |\n" + "|---" * 7 + "|")
    for row in rows:
        print(table_line(row), flush=True)
