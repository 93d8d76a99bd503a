"""`fewclick.refine`: correct any network's prediction, in memory or in files."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from fewclick.api.classified import checked_probabilities, measured, probability_codes, stated_probabilities
from fewclick.api.locating import Locator
from fewclick.api.scan_set import ScanSet
from fewclick.api.sources import Source
from fewclick.core.arrays import Array, Floats, Ints
from fewclick.core.axes import Axes, Up
from fewclick.core.classes import Classes
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.core.labels import Labels
from fewclick.core.prediction import Prediction
from fewclick.core.rule import Rule
from fewclick.core.scannet import SCANNET_CLASSES
from fewclick.field.objects import Objects, as_classes
from fewclick.field.prior import Prior
from fewclick.field.refinement import Refined, RefinedObjects, refine_list, refine_points
from fewclick.field.stored import read_prior
from fewclick.geometry.scene import usable_points
from fewclick.io.atomic import naming_os_errors
from fewclick.io.outputs import mirror_in
from fewclick.io.scans import write

_log = logging.getLogger("fewclick")
_FIRST_CODE_BEYOND_LAS = 24


def refine(
    scan: Cloud | Path | str | ArrayLike,
    prior: Prior | Path | str,
    probabilities: Prediction | Path | str | ArrayLike | None = None,
    *,
    classes: Classes | Sequence[str] | None = None,
    clicked: ArrayLike | None = None,
    rule: Rule = "default",
    scene_type: str | None = None,
    radius_m: float | None = None,
    units: str | None = None,
    up: Up = "z",
) -> Refined:
    """`scan` may be N × 3 positions. `probabilities` is a prediction, or an N × `classes` array or `.npy` file.

    Without it they are the scan's fields `fewclick_p<code>`. `clicked` is a mask or rows of points whose objects must
    stay. In a prediction and in those fields, a probability of exactly 1 marks a click too.
    """
    prior, classes = read_prior(prior), None if classes is None else as_classes(classes)
    if isinstance(scan, Cloud | Path | str):
        cloud = measured(scan, units, up)
    else:
        cloud = Cloud(scan).measured_by(Axes(units, up))
    fixed = np.zeros(len(cloud), bool)
    try:
        if np.size([] if clicked is None else clicked):
            fixed[np.asarray(clicked)] = True
    except IndexError:
        raise InputError(f"{cloud.name}: clicked must be a mask or row numbers of its {len(cloud):,} points") from None
    if probabilities is None or isinstance(probabilities, Prediction):
        prediction = _from_fields(cloud, classes, prior) if probabilities is None else probabilities
        if len(prediction) == len(cloud):
            fixed |= prediction.confidence == 1
    else:
        prediction = _from_array(cloud, probabilities, classes)
    try:
        return refine_points(
            cloud.in_metres(), prediction, prior, fixed, rule=rule, scene_type=scene_type, radius_m=radius_m
        )
    except InputError as error:
        raise InputError(f"{cloud.path}: {error}" if cloud.path else str(error)) from None


def refine_objects(
    objects: Objects, prior: Prior | Path | str, *, rule: Rule = "default", scene_type: str | None = None
) -> RefinedObjects:
    """Corrects one scene's list of objects, as a detector gives it."""
    return refine_list(objects, read_prior(prior), rule=rule, scene_type=scene_type)


def write_refined(path: Path | str, cloud: Cloud, refined: Refined) -> None:
    """The scan with its new classes. The confidence and probabilities that it carried are brought up to date."""
    prediction = refined.prediction
    new = prediction.fields(confidence=True, probabilities=bool(probability_codes(cloud)))
    predicted = prediction.voxel_of_point >= 0
    fields = {name: np.where(predicted, new[name], old) for name, old in cloud.fields.items() if name in new}
    write(path, cloud, prediction, fields=fields)


