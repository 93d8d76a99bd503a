"""`fewclick.train`: scans and clicks in, a model out."""

import logging
import time
from collections.abc import Collection, Mapping
from contextlib import closing, nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fewclick.api.examples import Clicks, distinct_scans, merge_clicks, remembered_clicks
from fewclick.api.model import Model, Remembered
from fewclick.api.pieces import HELD_VOXELS, Piece, gather_pieces, remember
from fewclick.api.scan_set import ScanSet
from fewclick.api.sources import Scans, gather
from fewclick.api.stored_network import StoredNetwork
from fewclick.api.survey import survey_scans
from fewclick.core.axes import Axes, Up
from fewclick.core.backend import Backend, check_backend
from fewclick.core.errors import InputError
from fewclick.core.labels import Labels
from fewclick.core.progress import Progress, unwatched
from fewclick.quick.assessment import assess
from fewclick.quick.holdout import Examples
from fewclick.quick.model import QuickFit, fit_quick
from fewclick.quick.propagation import Seeds

if TYPE_CHECKING:
    from fewclick.training.log import TrainingLog
    from fewclick.training.observer import Observer
    from fewclick.training.recipe import Recipe

_log = logging.getLogger("fewclick")


def train(
    scans: Scans,
    labels: Labels,
    *,
    recipe: str = "default",
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    steps: int | None = None,
    minutes: float | None = None,
    start_from: Model | None = None,
    voxel_size_m: float | None = None,
    without: Collection[str] = (),
    units: str | None = None,
    up: Up = "z",
    together: bool = False,
    held_voxels: int = HELD_VOXELS,
    checkpoint: Path | str | None = None,
    resume: bool = False,
    backend: Backend = "auto",
    devices: int | None = None,
    log: Path | str | None = None,
    observe: "Observer | None" = None,
    progress: Progress = unwatched,
) -> Model:
    """Learns the classes of `labels` from `scans`, which may be clouds, files, folders or globs, clicked or not.

    `recipe` is `default`, `quick` or `paper`, and `settings` change it, as in `{"network.head.margin": 0.2}`.
    The same seed, steps and number of threads give the same model. `minutes` sets the time instead of the steps.
    `start_from` continues an earlier model, whose classes and clicks are kept. `without` names signals to ignore.
    `units` and `up` are as in `read`, and `together` says that all the scans share one coordinate system. Of scans
    with more than `held_voxels` voxels in all, a random part is learned from, and what lies around the clicks.
    The file `checkpoint` is rewritten as training goes, and the same call continues from it; with `resume`, one
    that does not fit is an error instead of being replaced. `observe` is called with each `Step` of the network,
    and the folder `log` gets them as CSV and for TensorBoard. `devices` is the number of GPUs, or of CPU processes,
    that train together; under torchrun or SLURM, all the processes do, and each returns the model.
    """
    began, seed, minutes = time.monotonic(), int(seed), None if minutes is None else float(minutes)
    check_backend(backend)
    if not 0 <= seed < 1 << 63:
        raise InputError(f"the seed must be from 0 to 2^63 − 1, not {seed}")
    if minutes is not None and not (steps is None and 0 < minutes < np.inf):
        raise InputError("give steps, or minutes above 0, but not both")
    given = ScanSet(gather(scans), Axes(units, up), together)
    changes = {**(settings or {}), **({} if steps is None else {"steps": steps})}
    plan = _network_recipe(recipe, changes, minutes, start_from)
    if plan is None and (log is not None or devices not in (None, 1)):
        raise InputError("the quick recipe trains no network, so it has no training log and needs no devices")
    journal = _prepare_run(backend, devices, log) if plan else None
    with_patches = plan is None or plan.network.points == "patches"
    if start_from:
        _check_continuation(start_from, plan, with_patches)
    given = given.rereading(range(len(given)))
    survey = survey_scans(given, labels, start_from, voxel_size_m, without, progress)
    classes, sampling = survey.classes, survey.sampling
    _log.info("Voxels of %g m. Features: %s.", sampling.voxel_size_m, ", ".join(["geometry", *sampling.signals]))

    kept, earlier = distinct_scans(survey), remembered_clicks(start_from, classes)
    clicks, fingerprints = merge_clicks(survey, kept, earlier), [survey.scans[at].fingerprint for at in kept]
    given = replace(given, sources=[given.sources[at] for at in kept])
    pieces = gather_pieces(given, survey, clicks, with_patches, held_voxels, seed, progress)
    del given  # and with it the decompressed scans
    elsewhere = {scan: earlier[scan] for scan in earlier if scan not in fingerprints}
    fit, assessment = None, None
    if plan is None or plan.teacher_weight:
        fit = _fit_quick(pieces, clicks, list(elsewhere.values()), len(classes), seed)
        label_rows = [row for piece in pieces for row in clicks.label_rows[piece.clicks].tolist()]
        assessment = assess(fit, classes.names, [None if row < 0 else row for row in label_rows])
    for index in np.flatnonzero(fit.click_counts == 0) if fit else ():
        _log.warning("Class '%s' has no click left, so it will never be predicted.", classes.names[index])
    record = {"recipe": recipe, "seed": seed, "up": up}
    remembered = elsewhere | remember(pieces, clicks, fit.held_out.trust if fit else None, fingerprints)
    model = Model(classes, sampling, remembered, fit.model if fit else None, None, assessment, record)
    if plan is None:
        return model

    from fewclick.training.crops import Lesson
    from fewclick.training.loop import Run, train_network
    from fewclick.training.start import fresh_network, inherit
    from fewclick.training.teacher import Teacher

    lessons = [Lesson(piece.inputs, piece.rows, clicks.classes[piece.clicks]) for piece in pieces]
    network = fresh_network(lessons, len(classes), plan.network, seed, backend)
    if start_from and start_from.network:
        inherit(network, start_from.network.build("cpu"), classes.indices_of(start_from.classes))
    teacher = Teacher([piece.patches for piece in pieces if piece.patches], fit) if fit else None
    run = Run(
        seed,
        minutes and 60 * minutes,
        time.monotonic() - began,
        Path(checkpoint) if checkpoint else None,
        resume,
        [own for own in (journal, observe) if own is not None],
        devices,
    )
    with closing(journal) if journal else nullcontext():
        plan = replace(plan, steps=train_network(network, lessons, teacher, plan, run, progress))
    stored = StoredNetwork(asdict(plan.network), network.arrays())
    return replace(model, network=stored, record=record | {"settings": asdict(plan)})


