"""`fewclick.train`: scans and clicks in, a model out."""

import logging
import time
from collections.abc import Collection, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fewclick.api.examples import TrainingScan, prepare_scan, remembered_clicks
from fewclick.api.model import Model, Remembered, StoredNetwork
from fewclick.api.sources import Scans, gather
from fewclick.api.survey import survey_scans
from fewclick.core.backend import Backend, check_backend
from fewclick.core.errors import InputError
from fewclick.core.labels import Labels
from fewclick.core.progress import Progress, tracked, unwatched
from fewclick.quick.assessment import assess
from fewclick.quick.holdout import Examples
from fewclick.quick.model import QuickFit, fit_quick

if TYPE_CHECKING:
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
    checkpoint: Path | str | None = None,
    resume: bool = False,
    backend: Backend = "auto",
    progress: Progress = unwatched,
) -> Model:
    """Learns the classes of `labels` from `scans`, which may be clouds, files, folders or globs, clicked or not.

    `recipe` is `default`, `quick` or `paper`, and `settings` change it, as in `{"network.head.margin": 0.2}`.
    The same seed, steps and number of threads give the same model. `minutes` sets the time instead of the steps.
    `start_from` continues an earlier model, whose classes and clicks are kept. `without` names signals to ignore.
    The file `checkpoint` is rewritten as training goes, and the same call continues from it; with `resume`, one
    that does not fit is an error instead of being replaced.
    """
    began, seed, minutes = time.monotonic(), int(seed), None if minutes is None else float(minutes)
    check_backend(backend)
    if not 0 <= seed < 1 << 63:
        raise InputError(f"the seed must be from 0 to 2^63 − 1, not {seed}")
    if minutes is not None and not (steps is None and 0 < minutes < np.inf):
        raise InputError("give steps, or minutes above 0, but not both")
    sources = gather(scans)
    plan = _network_recipe(recipe, {**(settings or {}), **({} if steps is None else {"steps": steps})}, minutes)
    with_patches = plan is None or plan.network.points == "patches"
    if start_from:
        _check_continuation(start_from, plan, with_patches)
    survey = survey_scans(sources, labels, start_from, voxel_size_m, without, progress)
    classes, sampling = survey.classes, survey.sampling
    _log.info("Voxels of %g m. Features: %s.", sampling.voxel_size_m, ", ".join(["geometry", *sampling.signals]))

    clicks = remembered_clicks(start_from, classes)
    ready = [
        prepare_scan(source, hits, survey, clicks, with_patches)
        for source, hits in tracked(survey.scans, "Describing shapes", progress)
    ]
    ready = _without_copies(ready, [hits.scan for _, hits in survey.scans])
    for scan in ready:
        clicks.pop(scan.fingerprint, None)
    fit = _fit_quick(ready, list(clicks.values()), len(classes), seed) if plan is None or plan.teacher_weight else None
    for at, scan in enumerate(ready):
        if len(scan.rows):
            clicks[scan.fingerprint] = replace(scan.clicks, trust=fit.seeds[at].trust) if fit else scan.clicks
    assessment = assess(fit, classes.names, [row for scan in ready for row in scan.label_rows]) if fit else None
    for index in np.flatnonzero(fit.click_counts == 0) if fit else ():
        _log.warning("Class '%s' has no click left, so it will never be predicted.", classes.names[index])
    record = {"recipe": recipe, "seed": seed}
    model = Model(classes, sampling, clicks, fit.model if fit else None, None, assessment, record)
    if plan is None:
        return model

    from fewclick.training.crops import Lesson
    from fewclick.training.loop import Run, train_network
    from fewclick.training.start import fresh_network, inherit
    from fewclick.training.teacher import Teacher

    lessons = [Lesson(scan.inputs, scan.rows, scan.clicks.classes) for scan in ready]
    network = fresh_network(lessons, len(classes), plan.network, seed, backend)
    if start_from and start_from.network:
        inherit(network, start_from.network.build(backend), classes.indices_of(start_from.classes))
    teacher = Teacher([scan.patches for scan in ready if scan.patches], fit) if fit else None
    run = Run(
        seed, minutes and 60 * minutes, time.monotonic() - began, Path(checkpoint) if checkpoint else None, resume
    )
    plan = replace(plan, steps=train_network(network, lessons, teacher, plan, run, progress))
    stored = StoredNetwork(asdict(plan.network), network.arrays())
    return replace(model, network=stored, record=record | {"settings": asdict(plan)})


def _network_recipe(name: str, settings: Mapping[str, Any], minutes: float | None) -> "Recipe | None":
    if name == "quick":
        if settings or minutes:
            raise InputError("the quick recipe trains no network, so it has no steps, minutes or settings")
        return None
    from fewclick.training.recipe import RECIPES

    if name not in RECIPES:
        raise InputError(f"there is no recipe '{name}'; choose from {', '.join(['quick', *RECIPES])}")
    return RECIPES[name].changed(settings)


def _check_continuation(earlier: Model, plan: "Recipe | None", with_patches: bool) -> None:
    other_network = plan and earlier.network and earlier.network.build("auto").settings != plan.network
    if other_network or earlier.reads_patches != with_patches:
        raise InputError(
            f"the model to continue from has another network (recipe '{earlier.record['recipe']}'); "
            "give the recipe and the network settings that it was trained with"
        )


def _without_copies(ready: list[TrainingScan], names: list[str]) -> list[TrainingScan]:
    """Clicks are remembered by fingerprint, so of scans with the same points only the clicked one is kept."""
    kept: dict[str, TrainingScan] = {}
    clicked: dict[str, str] = {}
    for scan, name in zip(ready, names, strict=True):
        kept.setdefault(scan.fingerprint, scan)
        if any(row is not None for row in scan.label_rows):
            if scan.fingerprint in clicked:
                raise InputError(f"{name}: has the same points as {clicked[scan.fingerprint]}; click only one of them")
            kept[scan.fingerprint], clicked[scan.fingerprint] = scan, name
    return list(kept.values())


def _fit_quick(ready: list[TrainingScan], elsewhere: list[Remembered], class_count: int, seed: int) -> QuickFit:
    trusted = [own.select(own.trust >= 0.5) for own in elsewhere]
    examples = [Examples(own.features, own.classes) for own in trusted]
    patches = [scan.patches for scan in ready if scan.patches]
    return fit_quick(patches, [scan.seeds for scan in ready], class_count, seed, examples)
