"""What a prior changed, and why."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fewclick.core.arrays import Floats
from fewclick.core.cloud import Cloud
from fewclick.io.tables import write_table

Position = tuple[float, float, float]
ChangeRow = list[str | float]

_HEADER = ("scan", "object", "x", "y", "z", "points", "from", "to", "confidence_before", "confidence_after", "because")
_MOST_CAUSES = 5


@dataclass(frozen=True)
class Cause:
    """A neighbour, under the class that it had. `support` is about what it added to the log odds of the change."""

    object: int
    name: str
    centre_m: Position
    distance_m: float
    support: float


@dataclass(frozen=True)
class Change:
    """An object that went from one class to another. `causes` are the neighbours that argued for it, strongest first.

    `object` counts from 0, and `points` is 0 for an object of a list.
    """

    object: int
    centre_m: Position
    points: int
    before: str
    after: str
    confidence_before: float
    confidence_after: float
    causes: tuple[Cause, ...]

    @property
    def because(self) -> str:
        listed = "; ".join(f"{cause.name} at {cause.distance_m:.2f} m" for cause in self.causes[:_MOST_CAUSES])
        return listed + f"; and {len(self.causes) - _MOST_CAUSES} more" * (len(self.causes) > _MOST_CAUSES)


def own_coordinates(cloud: Cloud, xyz_m: Floats) -> Floats:
    """The inverse of `cloud.in_metres`, rounded to a hundredth of a millimetre or finer."""
    xyz = xyz_m @ np.linalg.inv(cloud.in_metres(np.eye(3)))
    return np.round(xyz, 5 + int(np.ceil(np.log10(max(1, *cloud.units_m))))) + 0.0


def change_rows(scan: str, changes: Sequence[Change], cloud: Cloud | None = None) -> Iterator[ChangeRow]:
    """Rows for `write_changes`. With a `cloud`, for its units and axes, centres are in the scan's own coordinates."""
    centres = np.reshape([change.centre_m for change in changes], (-1, 3))
    for change, xyz in zip(changes, centres if cloud is None else own_coordinates(cloud, centres), strict=True):
        confidences = round(change.confidence_before, 3), round(change.confidence_after, 3)
        what = change.points, change.before, change.after
        yield [scan, change.object + 1, *xyz.tolist(), *what, *confidences, change.because]


def write_changes(path: Path | str, rows: Iterable[ChangeRow]) -> None:
    write_table(path, _HEADER, rows)
