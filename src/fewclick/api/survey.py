"""A first look at the training scans, which settles classes, scale and signals, and refuses bad input early."""

import logging
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from fewclick.api.locating import Hits
from fewclick.api.model import Model
from fewclick.api.sources import Source, clicks_by_scan, load
from fewclick.core.classes import Classes
from fewclick.core.errors import InputError
from fewclick.core.labels import Labels
from fewclick.core.progress import Progress, tracked
from fewclick.geometry.scale import suitable_voxel_size
from fewclick.geometry.scene import Sampling, local_metres, usable_points
from fewclick.geometry.signals import SIGNALS, offered_signals, require_signals, shared_signals

_log = logging.getLogger("fewclick")
_MOST_MEASURED_SCANS = 12


@dataclass(frozen=True)
class Survey:
    """The scans that have usable points, each with its checked clicks. `classes` are those that can be learned."""

    classes: Classes
    sampling: Sampling
    scans: list[tuple[Source, Hits]]


def survey_scans(
    sources: list[Source],
    labels: Labels,
    earlier: Model | None,
    voxel_size_m: float | None,
    without: Collection[str],
    progress: Progress,
) -> Survey:
    if unknown := sorted(set(without) - set(SIGNALS)):
        raise InputError(f"there is no signal '{unknown[0]}' to do without; the signals are {', '.join(SIGNALS)}")
    if earlier and (voxel_size_m is not None or without):
        raise InputError("a model that continues from another keeps its voxel size and its signals")
    if voxel_size_m is not None and not 0 < voxel_size_m < np.inf:
        raise InputError(f"the voxel size must be above 0, not {voxel_size_m:g}")
    labels = labels.beside(earlier.classes) if earlier else labels
    classes, by_scan = _learnable_classes(labels, earlier), clicks_by_scan(sources, labels)
    clicked = [at for at, clicks in enumerate(by_scan) if clicks]
    measured = [] if earlier or voxel_size_m else clicked[:: -(-len(clicked) // _MOST_MEASURED_SCANS)]
    scans, offers, sizes_m = [], [], []
    for at, source in enumerate(tracked(sources, "Checking scans", progress)):
        cloud = load(source)
        usable = usable_points(cloud, classes)
        if usable.any() or by_scan[at]:
            require_signals(cloud, earlier.sampling.signals if earlier else ())
            scans.append((source, Hits.find(labels, by_scan[at], cloud, usable)))
            offers.append(
                {signal: varies for signal, varies in offered_signals(cloud).items() if signal not in without}
            )
        if at in measured and (size_m := suitable_voxel_size(local_metres(cloud, usable))):
            sizes_m.append(size_m)
    # Rounded, so that a stray point or two does not move every voxel border.
    derived_m = float(f"{np.median(sizes_m or 1):.2g}")
    sampling = earlier.sampling if earlier else Sampling(float(voxel_size_m or derived_m), shared_signals(offers))
    survey = Survey(classes, sampling, [(source, hits.checked(sampling.voxel_size_m)) for source, hits in scans])
    for name in labels.classes.names:
        if name not in classes.names:
            _log.warning("Class '%s' has no click, so it will never be predicted.", name)
    return survey


def _learnable_classes(labels: Labels, earlier: Model | None) -> Classes:
    known = labels.classes.indices_of(earlier.classes) if earlier else []
    classes = labels.classes.select(sorted({*labels.indices.tolist(), *known}))
    if len(classes) < 2:
        raise InputError(f"{labels.source}: every click is '{classes.names[0]}'; click at least two classes")
    return classes
