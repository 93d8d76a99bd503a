"""GaIA's entropy block (Algorithm 1)."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from fewclick.nn.layers import SubmanifoldConv
from fewclick.sparse.ops import gather_sum
from fewclick.sparse.topology import Level, Neighbours


@dataclass(frozen=True)
class EntropySettings:
    """The defaults are the published block. The first four are the switches of the paper's Table 5."""

    distance_weighting: bool = True
    """Average the neighbours' entropies by 1 / distance²; else add them up."""
    gain_term: bool = True
    neighbour_term: bool = True
    neighbour_mean: bool = True
    """Divide the neighbour term by the number of neighbours."""
    gain: Literal["absolute", "reliable"] = "absolute"
    """`reliable` boosts only the voxels that are surer than their neighbours."""
    residual: bool = False
    """Add the block's output to its input, so that few classes are no bottleneck."""
    pointwise: bool = False
    """Go to the classes and back by 1³ convolutions instead of 3³. The paper gives no size."""


def entropy(logits: Tensor, dim: int = 1) -> Tensor:
    """The entropy of softmax(logits), in nats."""
    log_p = logits.log_softmax(dim)
    return -(log_p.exp() * log_p).sum(dim)


class _PointwiseConv(SubmanifoldConv):
    offsets = 1

    def forward(self, x: Tensor, level: Level, residual: Tensor | None = None) -> Tensor:
        return x @ self.weight[0] if residual is None else residual + x @ self.weight[0]


class EntropyBlock(nn.Module):
    """Strengthens the voxels whose entropy differs from that of their `k` nearest neighbours, and shares them."""

    def __init__(self, channels: int, classes: int, k: int = 16, settings: EntropySettings | None = None) -> None:
        super().__init__()
        self.k, self.settings = k, settings or EntropySettings()
        conv = _PointwiseConv if self.settings.pointwise else SubmanifoldConv
        self.project, self.restore = conv(channels, classes), conv(classes, channels)

    def forward(self, x: Tensor, level: Level) -> Tensor:
        """x and the result are voxels × channels."""
        settings, neighbours = self.settings, level.nearest(self.k)
        z = self.project(x, level)
        boosted = z * self.information_gain(z, neighbours)
        if settings.gain_term:
            z = z + boosted
        if settings.neighbour_term:
            z = z + gather_sum(boosted, neighbours, neighbours.equal if settings.neighbour_mean else neighbours.found)
        out: Tensor = self.restore(z, level, x if settings.residual else None)
        return out

    def information_gain(self, z: Tensor, neighbours: Neighbours) -> Tensor:
        """Voxels × 1, from class scores z. A voxel with no neighbour at all gains nothing."""
        weights = neighbours.inverse_square if self.settings.distance_weighting else neighbours.found
        own = entropy(z.T.contiguous(), dim=0)[:, None]  # torch vectorises along voxels, but not along a few classes
        difference = (gather_sum(own, neighbours, weights) - own) * neighbours.found[:, :1]
        return difference.abs() if self.settings.gain == "absolute" else torch.relu(difference)
