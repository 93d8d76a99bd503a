"""The page on copies of a real classified tile: the first picture, a click's new colours, and turning the view.

python benchmarks/page.py TILE.laz [--points 1000000] [--browser chromium]

The browser is open before the clock starts, as a user's is. Times are taken in it, once its drawing has finished.
"""

import argparse
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import laspy
import numpy as np
from playwright.sync_api import sync_playwright
from throughput import FEWCLICK, mosaic, seconds

WINDOW = {"width": 1280, "height": 760}
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--enable-unsafe-swiftshader",
]
CLASSES = {2: "ground", 5: "vegetation", 6: "building"}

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
  return [20000 / (performance.now() - began), viewer.shownPoints];
}"""


def measure(page, server, began, truth, clicks):
    def when(condition):
        return page.evaluate(WHEN.replace("CONDITION", f"({condition})"))

    page.goto(server.stdout.readline(), wait_until="commit")
    print(f"first picture after {when('viewer.shownPoints > 0') - began:.2f} s")
    print(f"all its detail after {when('viewer.atRest') - began:.2f} s")
    page.fill("#new-class", ", ".join(CLASSES.values()))
    page.keyboard.press("Enter")
    page.keyboard.press("Escape")
    when("session.state.classes.length === 3")
    page.mouse.move(800, 380)
    for _ in range(max(0, round(np.log(len(truth) / 1e6) / 2 / 0.54))):  # as close as to a million points
        page.mouse.wheel(0, -300)
    when("viewer.atRest")

    left, rng = page.locator("#surface").bounding_box()["x"], np.random.default_rng(0)
    pixels = rng.permutation(np.mgrid[320:700:24, 240:540:24].reshape(2, -1).T).tolist()
    rows = page.evaluate(PIXELS, pixels)
    seen = [[pixel for pixel, row in zip(pixels, rows, strict=True) if row >= 0 and truth[row] == c] for c in CLASSES]

    def click(index):
        page.keyboard.press(str(index + 1))
        x, y = seen[index].pop()
        page.mouse.move(left + x, y)
        start = time.time()
        page.mouse.down()
        page.mouse.up()
        return start

    for index in 3 * [0, 1, 2]:
        click(index)
    print(f"first colours after {when('viewer.paintedVersion > 0') - began:.1f} s")
    print(f"every point coloured after {when('preview.settled && !session.outbox.letters.length') - began:.1f} s")
    took = []
    for number in range(clicks):
        when("preview.settled && viewer.atRest")
        version = page.evaluate("() => fewclick.session.state.preview.version")
        start = click(number % 3)
        took.append(when(f"viewer.paintedVersion > {version}") - start)
    print(f"click to new colours: median {np.median(took):.2f} s, slowest {max(took):.2f} s, of {clicks}")
    print(f"the last reached every point after {when('preview.settled') - start:.1f} s")
    when("viewer.atRest")
    print("turning: {:.0f} pictures a second, of {:,} points".format(*page.evaluate(FRAMES)))
    if (status := Path(f"/proc/{server.pid}/status")).exists():
        print(f"the server's peak memory: {int(status.read_text().split('VmHWM:')[1].split()[0]) * 1024 / 1e9:.2f} GB")


def main(args, folder):
    scan = folder / "big.laz"
    points, truth = mosaic(args.tile, args.points, scan), []

    def decode():
        with laspy.open(scan) as file:
            truth.extend(np.array(chunk.classification) for chunk in file.chunk_iterator(1_000_000))

    print(f"{points:,} points, which laspy alone decodes in {seconds(decode):.2f} s")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which(args.browser), args=FLAGS).new_page(
            viewport=WINDOW
        )
        page.evaluate("void document.createElement('canvas').getContext('webgl2')")  # starts its drawing process
        command = [
            sys.executable,
            *FEWCLICK,
            "label",
            scan,
            "--project",
            folder / "project",
            "--port",
            "0",
            "--no-browser",
        ]
        began = time.time()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                measure(page, server, began, np.concatenate(truth), args.clicks)
            finally:
                server.send_signal(signal.SIGTERM)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tile", type=Path)
    parser.add_argument("--points", type=int, default=1_000_000)
    parser.add_argument("--clicks", type=int, default=9)
    parser.add_argument("--browser", default="chromium")
    with tempfile.TemporaryDirectory() as folder:
        main(parser.parse_args(), Path(folder))
