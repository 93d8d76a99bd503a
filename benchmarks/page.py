"""The page, with real mouse and key events, on copies of a real classified tile. `everything.py` runs this too.

python benchmarks/page.py TILE.laz [--points 1000000] [--browser chromium]

The browser is open before the clock starts, as a user's is. Times are taken in it, once its drawing has finished.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path

import laspy
import numpy as np
from commands import STEPS
from measuring import FEWCLICK, Cost, Meter, Row, print_table
from playwright.sync_api import sync_playwright
from scenes import Subject, mosaic

WINDOW = {"width": 1280, "height": 760}
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--enable-unsafe-swiftshader",
]
ACTIONS = [
    f"page: {action}"
    for action in (
        "first picture",
        "all its detail",
        "first colours",
        "every point coloured",
        "click",
        "click, to every point",
        "undo",
        "question",
        "objects",
        "turn",
        "export",
        "train",
    )
]

WHEN = """async () => {
  for (;;) {
    const { session, stage } = window.fewclick ?? {}, preview = session?.state.preview, viewer = stage?.viewer;
    if (session && CONDITION) break;
    await new Promise((resolve) => setTimeout(resolve, 5));
  }
  fewclick.stage.viewer.pick(0, 0);  // waits for the drawing
  await new Promise(requestAnimationFrame);
  return Date.now() / 1000;
}"""
PIXELS = "pixels => pixels.map(([x, y]) => fewclick.stage.viewer.pick(x, y, 0)?.row ?? -1)"
FRAMES = """async () => {
  const { viewer } = fewclick.stage, began = performance.now(), draw = viewer.onPicture;
  for (let frame = 0; frame < 20; frame++) {
    viewer.move(viewer.camera.orbited(viewer.camera.pose.target, 0.02, 0));
    await new Promise((resolve) => (viewer.onPicture = () => resolve(draw())));
  }
  viewer.onPicture = draw;
  return (performance.now() - began) / 20000;
}"""


class Visit:
    """`costs` are those of the server and its jobs, by action."""

    def __init__(self, page, server, truth):
        self.page, self.server, self.truth, self.costs = page, server, truth, {}

    def when(self, condition):
        return self.page.evaluate(WHEN.replace("CONDITION", f"({condition})"))

    @contextmanager
    def until(self, action, condition, since=None):
        """The action lasts from the start of the block, or `since`, until the condition holds after it."""
        with Meter(self.server.pid) as meter:
            start = since or time.time()
            yield
            took = self.when(condition) - start
        self.costs.setdefault(f"page: {action}", []).append(meter.cost._replace(seconds=took))

    def open(self, began):
        with self.until("first picture", "viewer.shownPoints > 0", began):
            self.page.goto(self.server.stdout.readline(), wait_until="commit")
        with self.until("all its detail", "viewer.atRest", began):
            pass
        with self.until("first colours", "viewer.paintedVersion > 0", began):
            self._find_classes()
            for index in 3 * list(range(len(self.pixels))):
                self._aim(index)
                self._press()
        with self.until("every point coloured", "preview.settled && !session.outbox.letters.length", began):
            pass

    def edit(self, clicks):
        for number in range(clicks):
            repainted = self._repainted()
            self._aim(number % len(self.pixels))
            with self.until("click, to every point", "preview.settled"), self.until("click", repainted):
                self._press()
        with self.until("undo", self._repainted()):
            self.page.keyboard.press("Control+z")

    def explore(self):
        self._repainted()
        self.costs["page: turn"] = [Cost(self.page.evaluate(FRAMES), None, None)]
        with self.until("objects", "session.graph"):
            self.page.keyboard.press("o")
        self.page.keyboard.press("o")
        with self.until("question", "session.question"):
            self.page.keyboard.press("n")
        self.page.keyboard.press("Escape")

    def run_job(self, name, *buttons):
        self._repainted()
        with self.until(name, f"(session.state.jobs.{name}?.state ?? 'running') !== 'running'"):
            for button in buttons:
                self.page.click(button)
        if (job := self.page.evaluate(f"fewclick.session.state.jobs.{name}"))["state"] != "done":
            sys.exit(f"{name} failed: {job}")

    def _find_classes(self):
        """Names the three classes that show most, and notes the pixels where they do."""
        self.page.mouse.move(800, 380)
        for _ in range(max(0, round(np.log(len(self.truth) / 1e6) / 2 / 0.54))):  # as close as to a million points
            self.page.mouse.wheel(0, -300)
        self.when("viewer.atRest")
        pixels = np.random.default_rng(0).permutation(np.mgrid[200:800:20, 160:600:20].reshape(2, -1).T)
        rows = np.array(self.page.evaluate(PIXELS, pixels.tolist()))
        pixels, codes = pixels[rows >= 0], self.truth[rows[rows >= 0]]
        commonest = [code for code in np.argsort(-np.bincount(codes))[:3] if code in codes]
        self.pixels = [cycle(pixels[codes == code].tolist()) for code in commonest]
        self.page.fill("#new-class", ", ".join(f"class {code}" for code in commonest))
        self.page.keyboard.press("Enter")
        self.page.keyboard.press("Escape")
        self.when(f"session.state.classes.length === {len(commonest)}")

    def _aim(self, index):
        self.page.keyboard.press(str(index + 1))
        x, y = next(self.pixels[index])
        self.page.mouse.move(self.page.locator("#surface").bounding_box()["x"] + x, y)

    def _press(self):
        self.page.mouse.down()
        self.page.mouse.up()

    def _repainted(self):
        """Waits for rest, and gives the condition that the next colours meet."""
        self.when("preview.settled && viewer.atRest")
        return f"viewer.paintedVersion > {self.page.evaluate('fewclick.session.state.preview.version')}"


def time_page(subject, wanted, browser, clicks=3):
    """Of an action that is repeated, the median."""
    if not any(map(wanted, ACTIONS)):
        return
    with laspy.open(subject.scan) as file:
        truth = np.concatenate([np.array(chunk.classification) for chunk in file.chunk_iterator(1_000_000)])
    words = "label", subject.scan, "--project", subject.folder / "project", "--port", 0, "--no-browser"
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which(browser), args=FLAGS).new_page(viewport=WINDOW)
        page.evaluate("void document.createElement('canvas').getContext('webgl2')")  # starts its drawing process
        program, began = [sys.executable, *FEWCLICK, *map(str, words), "--steps", str(STEPS)], time.time()
        with subprocess.Popen(program, stdout=subprocess.PIPE, text=True) as server:
            try:
                visit = Visit(page, server, truth)
                visit.open(began)
                visit.edit(clicks)
                visit.explore()
                for name, *buttons in (("export", "#export", "#export-start"), ("train", "#train")):
                    if wanted(f"page: {name}"):
                        visit.run_job(name, *buttons)
            finally:
                server.terminate()
    for action in filter(wanted, ACTIONS):
        costs, floor = sorted(visit.costs[action]), "copy" if action == "page: export" else "read"
        yield Row(action, subject.name, costs[len(costs) // 2], f"laspy's {floor}", subject.floors[floor])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tile", type=Path)
    parser.add_argument("--points", type=int, default=1_000_000)
    parser.add_argument("--clicks", type=int, default=9)
    parser.add_argument("--browser", default="chromium")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        mosaic(args.tile, args.points, scan := Path(folder) / "copies.laz")
        print_table(
            time_page(Subject.of(scan, Path(folder) / "work"), ACTIONS[:-2].__contains__, args.browser, args.clicks)
        )
