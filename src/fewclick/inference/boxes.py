"""Cutting the ground into tiles that each hold a bounded number of points."""

from dataclasses import dataclass

import numpy as np

from fewclick.core.arrays import Floats, Mask

_ALIGNMENT = 64  # the widest voxels that features or networks use, so that no border cuts one


@dataclass(frozen=True)
class Box:
    """From `low` up to `high` in x and y, in voxels. The outermost tiles reach to infinity."""

    low: tuple[float, float] = (-np.inf, -np.inf)
    high: tuple[float, float] = (np.inf, np.inf)

    def grown(self, margin: float) -> "Box":
        return Box((self.low[0] - margin, self.low[1] - margin), (self.high[0] + margin, self.high[1] + margin))

    def holds(self, xyz: Floats) -> Mask:
        inside = np.ones(len(xyz), bool)
        for along, low, high in zip(xyz.T, self.low, self.high, strict=False):
            if low > -np.inf:
                inside &= along >= low
            if high < np.inf:
                inside &= along < high
        return inside

    def around(self, xyz: Floats, reach: float) -> "Box":
        """The part of this box that is within about `reach` of these points' bounds."""
        reach = max(reach, _ALIGNMENT)
        low = np.maximum(_ALIGNMENT * np.round((xyz[:, :2].min(axis=0) - reach) / _ALIGNMENT), self.low).tolist()
        high = np.minimum(_ALIGNMENT * np.round((xyz[:, :2].max(axis=0) + reach) / _ALIGNMENT), self.high).tolist()
        return Box((low[0], low[1]), (high[0], high[1]))

    def halves(self, axis: int, cut: float) -> tuple["Box", "Box"]:
        if axis:
            return Box(self.low, (self.high[0], cut)), Box((self.low[0], cut), self.high)
        return Box(self.low, (cut, self.high[1])), Box((cut, self.low[1]), self.high)


def cut_boxes(xy: Floats, most: float, box: Box = Box()) -> list[Box]:
    """Boxes that cover `box`, each with some of these points and, unless they crowd into one column, about `most`."""
    parts = int(np.ceil(len(xy) / most - 0.1))  # aligned cuts are a little uneven
    if parts > 1:
        low, high = np.quantile(xy[:: len(xy) // 10_000 + 1], [0.05, 0.95], axis=0)
        for axis in np.argsort(low - high).tolist():
            along = xy[:, axis]
            first, last = (np.floor(end / _ALIGNMENT) for end in (along.min(), along.max()))
            if first < last:
                even = np.round(np.quantile(along, parts // 2 / parts) / _ALIGNMENT)
                cut = _ALIGNMENT * float(np.clip(even, first + 1, last))
                (below, above), is_below = box.halves(axis, cut), along < cut
                return cut_boxes(xy[is_below], most, below) + cut_boxes(xy[~is_below], most, above)
    return [box]
