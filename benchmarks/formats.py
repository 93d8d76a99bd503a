"""Reading and writing each format beside its usual library, on generated scans with colour and intensity.

python benchmarks/formats.py [--points 1000000] [--repeats 3] [--only xyz,ascii.ply]

Writing is with a class for each point, and only ours flushes the file to the disk.
Times are the best of the repeats, with compiled kernels and the file cached.
Memory is the peak of reading and then writing, as `tracemalloc` counts it, over the size of the file.
"""

import argparse
import os
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pypcd4
import trimesh

import fewclick


@dataclass
class Peer:
    """`prepare` turns rows of x, y, z, intensity, red, green, blue and perhaps a label into what `save` takes."""

    name: str
    load: Callable
    prepare: Callable
    save: Callable


def numpy_text(gap, header=""):
    def save(path, rows):
        np.savetxt(path, rows, (["%.3f"] * 3 + ["%d"] * 5)[: rows.shape[1]], gap, header=header, comments="")

    return Peer("numpy", lambda path: np.loadtxt(path, delimiter=gap, skiprows=1 if header else 0), np.asarray, save)


def trimesh_ply(encoding):
    def prepare(rows):
        mesh = trimesh.Trimesh(rows[:, :3], [[0, 1, 2]], vertex_colors=rows[:, 4:7].astype("u1"), process=False)
        mesh.vertex_attributes |= dict(zip(["intensity", "label"], rows[:, 3::4].T.astype("i2"), strict=False))
        return mesh

    def save(path, mesh):
        mesh.export(path, encoding=encoding)

    return Peer("trimesh", lambda path: trimesh.load(path, process=False), prepare, save)


def pypcd4_pcd(encoding):
    def prepare(rows):
        names, types = ("x", "y", "z", "intensity", "r", "g", "b", "label"), [np.float32] * 4 + [np.uint8] * 4
        return pypcd4.PointCloud.from_points(list(rows.T), names[: rows.shape[1]], types[: rows.shape[1]])

    def load(path):
        return pypcd4.PointCloud.from_path(path).numpy(("x", "y", "z")).astype(np.float64)

    return Peer("pypcd4", load, prepare, lambda path, cloud: cloud.save(path, pypcd4.Encoding(encoding)))


def numpy_same_job():
    """The floor: `np.load` and `np.save`, with the coordinates copied out, the label joined on and a flush."""

    def save(path, parts):
        with path.with_suffix(".part").open("wb") as file:
            np.save(file, np.column_stack(parts))
            os.fsync(file.fileno())
        path.with_suffix(".part").replace(path)

    def prepare(rows):
        return rows[:, :7].copy(), rows[:, 7:].astype("u1")

    return Peer("numpy", lambda path: np.load(path)[:, :3].copy(), prepare, save)


PEERS = {
    "xyz": numpy_text(" "),
    "csv": numpy_text(",", "x,y,z,intensity,red,green,blue"),
    "ascii.ply": trimesh_ply("ascii"),
    "binary.ply": trimesh_ply("binary"),
    "ascii.pcd": pypcd4_pcd("ascii"),
    "binary.pcd": pypcd4_pcd("binary"),
    "compressed.pcd": pypcd4_pcd("binary_compressed"),
    "npy": Peer("numpy", np.load, np.asarray, np.save),
    "same-job.npy": numpy_same_job(),
}


def best(runs, repeats):
    """Of each. They take turns, so that a slow spell of the machine falls on all."""

    def seconds(run):
        start = time.perf_counter()
        run()
        return time.perf_counter() - start

    return np.min([list(map(seconds, runs)) for _ in range(repeats)], axis=0)


def measure(name, peer, rows, prediction, folder, options):
    path, out = folder / f"in.{name}", folder / f"out.{name}"
    peer.save(path, peer.prepare(rows))
    fewclick.write(out, cloud := fewclick.read(path), prediction)
    labelled = peer.prepare(np.column_stack([rows, prediction.codes]))
    reading = best([lambda: fewclick.read(path), lambda: peer.load(path)], options.repeats)
    writing = best([lambda: fewclick.write(out, cloud, prediction), lambda: peer.save(out, labelled)], options.repeats)
    cells = [
        f"{len(rows) / ours / 1e6:.1f} M/s, {theirs / ours:.1f}× {peer.name}" for ours, theirs in (reading, writing)
    ]
    tracemalloc.start()
    fewclick.write(out, fewclick.read(path), prediction)
    peak, size = tracemalloc.get_traced_memory()[1], path.stat().st_size
    tracemalloc.stop()
    print(f"| {name} | {size / 1e6:.0f} MB | {cells[0]} | {cells[1]} | {peak / size:.1f}× |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", default=",".join(PEERS))
    options = parser.parse_args()
    random, count = np.random.default_rng(0), options.points
    xyz = random.uniform(0, (1000, 1000, 50), (count, 3)).round(3)
    rows = np.column_stack([xyz, random.integers(-2048, 2048, count), random.integers(0, 256, (count, 3))])
    classes = fewclick.Classes((2, 5, 6), ("ground", "trees", "building"))
    prediction = fewclick.Prediction(classes, np.eye(3), random.integers(0, 3, count), np.zeros(count, np.uint8))
    print("| File | Size | Read | Write | Memory |\n|---|---|---|---|---|")
    for name in options.only.split(","):
        with tempfile.TemporaryDirectory() as folder:
            measure(name, PEERS[name], rows, prediction, Path(folder), options)


if __name__ == "__main__":
    main()
