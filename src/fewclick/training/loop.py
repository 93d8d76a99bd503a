"""The training loop."""

import logging
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch

from fewclick.core.compiling import work_clock
from fewclick.core.errors import InputError
from fewclick.core.progress import Progress
from fewclick.io.bundle import digest
from fewclick.nn.network import Network
from fewclick.training.checkpoint import RunState
from fewclick.training.crops import Batch, Cropper, Lesson
from fewclick.training.losses import batch_losses
from fewclick.training.observer import Observer, Step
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
    observers: Sequence[Observer] = ()


def train_step(
    state: RunState, batch: Batch, recipe: Recipe, done: float, rng: np.random.Generator
) -> dict[str, float]:
    """One update, when the share `done` of the schedule has passed. Returns the parts of the loss."""
    network = state.network.train()
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm1d):  # the initial statistics are a guess, and should not linger
            module.momentum = max(_NORM_MOMENTUM, 1 / (1 + state.step))
    losses = batch_losses(network, batch, recipe, recipe.siamese > 0 and done >= recipe.siamese_after, rng)
    parts = torch.stack([*losses.values()])
    values = dict(zip(losses, parts.tolist(), strict=True))
    if not math.isfinite(sum(values.values())):
        raise InputError(f"training diverged at step {state.step}; lower learning_rate")
    network.zero_grad()
    torch.autograd.backward(parts.sum())
    # A short warm-up, a plateau and a long linear decay.
    factor = min(done / 0.05 + 0.02, 1, (1 - done) / 0.7 + 0.01)
    state.optimiser.param_groups[0]["lr"] = recipe.learning_rate * factor
    state.optimiser.step()
    state.step += 1
    network.steps_trained += 1
    return values


def train_network(
    network: Network, lessons: Sequence[Lesson], teacher: Teacher | None, recipe: Recipe, run: Run, progress: Progress
) -> int:
    """Trains `network` in place, and returns the number of steps."""
    optimiser = torch.optim.Adam(network.parameters(), weight_decay=recipe.weight_decay, fused=True)
    state, job = RunState(network, optimiser), _job(network, lessons, recipe, run)
    cropper = Cropper(lessons, recipe.crops, recipe.crop_points)
    _resume(state, run, job)

    def ask_teacher() -> None:
        if teacher:
            helper = Network.restore(asdict(network.settings), state.helper, network.backend) if state.helper else None
            cropper.aim_at(teacher.targets(helper))

    # However long the preparation took, the network gets a fifth of the time.
    budget = run.seconds and max(run.seconds - run.spent, run.seconds / 5)
    steps = recipe.steps_for(network.head.classifier.out_features)

    def share() -> float:
        return state.seconds / budget if budget else state.step / steps

    ask_teacher()
    saved, first_step, teaching = state.seconds, state.step, 0.0
    while (done := share()) < 1:
        progress("Training", done, 1)
        began, updates = work_clock(), sum(done >= due for due in recipe.teacher_updates)
        if teacher and updates > state.updates and not (budget and teaching > budget / 5):
            state.updates, state.helper = updates, network.arrays()
            ask_teacher()
            teaching += work_clock() - began
        rng = np.random.default_rng([run.seed, state.step])  # so that a resumed run draws the same
        losses = train_step(state, cropper.draw(rng), recipe, done, rng)
        if state.step > first_step + 1:  # the first also loads libraries
            state.seconds += work_clock() - began
        for observe in run.observers:
            observe(Step(state.step, min(share(), 1), state.seconds, optimiser.param_groups[0]["lr"], losses, network))
        if run.checkpoint and state.seconds - saved >= _SECONDS_BETWEEN_CHECKPOINTS:
            saved = state.seconds
            try:
                state.save(run.checkpoint, job)
            except InputError as error:  # a backup program may hold the file for a moment
                _log.warning("%s; training goes on.", error)
    progress("Training", 1, 1)
    return state.step


def _resume(state: RunState, run: Run, job: str) -> None:
    """A checkpoint of this very job leads to the same model, so it is used even if nobody asked."""
    if run.checkpoint and run.checkpoint.exists():
        try:
            state.load(run.checkpoint, job)
            _log.info("Resuming after step %d.", state.step)
        except InputError:
            if run.resume:
                raise
    elif run.resume:
        _log.info("There is no checkpoint to resume, so training starts from the beginning.")


def _job(network: Network, lessons: Sequence[Lesson], recipe: Recipe, run: Run) -> str:
    """Identifies everything that decides the course of training."""
    arrays = network.arrays()
    for at, lesson in enumerate(lessons):
        arrays |= {f"{at}.xyz": lesson.inputs.xyz, f"{at}.rows": lesson.anchor_rows, f"{at}.of": lesson.anchor_classes}
    return digest([asdict(recipe), run.seed, run.seconds], arrays)
