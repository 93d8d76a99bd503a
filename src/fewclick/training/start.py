"""The network that training starts from."""

from collections.abc import Sequence

import numpy as np
import torch

from fewclick.core.backend import Backend
from fewclick.nn.entropy import EntropyBlock
from fewclick.nn.network import Network, NetworkSettings
from fewclick.sparse.devices import choose_device
from fewclick.training.crops import Lesson

_MOST_SAMPLE = 10_000  # points of each scan


def fresh_network(
    lessons: Sequence[Lesson], classes: int, settings: NetworkSettings, seed: int, backend: Backend
) -> Network:
    sample = np.vstack([own.inputs.features[:: -(-len(own.inputs) // _MOST_SAMPLE)] for own in lessons])
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)  # on the CPU, so that every device starts alike
        network = Network(sample.shape[1], classes, settings, backend)
    network.feature_mean.copy_(torch.from_numpy(sample.mean(axis=0)))
    network.feature_spread.copy_(torch.from_numpy(sample.std(axis=0) + 0.01))
    return network.to(choose_device(backend))


@torch.no_grad()
def inherit(network: Network, earlier: Network, places: Sequence[int]) -> None:
    """Takes over the weights of an `earlier` network of the same shape, whose class `i` is now `places[i]`."""
    class_axes = {f"head.{name}": 0 for name in earlier.head.state_dict()}
    for name, module in earlier.named_modules():
        if isinstance(module, EntropyBlock):
            class_axes |= {f"{name}.project.weight": 2, f"{name}.restore.weight": 1}
    own = network.state_dict()
    for name, tensor in earlier.state_dict().items():
        if name in class_axes:
            own[name].index_copy_(
                class_axes[name], torch.tensor(places, device=network.device), tensor.to(network.device)
            )
        else:
            own[name].copy_(tensor)
