"""What a network's head is shown."""

import numpy as np
import torch

from fewclick.core.arrays import Floats
from fewclick.inference.inputs import Inputs
from fewclick.nn.network import Network


@torch.no_grad()
def network_embeddings(network: Network, inputs: Inputs) -> Floats:
    """Points × channels, in one piece."""
    return np.asarray(network.eval()([inputs.xyz], network.standardise(inputs.features)).float().cpu())
