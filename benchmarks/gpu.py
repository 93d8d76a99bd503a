"""All that needs a GPU, on generated scenes, in at most ten minutes: the tests, then the timings.

    python benchmarks/gpu.py [--rehearse]

Needs the `dev` extra. spconv is timed too if a CUDA build of it, such as `spconv-cu126`, is installed.
`--rehearse` runs the timings, tiny, on the CPU, which shows only that this script works.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import torch

import fewclick
from fewclick.core.progress import unwatched
from fewclick.datasets.clicks import simulate_clicks
from fewclick.datasets.village import VILLAGE_CLASSES, generate_village
from fewclick.inference.inputs import Inputs
from fewclick.nn import UNet, UNetSettings
from fewclick.sparse.devices import choose_device
from fewclick.sparse.topology import voxelise_batch
from fewclick.training.crops import Lesson
from fewclick.training.loop import Run, train_network
from fewclick.training.recipe import RECIPES
from fewclick.training.start import fresh_network

ROOT = Path(__file__).parent.parent
TESTS = "tests/gpu", "tests/training", "tests/inference/test_tiles.py", "tests/api/test_train.py"
SECONDS, SECONDS_FOR_TESTS = 590, 360
CLASSES, FEATURES = 20, 6


def room(rng, scale):
    """The voxels' centres of a floor, walls and boxes: about 150,000 at a `scale` of 1, as a room has at 2 cm."""
    size = rng.uniform([200, 150, 90], [240, 180, 110]) * scale
    boxes = [(np.zeros(3), size)]
    boxes += [(rng.random(3) * size * [0.8, 0.8, 0], rng.uniform(20, 45, 3) * scale) for _ in range(8)]
    faces = []
    for at, (corner, edges) in enumerate(boxes):
        for axis, side in ((0, 0), (0, 1), (1, 0), (1, 1), (2, min(at, 1))):
            face = rng.random((int(3 * edges.prod() / edges[axis]), 3))
            face[:, axis] = side
            faces.append(corner + face * edges)
    angle = rng.uniform(0, np.pi)
    turn = np.array([[np.cos(angle), np.sin(angle), 0], [-np.sin(angle), np.cos(angle), 0], [0, 0, 1]])
    return (np.unique(np.floor(np.vstack(faces) @ turn) + 512, axis=0) + 0.5).astype(np.float32)


def median_ms(run, device, repeats):
    moments = []
    for _ in range(2 + repeats):  # after two that compile and tune
        run()
        if device.type == "cuda":
            torch.cuda.synchronize()
        moments.append(time.perf_counter())
    return 1000 * np.median(np.diff(moments)[1:])


def unet_steps(rooms, backend, device, repeats):
    """The paper's U-Net without entropy blocks: maps, forward and backward."""
    unet = UNet(FEATURES, CLASSES, UNetSettings(entropy_blocks="none")).to(device)
    x = torch.randn(sum(map(len, rooms)), FEATURES, device=device)
    pieces = [torch.from_numpy(xyz).to(device) for xyz in rooms]

    def step(backend, pieces):
        unet.zero_grad()
        unet(x, voxelise_batch(pieces, 1, 7, backend, device).topology).square().mean().backward()

    ours = median_ms(lambda: step(backend, pieces), device, repeats)
    print(f"U-Net step on {len(x):,} voxels: {ours:.1f} ms", flush=True)
    twin = median_ms(lambda: step("reference", rooms), device, min(repeats, 2))
    print(f"plain torch twin, with maps from the host: {twin:.1f} ms, {twin / ours:.1f}x", flush=True)
    try:
        from spconv_unet import spconv_step

        peer = min(median_ms(spconv_step(unet, pieces, x, half), device, repeats) for half in (False, True))
        print(f"spconv, the faster of float32 and float16: {peer:.1f} ms, {peer / ours:.1f}x (target 2x)", flush=True)
    except Exception as error:
        print(f"spconv did not run ({error!r:.200}), so the target is 5x the twin", flush=True)


def paper_steps(rooms, backend, repeats):
    """Whole steps: drawing the batch, augmentation, both views, and the optimiser."""
    rng, moments = np.random.default_rng(0), []
    lessons = [
        Lesson(
            Inputs(xyz, rng.standard_normal((len(xyz), FEATURES), np.float32)),
            rng.choice(len(xyz), CLASSES, replace=False),
            np.arange(CLASSES),
        )
        for xyz in rooms
    ]
    recipe = RECIPES["paper"].changed({"steps": 2 + repeats, "crop_points": max(map(len, rooms)), "siamese_after": 0})
    network = fresh_network(lessons, CLASSES, recipe.network, 0, backend)
    train_network(network, lessons, None, recipe, Run(observers=[lambda step: moments.append(step.seconds)]), unwatched)
    seconds = np.median(np.diff(moments)[1:])
    print(f"paper step on 8 whole rooms, both views: {seconds:.3f} s (target 0.2 s on an H100)", flush=True)


def default_recipe(backend, steps):
    """On each device, then each model on the other."""
    clicked, unseen = (generate_village(seed, 50) for seed in (0, 1))
    clicks = simulate_clicks(clicked, VILLAGE_CLASSES, 6)
    for own, other in ((backend, "cpu"), ("cpu", backend)):
        seen = []
        model = fewclick.train(clicked, clicks, steps=steps, backend=own, observe=seen.append)
        here, there = (model.predict(unseen, name).codes for name in (own, other))
        print(
            f"default recipe on {own}: {1000 * seen[-1].seconds / (steps - 1):.1f} ms a step; an unseen village is "
            f"{np.mean(here == unseen.fields['classification']):.2%} right, and {np.mean(here == there):.3%} the same "
            f"on {other}",
            flush=True,
        )


def timings(rehearse):
    backend, scale, repeats, steps = ("cpu", 0.1, 1, 3) if rehearse else ("triton", 1, 10, 200)
    device, rng = choose_device(backend), np.random.default_rng(0)
    print(f"torch {torch.__version__} on {'the CPU' if rehearse else torch.cuda.get_device_name(device)}", flush=True)
    rooms = [room(rng, scale) for _ in range(8)]
    paper_steps(rooms, backend, repeats)
    default_recipe(backend, steps)
    unet_steps(rooms, backend, device, repeats)  # last, since a peer's crash can spoil the GPU for this process


def succeeds(arguments, seconds):
    try:
        return subprocess.run([sys.executable, *arguments], cwd=ROOT, timeout=seconds).returncode == 0
    except subprocess.TimeoutExpired:
        print(f"Stopped after {seconds:.0f} s. What was compiled is kept, so a second run gets further.")
        return False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true")
    parser.add_argument("--only-timings", action="store_true")
    args, began = parser.parse_args(), time.monotonic()
    if not (args.rehearse or torch.cuda.is_available()):
        sys.exit(f"torch {torch.__version__} sees no GPU. Without one, `pytest tests/gpu` interprets the kernels.")
    if args.rehearse or args.only_timings:
        return timings(args.rehearse)
    tested = succeeds(["-m", "pytest", "-q", *TESTS], SECONDS_FOR_TESTS)
    timed = succeeds(["benchmarks/gpu.py", "--only-timings"], SECONDS - (time.monotonic() - began))
    sys.exit(0 if tested and timed else 1)


if __name__ == "__main__":
    main()
