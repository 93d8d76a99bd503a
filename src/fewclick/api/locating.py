"""From clicks by position to clicks by point number."""

from dataclasses import dataclass

import numpy as np

from fewclick.core.arrays import Floats, Ints, Mask
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.core.labels import Labels
from fewclick.geometry.snap import nearest_points

_REACH_VOXELS = 2
_ROUNDING_M = 0.01


@dataclass(frozen=True)
class Hits:
    """Click number `clicks[i]` of `labels` is nearest to point `points[i]` of the scan."""

    labels: Labels
    scan: str
    clicks: Ints
    points: Ints
    distances_m: Floats

    @classmethod
    def find(cls, labels: Labels, clicks: list[int], cloud: Cloud, usable: Mask) -> "Hits":
        numbers = np.array(clicks, np.int64)
        found = nearest_points(cloud, usable, labels.xyz[numbers]) if clicks else (numbers, np.empty(0))
        return cls(labels, cloud.name, numbers, *found)

    def checked(self, voxel_size_m: float) -> "Hits":
        """One click a point, in the order of the points. Refuses misses, and two classes on one point."""
        labels, reach_m = self.labels, max(_REACH_VOXELS * voxel_size_m, _ROUNDING_M)
        if (missed := np.flatnonzero(self.distances_m > reach_m)).size:
            distance_m, where = self.distances_m[missed[0]], labels.where(self.clicks[missed[0]])
            if np.isinf(distance_m):
                raise InputError(f"{where}: {self.scan} has no point that could have been clicked")
            others = f", and so do {len(missed) - 1} more in that scan" if len(missed) > 1 else ""
            raise InputError(
                f"{where}: the click hits no point of {self.scan}{others}; the nearest is {distance_m:,.2f} m away, "
                f"and at most {reach_m:.2f} m is accepted. Are x, y and z in order, and in the scan's own coordinates?"
            )
        points, firsts, groups = np.unique(self.points, return_index=True, return_inverse=True)
        kept, indices = self.clicks[firsts], labels.indices
        if (clashes := np.flatnonzero(indices[self.clicks] != indices[kept][groups])).size:
            a, b = kept[groups[clashes[0]]], self.clicks[clashes[0]]
            raise InputError(
                f"{labels.source}, rows {labels.rows[a]} and {labels.rows[b]}: one point of {self.scan} is clicked as "
                f"both '{labels.classes.names[indices[a]]}' and '{labels.classes.names[indices[b]]}'"
            )
        return Hits(labels, self.scan, kept, points, self.distances_m[firsts])
