"""Prediction, the quick update and suggestions at scale, on copies of real classified scans.

python benchmarks/throughput.py predict TILE.laz [--points 10000000] [--forest FOREST.py] [--sweep SWEEP.laz]
python benchmarks/throughput.py growth TILE.laz [--points 100000000] [--shuffled]
python benchmarks/throughput.py threads SCAN.laz
python benchmarks/throughput.py seams TILE.laz [--points 5000000]
python benchmarks/throughput.py click TILE.laz [--points 1000000]
python benchmarks/throughput.py suggest SWEEP.laz [--scans 500]
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path
from unittest.mock import patch

import laspy
import numpy as np
from measuring import FEWCLICK, command, seconds
from scenes import clicks_on, mosaic, write_clicks

import fewclick
from fewclick.core.overlap import core_count
from fewclick.geometry.patches import build_patches
from fewclick.inference import mosaic as tiling
from fewclick.inference.boxes import Box
from fewclick.io.spill import Scratch
from fewclick.io.streams import open_stream
from fewclick.quick.model import fit_quick
from fewclick.quick.propagation import Seeds


def copies_of(scan, count, folder):
    folder.mkdir()
    for at in range(count):
        shutil.copyfile(scan, folder / (f"copy{at}.laz" if at else scan.name))
    return folder


def trained(path, folder):
    """A model of the default recipe's size; how long it trained does not change its speed."""
    scan = fewclick.read(path)
    fewclick.train(scan, write_clicks(scan, folder), steps=20).save(folder / "model")
    command(*FEWCLICK, "predict", folder / "model", path, "--out", folder / "warm")
    return folder / "model"


def predict(args, folder):
    model, big = trained(args.scan, folder), folder / "big.laz"
    points = mosaic(args.scan, args.points or 10_000_000, big)
    copy = seconds(lambda: laspy.read(big).write(folder / "copy.laz"))
    ours, memory, _ = command(*FEWCLICK, "predict", model, big, "--out", folder / "out")
    print(f"{points:,} points: predict {ours:.1f} s in {memory:.2f} GB, laspy's copy {copy:.1f} s: {ours / copy:.1f}x")
    if args.forest:
        labels = "--labels", folder / "clicks.csv", "--classes", folder / "classes.csv"
        command(args.forest, "train", args.scan, *labels, "--out", folder / "forest")
        theirs, memory, _ = command(args.forest, "predict", folder / "forest", big, "--out", folder / "theirs")
        print(f"the forest: {theirs:.1f} s in {memory:.2f} GB, {theirs / ours:.1f}x ours")
    if args.sweep:
        model, sweeps = trained(args.sweep, folder), copies_of(args.sweep, args.scans, folder / "sweeps")
        took = command(*FEWCLICK, "predict", model, sweeps, "--out", folder / "swept").seconds
        rate = args.scans * len(fewclick.read(args.sweep)) / took
        print(
            f"{args.scans} sweeps: {took:.0f} s, {rate:,.0f} points a second, {rate * ours / points:.2f} of that rate"
        )


def growth(args, folder):
    model, most, times = trained(args.scan, folder), args.points or 100_000_000, []
    for wanted in (most // 10, most):
        points = mosaic(args.scan, wanted, folder / "big.laz", args.shuffled)
        took, memory, _ = command(*FEWCLICK, "predict", model, folder / "big.laz", "--out", folder / "out")
        print(f"{points:,} points: {took:.1f} s in {memory:.2f} GB", flush=True)
        times.append(took / points)
    print(f"ten times the points take {10 * times[1] / times[0]:.1f} times as long")


def threads(args, folder):
    model, clicks = trained(args.scan, folder), folder / "clicks.csv"
    for name, *words in (
        ("predict", model, args.scan, "--out"),
        ("train", args.scan, "--labels", clicks, "--recipe", "quick", "--out"),
    ):
        took = []
        for count in (1, core_count()):
            limits = {f"{pool}_NUM_THREADS": str(count) for pool in ("NUMBA", "OMP", "MKL", "OPENBLAS", "RAYON")}
            with patch.dict(os.environ, limits):
                took.append(command(*FEWCLICK, name, *words, folder / f"{name}{len(took)}").seconds)
        print(f"{name}: {took[0]:.1f} s on one thread, {took[1]:.1f} s on {count}: {took[0] / took[1]:.2f}x")


def seams(args, folder):
    mosaic(args.scan, args.points or 5_000_000, folder / "big.laz")
    scan = fewclick.read(folder / "big.laz")
    for name, clicked in (("unclicked", fewclick.read(args.scan)), ("clicked", scan)):
        model, codes = fewclick.train(clicked, clicks_on(clicked, 5), steps=200), {}
        for most in (2 * len(scan), len(scan) // 16):
            tiling.TILE_VOXELS = most
            codes[most] = model.predict(scan).codes
        print(f"{len(scan):,} points, {name}: 16 tiles agree with one on {np.mean(np.equal(*codes.values())):.2%}")


def click(args, folder):
    mosaic(args.scan, args.points or 1_000_000, folder / "big.laz")
    scan = fewclick.read(folder / "big.laz")
    model = fewclick.train(scan, clicks_on(scan, 10), recipe="quick")
    with Scratch() as scratch:
        whole = tiling.Mosaic(model.sampling, model.classes, len(scan), scratch)
        whole.add(open_stream(scan))
        window, clicks = whole.window(Box()), model.clicks[scan.fingerprint]
    patches = build_patches(window.scene)
    rows = patches.patch_of_site[window.scene.site_of_point]
    seeds = Seeds(rows[window.find(clicks.points)[0]], clicks.classes, np.ones_like(clicks.trust))

    def update():
        return fit_quick([patches], [seeds], len(model.classes), 0).probabilities[0].argmax(axis=1)[rows]

    took = np.median([seconds(update) for _ in range(5)])
    print(f"{len(scan):,} points, {len(patches):,} patches, {len(model.classes)} classes: {took:.2f} s a click")


def suggest(args, folder):
    model, scans = trained(args.scan, folder), copies_of(args.scan, args.scans, folder / "scans")
    files = "--labels", folder / "clicks.csv", "--out", folder / "next.csv"
    took = command(*FEWCLICK, "suggest", model, scans, *files).seconds
    print(f"{args.scans} scans of {len(fewclick.read(args.scan)):,} points: suggest {took:.0f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=["predict", "growth", "threads", "seams", "click", "suggest"])
    parser.add_argument("scan", type=Path)
    parser.add_argument("--points", type=int)
    parser.add_argument("--scans", type=int, default=500)
    parser.add_argument("--forest", type=Path, help="the rival beside the judge")
    parser.add_argument("--sweep", type=Path, help="a small classified scan, to label many copies of")
    parser.add_argument("--shuffled", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        globals()[args.job](args, Path(folder))
