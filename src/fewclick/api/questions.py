"""`fewclick.suggest`: the points that are most worth clicking next."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fewclick.api.locating import Hits, Locator
from fewclick.api.model import Model
from fewclick.api.scan_set import Opened, ScanSet
from fewclick.api.sources import Scans, gather, scan_names
from fewclick.core.arrays import Floats, Ints, Mask
from fewclick.core.axes import Up
from fewclick.core.backend import Backend, check_backend
from fewclick.core.errors import InputError
from fewclick.core.labels import Labels, Question
from fewclick.core.overlap import overlapped
from fewclick.core.progress import Progress, tracked, unwatched
from fewclick.geometry.patches import Patches, build_patches
from fewclick.geometry.scene import Scene
from fewclick.geometry.voxels import group_means, lowest_in_groups
from fewclick.inference.boxes import Box
from fewclick.inference.inputs import Inputs
from fewclick.inference.mosaic import TILES_AT_ONCE
from fewclick.inference.windows import Window
from fewclick.io.spill import Scratch
from fewclick.quick.curiosity import choose, shortlist
from fewclick.quick.propagation import Seeds, as_evidence, propagate, softmax

_MOST_SCANS = 200
_MOST_POINTS = 20_000_000
_TILE_VOXELS = 1_000_000
_MOST_QUESTIONS = 1000


def suggest(
    model: Model,
    scans: Scans,
    labels: Labels,
    count: int = 10,
    *,
    seed: int = 0,
    units: str | None = None,
    up: Up | None = None,
    together: bool = False,
    backend: Backend = "auto",
    progress: Progress = unwatched,
) -> list[Question]:
    """Up to `count` unclicked points, spread over scans and classes. `labels` are all the clicks so far.

    Each call looks at up to 200 scans and about 20 million points, drawn at random with the less clicked scans first.
    """
    check_backend(backend)
    if not 1 <= count <= _MOST_QUESTIONS:
        raise InputError(f"the count must be from 1 to {_MOST_QUESTIONS}, not {count}")
    given, labels = ScanSet(gather(scans), model.axes(units, up), together), labels.beside(model.classes)
    locator, rng = Locator(given.sources, labels), np.random.default_rng([seed, len(labels)])
    classes = np.array(model.classes.indices_of(labels.classes))[labels.indices]  # −1 if the model lacks it
    click_counts = np.bincount(classes[classes >= 0], minlength=len(model.classes))
    clicks_in = np.bincount(locator.named[locator.named >= 0], minlength=len(given))
    order = np.argsort(rng.standard_exponential(len(given)) * (1 + clicks_in))[:_MOST_SCANS].tolist()
    given = given.rereading(order)
    locator.search(given, range(len(given)) if (locator.named < 0).any() else sorted(order), model.classes)
    hits, shortlists, places = locator.hits(model.sampling.voxel_size_m), [], []
    tiles = _tiles(model, given, order, rng.spawn(1)[0], progress)
    for seen in overlapped(partial(_examine, model, hits, classes, backend), tiles, TILES_AT_ONCE):
        listed = shortlist(seen.patches, seen.votes, seen.beliefs, seen.seeds, click_counts, count, rng)
        listed.keys[~seen.own[listed.patches]] = -np.inf
        shortlists.append(listed)
        guesses = seen.beliefs.argmax(axis=1)
        places.append({at: (*seen.opened.locate(seen.rows[at]), guesses[at]) for at in np.unique(listed.patches)})
    chosen = [places[at][patch] for at, patch in choose(shortlists, click_counts, count, rng)] if places else []
    names, positions = scan_names(given.sources), _positions(given, {(scan, point) for scan, point, _ in chosen})
    return [Question(names[scan], positions[scan, point], model.classes.names[guess]) for scan, point, guess in chosen]


def _tiles(
    model: Model, given: ScanSet, order: list[int], rng: np.random.Generator, progress: Progress
) -> Iterator[tuple[Opened, Box]]:
    """Of the scans in `order`, until enough points have been seen. Of very large ones, only some tiles."""
    ranks, seen = {scan: rank for rank, scan in enumerate(order)}, 0
    batches = [batch for batch in given.batches(model.sampling.voxel_size_m) if ranks.keys() & batch.own]
    batches.sort(key=lambda batch: min(ranks.get(scan, len(given)) for scan in batch.own))
    for batch in tracked(batches, "Looking for questions", progress):
        if seen < _MOST_POINTS:
            opened = given.open(batch, model.sampling, model.classes, Scratch())
            tiles = opened.mosaic.tiles(_TILE_VOXELS)
            chosen = rng.permutation(len(tiles))[: _MOST_POINTS // _TILE_VOXELS // min(len(batches), 4)]
            seen += sum(opened.members[scan].points for scan in batch.own) * len(chosen) // max(len(tiles), 1)
            yield from ((opened, tiles[at]) for at in chosen)


class _Examined(NamedTuple):
    """A window's patches. Each is asked about at one of the mosaic's `rows`, if that is the tile's `own`."""

    opened: Opened
    patches: Patches
    seeds: Seeds
    votes: Floats
    beliefs: Floats
    rows: Ints
    own: Mask


