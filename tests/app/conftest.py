import csv
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from io import BytesIO

import numpy as np
import pytest
from matplotlib.image import imread
from playwright.sync_api import expect, sync_playwright

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--enable-unsafe-swiftshader",
]
PATIENCE_MS = 400_000  # the first run on a machine compiles kernels


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (path := os.environ.get("FEWCLICK_BROWSER") or next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("no Chromium on the PATH; install it, or name one with FEWCLICK_BROWSER")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


class Tab:
    """The page, used with real mouse events. Pixels are the picture's."""

    def __init__(self, context, address, faults):
        self.page = context.new_page()
        self.page.on("pageerror", lambda error: faults.append(error.stack))
        self.page.on("console", lambda m: faults.append(m.text) if "INVALID" in m.text or "Policy" in m.text else None)
        self.page.goto(address)
        self.rest()
        self.box = self.page.locator("#surface").bounding_box()

    def until(self, condition):
        known = "const { session, stage } = window.fewclick ?? {}, state = session?.state, viewer = stage?.viewer"
        self.page.wait_for_function(
            f"() => {{ {known}; return session && ({condition}); }}", timeout=PATIENCE_MS, polling=40
        )

    def rest(self):
        self.until("viewer.atRest && viewer.shownPoints > 0")

    def saved(self):
        self.until("!session.outbox.letters.length")

    def settled(self):
        self.until("!session.outbox.letters.length && state.preview?.settled && viewer.atRest")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def click(self, pixel, **options):
        self.page.mouse.click(self.box["x"] + pixel[0], pixel[1], **options)

    def drag(self, start, end, **options):
        mouse = self.page.mouse
        mouse.move(self.box["x"] + float(start[0]), float(start[1]))
        mouse.down(**options)
        mouse.move(self.box["x"] + float(end[0]), float(end[1]), steps=2)
        mouse.up(**options)

    def project(self, xyz):
        """N × 2 pixels and N depths, from the camera's pose by a pinhole model of our own."""
        pose, origin = self.page.evaluate("() => [fewclick.stage.viewer.camera.pose, fewclick.stage.about.origin]")
        ahead = np.array([-np.sin(pose["turn"]), np.cos(pose["turn"]), 0]) * np.cos(pose["pitch"])
        ahead[2], right = -np.sin(pose["pitch"]), np.array([np.cos(pose["turn"]), np.sin(pose["turn"]), 0])
        offsets = np.atleast_2d(xyz) - origin - pose["target"]
        depths = offsets @ ahead + pose["distance"]
        scales = 1.4 * pose["height"] / (np.full_like(depths, pose["distance"]) if pose["parallel"] else depths)
        sideways = np.column_stack([offsets @ right, offsets @ np.cross(ahead, right)])
        return sideways * scales[:, None] + (pose["width"] / 2, pose["height"] / 2), depths

    def picture(self):
        self.rest()
        return imread(BytesIO(self.page.screenshot(clip=self.box)))[..., :3]


class Label:
    """The command, in a process of its own."""

    def __init__(self, folder, words):
        self.folder = folder
        command = [sys.executable, "-m", "fewclick", "label", *map(str, words), "--project", folder, "--no-browser"]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.address = self.process.stdout.readline().strip()

    def clicks(self):
        with (self.folder / "clicks.csv").open(encoding="utf-8-sig", newline="") as file:
            return [([float(row[axis]) for axis in "xyz"], row["class"]) for row in csv.DictReader(file)]

    def kill(self):
        self.process.kill()
        self.process.communicate()


@pytest.fixture
def label(tmp_path):
    with ExitStack() as stack:

        def start(*words, port=0):
            started = Label(tmp_path / "project", [*words, "--port", port])
            stack.callback(lambda: started.process.returncode is None and started.kill())
            return started

        yield start


@pytest.fixture
def visit(browser):
    context, faults = browser.new_context(viewport={"width": 900, "height": 520}, reduced_motion="reduce"), []
    context.set_default_timeout(60_000)
    yield lambda address: Tab(context, address, faults)
    context.close()
    assert not faults
