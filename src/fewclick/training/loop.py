"""The training loop."""

import logging
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch

from fewclick.core.errors import InputError
from fewclick.core.progress import Progress
from fewclick.io.bundle import digest
from fewclick.nn.network import Network
from fewclick.training.checkpoint import RunState
from fewclick.training.crops import Batch, Cropper, Lesson
from fewclick.training.losses import batch_loss
from fewclick.training.optimisers import make_optimisers, rate_factor
from fewclick.training.recipe import Recipe
from fewclick.training.teacher import Teacher

_log = logging.getLogger("fewclick")
_SECONDS_BETWEEN_CHECKPOINTS = 10.0
_NORM_MOMENTUM = 0.05


@dataclass(frozen=True)
class Run:
    """With `seconds`, the schedule follows the clock instead of the recipe's steps; `spent` of them have passed."""

    seed: int = 0
    seconds: float | None = None
    spent: float = 0.0
    checkpoint: Path | None = None
    resume: bool = False


def train_step(state: RunState, batch: Batch, recipe: Recipe, done: float, rng: np.random.Generator) -> None:
    """One update, when the share `done` of the schedule has passed."""
    network = state.network.train()
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm1d):  # the initial statistics are a guess, and should not linger
            module.momentum = max(_NORM_MOMENTUM, 1 / (1 + state.step))
    loss = batch_loss(network, batch, recipe, recipe.siamese > 0 and done >= recipe.siamese_after, rng)
    if not loss.isfinite():
        raise InputError(f"training diverged at step {state.step}; lower learning_rate")
    network.zero_grad()
    torch.autograd.backward(loss)
    for optimiser in state.optimisers:
        optimiser.param_groups[0]["lr"] = recipe.learning_rate * rate_factor(done)
        optimiser.step()
    state.step += 1


def train_network(
    network: Network, lessons: Sequence[Lesson], teacher: Teacher | None, recipe: Recipe, run: Run, progress: Progress
) -> int:
    """Trains `network` in place, and returns the number of steps."""
    state, job = RunState(network, make_optimisers(network, recipe)), _job(network, lessons, recipe, run)
    if run.resume and run.checkpoint and run.checkpoint.exists():
        state.load(run.checkpoint, job)
        _log.info("Resuming after step %d.", state.step)
    elif run.resume:
        _log.info("There is no checkpoint to resume, so training starts from the beginning.")
    cropper = Cropper(lessons, recipe.crops, recipe.crop_points)

    def ask_teacher() -> None:
        if teacher:
            helper = Network.restore(asdict(network.settings), state.helper, network.backend) if state.helper else None
            cropper.aim_at(teacher.targets(helper))

    def share_done() -> float:
        if run.seconds is None:
            return state.step / recipe.steps
        # However long the preparation took, the network gets a fifth of the time.
        return state.seconds / max(run.seconds - run.spent, run.seconds / 5)

    ask_teacher()
    began, saved = time.monotonic() - state.seconds, state.seconds
    while (done := share_done()) < 1:
        progress("Training", done, 1)
        if teacher and (updates := sum(done >= share for share in recipe.teacher_updates)) > state.updates:
            state.updates, state.helper = updates, network.arrays()
            ask_teacher()
        rng = np.random.default_rng([run.seed, state.step])  # so that a resumed run draws the same
        train_step(state, cropper.draw(rng), recipe, done, rng)
        state.seconds = time.monotonic() - began
        if run.checkpoint and state.seconds - saved > _SECONDS_BETWEEN_CHECKPOINTS:
            state.save(run.checkpoint, job)
            saved = state.seconds
    progress("Training", 1, 1)
    return state.step


def _job(network: Network, lessons: Sequence[Lesson], recipe: Recipe, run: Run) -> str:
    """Identifies everything that decides the course of training."""
    arrays = network.arrays()
    for at, lesson in enumerate(lessons):
        arrays |= {f"{at}.xyz": lesson.inputs.xyz, f"{at}.rows": lesson.anchor_rows, f"{at}.of": lesson.anchor_classes}
    return digest([asdict(recipe), run.seed, run.seconds], arrays)
