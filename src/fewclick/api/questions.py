"""`fewclick.suggest`: the points that are most worth clicking next."""

import numpy as np

from fewclick.api.locating import Hits
from fewclick.api.model import Model
from fewclick.api.sources import Scans, clicks_by_scan, gather, load, scan_names
from fewclick.core.arrays import Floats, Ints
from fewclick.core.backend import Backend, check_backend
from fewclick.core.errors import InputError
from fewclick.core.labels import Labels, Question
from fewclick.core.progress import Progress, tracked, unwatched
from fewclick.geometry.patches import Patches, build_patches
from fewclick.geometry.scene import Scene, build_scene, usable_points
from fewclick.geometry.voxels import group_means, lowest_in_groups
from fewclick.inference.inputs import Inputs
from fewclick.quick.curiosity import choose, shortlist
from fewclick.quick.propagation import Seeds, as_evidence, propagate, softmax

_MOST_SCANS = 200
_MOST_QUESTIONS = 1000


def suggest(
    model: Model,
    scans: Scans,
    labels: Labels,
    count: int = 10,
    *,
    seed: int = 0,
    backend: Backend = "auto",
    progress: Progress = unwatched,
) -> list[Question]:
    """Up to `count` unclicked points, spread over scans and classes. `labels` are all the clicks so far.

    Of more than 200 scans, each call looks at 200, drawn at random with the less clicked first.
    """
    check_backend(backend)
    if not 1 <= count <= _MOST_QUESTIONS:
        raise InputError(f"the count must be from 1 to {_MOST_QUESTIONS}, not {count}")
    sources, labels = gather(scans), labels.beside(model.classes)
    by_scan, rng = clicks_by_scan(sources, labels), np.random.default_rng([seed, len(labels)])
    classes = np.array(model.classes.indices_of(labels.classes))[labels.indices]  # −1 if the model lacks it
    click_counts = np.bincount(classes[classes >= 0], minlength=len(model.classes))
    order = np.argsort(rng.standard_exponential(len(sources)) * [1 + len(own) for own in by_scan])
    names, shortlists, questions = scan_names(sources), [], []
    for at in tracked(sorted(order[:_MOST_SCANS]), "Looking for questions", progress):
        cloud = load(sources[at])
        usable = usable_points(cloud, model.classes)
        hits = Hits.find(labels, by_scan[at], cloud, usable).checked(model.sampling.voxel_size_m)
        if not usable.any():
            continue
        scene = build_scene(cloud, usable, model.sampling)
        patches = build_patches(scene)
        clicked = patches.patch_of_site[scene.site_of_point[hits.points]]
        seeds = Seeds(clicked, classes[hits.clicks], np.ones(len(clicked), np.float32))
        votes, beliefs = _opinions(model, scene, patches, seeds, backend)
        shortlists.append(shortlist(patches, votes, beliefs, seeds, click_counts, count, rng))
        listed = np.unique(shortlists[-1].patches)
        found = zip(listed, cloud.xyz[_middle_points(scene, patches)[listed]].tolist(), strict=True)
        guesses = [model.classes.names[index] for index in beliefs.argmax(axis=1)]
        questions.append({patch: Question(names[at], (x, y, z), guesses[patch]) for patch, (x, y, z) in found})
    return [questions[scan][patch] for scan, patch in choose(shortlists, click_counts, count, rng)] if questions else []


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
    points = np.flatnonzero(scene.site_of_point >= 0)
    sites = scene.site_of_point[points]
    return points[lowest_in_groups(off_centre[sites], patches.patch_of_site[sites], len(patches))]
