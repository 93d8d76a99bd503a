"""Running a network over a whole scan in pieces of bounded size."""

from collections.abc import Iterator

import numpy as np
import torch

from fewclick.core.arrays import Floats, Ints, Mask
from fewclick.inference.inputs import Inputs
from fewclick.nn.network import Network

_MOST_TILE_POINTS = 500_000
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


@torch.no_grad()
def network_probabilities(network: Network, inputs: Inputs, most_points: int = _MOST_TILE_POINTS) -> Floats:
    """Points × classes."""
    network.eval()
    probabilities = np.zeros((len(inputs), network.head.classifier.out_features), np.float32)
    for rows, own in cut_tiles(inputs.xyz, _MARGIN_VOXELS * network.settings.voxel, most_points):
        logits = network.head(network([inputs.xyz[rows]], network.standardise(inputs.features[rows])))
        probabilities[rows[own]] = logits.softmax(dim=1).numpy()[own]
    return probabilities
