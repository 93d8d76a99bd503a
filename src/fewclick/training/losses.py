"""GaIA's loss, L = Lce + Lce on the transformed view + Lsia, and the teacher's term beside each Lce."""

from typing import NamedTuple

import numpy as np
from torch import Tensor
from torch.nn.functional import nll_loss

from fewclick.nn.network import Network
from fewclick.sparse.devices import uses_triton
from fewclick.training.crops import Batch
from fewclick.training.recipe import Recipe


class _View(NamedTuple):
    losses: dict[str, Tensor]
    probabilities: Tensor


def batch_losses(
    network: Network, batch: Batch, recipe: Recipe, siamese: bool, rng: np.random.Generator
) -> dict[str, Tensor]:
    """The weighted parts, whose sum is the loss. A recipe has the same parts in every step."""
    batch = batch.to(network.device, with_positions=uses_triton(network.backend, network.device))
    first = _view(network, batch, recipe, rng if recipe.augment_first_view else None)
    if not siamese:
        return first.losses | ({"siamese": first.probabilities.new_zeros(())} if recipe.siamese else {})
    second = _view(network, batch, recipe, rng)
    # The views are voxelised apart, so they are compared on the points that both were made from.
    distance: Tensor = (first.probabilities - second.probabilities).norm(dim=1).mean()
    both = {part: loss + second.losses[part] for part, loss in first.losses.items()}
    return both | {"siamese": recipe.siamese * distance}


def _view(network: Network, batch: Batch, recipe: Recipe, rng: np.random.Generator | None) -> _View:
    """The batch as it is, or, given `rng`, transformed."""
    pieces, features = batch.pieces, network.standardise(batch.features)
    if rng is not None:
        pieces = [recipe.augmentation.move(xyz, recipe.network.voxel, rng) for xyz in pieces]
        features = recipe.augmentation.perturb(features, [len(xyz) for xyz in pieces], rng)
    head = network.head.with_margins(network(pieces, features), batch.anchor_rows, batch.anchor_classes)
    log_p = head.logits.log_softmax(dim=1)
    losses = {"clicks": recipe.click_weight * _cross_entropy(log_p, batch.anchor_rows, batch.anchor_classes)}
    if recipe.guided_weight:
        losses["guided"] = recipe.guided_weight * _cross_entropy(log_p, head.guided_rows, head.guided_classes)
    if batch.targets is not None:
        agreement = (batch.targets * log_p).sum()
        losses["teacher"] = -recipe.teacher_weight * agreement / batch.targets.sum().clamp(min=1e-12)
    return _View(losses, log_p.exp())


def _cross_entropy(log_p: Tensor, rows: Tensor, classes: Tensor) -> Tensor:
    """The mean over `rows`, or 0 if there are none."""
    return nll_loss(log_p.index_select(0, rows), classes, reduction="sum") / max(len(rows), 1)
