"""Running a network over a whole scan in pieces of bounded size."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch

from fewclick.core.arrays import Floats, Ints, Mask
from fewclick.inference.inputs import Inputs
from fewclick.nn.memory import halving, points_that_fit
from fewclick.nn.network import Network

_MOST_TILE_POINTS = 500_000
_LEAST_TILE_POINTS = 1024
_MARGIN_VOXELS = 32


def cut_tiles(xyz: Floats, margin: float, most_points: int) -> Iterator[tuple[Ints, Mask]]:
    """The rows of each tile with its margin, and which of them are its own. Every row is one tile's own."""
    pending = [(np.arange(len(xyz)), np.ones(len(xyz), bool))]
    while pending:
        rows, own = pending.pop()
        if own.sum() <= most_points:
            yield rows, own
            continue
        along = xyz[rows, np.ptp(xyz[rows[own]], axis=0).argmax()]
        cut = np.quantile(along[own], 0.5, method="higher")
        below = along < cut if cut > along[own].min() else along <= cut
        for side, near in ((below, along <= cut + margin), (~below, along >= cut - margin)):
            pending.append((rows[near], (own & side)[near]))


def network_probabilities(network: Network, inputs: Inputs, most_points: int = _MOST_TILE_POINTS) -> Floats:
    """Points × classes. On a GPU, tiles are smaller than `most_points` if its free memory needs that."""
    if network.device.type != "cpu":
        most_points = min(most_points, points_that_fit(network, views=0))
    advice = "free some of it, or use --backend cpu"
    return halving(partial(_in_tiles, network, inputs), most_points, _LEAST_TILE_POINTS, advice)


@torch.no_grad()
def _in_tiles(network: Network, inputs: Inputs, most_points: int) -> Floats:
    network.eval()
    probabilities = np.zeros((len(inputs), network.head.classifier.out_features), np.float32)
    for rows, own in cut_tiles(inputs.xyz, _MARGIN_VOXELS * network.settings.voxel, most_points):
        logits = network.head(network([inputs.xyz[rows]], network.standardise(inputs.features[rows])))
        probabilities[rows[own]] = logits.softmax(dim=1).numpy(force=True)[own]
    return probabilities
