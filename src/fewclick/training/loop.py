"""The training loop, which is the same on one CPU and on many GPUs."""

import logging
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from fewclick.core.arrays import Array
from fewclick.core.backend import Backend
from fewclick.core.compiling import work_clock
from fewclick.core.errors import InputError
from fewclick.core.progress import Progress, unwatched
from fewclick.io.bundle import digest
from fewclick.nn.network import Network
from fewclick.training.checkpoint import RunState
from fewclick.training.crops import Cropper, Lesson
from fewclick.training.observer import Observer, Step
from fewclick.training.processes import Help, assemble
from fewclick.training.recipe import Recipe
from fewclick.training.step import Stepper
from fewclick.training.supply import Supply
from fewclick.training.teacher import Teacher
from fewclick.training.team import Team

_log = logging.getLogger("fewclick")
_SECONDS_BETWEEN_CHECKPOINTS = 10.0


@dataclass(frozen=True)
class Run:
    """With `seconds`, the schedule follows the clock instead of the recipe's steps; `spent` of them have passed."""

    seed: int = 0
    seconds: float | None = None
    spent: float = 0.0
    checkpoint: Path | None = None
    resume: bool = False
    observers: Sequence[Observer] = ()
    devices: int | None = None

    def unattended(self) -> "Run":
        """As the processes that do not lead see it."""
        return replace(self, checkpoint=None, resume=False, observers=())


def train_network(
    network: Network, lessons: Sequence[Lesson], teacher: Teacher | None, recipe: Recipe, run: Run, progress: Progress
) -> int:
    """Trains `network` in place, and returns the number of steps."""

    def helping() -> Help:
        stored = asdict(network.settings), network.arrays(), network.backend
        return partial(_help, stored, lessons, teacher, recipe, run.unattended())

    with assemble(run.devices, network.device, helping) as team:
        if not team.rank.leads:
            run, progress = run.unattended(), unwatched
        return _train(network, lessons, teacher, recipe, run, progress, team)


def _help(
    stored: tuple[dict[str, Any], dict[str, Array], Backend],
    lessons: Sequence[Lesson],
    teacher: Teacher | None,
    recipe: Recipe,
    run: Run,
    team: Team,
    device: torch.device,
) -> None:
    _train(Network.restore(*stored, device), lessons, teacher, recipe, run, unwatched, team)


def _train(
    network: Network,
    lessons: Sequence[Lesson],
    teacher: Teacher | None,
    recipe: Recipe,
    run: Run,
    progress: Progress,
    team: Team,
) -> int:
    optimiser = torch.optim.Adam(network.parameters(), weight_decay=recipe.weight_decay, fused=True)
    state, job = RunState(network, optimiser), _job(network, lessons, recipe, run, team)
    _check_same_job(lessons, recipe, run, team, network.device)
    _start_together(state, run, job, team)
    stepper, cropper = Stepper(state, recipe, team), Cropper(lessons, recipe.crops, recipe.crop_points)
    supply = Supply(cropper, run.seed, team.rank.number)
    # However long the preparation took, the network gets a fifth of the time.
    budget = team.follow(run.seconds and max(run.seconds - run.spent, run.seconds / 5))
    steps = recipe.steps_for(network.head.classifier.out_features)

    def share() -> float:
        return state.seconds / budget if budget else state.step / steps

    def ask_teacher() -> None:
        if teacher:
            restore = partial(Network.restore, asdict(network.settings), state.helper, network.backend, network.device)
            supply.aim_at(teacher.targets(restore() if state.helper else None))

    ask_teacher()
    saved, first_step, teaching = state.seconds, state.step, 0.0
    with closing(supply):
        while (done := share()) < 1:
            progress("Training", done, 1)
            began, updates = work_clock(), sum(done >= due for due in recipe.teacher_updates)
            if teacher and updates > state.updates and not (budget and teaching > budget / 5):
                state.updates, state.helper = updates, network.arrays()
                ask_teacher()
                teaching += work_clock() - began
            batch, rng = supply.take(state.step)
            losses = stepper.step(batch, done, rng)
            if state.step > first_step + 1:  # the first also loads libraries
                state.seconds += work_clock() - began
            if budget:  # one clock, so that all stop after the same step
                state.seconds, teaching = team.follow((state.seconds, teaching))
            rate = optimiser.param_groups[0]["lr"]
            for observe in run.observers:
                observe(Step(state.step, min(share(), 1), state.seconds, rate, losses, network))
            if run.checkpoint and state.seconds - saved >= _SECONDS_BETWEEN_CHECKPOINTS:
                saved = state.seconds
                _save(state, run.checkpoint, job)
    progress("Training", 1, 1)
    return state.step


def _save(state: RunState, path: Path, job: str) -> None:
    try:
        state.save(path, job)
    except InputError as error:  # a backup program may hold the file for a moment
        _log.warning("%s; training goes on.", error)


def _check_same_job(lessons: Sequence[Lesson], recipe: Recipe, run: Run, team: Team, device: torch.device) -> None:
    """By what does not depend on a machine's rounding."""
    gist = recipe, run.seed, run.seconds, sorted(own for lesson in lessons for own in lesson.anchor_classes.tolist())
    if team.mean(torch.tensor([float(team.follow(gist) != gist)], device=device)).item():
        raise InputError(
            "the processes that were started together train one model, but have different clicks or settings; "
            "start separate runs separately"
        )


def _start_together(state: RunState, run: Run, job: str, team: Team) -> None:
    """Only the leader reads the checkpoint, so machines need not share a disk."""
    refusal = None
    try:
        _resume(state, run, job)
    except InputError as error:
        refusal = str(error)
    if refusal := team.follow(refusal):
        raise InputError(refusal)
    if team.rank.count > 1:
        state.adopt(*team.follow(state.contents()))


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


def _job(network: Network, lessons: Sequence[Lesson], recipe: Recipe, run: Run, team: Team) -> str:
    """Identifies everything that decides the course of training."""
    arrays = network.arrays()
    for at, lesson in enumerate(lessons):
        arrays |= {f"{at}.xyz": lesson.inputs.xyz, f"{at}.rows": lesson.anchor_rows, f"{at}.of": lesson.anchor_classes}
    return digest([asdict(recipe), run.seed, run.seconds, team.rank.count], arrays)