def _network_recipe(
    name: str, settings: Mapping[str, Any], minutes: float | None, earlier: Model | None
) -> "Recipe | None":
    if name == "quick":
        if settings or minutes:
            raise InputError("the quick recipe trains no network, so it has no steps, minutes or settings")
        return None
    from fewclick.training.recipe import RECIPES

    if name not in RECIPES:
        raise InputError(f"there is no recipe '{name}'; choose from {', '.join(['quick', *RECIPES])}")
    recipe = RECIPES[name]
    if earlier and earlier.network and earlier.record["recipe"] == name:
        recipe = replace(recipe, network=earlier.network.build("cpu").settings)
    return recipe.changed(settings)


def _prepare_run(backend: Backend, devices: int | None, log: Path | str | None) -> "TrainingLog | None":
    """Refuses what cannot work, before the scans are read."""
    from fewclick.sparse.devices import choose_device
    from fewclick.training.log import TrainingLog
    from fewclick.training.processes import check_devices

    check_devices(devices, choose_device(backend))
    return None if log is None else TrainingLog(log)


def _check_continuation(earlier: Model, plan: "Recipe | None", with_patches: bool) -> None:
    other_network = plan and earlier.network and earlier.network.build("cpu").settings != plan.network
    if other_network or earlier.reads_patches != with_patches:
        raise InputError(
            f"the model to continue from has another network (recipe '{earlier.record['recipe']}'); "
            "give that recipe, and change none of its network settings"
        )


def _fit_quick(pieces: list[Piece], clicks: Clicks, elsewhere: list[Remembered], classes: int, seed: int) -> QuickFit:
    trusted = [own.select(own.trust >= 0.5) for own in elsewhere]
    seeds = [Seeds(piece.rows, clicks.classes[piece.clicks], np.ones(len(piece.rows), np.float32)) for piece in pieces]
    files = np.concatenate([clicks.scans[piece.clicks] for piece in pieces])
    patches = [piece.patches for piece in pieces if piece.patches]
    return fit_quick(patches, seeds, classes, seed, [Examples(own.features, own.classes) for own in trusted], files)
