"""The scans that the benchmarks work on, and simulated clicks on them."""

import math
from dataclasses import dataclass
from pathlib import Path

import laspy
import numpy as np
import tripod
from measuring import command

import fewclick
from fewclick.datasets.clicks import simulate_clicks
from fewclick.datasets.village import generate_village
from fewclick.io.labels.classes import write_classes

_LARGE_POINTS = 2_000_000


def mosaic(tile, points, path, shuffled=False):
    """Copies of the tile side by side, one after another or with every point far from the one before."""
    las = laspy.read(tile)
    copies, width, depth = math.ceil(points / len(las)), np.ptp(las.X), np.ptp(las.Y)
    total = copies * len(las)
    stride = next(n for n in range(int(0.618 * total), total) if math.gcd(n, total) == 1) if shuffled else 1
    with laspy.open(path, "w", header=las.header) as writer:
        for first in range(0, total, 1_000_000):
            copy, point = np.divmod(np.arange(first, min(first + 1_000_000, total)) * stride % total, len(las))
            chunk, (column, row) = las.points[point], np.divmod(copy, math.isqrt(copies))
            chunk.X, chunk.Y = chunk.X + column * width, chunk.Y + row * depth
            writer.write_points(chunk)
    return total


def generate(folder):
    """Four small scans, a terrestrial one of 10 million points, and an airborne square kilometre."""
    makers = {
        "room": tripod.room,
        "sweep": tripod.sweep,
        "airborne-tile": lambda: generate_village(size_m=100, points_per_m2=8),
        "terrestrial-coarse": lambda: tripod.terrestrial(800),
        "terrestrial": lambda: tripod.terrestrial(6400),
    }
    paths = {name: folder / f"{name}.laz" for name in (*makers, "airborne-km2")}
    for name, make in makers.items():
        fewclick.write(paths[name], make())
    mosaic(paths["airborne-tile"], 100 * len(fewclick.read(paths["airborne-tile"])), paths["airborne-km2"])
    return list(paths.values())


def clicks_on(scan, per_class):
    codes, counts = np.unique(scan.fields["classification"], return_counts=True)
    return simulate_clicks(scan, fewclick.Classes.infer(map(str, codes[counts > len(scan) / 200])), per_class)


def write_clicks(scan, folder):
    labels = clicks_on(scan, 5)
    fewclick.write_labels(folder / "clicks.csv", labels)
    write_classes(folder / "classes.csv", labels.classes)
    return labels


@dataclass(frozen=True)
class Subject:
    """A classified `scan`, and a `folder` to work in that has its `clicks.csv` and `classes.csv`.

    `floors` are the seconds that a program takes to `read` the scan with laspy, and to `copy` it.
    """

    scan: Path
    points: int
    folder: Path
    floors: dict

    @classmethod
    def of(cls, scan, folder):
        folder.mkdir()
        write_clicks(cloud := fewclick.read(scan), folder)
        read = "import laspy, sys; scan = laspy.read(sys.argv[1])"
        programs = {"read": read, "copy": f"{read}; scan.write('copy.laz')"}
        floors = {name: command("-c", code, scan, folder=folder).seconds for name, code in programs.items()}
        return cls(scan, len(cloud), folder, floors)

    @property
    def name(self):
        return f"{self.scan.stem}, {self.points / 1e6:.2g} M"

    @property
    def is_large(self):
        return self.points > _LARGE_POINTS