def _examine(model: Model, hits: Hits, classes: Ints, backend: Backend, tile: tuple[Opened, Box]) -> _Examined:
    opened, window = tile[0], tile[0].mosaic.window(tile[1])
    patches = build_patches(window.scene)
    seeds, middles = _seeds(opened, window, patches, hits, classes), _middle_points(window.scene, patches)
    votes, beliefs = _opinions(model, window.scene, patches, seeds, backend)
    patches = replace(patches, point_counts=patches.point_counts * window.own[middles])
    return _Examined(opened, patches, seeds, votes, beliefs, window.rows[middles], window.own[middles])


def _seeds(opened: Opened, window: Window, patches: Patches, hits: Hits, classes: Ints) -> Seeds:
    here = np.flatnonzero(np.isin(hits.scans, list(opened.members)))
    rows = hits.points[here] + np.array([opened.members[scan].first_row for scan in hits.scans[here].tolist()], int)
    order = np.argsort(rows)
    points, found = window.find(rows[order])
    clicked = patches.patch_of_site[window.scene.site_of_point[points]]
    return Seeds(clicked, classes[hits.clicks[here[order[found]]]], np.ones(len(points), np.float32))


def _positions(given: ScanSet, places: set[tuple[int, int]]) -> dict[tuple[int, int], tuple[float, float, float]]:
    """Of these pairs of scan and point, in the scans' own coordinates."""
    positions = {}
    for scan in {scan for scan, _ in places}:
        points = [point for own, point in places if own == scan]
        for chunk, first in given.stream(scan).chunks():
            for point in (point for point in points if first <= point < first + len(chunk)):
                x, y, z = chunk.xyz[point - first].tolist()
                positions[scan, point] = x, y, z
            if first + len(chunk) > max(points):
                break
    return positions


def _opinions(model: Model, scene: Scene, patches: Patches, seeds: Seeds, backend: Backend) -> tuple[Floats, Floats]:
    """Class probabilities of each patch by its looks alone, and with the clicks.

    A model with trees asks through them: they are fast, and unlike the network they know what they were not shown.
    """
    known = seeds.classes >= 0
    seeds = Seeds(seeds.patches[known], seeds.classes[known], seeds.trust[known])
    if model.quick:
        votes = model.quick.votes(patches)
        return votes, model.quick.probabilities(patches, votes, seeds)
    assert model.network is not None
    if model.reads_patches:
        votes = model.network.probabilities(Inputs.of_patches(patches), backend)
    else:
        votes = model.network.probabilities(Inputs.of_sites(scene), backend)
        votes = group_means(votes, patches.patch_of_site, len(patches))
    return votes, softmax(propagate(patches, as_evidence(votes), seeds, np.ones(len(model.classes), np.float32)))


def _middle_points(scene: Scene, patches: Patches) -> Ints:
    """For each patch, a point of the site nearest to its centre."""
    off_centre = ((scene.xyz - patches.xyz[patches.patch_of_site]) ** 2).sum(axis=1)
    sites = scene.site_of_point
    return lowest_in_groups(off_centre[sites], patches.patch_of_site[sites], len(patches))
