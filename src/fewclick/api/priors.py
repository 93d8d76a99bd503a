"""`fewclick.learn_prior`: count what stands near what in labelled or predicted scans."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fewclick.api.classified import path_of, without
from fewclick.api.inventory import find_objects
from fewclick.api.sources import Scans, Source, gather
from fewclick.core.axes import Up
from fewclick.core.classes import Classes
from fewclick.core.errors import InputError
from fewclick.core.progress import Progress, tracked, unwatched
from fewclick.field.objects import Objects
from fewclick.field.prior import UNTYPED, Prior, count_prior
from fewclick.field.scale import LEAST_POINTS, ROOM_RADIUS_M, checked_length, suitable_reach
from fewclick.field.scene_types import read_scene_types


def learn_prior(
    scans: Scans,
    classes: Classes,
    *,
    exclude: Collection[str | int] = (),
    radius_m: float | None = None,
    reach_m: float | None = None,
    least_points: int = LEAST_POINTS,
    least_confidence: float | None = None,
    scene_type: str | None = None,
    scene_types: Path | str | None = None,
    units: str | None = None,
    up: Up = "z",
    progress: Progress = unwatched,
) -> Prior:
    """Scans are read one at a time. All are of `scene_type`, or each is of the one that `scene_types` gives it.

    With `least_confidence`, the scans are predictions, and only objects that are this sure are counted.
    """
    kept, sources = without(classes, exclude), gather(scans)
    types = _scene_types(sources, scene_type, scene_types)
    reach_m = None if reach_m is None else checked_length(reach_m, "reach")
    scenes, radii = [], []
    for source in tracked(sources, "Counting objects", progress):
        objects = find_objects(source, classes=kept, radius_m=radius_m, least_points=least_points, units=units, up=up)
        assert objects.members is not None
        radii.append(objects.members.radius_m)
        if least_confidence is not None and np.isnan(objects.confidence).any():
            raise InputError(f"{path_of(source)}: has no confidence to choose objects by; predict with --confidence")
        scenes.append(objects.select(~(objects.confidence < (least_confidence or 0))))
    radius_m = sorted(radii)[len(radii) // 2]
    if not any(scenes):
        raise InputError(
            f"there is no {'such confident ' * bool(least_confidence)}object to learn from: no {least_points} points "
            f"of one of {', '.join(kept.names)} lie within {radius_m:g} m. Do the scans have these classes' codes?"
        )
    reach_m = reach_m or suitable_reach((objects.centres for objects in scenes), radius_m)
    return count_prior(scenes, types, radius_m, reach_m, least_points)


def learn_prior_from_objects(
    scenes: Iterable[Objects], scene_types: Sequence[str] | None = None, *, reach_m: float | None = None
) -> Prior:
    """From one list of objects a scene, all with the same classes."""
    scenes = list(scenes)
    if not any(scenes):
        raise InputError("there is no object to learn from")
    if any(objects.classes.names != scenes[0].classes.names for objects in scenes):
        raise InputError("the lists must all have the same classes; learn a prior from each kind, and merge them")
    if scene_types is not None and len(scene_types) != len(scenes):
        raise InputError(f"there are {len(scenes)} lists of objects, but {len(scene_types)} scene types")
    reach_m = suitable_reach((objects.centres for objects in scenes), 0) if reach_m is None else reach_m
    prior = count_prior(scenes, scene_types or [UNTYPED] * len(scenes), ROOM_RADIUS_M, reach_m, LEAST_POINTS)
    return replace(prior, codes=None)  # a list's codes say nothing of a scan's


def _scene_types(sources: list[Source], scene_type: str | None, listing: Path | str | None) -> list[str]:
    if scene_type is not None and listing is not None:
        raise InputError("give one scene type for all the scans, or a table of them, but not both")
    if scene_type is not None:
        return [scene_type.strip()] * len(sources)
    return read_scene_types([path_of(source) for source in sources], None if listing is None else Path(listing))
