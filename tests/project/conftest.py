import time
from contextlib import ExitStack
from itertools import count

import numpy as np
import pytest

import fewclick
from fewclick.project.edits import AddClass, LabelPoint
from fewclick.project.project import Project
from fewclick.project.workspace import Workspace


class User:
    """Does to a workspace what the page would."""

    _tickets = count()

    def __init__(self, workspace):
        self.workspace, self.folder, self.scan = workspace, workspace.project.folder, 0

    def edit(self, edit):
        self.workspace.edit(edit, str(next(self._tickets)))

    def add_classes(self, *names):
        for name in names:
            self.edit(AddClass("add_class", name))

    def click(self, row, code, scan=None):
        self.edit(LabelPoint("label", self.scan if scan is None else scan, int(row), code))

    def click_truth(self, cloud, codes, each=4, scan=None):
        rng = np.random.default_rng(0)
        for code in codes:
            for row in rng.choice(np.flatnonzero(cloud.fields["classification"] == code), each, replace=False):
                self.click(row, code, scan)

    def open(self, scan):
        self.scan = scan
        self.workspace.state("tab", scan)
        self.workspace.look(scan, (0, 0, 0))

    def until(self, wanted):
        """The first state of which `wanted` is true. The first run on a machine compiles meanwhile."""
        state, deadline = self.workspace.state("tab", self.scan), time.monotonic() + 400
        while not wanted(state):
            assert time.monotonic() < deadline and "a fault" not in str(state["preview"]), state["preview"]
            state = self.workspace.state("tab", self.scan, state["version"])
        return state

    def settled(self):
        return self.until(lambda state: state["preview"]["version"] and state["preview"]["settled"])

    def finish(self, job, **options):
        self.workspace.start(job, **options)
        return self.until(lambda state: state["jobs"][job]["state"] != "running")["jobs"][job]

    def seen_codes(self):
        """What the page would colour each point by; −1 for none."""
        display = self.workspace.display(self.scan)
        pages = range(sum(-(-block["points"] // display.about["page_points"]) for block in display.about["blocks"]))
        shades = np.frombuffer(self.workspace.shades(self.scan, display.key, pages), "<u2").astype(int)
        codes = np.full(display.points, -1)
        codes[display.pages(pages)["row"]] = np.where(shades > 255, shades & 255, -1)
        return codes


@pytest.fixture
def begin(tmp_path):
    """Opens the project in `tmp_path` with these scans."""
    with ExitStack() as stack:

        def begin(*scans, folder=tmp_path / "project", **options):
            workspace = Workspace(Project(scans, folder), **options)
            stack.callback(workspace.close)
            return User(workspace)

        yield begin


@pytest.fixture
def saved(tmp_path):
    def save(cloud, name="site.laz"):
        fewclick.write(tmp_path / name, cloud)
        return tmp_path / name

    return save


@pytest.fixture
def dots(saved):
    """A scan of 50 points in map coordinates."""
    return saved(fewclick.Cloud(np.random.default_rng(0).random((50, 3)) * 20 + (652_000, 6_861_000, 40)))
