"""The sparse layers and GaIA's parts, as ordinary `torch.nn.Module`s."""

from fewclick.geometry.voxels import voxel_means, voxelise
from fewclick.nn.arcpoint import ArcPoint, HeadSettings
from fewclick.nn.entropy import EntropyBlock, EntropySettings
from fewclick.nn.layers import InverseConv, NormReLU, ResidualBlock, StridedConv, SubmanifoldConv
from fewclick.nn.unet import UNet, UNetSettings
from fewclick.sparse.topology import Topology

__all__ = [
    "ArcPoint",
    "EntropyBlock",
    "EntropySettings",
    "HeadSettings",
    "InverseConv",
    "NormReLU",
    "ResidualBlock",
    "StridedConv",
    "SubmanifoldConv",
    "Topology",
    "UNet",
    "UNetSettings",
    "voxel_means",
    "voxelise",
]
