"""What the sensor measured besides position, on a scale that does not depend on how the file stores it."""

from collections.abc import Sequence

import numpy as np

from fewclick.core.arrays import Array, Floats, Ints
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError
from fewclick.core.grid import Grid
from fewclick.geometry.voxels import voxel_means

# The fields that each signal is made from.
SIGNALS = {
    "rgb": ("rgb",),
    "intensity": ("intensity",),
    "nir": ("nir",),
    "returns": ("return_number", "number_of_returns"),
}


def _varies(values: Array) -> bool:
    return bool((values != values[:1]).any())


def _has(cloud: Cloud, signal: str) -> bool:
    """Writers fill the fields that they have no values for with zeros. Returns of 0 mean a single return."""
    if any(field not in cloud.fields for field in SIGNALS[signal]):
        return False
    return signal == "returns" or len(cloud) < 20 or bool(cloud.fields[signal].any())


def offered_signals(cloud: Cloud) -> dict[str, bool]:
    """The signals that a scan has, and whether each varies."""
    return {signal: _varies(cloud.fields[fields[-1]]) for signal, fields in SIGNALS.items() if _has(cloud, signal)}


def shared_signals(offers: Sequence[dict[str, bool]]) -> tuple[str, ...]:
    """The signals that every scan has, and that vary in at least one."""
    return tuple(s for s in SIGNALS if all(s in offer for offer in offers) and any(offer[s] for offer in offers))


def require_signals(cloud: Cloud, signals: Sequence[str]) -> None:
    for signal in signals:
        if not _has(cloud, signal):
            raise InputError(
                f"{cloud.name}: the model needs {' and '.join(SIGNALS[signal])}, which this scan lacks or has all "
                f"zero; train with --without {signal} for such scans"
            )


def measure_signals(cloud: Cloud, signals: Sequence[str], points: Ints | slice, grid: Grid) -> Floats:
    """Voxels × channels, each about 0 to 1, from the `points` of the cloud that `grid` was made of."""
    columns = [np.empty((len(grid), 0), np.float32)]
    for signal in signals:
        fields = [np.nan_to_num(cloud.fields[field][points].astype(np.float32)) for field in SIGNALS[signal]]
        if signal == "returns":
            number, count = (np.maximum(field, 1) for field in fields)
            columns.append(voxel_means(grid, np.column_stack([1 / number, 1 / count, number >= count])))
            continue
        values = voxel_means(grid, np.column_stack(fields))
        if signal == "rgb":
            white = next((top for top in (1, 255, 65535) if values.max() <= top), values.max())
            columns.append(_opponent_colours(values / white))
        else:
            bright = np.quantile(np.abs(values), 0.9) or np.abs(values).max() or 1
            columns.append(np.clip(values / bright, -3, 3))
    return np.hstack(columns, dtype=np.float32)


def _opponent_colours(rgb: Floats) -> Floats:
    """Brightness, and two hues that shade hardly changes."""
    red, green, blue = rgb.T
    total = red + green + blue
    return np.column_stack(
        [total / 3, 3 * (red - green) / (total + 0.15), 1.5 * (red + green - 2 * blue) / (total + 0.15)]
    )
