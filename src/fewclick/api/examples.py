"""The clicks of a training run, and as much of the scans around them as it needs to hold."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fewclick.api.model import Model, Remembered
from fewclick.api.scan_set import ScanSet
from fewclick.api.survey import Survey
from fewclick.core.arrays import Floats, Ints, Mask
from fewclick.core.classes import Classes
from fewclick.core.errors import InputError
from fewclick.core.progress import Progress, tracked
from fewclick.geometry.patches import Patches, build_patches
from fewclick.inference.inputs import Inputs
from fewclick.inference.mosaic import Window
from fewclick.io.spill import Scratch

HELD_VOXELS = 4_000_000
_SMALL_TILE_POINTS = 400_000
_VOXELS_A_PATCH = 6
_LEAST_AROUND, _MOST_AROUND = 200, 20_000  # voxels kept around a click


@dataclass(frozen=True)
class Clicks:
    """Sorted by scan and point. `label_rows` says where each was read, and is −1 for one that a model remembered."""

    scans: Ints
    points: Ints
    classes: Ints
    label_rows: Ints


@dataclass(frozen=True)
class Piece:
    """Part of the scans. Click number `clicks[i]` is in row `rows[i]` of `inputs`."""

    inputs: Inputs
    patches: Patches | None
    voxels: int
    clicks: Ints
    rows: Ints

    def select(self, kept: Mask) -> "Piece":
        """These rows, which must include the clicked ones."""
        patches = self.patches and self.patches.select(kept)
        inputs = Inputs.of_patches(patches) if patches else Inputs(self.inputs.xyz[kept], self.inputs.features[kept])
        return Piece(inputs, patches, round(self.voxels * kept.mean()), self.clicks, np.cumsum(kept)[self.rows] - 1)

    def around_clicks(self, voxels_each: int) -> "Piece":
        from scipy.spatial import KDTree

        xyz, kept = self.inputs.xyz, np.zeros(len(self.inputs), bool)
        count = min(voxels_each // (_VOXELS_A_PATCH if self.patches else 1), len(xyz))
        kept[KDTree(xyz, balanced_tree=False).query(xyz[self.rows], count)[1]] = kept[self.rows] = True
        piece = self.select(kept)
        if piece.patches:  # what lies around clicks is no fair sample of the classes' shares
            piece.patches.point_counts[:] = 0
        return piece


def remembered_clicks(earlier: Model | None, classes: Classes) -> dict[str, Remembered]:
    """The clicks of the `earlier` model, with their indices in `classes`."""
    if earlier is None:
        return {}
    places = np.array(classes.indices_of(earlier.classes))
    return {scan: replace(own, classes=places[own.classes]) for scan, own in earlier.clicks.items()}


def distinct_scans(survey: Survey) -> list[int]:
    """Clicks are remembered by fingerprint, so of scans with the same points only the clicked one is kept."""
    kept: dict[str, int] = {}
    clicked = set(survey.hits.scans.tolist())
    for at, scan in enumerate(survey.scans):
        first = kept.setdefault(scan.fingerprint, at) if scan.usable else at
        if first != at and at in clicked:
            if first in clicked:
                raise InputError(
                    f"{scan.name}: has the same points as {survey.scans[first].name}; click only one of them"
                )
            kept[scan.fingerprint] = at
    return sorted(kept.values())


def merge_clicks(survey: Survey, scans: list[int], remembered: dict[str, Remembered]) -> Clicks:
    """Those of these scans, numbered by their place in the list. Remembered ones stay, unless clicked again."""
    hits, labels = survey.hits, survey.labels
    classes = np.array(survey.classes.indices_of(labels.classes))[labels.indices[hits.clicks]]
    parts = [
        np.column_stack([np.searchsorted(scans, hits.scans), hits.points, classes, np.array(labels.rows)[hits.clicks]])
    ]
    for at, scan in enumerate(scans):
        if old := remembered.get(survey.scans[scan].fingerprint):
            parts.append(np.column_stack(np.broadcast_arrays(at, old.points, old.classes, -1)))
    table = np.vstack(parts).astype(np.int64)
    return Clicks(*table[np.unique(table[:, :2], axis=0, return_index=True)[1]].T)


def gather_pieces(
    scans: ScanSet, survey: Survey, clicks: Clicks, with_patches: bool, held_voxels: int, seed: int, progress: Progress
) -> list[Piece]:
    """A random choice of tiles that fills `held_voxels`, and from the other tiles only what lies around clicks.

    Each tile draws a ticket, and the lowest stay whole. A tile whose ticket is already too high is not even described.
    """
    around = int(np.clip(held_voxels // 2 // len(clicks.points), _LEAST_AROUND, _MOST_AROUND))
    tile_points = None if sum(scan.points for scan in survey.scans) <= held_voxels else _SMALL_TILE_POINTS
    whole, cropped, bar, rng = dict[float, Piece](), list[Piece](), 1.0, np.random.default_rng(seed)

    def wanted_pieces() -> Iterator[tuple[float, Piece]]:
        sampling = replace(survey.sampling, usual_sizes_m=None)  # the survey has checked that
        for batch in tracked(scans.batches(sampling.voxel_size_m), "Describing shapes", progress):
            with Scratch() as scratch:
                opened = scans.open(batch, sampling, survey.classes, scratch)
                numbers = np.flatnonzero(np.isin(clicks.scans, batch.own))
                firsts = [opened.members[scan].first_row for scan in clicks.scans[numbers].tolist()]
                rows = clicks.points[numbers] + np.array(firsts, np.int64)
                for tile in opened.mosaic.tiles(tile_points):
                    if (ticket := rng.random()) < bar or opened.mosaic.holds_any(tile, rows):
                        yield ticket, _describe(opened.mosaic.window(tile), rows, numbers, with_patches)

    for ticket, piece in wanted_pieces():
        whole[ticket] = piece
        while len(whole) > 1 and (max(whole) > bar or sum(own.voxels for own in whole.values()) > held_voxels):
            bar = min(bar, max(whole))
            if len((dropped := whole.pop(max(whole))).clicks):
                cropped.append(dropped.around_clicks(around))
    return [*whole.values(), *cropped]


def _describe(window: Window, click_rows: Ints, click_numbers: Ints, with_patches: bool) -> Piece:
    scene, patches = window.scene, build_patches(window.scene) if with_patches else None
    inputs = Inputs.of_patches(patches) if patches else Inputs.of_sites(scene)
    row_of_point = patches.patch_of_site[scene.site_of_point] if patches else scene.site_of_point
    points, found = window.find(click_rows)
    inside = window.own[points]
    piece = Piece(inputs, patches, len(scene), click_numbers[found[inside]], row_of_point[points[inside]])
    return piece if window.own.all() else piece.select(np.bincount(row_of_point[window.own], minlength=len(inputs)) > 0)


def remember(
    pieces: list[Piece], clicks: Clicks, trust: Floats | None, fingerprints: list[str]
) -> dict[str, Remembered]:
    """The clicks by scan, with no coordinates. `trust` follows the pieces' clicks in turn."""
    numbers = np.concatenate([piece.clicks for piece in pieces])
    features = np.vstack([piece.inputs.features[piece.rows, : None if piece.patches else 0] for piece in pieces])
    trust = np.ones(len(numbers), np.float32) if trust is None else trust
    every, order = Remembered(clicks.points[numbers], clicks.classes[numbers], trust, features), np.argsort(numbers)
    scans, firsts = np.unique(clicks.scans[numbers[order]], return_index=True)
    return {fingerprints[scan]: every.select(own) for scan, own in zip(scans, np.split(order, firsts[1:]), strict=True)}
