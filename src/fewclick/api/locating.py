"""From clicks by position to clicks by point number."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from fewclick.api.scan_set import ScanSet
from fewclick.api.sources import Source, scan_names, scan_of_clicks
from fewclick.core.arrays import Floats, Ints, Mask
from fewclick.core.classes import Classes
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.core.labels import Labels
from fewclick.core.overlap import overlapped
from fewclick.geometry.scene import usable_points
from fewclick.geometry.snap import click_reach_m, nearest_points
from fewclick.inference.mosaic import CHUNKS_AT_ONCE

_log = logging.getLogger("fewclick")
_CLEARLY_NEARER = 3


@dataclass(frozen=True)
class Hits:
    """Click number `clicks[i]` is on point `points[i]` of scan `scans[i]`. Sorted by scan and point, each once."""

    clicks: Ints
    scans: Ints
    points: Ints


@dataclass(frozen=True)
class Sighting:
    """For each of these `clicks`, the nearest point in one chunk of a scan."""

    scan: int
    clicks: Ints
    points: Ints
    distances_m: Floats


class Locator:
    """Any thread may `sight` the chunks of the scans that it `wants`; one must then `note` them, scan by scan.

    A click that names no scan goes to the nearest.
    """

    def __init__(self, sources: list[Source], labels: Labels) -> None:
        self._labels, self._sources = labels, sources
        self.named: Ints = np.array(scan_of_clicks(sources, labels))
        self._scans, self._rivals = self.named.copy(), np.full(len(labels), -1)
        self._points = np.zeros(len(labels), np.int64)
        self._distances_m, self._rival_distances_m = np.full((2, len(labels)), np.inf)
        self._seen = np.zeros(len(labels), bool)

    def wants(self, scan: int) -> bool:
        return bool(((self.named == scan) | (self.named < 0)).any())

    def sight(self, scan: int, chunk: Cloud, usable: Mask, first_point: int) -> Sighting:
        if not len(clicks := np.flatnonzero((self.named == scan) | (self.named < 0))):
            return Sighting(scan, clicks, clicks, np.empty(0))
        points, distances_m = nearest_points(chunk, usable, self._labels.xyz[clicks])
        return Sighting(scan, clicks, first_point + points, distances_m)

    def note(self, sighting: Sighting) -> None:
        scan, clicks, points, distances_m = sighting.scan, sighting.clicks, sighting.points, sighting.distances_m
        best_m, elsewhere = self._distances_m[clicks], self._scans[clicks] != scan
        # At the very same distance it is the same point, as in the overlap of two tiles, and either will do.
        nearer, loser_m = distances_m < best_m, np.maximum(distances_m, best_m)
        rivals = elsewhere & (distances_m != best_m) & (loser_m < self._rival_distances_m[clicks])
        self._rivals[clicks[rivals]] = np.where(nearer, self._scans[clicks], scan)[rivals]
        self._rival_distances_m[clicks[rivals]] = loser_m[rivals]
        self._seen[clicks], won = True, clicks[nearer]
        self._scans[won], self._points[won] = scan, points[nearer]
        self._distances_m[won] = distances_m[nearer]

    def search(self, scans: ScanSet, numbers: Iterable[int], classes: Classes) -> None:
        """Reads those of these scans that it wants."""

        def sight(scan: int, numbered: tuple[Cloud, int]) -> Sighting:
            chunk, first = numbered
            return self.sight(scan, chunk, usable_points(chunk, classes), first)

        def sight_all(scan: int) -> list[Sighting]:
            return list(overlapped(partial(sight, scan), scans.stream(scan).chunks(), CHUNKS_AT_ONCE))

        for sighting in chain.from_iterable(scans.each(sight_all, filter(self.wants, numbers))):
            self.note(sighting)

    def likely_scans(self) -> set[int]:
        return set(self._scans[self._scans >= 0].tolist())

    def hits(self, voxel_size_m: float) -> Hits:
        """Of the scans that were shown. Refuses misses, doubt about the scan, and two classes on one point."""
        labels, reach_m = self._labels, click_reach_m(voxel_size_m)
        missed = self._seen & (self._distances_m > reach_m)
        unclear = self._rival_distances_m <= np.minimum(_CLEARLY_NEARER * self._distances_m, reach_m)
        clicks = np.flatnonzero(self._seen & ~missed & ~unclear)
        # A labelled cloud may reach past the scans, and two of its points may fall on one of theirs.
        strict = labels.clicked or not len(clicks)
        if strict and missed.any():
            raise self._miss(np.flatnonzero(missed), reach_m)
        if strict and unclear.any():
            click = int(unclear.argmax())
            a, b = self._name(self._scans[click]), self._name(self._rivals[click])
            raise InputError(f"{labels.where(click)}: hits both {a} and {b}; a column 'scan' must say which one")
        if (lost := np.count_nonzero(missed | unclear)) > len(labels) / 100:
            _log.warning(
                f"{labels.source}: {lost:,} of {len(labels):,} labels hit no scan, or several, and are left out"
            )
        places = np.column_stack([self._scans[clicks], self._points[clicks]])
        places, firsts, groups = np.unique(places, axis=0, return_index=True, return_inverse=True)
        kept, indices, groups = clicks[firsts], labels.indices, groups.reshape(-1)
        clashes = np.flatnonzero(indices[clicks] != indices[kept][groups])
        agreed = ~np.isin(np.arange(len(kept)), groups[clashes])
        if len(clashes) and (strict or not agreed.any()):
            first, second = kept[groups[clashes[0]]], clicks[clashes[0]]
            names = [labels.classes.names[indices[click]] for click in (first, second)]
            raise InputError(
                f"{labels.source}, rows {labels.rows[first]} and {labels.rows[second]}: one point of "
                f"{self._name(self._scans[first])} is clicked as both '{names[0]}' and '{names[1]}'"
            )
        return Hits(kept[agreed], places[agreed, 0], places[agreed, 1])

    def _miss(self, missed: Ints, reach_m: float) -> InputError:
        distance_m, where = self._distances_m[missed[0]], self._labels.where(missed[0])
        scan = self._name(self.named[missed[0]])
        if np.isinf(distance_m):
            return InputError(f"{where}: {scan} has no point that could have been clicked")
        others = f", and nor do {len(missed) - 1} more" if len(missed) > 1 else ""
        return InputError(
            f"{where}: the click hits no point of {scan}{others}; the nearest is {distance_m:,.2f} m away, "
            f"and at most {reach_m:.2f} m is accepted. Are x, y and z in order, and in the scan's own coordinates?"
        )

    def _name(self, scan: int) -> str:
        return "any scan" if scan < 0 else scan_names(self._sources)[scan] or "the scan"
