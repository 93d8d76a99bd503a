"""Batches of crops. A crop is a fixed number of nearest points, so its size follows the density of the scan."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from fewclick.core.arrays import Floats, Ints
from fewclick.inference.inputs import Inputs
from fewclick.sparse.devices import to_device
from fewclick.sparse.topology import Points


@dataclass(frozen=True)
class Lesson:
    """One training scan: row `anchor_rows[i]` of `inputs` was clicked as `anchor_classes[i]`."""

    inputs: Inputs
    anchor_rows: Ints
    anchor_classes: Ints


@dataclass(frozen=True)
class Batch:
    """`features`, `targets` and `anchor_rows` count the points of all `pieces` in turn."""

    pieces: Sequence[Points]
    features: Floats | Tensor
    anchor_rows: Tensor
    anchor_classes: Tensor
    targets: Tensor | None

    def parts(self, most_points: int) -> Iterator["Batch"]:
        """Runs of whole crops, of about equal size, and of at most so many points unless one crop has more."""
        sizes, count = [len(xyz) for xyz in self.pieces], len(self.pieces)
        if sum(sizes) <= most_points:
            yield self
            return
        firsts = np.cumsum([0, *sizes]).tolist()
        for crops in np.array_split(np.arange(count), -(-count // max(most_points // max(sizes), 1))):
            rows = slice(firsts[crops[0]], firsts[crops[-1] + 1])
            inside = (self.anchor_rows >= rows.start) & (self.anchor_rows < rows.stop)
            yield Batch(
                [self.pieces[crop] for crop in crops],
                self.features[rows],
                self.anchor_rows[inside] - rows.start,
                self.anchor_classes[inside],
                None if self.targets is None else self.targets[rows],
            )

    def to(self, device: torch.device, with_positions: bool) -> "Batch":
        return Batch(
            [to_device(xyz, device) for xyz in self.pieces] if with_positions else self.pieces,
            to_device(self.features, device),
            to_device(self.anchor_rows, device),
            to_device(self.anchor_classes, device),
            None if self.targets is None else to_device(self.targets, device),
        )


class Cropper:
    def __init__(self, lessons: Sequence[Lesson], crops: int, crop_points: int) -> None:
        self._lessons, self._crops, self._crop_points = lessons, crops, crop_points
        self._trees = [KDTree(lesson.inputs.xyz, balanced_tree=False) for lesson in lessons]
        self._firsts = np.cumsum([0, *(len(lesson.inputs) for lesson in lessons)])
        self._clicks = np.concatenate([own.anchor_rows + self._firsts[at] for at, own in enumerate(lessons)])
        classes = np.concatenate([lesson.anchor_classes for lesson in lessons])
        self._click_odds = np.cumsum(np.bincount(classes)[classes] ** -0.5)
        self._targets: Sequence[Floats] | None = None
        self._point_odds: Floats = np.arange(1.0, self._firsts[-1] + 1)

    def aim_at(self, targets: Sequence[Floats]) -> None:
        """Batches now carry these weighted labels (points × classes a scan), and go where their weight is."""
        self._targets = targets
        self._point_odds = np.cumsum(np.concatenate([own.sum(axis=1) for own in targets]), dtype=np.float64)

    def draw(self, rng: np.random.Generator) -> Batch:
        """Crops around clicks, so that every batch holds labels, alternate with crops from anywhere."""
        crops = [
            self._crop(_pick(self._point_odds, rng) if at % 2 else self._clicks[_pick(self._click_odds, rng)], rng)
            for at in range(self._crops)
        ]
        anchor_rows, anchor_classes, first = [], [], 0
        for scan, rows in crops:
            lesson = self._lessons[scan]
            places = np.searchsorted(rows, lesson.anchor_rows).clip(max=len(rows) - 1)
            inside = rows[places] == lesson.anchor_rows
            anchor_rows.append(first + places[inside])
            anchor_classes.append(lesson.anchor_classes[inside])
            first += len(rows)
        targets = self._targets
        return Batch(
            [self._lessons[scan].inputs.xyz[rows] for scan, rows in crops],
            np.vstack([self._lessons[scan].inputs.features[rows] for scan, rows in crops]),
            torch.from_numpy(np.concatenate(anchor_rows)),
            torch.from_numpy(np.concatenate(anchor_classes)),
            None if targets is None else torch.from_numpy(np.vstack([targets[scan][rows] for scan, rows in crops])),
        )

    def _crop(self, point: int, rng: np.random.Generator) -> tuple[int, Ints]:
        """The scan of this point, and the sorted rows of a crop that holds it somewhere off centre."""
        scan = int(np.searchsorted(self._firsts, point, side="right")) - 1
        tree, row = self._trees[scan], point - self._firsts[scan]
        count = min(self._crop_points, tree.n)
        away = 1 + rng.integers(-(-count // 8))
        if count == tree.n:
            return scan, np.arange(count)
        centre = tree.query(tree.data[row], [away])[1][0]
        return scan, np.union1d(tree.query(tree.data[centre], count)[1], [row])


def _pick(cumulative_odds: Floats, rng: np.random.Generator) -> int:
    return int(np.searchsorted(cumulative_odds, rng.random() * cumulative_odds[-1]))
