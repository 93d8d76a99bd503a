"""Adam, as in the paper, and Muon, which gets further in the few steps that a laptop affords."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from fewclick.training.recipe import Recipe

_MOMENTUM = 0.9
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)


def make_optimisers(network: nn.Module, recipe: Recipe) -> list[torch.optim.Optimizer]:
    rate, decay = recipe.learning_rate, recipe.weight_decay
    if recipe.optimiser == "adam":
        return [torch.optim.Adam(network.parameters(), rate, weight_decay=decay, fused=True)]
    kernels, rest = ([p for p in network.parameters() if (p.ndim == 3) == wanted] for wanted in (True, False))
    return [Muon(kernels, rate, decay), torch.optim.AdamW(rest, rate, weight_decay=decay, fused=True)]


def rate_factor(done: float) -> float:
    """A short warm-up, a plateau and a long linear decay, for the share of the schedule that is `done`."""
    return min(done / 0.05 + 0.02, 1, (1 - done) / 0.7 + 0.01)


def orthogonalisers(grams: Tensor) -> Tensor:
    """For each G = XᵀX of unit trace, the Q that makes X·Q nearly orthogonal.

    These are Muon's five Newton–Schulz steps, taken on the small G instead of on the tall X.
    """
    a, b, c = _NEWTON_SCHULZ
    identity = torch.eye(grams.shape[-1])
    product = identity.expand_as(grams)
    for _ in range(5):
        factor = torch.baddbmm(grams, grams, grams, beta=b, alpha=c).add_(identity, alpha=a)
        product, grams = product @ factor, factor @ grams @ factor
    return product


class Muon(torch.optim.Optimizer):
    """Orthogonalised momentum (Jordan et al., 2024) for convolution weights, with steps of AdamW's usual size."""

    def __init__(self, kernels: Iterable[Tensor], rate: float, weight_decay: float) -> None:
        super().__init__(kernels, {"lr": rate, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        rate = group["lr"]
        for width in sorted({kernel.shape[2] for kernel in group["params"]}):
            kernels = [kernel for kernel in group["params"] if kernel.shape[2] == width]
            directions = [self._direction(kernel) for kernel in kernels]
            grams = torch.stack([direction.T @ direction for direction in directions])
            traces = grams.diagonal(dim1=1, dim2=2).sum(dim=1)[:, None, None] + 1e-14
            turns = orthogonalisers(grams / traces) * traces.rsqrt()
            for kernel, direction, turn in zip(kernels, directions, turns, strict=True):
                size = 0.2 * max(direction.shape) ** 0.5
                kernel.view(-1, width).addmm_(
                    direction, turn, beta=1 - rate * group["weight_decay"], alpha=-rate * size
                )

    def _direction(self, kernel: Tensor) -> Tensor:
        """The Nesterov momentum, as (offsets · inputs) × outputs."""
        assert kernel.grad is not None
        if not self.state[kernel]:
            self.state[kernel]["momentum"] = torch.zeros_like(kernel)
        momentum = self.state[kernel]["momentum"].lerp_(kernel.grad, 1 - _MOMENTUM)
        return kernel.grad.lerp(momentum, _MOMENTUM).flatten(0, 1)
