"""A scan in memory."""

import hashlib
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from fewclick.core.arrays import Array, Floats, Mask, cached_rows, finite_rows
from fewclick.core.axes import TURNS, Axes, Units, Up
from fewclick.core.errors import InputError


def is_las(path: object) -> bool:
    return isinstance(path, Path) and path.suffix.lower() in (".las", ".laz")


class Cloud:
    """Points with named attributes: `Cloud(xyz, rgb=rgb, intensity=intensity)`.

    `xyz` is N × 3 in the scan's own coordinates. `units_m` is the length of one unit of each axis, taken to be a
    metre if it is not stated, and `up` is the axis that points up. Fields that fewclick understands are `rgb`
    (N × 3), `intensity`, `nir`, `return_number`, `number_of_returns`, `classification` and `withheld`. `source` is
    whatever the reader of `path` needs to write the file back unchanged.
    """

    def __init__(
        self,
        xyz: ArrayLike,
        *,
        path: Path | str | None = None,
        units_m: Units | None = None,
        up: Up = "z",
        source: object = None,
        **fields: ArrayLike,
    ) -> None:
        self.xyz: Floats = np.ascontiguousarray(xyz, dtype=np.float64)
        self.path = None if path is None else Path(path)
        self.units_m, self.units_stated = units_m or (1.0, 1.0, 1.0), units_m is not None
        self.up = Axes(up=up).up
        self.source = source
        self.fields: dict[str, Array] = {name: np.asarray(values) for name, values in fields.items()}
        if self.xyz.ndim != 2 or self.xyz.shape[1] != 3:
            raise InputError(f"{self.name}: xyz must be N × 3, not {self.xyz.shape}")
        for name, values in self.fields.items():
            if values.shape[:1] != (len(self),):
                raise InputError(f"{self.name}: {name} has shape {values.shape}, but there are {len(self)} points")
        if "rgb" in self.fields and self.fields["rgb"].shape[1:] != (3,):
            raise InputError(f"{self.name}: rgb must be N × 3, not {self.fields['rgb'].shape}")

    def __len__(self) -> int:
        return len(self.xyz)

    def __repr__(self) -> str:
        return f"<Cloud {self.name}: {len(self):,} points, {', '.join(['xyz', *self.fields])}>"

    @property
    def name(self) -> str:
        """What messages call this scan."""
        return "the scan" if self.path is None else str(self.path)

    def stated_codes(self) -> Array:
        """The classes that the points have, or zeros."""
        return self.fields.get("classification", np.zeros(len(self), np.uint8))

    def present(self) -> Mask:
        """The points that have a position and are not withheld."""
        present = finite_rows(self.xyz)
        if "withheld" in self.fields:
            present &= self.fields["withheld"] == 0
        return present

    def part(self, rows: slice) -> "Cloud":
        """Some of the points, as views."""
        part = Cloud(self.xyz[rows], path=self.path, units_m=self.units_m if self.units_stated else None, up=self.up)
        part.fields = {name: values[rows] for name, values in self.fields.items()}
        return part

    def in_metres(self, xyz: Floats | None = None) -> Floats:
        """The points, or other positions in this scan's coordinates, in metres and with z up."""
        xyz = self.xyz if xyz is None else xyz
        metres = np.empty(xyz.shape)
        for rows in cached_rows(len(xyz)):
            for axis, (own, sign) in enumerate(TURNS[self.up]):
                np.multiply(xyz[rows, own], sign * self.units_m[own], out=metres[rows, axis])
        return metres

    def measured_by(self, axes: Axes) -> "Cloud":
        """This cloud, changed to have the units and the up axis that the user gave."""
        try:
            units_m = axes.units_m(self.xyz)
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None
        self.units_m, self.units_stated, self.up = units_m or self.units_m, self.units_stated or bool(units_m), axes.up
        return self

    @cached_property
    def fingerprint(self) -> str:
        """Identifies these points in this order, whatever the file is called and however it is classified."""
        return hashlib.sha256(self.xyz.data).hexdigest()
