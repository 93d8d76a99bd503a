"""The whole network: features of points in, an embedding of each point out, and the head that classifies it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import torch
from pydantic import TypeAdapter
from torch import Tensor, nn

from fewclick.core.arrays import Array, Floats
from fewclick.core.backend import Backend
from fewclick.nn.arcpoint import ArcPoint, HeadSettings
from fewclick.nn.layers import NormReLU
from fewclick.nn.unet import UNet, UNetSettings
from fewclick.sparse.devices import choose_device, to_device
from fewclick.sparse.rows import sum_rows, take_rows
from fewclick.sparse.topology import Points, voxelise_batch


@dataclass(frozen=True)
class NetworkSettings:
    """The defaults are the published network."""

    points: Literal["sites", "patches"] = "sites"
    """`sites` are the scan's voxels, with their signals and heights. `patches` are fewer, and have shape features."""
    voxel: float = 1.0
    """The edge of the network's finest voxels, in those of the scan."""
    point_branch: bool = False
    """Embed each point before pooling, and let the head see that too, so that points of one voxel can differ."""
    unet: UNetSettings = UNetSettings()
    head: HeadSettings = HeadSettings()

    def __post_init__(self) -> None:
        if not 0 < self.voxel < 1000:
            raise ValueError("voxel must be between 0 and 1000")


class Network(nn.Module):
    feature_mean: Tensor
    feature_spread: Tensor
    steps_trained: Tensor

    def __init__(self, inputs: int, classes: int, settings: NetworkSettings, backend: Backend = "auto") -> None:
        super().__init__()
        self.settings, self.backend, width = settings, backend, settings.unet.widths[0]
        self.register_buffer("feature_mean", torch.zeros(inputs))
        self.register_buffer("feature_spread", torch.ones(inputs))
        self.register_buffer("steps_trained", torch.tensor(0))
        if settings.point_branch:
            self.embed, self.embed_norm = nn.Linear(inputs, width, bias=False), NormReLU(width)
            self.bypass, self.merge_norm = nn.Linear(width, width, bias=False), NormReLU(width)
        self.unet = UNet(width if settings.point_branch else inputs, classes, settings.unet)
        self.project = nn.Linear(width, width)
        self.head = ArcPoint(width, classes, settings.head)

    @classmethod
    def restore(
        cls,
        settings: Mapping[str, Any],
        weights: Mapping[str, Array],
        backend: Backend,
        device: torch.device | None = None,
    ) -> "Network":
        """The inverse of `asdict(network.settings)` and `network.arrays()`, on `device` or on the backend's own."""
        inputs, classes = len(weights["feature_mean"]), len(weights["head.classifier.weight"])
        with torch.random.fork_rng([]):  # initial weights would otherwise move the caller's generator
            network = cls(inputs, classes, TypeAdapter(NetworkSettings).validate_python(settings), backend)
        network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        return network.to(device or choose_device(backend))

    @property
    def device(self) -> torch.device:
        return self.feature_mean.device

    def arrays(self) -> dict[str, Array]:
        return {name: tensor.numpy(force=True).copy() for name, tensor in self.state_dict().items()}

    def standardise(self, features: Floats | Tensor) -> Tensor:
        return (to_device(features, self.device) - self.feature_mean) / self.feature_spread

    def forward(self, pieces: Sequence[Points], features: Tensor) -> Tensor:
        """`pieces` are the positions of separate clouds, and `features` (standardised) those of all their points."""
        levels = len(self.settings.unet.widths)
        topology, voxels, counts = voxelise_batch(pieces, self.settings.voxel, levels, self.backend, self.device)
        finest = topology[0]
        points = self.embed_norm(self.embed(features), finest) if self.settings.point_branch else features
        x = take_rows(self.unet(sum_rows(points, voxels, len(finest)) / counts[:, None], topology), voxels)
        if self.settings.point_branch:
            x = self.merge_norm(x + self.bypass(points), finest)
        embedding: Tensor = self.project(x)
        return embedding
