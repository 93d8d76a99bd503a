"""As much of the training scans as a run needs to hold, described."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fewclick.api.examples import Clicks
from fewclick.api.model import Remembered
from fewclick.api.scan_set import ScanSet
from fewclick.api.survey import Survey
from fewclick.core.arrays import Floats, Ints, Mask
from fewclick.core.overlap import overlapped
from fewclick.core.progress import Progress, tracked
from fewclick.geometry.patches import Patches
from fewclick.inference.boxes import Box
from fewclick.inference.inputs import Inputs, Units
from fewclick.inference.mosaic import TILES_AT_ONCE, Mosaic
from fewclick.io.spill import Scratch

HELD_VOXELS = 4_000_000
_SMALL_TILE_VOXELS = 350_000
_VOXELS_A_PATCH = 6
_LEAST_AROUND, _MOST_AROUND = 200, 20_000  # voxels kept around a click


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


def gather_pieces(
    scans: ScanSet, survey: Survey, clicks: Clicks, with_patches: bool, held_voxels: int, seed: int, progress: Progress
) -> list[Piece]:
    """A random choice of tiles that fills `held_voxels`, and from the other tiles only what lies around clicks."""
    around = int(np.clip(held_voxels // 2 // len(clicks.points), _LEAST_AROUND, _MOST_AROUND))
    points = sum(scan.points for scan in survey.scans)
    lottery = _Lottery(np.inf if points <= held_voxels else held_voxels, np.random.default_rng(seed))

    def plans() -> Iterator[_Plan]:
        sampling = replace(survey.sampling, usual_sizes_m=None)  # the survey has checked that
        for batch in tracked(scans.batches(sampling.voxel_size_m), "Describing shapes", progress):
            opened = scans.open(batch, sampling, survey.classes, Scratch())
            numbers = np.flatnonzero(np.isin(clicks.scans, batch.own))
            firsts = [opened.members[scan].first_row for scan in clicks.scans[numbers].tolist()]
            mosaic, rows = opened.mosaic, clicks.points[numbers] + np.array(firsts, np.int64)
            share = sum(opened.members[scan].points for scan in batch.own) / points
            all_fit = points <= held_voxels or mosaic.voxels_in(Box()) <= share * held_voxels
            tiles = mosaic.tiles(None if all_fit else _SMALL_TILE_VOXELS)
            tickets = [lottery.draw(mosaic.voxels_in(tile)) for tile in tiles]
            places = mosaic.places_of(rows[:0] if all(map(lottery.wins, tickets)) else rows)
            for tile, ticket in zip(tiles, tickets, strict=True):
                if lottery.wins(ticket):
                    yield _Plan(ticket, mosaic, tile, rows, numbers)
                elif len(clicked := places[tile.holds(places)]):
                    yield _Plan(ticket, mosaic, tile.around(clicked, np.sqrt(around / np.pi)), rows, numbers)

    whole, cropped = dict[float, Piece](), dict[float, Piece]()

    def crop_losers() -> None:
        for lost in [ticket for ticket in whole if not lottery.wins(ticket)]:
            if len((piece := whole.pop(lost)).clicks):
                cropped[lost] = piece.around_clicks(around)

    for ticket, piece in overlapped(partial(_describe, with_patches), plans(), TILES_AT_ONCE):
        whole[ticket] = piece
        crop_losers()
    crop_losers()
    return [*whole.values(), *(cropped[ticket] for ticket in sorted(cropped))]


class _Lottery:
    """Each tile draws a ticket, and the lowest win for as long as their voxels fit. The lowest of all always wins."""

    def __init__(self, most_voxels: float, rng: np.random.Generator) -> None:
        self._most_voxels, self._rng, self._bar = most_voxels, rng, 1.0
        self._winners: dict[float, int] = {}

    def draw(self, voxels: int) -> float:
        if (ticket := self._rng.random()) < self._bar:
            self._winners[ticket] = voxels
        while len(self._winners) > 1 and sum(self._winners.values()) > self._most_voxels:
            self._bar = max(self._winners)
            del self._winners[self._bar]
        return ticket

    def wins(self, ticket: float) -> bool:
        """So far."""
        return ticket < self._bar


class _Plan(NamedTuple):
    """A tile to describe. Click number `click_numbers[i]` is on the mosaic's row `click_rows[i]`."""

    ticket: float
    mosaic: Mosaic
    tile: Box
    click_rows: Ints
    click_numbers: Ints


def _describe(with_patches: bool, plan: _Plan) -> tuple[float, Piece]:
    window = plan.mosaic.window(plan.tile)
    units, (points, found) = Units.of(window.scene, with_patches), window.find(plan.click_rows)
    inside = window.own[points]
    clicks, rows = plan.click_numbers[found[inside]], units.of_point[points[inside]]
    piece = Piece(units.inputs, units.patches, len(window.scene), clicks, rows)
    if not window.own.all():
        piece = piece.select(np.bincount(units.of_point[window.own], minlength=len(units.inputs)) > 0)
    return plan.ticket, piece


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
