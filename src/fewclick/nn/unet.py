"""GaIA's backbone: a sparse U-Net in PointGroup's shape, with entropy blocks."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn

from fewclick.nn.entropy import EntropyBlock, EntropySettings
from fewclick.nn.layers import InverseConv, NormReLU, ResidualBlock, StridedConv, SubmanifoldConv
from fewclick.sparse.topology import Level, Topology


@dataclass(frozen=True)
class UNetSettings:
    """The defaults are the published network."""

    widths: tuple[int, ...] = (16, 32, 48, 64, 80, 96, 112)
    """Channels on each level, finest first."""
    blocks: int = 2
    """Residual blocks on each level, on the way down and again on the way up."""
    entropy_blocks: Literal["none", "encoder", "both"] = "encoder"
    """The paper's Tables 3 and 6: `both` adds them to the decoder."""
    neighbours: tuple[int, ...] = (16, 12, 8, 4)
    """The entropy block's K on each level; the last serves all deeper ones."""
    entropy: EntropySettings = field(default_factory=EntropySettings)

    def __post_init__(self) -> None:
        if not (self.widths and self.neighbours) or min(*self.widths, *self.neighbours, self.blocks) < 1:
            raise ValueError("widths, blocks and neighbours must be at least 1")


class _Stage(nn.ModuleList):
    """Layers that run in turn on one level."""

    def forward(self, x: Tensor, level: Level) -> Tensor:
        for layer in self:
            x = layer(x, level)
        return x


class UNet(nn.Module):
    """Voxels × `inputs` to voxels × `widths[0]`. The topology needs as many levels as there are widths."""

    def __init__(self, inputs: int, classes: int, settings: UNetSettings | None = None) -> None:
        super().__init__()
        settings = self.settings = settings or UNetSettings()
        widths = settings.widths

        def stage(depth: int, inputs: int, with_entropy: bool) -> _Stage:
            width, k = widths[depth], settings.neighbours[min(depth, len(settings.neighbours) - 1)]
            blocks = _Stage(ResidualBlock(width if at else inputs, width) for at in range(settings.blocks))
            if with_entropy:
                blocks.append(EntropyBlock(width, classes, k, settings.entropy))
            return blocks

        self.stem = SubmanifoldConv(inputs, widths[0])
        self.encoders = nn.ModuleList(stage(d, w, settings.entropy_blocks != "none") for d, w in enumerate(widths))
        self.downs = nn.ModuleList(_Stage([NormReLU(a), StridedConv(a, b)]) for a, b in pairwise(widths))
        self.ups = nn.ModuleList(_Stage([NormReLU(b), InverseConv(b, a)]) for a, b in pairwise(widths))
        self.decoders = nn.ModuleList(
            stage(d, 2 * w, settings.entropy_blocks == "both") for d, w in enumerate(widths[:-1])
        )
        self.finish = NormReLU(widths[0])

    def forward(self, x: Tensor, topology: Topology) -> Tensor:
        x, skips = self.encoders[0](self.stem(x, topology[0]), topology[0]), []
        for depth, down in enumerate(self.downs):
            skips.append(x)
            x = self.encoders[depth + 1](down(x, topology[depth]), topology[depth + 1])
        for depth in reversed(range(len(self.ups))):
            x = torch.cat([skips.pop(), self.ups[depth](x, topology[depth])], dim=1)
            x = self.decoders[depth](x, topology[depth])
        out: Tensor = self.finish(x, topology[0])
        return out
