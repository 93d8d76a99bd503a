"""The transformed view of a crop."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from fewclick.core.arrays import Floats
from fewclick.sparse.devices import to_device
from fewclick.sparse.topology import Points

_WAVES = 8
_ELASTIC_GRAINS = (6, 20)  # in the network's voxels, as in PointGroup


@dataclass(frozen=True)
class Augmentation:
    """Lengths are in the network's voxels. The defaults are the paper's four."""

    noise: float = 0.2
    flip: bool = True
    rotate: bool = True
    """About the vertical."""
    elastic: float = 0.08
    """The usual strain of a smooth random distortion."""
    scale: float = 0.0
    feature_shift: float = 0.0
    """The spread of an offset to each feature of a whole crop, in standard deviations."""
    feature_dropout: float = 0.0

    def __post_init__(self) -> None:
        amounts = self.noise, self.elastic, self.scale, self.feature_shift
        if not (all(0 <= amount < 100 for amount in amounts) and 0 <= self.feature_dropout < 1):
            raise ValueError("amounts must be from 0 to 100, and feature_dropout from 0 to below 1")

    def move(self, xyz: Points, voxel: float, rng: np.random.Generator) -> Points:
        """The work is done where `xyz` is: by numpy, or by torch on its device."""
        # Flipping y is flipping x and turning by half.
        angle = rng.uniform(0, 2 * np.pi) if self.rotate else np.pi * self.flip * rng.integers(2)
        cosine, sine, hand = np.cos(angle), np.sin(angle), -1 if self.flip and rng.random() < 0.5 else 1
        turn = np.array([[cosine, sine, 0], [-sine * hand, cosine * hand, 0], [0, 0, 1]], np.float32)
        moved: Any = (xyz - xyz[0]) @ _beside(xyz, turn)
        moved *= np.exp(rng.uniform(-self.scale, self.scale))
        for grain in _ELASTIC_GRAINS if self.elastic else ():
            moved += self.elastic * grain * voxel * _smooth_field(moved / (grain * voxel), rng)
        if self.noise:
            moved += self.noise * voxel * _noise(xyz, rng)
        moved += _beside(xyz, rng.uniform(0, 64 * voxel, 3))  # so that voxel borders fall anywhere, on every level
        return cast(Points, moved)

    def perturb(self, features: Tensor, sizes: list[int], rng: np.random.Generator) -> Tensor:
        """The standardised `features` of crops of these `sizes`."""
        shape = len(sizes), features.shape[1]
        shift = self.feature_shift * rng.standard_normal(shape, np.float32)
        gain = (rng.random(shape) >= self.feature_dropout) / np.float32(1 - self.feature_dropout)
        shifts, gains = to_device(np.stack([shift * gain, gain]), features.device)
        perturbed = torch.empty_like(features)
        for crop, (own, out) in enumerate(
            zip(torch.split(features, sizes), torch.split(perturbed, sizes), strict=True)
        ):
            torch.addcmul(shifts[crop], own, gains[crop], out=out)
        return perturbed


def _beside(xyz: Points, values: Floats) -> Any:
    return to_device(values, xyz.device) if isinstance(xyz, Tensor) else values


def _noise(xyz: Points, rng: np.random.Generator) -> Any:
    if not isinstance(xyz, Tensor):
        return rng.standard_normal(xyz.shape, np.float32)
    generator = torch.Generator(xyz.device).manual_seed(int(rng.integers(1 << 63)))
    return torch.randn(xyz.shape, generator=generator, device=xyz.device)


def _smooth_field(xyz: Points, rng: np.random.Generator) -> Any:
    """A sum of random waves: near enough a Gaussian field, of unit spread and unit grain, and with no grid."""
    directions, amplitudes = rng.standard_normal((2, _WAVES, 3), np.float32)
    phases = 2 * np.pi * rng.random(_WAVES, np.float32)
    angles = xyz @ _beside(xyz, directions).T + _beside(xyz, phases)
    waves = angles.sin() if isinstance(angles, Tensor) else np.sin(angles)
    return waves @ _beside(xyz, amplitudes * (2 / _WAVES) ** 0.5)
