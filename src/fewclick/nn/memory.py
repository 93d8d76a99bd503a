"""How many points a GPU can take at once."""

from collections.abc import Callable
from typing import TypeVar

import torch

from fewclick.core.errors import InputError
from fewclick.nn.network import Network
from fewclick.sparse import devices

_Result = TypeVar("_Result")
_USED_SHARE = 0.8
_TABLE_WORDS = 120  # of a voxel: its tables in both layouts, its cell and its key


def bytes_per_point(network: Network, views: int) -> int:
    """Generously, while training on so many `views`, or while predicting if there are none."""
    unet, classes = network.settings.unet, network.head.classifier.out_features
    k = max(unet.neighbours)
    each_width, each_class = (8 * unet.blocks + 10, 12) if views else (8, 6)
    # On surfaces a level has about a quarter of the voxels below it, and in foliage over half.
    words = sum(
        0.6**depth * (each_width * width + each_class * classes + 8 * k + _TABLE_WORDS)
        for depth, width in enumerate(unet.widths)
    )
    points = 4 * len(network.feature_mean) + 8 * (unet.widths[0] + classes)
    return int(4 * (max(views, 1) * (words + points) + k * classes))


def points_that_fit(network: Network, views: int) -> int:
    """A power of two, so that it seldom differs between runs."""
    count = int(_USED_SHARE * devices.free_bytes(network.device) / bytes_per_point(network, views))
    return 1 << max(count, 1024).bit_length() - 1


def halving(work: Callable[[int], _Result], most: int, least: int, advice: str) -> _Result:
    """`work(most)`, tried again with half as much each time the GPU runs out of memory, down to `least`."""
    while True:
        try:
            return work(most)
        except torch.cuda.OutOfMemoryError:
            if most <= least:
                raise InputError(f"the GPU is out of memory; {advice}") from None
        most = max(most // 2, least)  # outside the handler, whose traceback holds the tensors
