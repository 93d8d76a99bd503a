"""Sparse layers. Features are voxels × channels, and each layer is told the `Level` that it works on."""

import torch
from torch import Tensor, nn

from fewclick.sparse import ops
from fewclick.sparse.topology import Level


class _Conv(nn.Module):
    """`weight` is offsets × inputs × outputs, with offsets counted like a dense kernel's x, y, z axes."""

    offsets: int

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = (self.offsets * inputs) ** -0.5
        self.weight = nn.Parameter(torch.empty(self.offsets, inputs, outputs).uniform_(-bound, bound))

    def extra_repr(self) -> str:
        return f"{self.weight.shape[1]}, {self.weight.shape[2]}"


class SubmanifoldConv(_Conv):
    """A 3³ convolution on the occupied voxels of `level`. Adding `residual` costs no extra pass."""

    offsets = 27

    def forward(self, x: Tensor, level: Level, residual: Tensor | None = None) -> Tensor:
        return ops.convolve(x, self.weight, level.same, residual)


class StridedConv(_Conv):
    """A 2³ convolution of stride 2, from `level` to the next coarser one."""

    offsets = 8

    def forward(self, x: Tensor, level: Level) -> Tensor:
        return ops.convolve(x, self.weight, level.down)


class InverseConv(_Conv):
    """The transpose of `StridedConv`, from the next coarser level back to the voxels of `level`."""

    offsets = 8

    def forward(self, x: Tensor, level: Level) -> Tensor:
        return ops.convolve(x, self.weight, level.up)


class NormReLU(nn.Module):
    """Batch normalisation and ReLU, fused."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm1d(channels, eps=1e-4)

    def forward(self, x: Tensor, level: Level) -> Tensor:
        return ops.norm_relu(x, self.norm, level.backend)


class ResidualBlock(nn.Module):
    """BN–ReLU–conv twice, beside a shortcut."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.shortcut = nn.Identity() if inputs == outputs else nn.Linear(inputs, outputs, bias=False)
        self.norm1, self.conv1 = NormReLU(inputs), SubmanifoldConv(inputs, outputs)
        self.norm2, self.conv2 = NormReLU(outputs), SubmanifoldConv(outputs, outputs)

    def forward(self, x: Tensor, level: Level) -> Tensor:
        inner = self.conv1(self.norm1(x, level), level)
        out: Tensor = self.conv2(self.norm2(inner, level), level, self.shortcut(x))
        return out
