"""Prediction, the quick update and suggestions at scale, on copies of real classified scans.

python benchmarks/throughput.py predict TILE.laz [--points 10000000]
python benchmarks/throughput.py click TILE.laz [--points 1000000]
python benchmarks/throughput.py suggest SWEEP.laz [--scans 500]
"""

import argparse
import math
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import laspy
import numpy as np

import fewclick
from fewclick.datasets.clicks import simulate_clicks
from fewclick.geometry.patches import build_patches
from fewclick.geometry.scene import build_scene
from fewclick.quick.model import fit_quick
from fewclick.quick.propagation import Seeds


def seconds(run):
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def command(*words):
    return seconds(lambda: subprocess.run([sys.executable, "-m", "fewclick", *map(str, words)], check=True))


def mosaic(tile, points, path):
    """Copies of the tile, side by side."""
    las = laspy.read(tile)
    copies, size = math.ceil(points / len(las)), len(las)
    columns, rows = np.divmod(np.arange(copies), math.isqrt(copies))
    las.points = las.points[np.tile(np.arange(size), copies)]
    las.X, las.Y = las.X + np.repeat(columns, size) * np.ptp(las.X), las.Y + np.repeat(rows, size) * np.ptp(las.Y)
    las.write(path)
    return len(las)


def clicks_on(scan, per_class):
    codes, counts = np.unique(scan.fields["classification"], return_counts=True)
    return simulate_clicks(scan, fewclick.Classes.infer(map(str, codes[counts > len(scan) / 200])), per_class)


def trained(scan, folder):
    """A model of the default recipe's size; how long it trained does not change its speed."""
    labels = clicks_on(scan, 5)
    fewclick.write_labels(folder / "clicks.csv", labels)
    fewclick.train(scan, labels, steps=20).save(folder / "model")
    return folder / "model"


def predict(args, folder):
    model, big = trained(fewclick.read(args.scan), folder), folder / "big.laz"
    points = mosaic(args.scan, args.points or 10_000_000, big)
    copy = seconds(lambda: laspy.read(big).write(folder / "copy.laz"))
    ours = command("predict", model, big, "--out", folder / "out")
    print(f"{points:,} points: predict {ours:.1f} s, laspy's copy {copy:.1f} s: {ours / copy:.1f}x")


def click(args, folder):
    mosaic(args.scan, args.points or 1_000_000, folder / "big.laz")
    scan = fewclick.read(folder / "big.laz")
    model = fewclick.train(scan, clicks_on(scan, 10), recipe="quick")
    scene, clicks = build_scene(scan, np.ones(len(scan), bool), model.sampling), model.clicks[scan.fingerprint]
    patches = build_patches(scene)
    rows = patches.patch_of_site[scene.site_of_point]
    seeds = Seeds(rows[clicks.points], clicks.classes, np.ones_like(clicks.trust))

    def update():
        return fit_quick([patches], [seeds], len(model.classes), 0).probabilities[0].argmax(axis=1)[rows]

    took = np.median([seconds(update) for _ in range(5)])
    print(f"{len(scan):,} points, {len(patches):,} patches, {len(model.classes)} classes: {took:.2f} s a click")


def suggest(args, folder):
    model, las = trained(fewclick.read(args.scan), folder), laspy.read(args.scan)
    (folder / "scans").mkdir()
    las.write(folder / "scans" / args.scan.name)
    for at in range(1, args.scans):
        shutil.copyfile(args.scan, folder / "scans" / f"copy{at}.laz")
    took = command("suggest", model, folder / "scans", "--labels", folder / "clicks.csv", "--out", folder / "next.csv")
    print(f"{args.scans} scans of {len(las):,} points: suggest {took:.0f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=["predict", "click", "suggest"])
    parser.add_argument("scan", type=Path)
    parser.add_argument("--points", type=int)
    parser.add_argument("--scans", type=int, default=500)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        globals()[args.job](args, Path(folder))
