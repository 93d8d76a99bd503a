"""The entropy block against Algorithm 1 of the paper, written as loops in float64."""

import math
from itertools import product

import pytest
import torch

from fewclick.nn import EntropyBlock, EntropySettings, Topology
from fewclick.nn.entropy import entropy

CHANNELS = 5


def convolve(x, weight, voxels):
    row, offsets, out = {voxel: i for i, voxel in enumerate(voxels)}, list(product((-1, 0, 1), repeat=3)), []
    for item, *cell in voxels:
        around = [(item, *(c + step for c, step in zip(cell, offset, strict=True))) for offset in offsets]
        out.append(sum(x[row[voxel]] @ weight[k] for k, voxel in enumerate(around) if voxel in row))
    return out


def knn(voxels, k):
    """For each voxel, (squared distance, row) of the nearest others in its batch item."""
    return [
        sorted(
            (sum((a - b) ** 2 for a, b in zip(own, other, strict=True)), j)
            for j, other in enumerate(voxels)
            if other != own and other[0] == own[0]
        )[:k]
        for own in voxels
    ]


def algorithm_1(
    x,
    first,
    second,
    voxels,
    k,
    distance_weighting=True,
    gain_term=True,
    neighbour_term=True,
    neighbour_mean=True,
    gain="absolute",
    residual=False,
    pointwise=False,
):
    if pointwise:  # a 3³ kernel with only its centre
        first, second = (torch.nn.functional.pad(own, (0, 0, 0, 0, 13, 13)) for own in (first, second))
    z, graph = convolve(x, first, voxels), knn(voxels, k)  # line 2
    h = [-(scores.softmax(0) * scores.softmax(0).log()).sum() for scores in z]  # line 3
    gi = []
    for i, near in enumerate(graph):
        if not near:
            calibrated = h[i]
        elif distance_weighting:
            calibrated = sum(h[j] / squared for squared, j in near) / sum(1 / squared for squared, _ in near)  # line 4
        else:
            calibrated = sum(h[j] for _, j in near)  # section 8.1
        gi.append(abs(h[i] - calibrated) if gain == "absolute" else (calibrated - h[i]).relu())  # line 5
    updated = []
    for i, near in enumerate(graph):
        # Line 6. Where there are fewer than K neighbours, K is their number.
        shared = sum(z[j] * gi[j] / (len(near) if neighbour_mean else 1) for _, j in near)
        updated.append(z[i] + (z[i] * gi[i] if gain_term else 0) + (shared if neighbour_term else 0))  # line 7
    out = torch.stack(convolve(updated, second, voxels))  # line 8
    return out + x if residual else out


@pytest.fixture
def compare(make_grids, with_gradients, assert_near):
    def run(counts, k, classes=3, **switches):
        grids = make_grids(*counts, side=4)
        voxels = [(item, *cell) for item, grid in enumerate(grids) for cell in grid.cells.tolist()]
        block = EntropyBlock(CHANNELS, classes, k, EntropySettings(**switches) if switches else None)
        x = (torch.randn(len(voxels), CHANNELS) * 6).requires_grad_()  # large, so that entropies differ widely
        leaves = x, block.project.weight, block.restore.weight
        exact = [leaf.detach().double().requires_grad_() for leaf in leaves]
        expected = with_gradients(algorithm_1(*exact, voxels, k, **switches), *exact)
        for backend in ("cpu", "reference"):
            assert_near(with_gradients(block(x, Topology(grids, 1, backend)[0]), *leaves), expected)

    return run


@pytest.mark.parametrize(("k", "classes"), [(16, 13), (4, 2), (1, 20), (4, 1)])
def test_the_published_block(k, classes, compare):
    compare((30, 21), k, classes)


SWITCHES = {
    "distance_weighting": (True, False),
    "gain_term": (True, False),
    "neighbour_term": (True, False),
    "neighbour_mean": (True, False),
    "gain": ("absolute", "reliable"),
    "residual": (False, True),
    "pointwise": (False, True),
}


@pytest.mark.parametrize("values", list(product(*SWITCHES.values())), ids=lambda values: "-".join(map(str, values)))
def test_every_combination_of_switches(values, compare):
    compare((9, 3, 1), 4, **dict(zip(SWITCHES, values, strict=True)))


def test_no_switch_is_left_out():
    assert vars(EntropySettings()) == {name: values[0] for name, values in SWITCHES.items()}


@pytest.mark.parametrize("counts", [(1,), (2,), (16,), (17,), (1, 0, 1, 5)])
def test_few_voxels(counts, compare):
    compare(counts, 16)


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_no_voxels(backend, make_grids, with_gradients):
    block, x = EntropyBlock(CHANNELS, 3), torch.zeros(0, CHANNELS)
    out, *gradients = with_gradients(block(x, Topology(make_grids(0), 1, backend)[0]), *block.parameters())
    assert out.shape == x.shape
    assert not any(gradient.any() for gradient in gradients)


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("size", [0, 1e4])
def test_uniform_and_saturated_scores_stay_finite(size, backend, make_grids, with_gradients):
    block, x = EntropyBlock(CHANNELS, 3), (torch.randn(40, CHANNELS) * size).requires_grad_()
    results = with_gradients(block(x, Topology(make_grids(40), 1, backend)[0]), x, *block.parameters())
    assert all(result.isfinite().all() for result in results)


def test_entropy_is_in_nats():
    logits = torch.tensor([[7.0, 7, 7], [0, 0, -1e4], [1e4, 0, 0]])
    torch.testing.assert_close(entropy(logits), torch.tensor([math.log(3), math.log(2), 0]))
