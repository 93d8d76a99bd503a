"""Finding objects, beside scikit-learn's DBSCAN on the same points, and at sizes and densities that it cannot hold.

python benchmarks/field_speed.py SCAN... [--points 1000000] [--large 20000000]

Times are CPU seconds, summed over threads. Memory is the peak beyond the scan itself.
"""

import argparse
import math
import time
import tracemalloc
from pathlib import Path

import numpy as np
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score

import fewclick


def timed(run):
    start = time.process_time()
    result = run()
    return time.process_time() - start, result


def copies(scan, points):
    """Of a classified scan, side by side."""
    xyz, count = scan.in_metres(), math.ceil(points / len(scan))
    places = np.column_stack([*np.divmod(np.arange(count), math.isqrt(count)), np.zeros(count)]) * np.ptp(xyz, axis=0)
    codes = np.tile(scan.fields["classification"], count)[:points]
    return fewclick.Cloud((1.1 * places[:, None] + xyz).reshape(-1, 3)[:points], classification=codes)


def sheets(points, neighbours):
    """The hard case: two tilted sheets of one class, just over 5 cm apart, in random order."""
    rng, side = np.random.default_rng(0), math.sqrt(points / 2 / neighbours * math.pi * 0.05**2)
    xyz = np.column_stack([side * rng.random((points, 2)), 0.051 * rng.integers(2, size=points)])
    return fewclick.Cloud(xyz @ np.linalg.qr(rng.normal(size=(3, 3)))[0], classification=np.ones(points, np.uint8))


def scikit_learn(cloud, radius_m):
    codes, clusters, core = cloud.fields["classification"], np.full(len(cloud), -1), np.zeros(len(cloud), bool)
    for code in np.unique(codes[codes > 0]):
        rows = np.flatnonzero(codes == code)
        found = DBSCAN(radius_m, min_samples=10).fit(cloud.xyz[rows])
        clusters[rows] = np.where(found.labels_ < 0, -1, found.labels_ + clusters.max() + 1)
        core[rows[found.core_sample_indices_]] = True
    return clusters, core


def measure(name, cloud, radius_m, compared):
    tracemalloc.start()
    seconds, objects = timed(lambda: fewclick.find_objects(cloud, radius_m=radius_m))
    peak = tracemalloc.get_traced_memory()[1] / len(cloud)
    tracemalloc.stop()
    line = f"{name}, {len(cloud):,} points, radius {radius_m:g} m: {seconds:.2f} s, {peak:.0f} bytes a point"
    if compared:
        theirs, (clusters, core) = timed(lambda: scikit_learn(cloud, radius_m))
        ours = objects.members.object_of_point
        same = np.array_equal(ours < 0, clusters < 0) and adjusted_rand_score(ours[core], clusters[core]) == 1
        line += f"; scikit-learn {theirs:.1f} s, {theirs / seconds:.1f}x; {'the same' if same else 'OTHER'} clusters"
    print(line, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scans", type=Path, nargs="+")
    parser.add_argument("--points", type=int, default=1_000_000)
    parser.add_argument("--large", type=int, default=20_000_000)
    args = parser.parse_args()
    for path in args.scans:
        scan = fewclick.read(path)
        radius_m = fewclick.find_objects(scan).members.radius_m
        measure(path.name, copies(scan, args.points), radius_m, compared=True)
    measure("1,000 neighbours", sheets(args.points // 10, 1000), 0.05, compared=True)
    measure("5,000 neighbours", sheets(args.points, 5000), 0.05, compared=False)
    if args.large:
        measure(path.name, copies(scan, args.large), radius_m, compared=False)
