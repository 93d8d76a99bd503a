"""A first look at the training scans, which settles classes, scale and signals, and refuses bad input early."""

import logging
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

import numpy as np

from fewclick.api.locating import Hits, Locator, Sighting
from fewclick.api.model import Model
from fewclick.api.scan_set import ScanSet
from fewclick.core.arrays import Ints, Mask
from fewclick.core.classes import Classes
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.core.labels import Labels
from fewclick.core.overlap import overlapped
from fewclick.core.progress import Progress, tracked
from fewclick.geometry.scale import ENOUGH_TO_JUDGE, DenseSample, check_size, two_digits, usual_sizes
from fewclick.geometry.scene import Sampling, usable_points
from fewclick.geometry.signals import SIGNALS, note_signals, require_signals, shared_signals
from fewclick.inference.mosaic import CHUNKS_AT_ONCE
from fewclick.io.streams import Stream

_log = logging.getLogger("fewclick")
_MOST_MEASURED_SCANS = 12
_Sight = Callable[[Cloud, Mask, int], Sighting]


@dataclass(frozen=True)
class Looked:
    """One scan. If it was measured, `size_m` is that of voxels that touch, and `voxel_m` the one to learn at."""

    name: str
    points: int
    fingerprint: str
    usable: bool
    signals: dict[str, bool]
    size_m: float | None
    voxel_m: float | None
    units_in_doubt: bool
    sightings: list[Sighting]


@dataclass(frozen=True)
class Survey:
    """`classes` are those that can be learned, and `labels` are the clicks with those of an earlier model too."""

    classes: Classes
    sampling: Sampling
    labels: Labels
    hits: Hits
    scans: list[Looked]


def survey_scans(
    scans: ScanSet,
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
    classes, locator = _learnable_classes(labels, labels.indices, earlier), Locator(scans.sources, labels)
    wanted = [at for at in range(len(scans)) if locator.wants(at)]
    measured = set() if earlier else set(wanted[:: -(-len(wanted) // _MOST_MEASURED_SCANS)])

    def look(at: int) -> Looked:
        return look_at(scans.stream(at), classes, at in measured, partial(locator.sight, at))

    looks, looked = scans.each(look, range(len(scans))), []
    for _ in tracked(range(len(scans)), "Checking scans", progress):
        looked.append(next(looks))
        for sighting in looked[-1].sightings:
            locator.note(sighting)
        looked[-1].sightings.clear()
    sampling = earlier.sampling if earlier else _sampling(looked, locator.likely_scans(), voxel_size_m, without)
    for scan in looked:
        require_signals(scan.name, scan.signals, sampling.signals if scan.usable else ())
        check_size(scan.name, scan.size_m if scan.units_in_doubt else None, sampling.usual_sizes_m)
    hits = locator.hits(sampling.voxel_size_m)
    classes = _learnable_classes(labels, labels.indices[hits.clicks], earlier)
    survey = Survey(classes, sampling, labels, hits, looked)
    for name in labels.classes.names:
        if name not in classes.names:
            _log.warning("Class '%s' has no click, so it will never be predicted.", name)
    return survey


def look_at(stream: Stream, classes: Classes, measure: bool = True, sight: _Sight | None = None) -> Looked:
    """Without `measure`, the voxel size is found only if the scan states no units."""

    def examine(numbered: tuple[Cloud, int]) -> tuple[Cloud, Mask, list[Sighting]]:
        chunk, first = numbered
        usable = usable_points(chunk, classes)
        return chunk, usable, [sight(chunk, usable, first)] if sight else []

    signals, dense, any_usable, sightings = dict[str, bool](), DenseSample(stream.points), False, []
    for chunk, usable, seen in overlapped(examine, stream.chunks(), CHUNKS_AT_ONCE):
        any_usable |= bool(usable.any())
        sightings += seen
        note_signals(signals, chunk, stream.points)
        if measure or not chunk.units_stated:
            dense.add(chunk.in_metres() if usable.all() else chunk.in_metres().compress(usable, axis=0))
    in_doubt, size_m = dense.telling and not chunk.units_stated, dense.voxel_size()
    sizes_m = size_m, size_m and dense.shrunk_if_sparse(size_m)
    return Looked(stream.name, stream.points, stream.fingerprint, any_usable, signals, *sizes_m, in_doubt, sightings)


def _sampling(scans: list[Looked], clicked: set[int], voxel_size_m: float | None, without: Collection[str]) -> Sampling:
    sizes_m = {at: scan.voxel_m for at, scan in enumerate(scans) if scan.voxel_m}
    telling = [scan.size_m for scan in scans if scan.size_m and scan.points >= ENOUGH_TO_JUDGE]
    typical_m = np.median([sizes_m[at] for at in clicked & sizes_m.keys()] or [*sizes_m.values()] or 1)
    derived_m = two_digits(float(typical_m))
    signals = shared_signals([scan.signals for scan in scans if scan.usable])
    kept = tuple(signal for signal in signals if signal not in without)
    return Sampling(float(voxel_size_m or derived_m), kept, usual_sizes(telling) if telling else None)


def _learnable_classes(labels: Labels, indices: Ints, earlier: Model | None) -> Classes:
    known = labels.classes.indices_of(earlier.classes) if earlier else []
    classes = labels.classes.select(sorted({*indices.tolist(), *known}))
    if len(classes) < 2:
        raise InputError(f"{labels.source}: every click is '{classes.names[0]}'; click at least two classes")
    return classes
