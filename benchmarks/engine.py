"""Our kernels beside plain torch and spconv, on a real scan, in one run.

    python benchmarks/engine.py SCAN.laz [--without-avx512]

Needs `pip install spconv`. The scan must be classified, since the training steps use clicks simulated from it.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time

import numpy as np
import spconv.pytorch as spconv
import torch

import fewclick
from fewclick.datasets.clicks import simulate_clicks
from fewclick.geometry.scale import suitable_voxel_size
from fewclick.geometry.simd import LANES
from fewclick.nn import SubmanifoldConv, Topology, voxelise

AVX2_ONLY = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2,+sse4.2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}


def best_ms(run, repeats=6):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1000 * min(times)


def spconv_forward(conv, grid, x):
    """spconv's forward pass with the same weights, its neighbour pairs already built."""
    channels, cells = x.shape[1], grid.cells - grid.cells.min(axis=0)
    theirs = spconv.SubMConv3d(channels, channels, 3, bias=False, indice_key="shared").eval()
    theirs.weight.data = conv.weight.detach().view(3, 3, 3, channels, channels).permute(4, 0, 1, 2, 3).contiguous()
    indices = torch.from_numpy(np.pad(cells, ((0, 0), (1, 0))).astype(np.int32))
    given = theirs(spconv.SparseConvTensor(x, indices, (cells.max(axis=0) + 1).tolist(), 1)).replace_feature(x)
    return lambda: theirs(given).features


def convolutions(grid, channels):
    ours, plain = (Topology([grid], 1, backend)[0] for backend in ("cpu", "reference"))
    conv, x = SubmanifoldConv(channels, channels), torch.randn(len(grid), channels, requires_grad=True)
    grad = torch.randn_like(x)

    def both_ways(level):
        out = conv(x, level)
        return out, *torch.autograd.grad(out, (x, conv.weight), grad)

    for a, b in zip(both_ways(ours), both_ways(plain), strict=True):
        assert (a - b).abs().max() < 1e-4 * b.abs().max()
    fused, twin = best_ms(lambda: both_ways(ours)), best_ms(lambda: both_ways(plain))
    with torch.no_grad():
        peer = spconv_forward(conv, grid, x.detach())
        same = torch.isclose(peer(), conv(x, ours), atol=1e-3).all(dim=1).float().mean()
        forward, theirs = best_ms(lambda: conv(x, ours)), best_ms(peer)
    gflops = 2e-6 * (ours.same.forward.table >= 0).sum() * channels**2 / forward
    print(
        f"{channels:4} channels: forward {forward:5.1f} ms ({gflops:3.0f} GFLOP/s), spconv {theirs:5.1f} ms "
        f"({same:.1%} of rows equal); forward + backward {fused:5.1f} ms, plain torch {twin:5.1f} ms"
    )
    return theirs / forward, twin / fused


def step_ms(scan, labels, recipe, backend, steps):
    """The median whole step: crops, augmentation, maps, both passes and the optimiser."""
    moments = []

    def note(task, done, total):
        if task == "Training":
            moments.append(time.perf_counter())

    settings = {"siamese_after": 0, "teacher_updates": ()}
    fewclick.train(scan, labels, recipe=recipe, steps=steps, settings=settings, backend=backend, progress=note)
    return 1000 * np.median(np.diff(moments)[1:])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scan")
    parser.add_argument("--without-avx512", action="store_true", help="limit Numba and torch to AVX2")
    args = parser.parse_args()
    if args.without_avx512:
        sys.exit(subprocess.run([sys.executable, __file__, args.scan], env=os.environ | AVX2_ONLY).returncode)
    scan = fewclick.read(args.scan)
    xyz = (scan.xyz - scan.xyz.min(axis=0)) * scan.units_m
    grid = voxelise(xyz, suitable_voxel_size(xyz))
    around = (Topology([grid], 1)[0].same.forward.table >= 0).sum() / len(grid)
    print(f"{len(grid):,} voxels, {around:.1f} neighbours each; {torch.get_num_threads()} threads, {LANES} lanes")
    forward, both = map(
        statistics.geometric_mean, zip(*(convolutions(grid, c) for c in (16, 32, 64, 128)), strict=True)
    )
    print(f"forward: {forward:.1f}x spconv; forward + backward: {both:.1f}x plain torch")
    classes = fewclick.Classes.infer(map(str, np.unique(scan.fields["classification"])))
    labels = simulate_clicks(scan, classes, 5)
    for recipe, steps in (("paper", 5), ("default", 16)):
        ours, plain = (step_ms(scan, labels, recipe, backend, steps) for backend in ("cpu", "reference"))
        print(f"{recipe} step: {ours:.0f} ms, reference {plain:.0f} ms: {plain / ours:.1f}x")


if __name__ == "__main__":
    main()
