"""From clicks by position to clicks by point number."""

import logging
from dataclasses import dataclass

import numpy as np

from fewclick.api.sources import Source, scan_names, scan_of_clicks
from fewclick.core.arrays import Ints, Mask
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.core.labels import Labels
from fewclick.geometry.snap import click_reach_m, nearest_points

_log = logging.getLogger("fewclick")
_CLEARLY_NEARER = 3


@dataclass(frozen=True)
class Hits:
    """Click number `clicks[i]` is on point `points[i]` of scan `scans[i]`. Sorted by scan and point, each once."""

    clicks: Ints
    scans: Ints
    points: Ints


class Locator:
    """Show it the chunks of the scans that it `wants`, scan by scan. A click that names no scan goes to the nearest."""

    def __init__(self, sources: list[Source], labels: Labels) -> None:
        self._labels, self._sources = labels, sources
        self.named: Ints = np.array(scan_of_clicks(sources, labels))
        self._scans, self._rivals = self.named.copy(), np.full(len(labels), -1)
        self._points = np.zeros(len(labels), np.int64)
        self._distances_m, self._rival_distances_m = np.full((2, len(labels)), np.inf)
        self._seen = np.zeros(len(labels), bool)

    def wants(self, scan: int) -> bool:
        return bool(((self.named == scan) | (self.named < 0)).any())

    def look(self, scan: int, chunk: Cloud, usable: Mask, first_point: int) -> None:
        if not len(clicks := np.flatnonzero((self.named == scan) | (self.named < 0))):
            return
        points, distances_m = nearest_points(chunk, usable, self._labels.xyz[clicks])
        best_m, elsewhere = self._distances_m[clicks], self._scans[clicks] != scan
        # At the very same distance it is the same point, as in the overlap of two tiles, and either will do.
        nearer, loser_m = distances_m < best_m, np.maximum(distances_m, best_m)
        rivals = elsewhere & (distances_m != best_m) & (loser_m < self._rival_distances_m[clicks])
        self._rivals[clicks[rivals]] = np.where(nearer, self._scans[clicks], scan)[rivals]
        self._rival_distances_m[clicks[rivals]] = loser_m[rivals]
        self._seen[clicks], won = True, clicks[nearer]
        self._scans[won], self._points[won] = scan, first_point + points[nearer]
        self._distances_m[won] = distances_m[nearer]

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
