"""Dense labels for the network: the quick model's at first, later made together with the network."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewclick.core.arrays import Floats
from fewclick.geometry.patches import Patches
from fewclick.inference.inputs import Inputs
from fewclick.inference.tiles import network_probabilities
from fewclick.nn.network import Network
from fewclick.quick.model import QuickFit

_BALANCE = 0.3


@dataclass(frozen=True)
class Teacher:
    scans: Sequence[Patches]
    fit: QuickFit

    def targets(self, network: Network | None) -> list[Floats]:
        """For each scan, patches × classes: weights of cross-entropy that favour sure patches and rare classes."""
        fit, beliefs = self.fit, self.fit.probabilities
        if network is not None:
            learned = (network_probabilities(network, Inputs.of_patches(scan)) for scan in self.scans)
            sources = zip(self.scans, fit.votes, fit.seeds, learned, strict=True)
            beliefs = [fit.model.probabilities(*own, int(network.steps_trained)) for own in sources]
        patches = 1 + np.sum([own.sum(axis=0) for own in beliefs], axis=0)
        weights = ((fit.click_counts / patches) ** _BALANCE).astype(np.float32)
        return [own * weights * own.max(axis=1, keepdims=True) ** 2 for own in beliefs]
