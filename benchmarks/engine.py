"""The network beside spconv, plain torch and a dense product, on a real scan, in one run.

    python benchmarks/engine.py SCAN.laz [--parts convolutions forward steps] [--without-avx512]

Needs `pip install spconv`. The scan must be classified, since the training steps use clicks simulated from it.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from unittest import mock

import numpy as np
import torch
from measuring import seconds
from spconv_unet import Translated, sparse_tensor

import fewclick
from fewclick.datasets.clicks import simulate_clicks
from fewclick.geometry.jit import set_thread_count
from fewclick.geometry.scale import suitable_voxel_size
from fewclick.geometry.simd import LANES
from fewclick.nn import SubmanifoldConv, Topology, UNet, UNetSettings, voxelise
from fewclick.sparse import cpu

AVX2_ONLY = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2,+sse4.2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}
THREADS = torch.get_num_threads()
SQUARE = torch.randn(1536, 1536)


def best_ms(*runs, rounds=6):
    """They take turns, so that a slow spell of the machine falls on all."""
    return 1000 * np.min([[seconds(run) for run in runs] for _ in range(rounds)], axis=0)


def on_threads(count, run):
    def limited():
        torch.set_num_threads(count)
        set_thread_count(count)
        result = run()
        torch.set_num_threads(THREADS)
        set_thread_count(THREADS)
        return result

    return limited


def assert_near(ours, theirs):
    assert (ours - theirs).abs().max() < 1e-4 * theirs.abs().max()


def products(weight, links):
    return (links.table >= 0).sum().item() * weight[0].numel()


def one_convolution(grid, channels):
    ours, plain = (Topology([grid], 1, backend)[0] for backend in ("cpu", "reference"))
    conv, x = SubmanifoldConv(channels, channels), torch.randn(len(grid), channels, requires_grad=True)
    grad = torch.randn_like(x)

    def both_ways(level):
        out = conv(x, level)
        return out, *torch.autograd.grad(out, (x, conv.weight), grad)

    for a, b in zip(both_ways(ours), both_ways(plain), strict=True):
        assert_near(a, b)
    fused, twin = best_ms(lambda: both_ways(ours), lambda: both_ways(plain), rounds=4)
    with torch.no_grad():
        peer = Translated(conv)
        paired = peer.convolve(conv, sparse_tensor([cells_of(grid)], x.detach()), 0).replace_feature(x.detach())
        forward, theirs, dense = best_ms(
            lambda: conv(x, ours), lambda: peer.convolve(conv, paired, 0), lambda: SQUARE @ SQUARE
        )
    work, peak = 2e-6 * products(conv.weight, ours.same.forward), 2e-6 * len(SQUARE) ** 3 / dense
    print(
        f"{channels:4} channels: forward {forward:5.1f} ms, {work / forward / peak:.0%} of a dense product's "
        f"{peak:.0f} GFLOP/s, spconv {theirs:5.1f} ms; with backward {fused:5.1f} ms, {3 * work / fused / peak:.0%}, "
        f"plain torch {twin:5.1f} ms"
    )
    return theirs / forward, twin / fused


def cells_of(grid):
    return torch.from_numpy(grid.cells)


def convolutions(scan, grid):
    ratios = [one_convolution(grid, channels) for channels in (16, 32, 64, 128)]
    forward, both = map(statistics.geometric_mean, zip(*ratios, strict=True))
    print(f"forward: {forward:.1f}x spconv; forward + backward: {both:.1f}x plain torch")


@torch.no_grad()
def forward(scan, grid):
    """The paper's U-Net, maps included, without the entropy blocks that spconv has no search for."""
    unet, x = UNet(6, 20, UNetSettings(entropy_blocks="none")).eval(), torch.randn(len(grid), 6)
    peer = Translated(unet).eval()

    def ours():
        return unet(x, Topology([grid], len(unet.settings.widths), "cpu"))

    def theirs():
        return peer([cells_of(grid)], x)

    assert_near(ours(), on_threads(1, theirs)())  # on more threads, a few of spconv's rows come out wrong
    runs = ours, on_threads(1, ours), theirs, on_threads(1, theirs), lambda: SQUARE @ SQUARE
    both, alone, *peers, dense = best_ms(*runs)
    with mock.patch.object(cpu, "convolve", wraps=cpu.convolve) as calls:
        ours()
    floor = dense * sum(products(call.args[1], call.args[2]) for call in calls.call_args_list) / len(SQUARE) ** 3
    print(
        f"U-Net forward: {both:.0f} ms, spconv {min(peers):.0f} ms: {min(peers) / both:.1f}x; one thread "
        f"{alone / both:.2f}x; its multiplications alone would take a dense product {floor:.0f} ms"
    )


def step_ms(scan, labels, recipe, steps, backend="cpu", blocks="encoder"):
    """The median whole step: crops, augmentation, maps, both passes and the optimiser."""
    moments = []

    def note(task, done, total):
        if task == "Training":
            moments.append(time.perf_counter())

    settings = {"siamese_after": 0, "teacher_updates": (), "network.unet.entropy_blocks": blocks}
    fewclick.train(scan, labels, recipe=recipe, steps=steps, settings=settings, backend=backend, progress=note)
    return 1000 * np.median(np.diff(moments)[1:])


def steps_of(scan, labels, recipe, count):
    runs = (
        lambda: step_ms(scan, labels, recipe, count),
        lambda: step_ms(scan, labels, recipe, count, backend="reference"),
        lambda: step_ms(scan, labels, recipe, count, blocks="none"),
        on_threads(1, lambda: step_ms(scan, labels, recipe, count)),
    )
    ours, plain, bare, alone = np.min([[run() for run in runs] for _ in range(3)], axis=0)
    print(
        f"{recipe} step, {len(labels.classes)} classes: {ours:.0f} ms, reference {plain:.0f} ms: {plain / ours:.1f}x; "
        f"entropy blocks add {ours / bare - 1:.0%}; one thread {alone / ours:.2f}x"
    )


def steps(scan, grid):
    labels = simulate_clicks(scan, fewclick.Classes.infer(map(str, np.unique(scan.fields["classification"]))), 5)
    steps_of(scan, labels, "paper", 3)
    steps_of(scan, labels, "default", 12)


PARTS = {part.__name__: part for part in (convolutions, forward, steps)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scan")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=[*PARTS])
    parser.add_argument("--without-avx512", action="store_true", help="limit Numba and torch to AVX2")
    args = parser.parse_args()
    if args.without_avx512:
        again = [sys.executable, __file__, args.scan, "--parts", *args.parts]
        sys.exit(subprocess.run(again, env=os.environ | AVX2_ONLY).returncode)
    scan = fewclick.read(args.scan)
    xyz = (scan.xyz - scan.xyz.min(axis=0)) * scan.units_m
    grid = voxelise(xyz, suitable_voxel_size(xyz))
    around = (Topology([grid], 1)[0].same.forward.table >= 0).sum() / len(grid)
    print(f"{len(grid):,} voxels, {around:.1f} neighbours each; {THREADS} threads, {LANES} lanes")
    for part in args.parts:
        PARTS[part](scan, grid)


if __name__ == "__main__":
    main()
