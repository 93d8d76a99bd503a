"""What a scan's coordinates mean: the length of a unit, and which way is up."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from fewclick.core.errors import InputError

if TYPE_CHECKING:  # `--help` lists the up axes, and must not wait for numpy
    from fewclick.core.arrays import Floats

Up = Literal["z", "y", "x", "-z", "-y", "-x"]
Units = tuple[float, float, float]

UNITS_M = {"m": 1.0, "cm": 0.01, "mm": 0.001, "km": 1000.0, "ft": 0.3048, "us-ft": 1200 / 3937, "in": 0.0254}
# For each up axis, the turn that makes it z: where each new axis comes from, and its sign.
TURNS: dict[str, tuple[tuple[int, int], ...]] = {
    "z": ((0, 1), (1, 1), (2, 1)),
    "y": ((0, 1), (2, -1), (1, 1)),
    "x": ((1, 1), (2, 1), (0, 1)),
    "-z": ((0, 1), (1, -1), (2, -1)),
    "-y": ((0, 1), (2, 1), (1, -1)),
    "-x": ((2, 1), (1, 1), (0, -1)),
}
_EARTH_RADIUS_M, _EARTH_ECCENTRICITY_SQUARED = 6378137.0, 0.00669437999014


@dataclass(frozen=True)
class Axes:
    """What the user says of files. `units` is one unit or two, across and up, as in `ft,m`; None leaves it to them."""

    units: str | None = None
    up: Up = "z"

    def __post_init__(self) -> None:
        if self.up not in TURNS:
            raise InputError(f"'{self.up}' cannot be up; choose from {', '.join(TURNS)}")
        if self.units is not None:
            across, *height = self._names
            if across not in (*UNITS_M, "deg") or len(height) > 1 or not set(height) <= set(UNITS_M):
                raise InputError(
                    f"unknown units '{self.units}'; give one of {', '.join(UNITS_M)} or deg, "
                    "or one across and one up, as in ft,m"
                )

    @property
    def _names(self) -> list[str]:
        return [name.strip() for name in (self.units or "").lower().split(",")]

    def units_m(self, xyz: "Floats") -> Units | None:
        if self.units is None:
            return None
        across, height = self._names[0], UNITS_M.get(self._names[-1], 1.0)
        if across == "deg":
            if self.up != "z" or not (lengths := metres_per_angle(xyz, math.radians(1))):
                raise InputError("in degrees, x must be the longitude and y the latitude, from −90 to 90")
            return *lengths, height
        x, y, z = (height if axis in self.up else UNITS_M[across] for axis in "xyz")
        return x, y, z


def metres_per_angle(xyz: "Floats", radians: float) -> tuple[float, float] | None:
    """The length of this angle east and north, at the median latitude `y`; None if that is no latitude."""
    sample = sorted(filter(math.isfinite, xyz[:: len(xyz) // 1000 + 1, 1].tolist()))
    latitude = radians * sample[len(sample) // 2] if sample else 0.0
    if not abs(latitude) <= math.pi / 2:
        return None
    squeeze = 1 - _EARTH_ECCENTRICITY_SQUARED * math.sin(latitude) ** 2
    east = _EARTH_RADIUS_M * math.cos(latitude) / squeeze**0.5
    north = _EARTH_RADIUS_M * (1 - _EARTH_ECCENTRICITY_SQUARED) / squeeze**1.5
    return east * radians, north * radians
