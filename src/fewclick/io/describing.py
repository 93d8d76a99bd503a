"""What a scan holds, in brief."""

from pathlib import Path
from typing import Any

import numpy as np

from fewclick.core.arrays import finite_rows
from fewclick.core.axes import Axes, Up
from fewclick.core.classes import MOST_CODE
from fewclick.io.formats.registry import format_of
from fewclick.io.streams import open_stream


def describe(path: Path | str, *, units: str | None = None, up: Up = "z") -> dict[str, Any]:
    """What `fewclick info` prints. The bounds come from the points, since headers are often wrong."""
    path, points, counts = Path(path), 0, np.zeros(MOST_CODE + 1, np.int64)
    low, high = np.full(3, np.inf), np.full(3, -np.inf)
    for chunk, _ in open_stream(path, Axes(units, up)).chunks():
        points += len(chunk)
        finite = chunk.xyz if np.isfinite(chunk.xyz).all() else chunk.xyz[finite_rows(chunk.xyz)]
        for axis, values in enumerate(finite.T):
            low[axis], high[axis] = values.min(initial=low[axis]), values.max(initial=high[axis])
        counts += np.bincount(chunk.fields.get("classification", np.empty(0, np.uint8)), minlength=len(counts))
    return {
        "scan": str(path),
        "points": points,
        "min": low.tolist() if low[0] <= high[0] else None,
        "max": high.tolist() if low[0] <= high[0] else None,
        "fields": list(chunk.fields),
        **format_of(path).describe(chunk),
        "units_m": list(chunk.units_m),
        "up": chunk.up,
        "classes": {code: int(count) for code, count in enumerate(counts) if count},
    }