def clicked_points(sources: list[Source], labels: Labels, prior: Prior, units: str | None, up: Up) -> list[Ints]:
    """For each scan, the points that `labels` are on."""
    locator = Locator(sources, labels)
    locator.search(ScanSet(sources, Axes(units, up)), range(len(sources)), labels.classes)
    hits = locator.hits(prior.radius_m)
    return [hits.points[hits.scans == at] for at in range(len(sources))]


def probability_files(scans: list[Path], place: Path | None) -> list[Path | None]:
    """Each scan's `.npy` file: its namesake in a folder, or the one that is given."""
    if place is None or not place.is_dir():
        if place and len(scans) > 1:
            raise InputError(f"{place}: for several scans, this must be a folder with a .npy file of each one's name")
        return [place] * len(scans)
    return [path.with_suffix(".npy") for path in mirror_in(place, scans)]


def _from_fields(cloud: Cloud, classes: Classes | None, prior: Prior) -> Prediction:
    if not (codes := probability_codes(cloud)):
        raise InputError(
            f"{cloud.name}: has no probabilities (fields fewclick_p<code>); "
            "predict with --probabilities, or give another network's with --probabilities FILE.npy"
        )
    named = classes or _implied_classes(cloud, codes, prior)
    names = dict(zip(named.codes, named.names, strict=True))
    classes = Classes(tuple(codes), tuple(names.get(code, str(code)) for code in codes))
    prediction = _prediction(cloud, classes, stated_probabilities(cloud, codes))
    # Where the scan carries this prediction's classes, a point that has another was set by hand since, and stays.
    stated, predicted = prediction.original_codes, prediction.voxel_of_point >= 0
    edited = predicted & (prediction.codes != stated)
    if not edited.any() or 2 * edited.sum() > predicted.sum() or (stated == stated[0]).all():
        return prediction
    _log.info(f"{cloud.name}: {edited.sum():,} points have another class than their likeliest, and keep it.")
    return replace(prediction, voxel_of_point=np.where(edited, -1, prediction.voxel_of_point))


def _implied_classes(cloud: Cloud, codes: list[int], prior: Prior) -> Classes:
    """A scan holds codes and no names. ScanNet's are assumed only if they cannot be LAS's, where 5 is no chair."""
    if prior.codes is not None:
        return Classes(prior.codes, prior.names)
    if set(codes) <= set(SCANNET_CLASSES.codes) and max(codes) >= _FIRST_CODE_BEYOND_LAS:
        return SCANNET_CLASSES
    raise InputError(
        f"{cloud.name}: the prior shares no class with the scan: it knows {', '.join(prior.names)} by name, "
        f"and the scan has only the codes {', '.join(map(str, codes))}; name them with --classes"
    )


def _from_array(cloud: Cloud, given: Path | str | ArrayLike, classes: Classes | None) -> Prediction:
    source = str(given) if isinstance(given, Path | str) else "the probabilities"
    if classes is None:
        raise InputError(f"{source}: give the classes that the columns stand for, in their order")
    table = _read_array(Path(given)) if isinstance(given, Path | str) else np.asarray(given)
    if table.shape != (len(cloud), len(classes)) or table.dtype.kind not in "fiub":
        raise InputError(
            f"{source}: must be {len(cloud):,} × {len(classes)} numbers, one for each point of {cloud.name} and each "
            f"class, not {' × '.join(f'{side:,}' for side in table.shape)} of {table.dtype}"
        )
    return _prediction(cloud, classes, checked_probabilities(np.array(table, np.float32), source))


def _read_array(path: Path) -> Array:
    with naming_os_errors(path, "cannot be read"):
        try:
            return np.asarray(np.lib.format.open_memmap(path, "r"))
        except (ValueError, OverflowError):
            raise InputError(f"{path}: not a .npy file of numbers, or a damaged one") from None


def _prediction(cloud: Cloud, classes: Classes, table: Floats) -> Prediction:
    predicted = usable_points(cloud, classes) & table.any(axis=1)
    original = cloud.stated_codes()
    return Prediction(classes, table, np.where(predicted, np.arange(len(cloud)), -1), original)
