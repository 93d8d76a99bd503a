"""A scan in memory."""

import hashlib
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from fewclick.core.arrays import Array, Floats
from fewclick.core.errors import InputError


class Cloud:
    """Points with named attributes: `Cloud(xyz, rgb=rgb, intensity=intensity)`.

    `xyz` is N × 3 in the scan's own coordinates, with z up, and `units_m` is the length of one unit of each
    axis. Fields that fewclick understands are `rgb` (N × 3), `intensity`, `nir`, `return_number`,
    `number_of_returns`, `classification` and `withheld`. `source` is whatever the reader of `path` needs to
    write the file back unchanged.
    """

    def __init__(
        self,
        xyz: ArrayLike,
        *,
        path: Path | str | None = None,
        units_m: tuple[float, float, float] = (1.0, 1.0, 1.0),
        source: object = None,
        **fields: ArrayLike,
    ) -> None:
        self.xyz: Floats = np.ascontiguousarray(xyz, dtype=np.float64)
        self.path = None if path is None else Path(path)
        self.units_m = units_m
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

    @cached_property
    def fingerprint(self) -> str:
        """Identifies these points in this order, whatever the file is called and however it is classified."""
        return hashlib.sha256(self.xyz.data).hexdigest()[:32]
