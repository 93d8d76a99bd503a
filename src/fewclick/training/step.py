"""One update of the weights."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fewclick.core.errors import InputError
from fewclick.nn.memory import halving, points_that_fit
from fewclick.training.checkpoint import RunState
from fewclick.training.crops import Batch
from fewclick.training.losses import batch_losses
from fewclick.training.recipe import Recipe
from fewclick.training.team import Team

_NORM_MOMENTUM = 0.05


@dataclass
class Stepper:
    """A batch of more than `most_points` goes through the network in parts, whose gradients add up."""

    state: RunState
    recipe: Recipe
    team: Team
    most_points: int | None = None

    def step(self, batch: Batch, done: float, rng: np.random.Generator) -> dict[str, float]:
        """When the share `done` of the schedule has passed. Returns the parts of the loss."""
        state, recipe, network = self.state, self.recipe, self.state.network.train()
        for module in network.modules():
            if isinstance(module, torch.nn.BatchNorm1d):  # the initial statistics are a guess, and should not linger
                module.momentum = max(_NORM_MOMENTUM, 1 / (1 + state.step))
        losses = self._differentiate(batch, recipe.siamese > 0 and done >= recipe.siamese_after, rng)
        values = self.team.merge(network, torch.stack([*losses.values()])).tolist()
        if not math.isfinite(sum(values)):
            raise InputError(f"training diverged at step {state.step}; lower learning_rate")
        # A short warm-up, a plateau and a long linear decay.
        factor = min(done / 0.05 + 0.02, 1, (1 - done) / 0.7 + 0.01)
        state.optimiser.param_groups[0]["lr"] = recipe.learning_rate * factor
        state.optimiser.step()
        state.step += 1
        network.steps_trained += 1
        return dict(zip(losses, values, strict=True))

    def _differentiate(self, batch: Batch, siamese: bool, rng: np.random.Generator) -> dict[str, Tensor]:
        network, recipe = self.state.network, self.recipe

        def in_parts(most_points: int) -> dict[str, Tensor]:
            self.most_points, totals = most_points, dict[str, Tensor]()
            network.zero_grad()
            for part in batch.parts(most_points):
                losses = batch_losses(network, part, recipe, siamese, rng)
                shares = torch.stack([*losses.values()]) * (len(part.pieces) / len(batch.pieces))
                torch.autograd.backward(shares.sum())
                totals = {name: totals.get(name, 0) + own for name, own in zip(losses, shares.detach(), strict=True)}
            return totals

        most = self.most_points or recipe.crops * (recipe.crop_points + 1)  # a crop holds its own click besides
        if self.most_points is None and network.device.type != "cpu":
            most = min(most, points_that_fit(network, views=2 if recipe.siamese else 1))
        advice = "free some of it, lower crop_points, or use --backend cpu"
        return halving(in_parts, most, max(len(xyz) for xyz in batch.pieces), advice)
