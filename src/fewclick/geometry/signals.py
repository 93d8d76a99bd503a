"""What the sensor measured besides position, on a scale that does not depend on how the file stores it."""

from collections.abc import Collection, Sequence

import numpy as np

from fewclick.core.arrays import Array, Floats
from fewclick.core.cloud import Cloud
from fewclick.core.errors import InputError

# The fields that each signal is made from.
SIGNALS = {
    "rgb": ("rgb",),
    "intensity": ("intensity",),
    "nir": ("nir",),
    "returns": ("return_number", "number_of_returns"),
}
_ENOUGH_TO_JUDGE = 1000
_OTHER_STORAGE = 8  # 8-bit and 12-bit values differ by 16


def _varies(values: Array) -> bool:
    return bool((values != values[:1]).any())


def _has(cloud: Cloud, signal: str, points: int) -> bool:
    """Writers fill the fields that they have no values for with zeros. Returns of 0 mean a single return."""
    if any(field not in cloud.fields for field in SIGNALS[signal]):
        return False
    return signal == "returns" or points < 20 or bool(cloud.fields[signal].any())


def note_signals(offer: dict[str, bool], chunk: Cloud, points: int) -> None:
    """Adds to `offer` the signals that this chunk of a scan of so many `points` has, and whether each varies."""
    for signal, fields in SIGNALS.items():
        if not offer.get(signal) and _has(chunk, signal, points):
            offer[signal] = _varies(chunk.fields[fields[-1]])


def shared_signals(offers: Sequence[dict[str, bool]]) -> tuple[str, ...]:
    """The signals that every scan has, and that vary in at least one."""
    return tuple(s for s in SIGNALS if all(s in offer for offer in offers) and any(offer[s] for offer in offers))


def require_signals(scan: str, offer: Collection[str], signals: Sequence[str]) -> None:
    for signal in signals:
        if signal not in offer:
            raise InputError(
                f"{scan}: the model needs {' and '.join(SIGNALS[signal])}, which this scan lacks or has all "
                f"zero; train with --without {signal} for such scans"
            )


def signal_scales(samples: Sequence[Array], signals: Sequence[str]) -> list[dict[str, float]]:
    """What to divide each scan's signals by, from records of its points.

    Scans that lie together share their scales, so that no border shows, unless one is plainly stored another way.
    """
    scales: list[dict[str, float]] = [{} for _ in samples]
    for signal in (signal for signal in signals if signal != "returns"):
        values = [np.abs(_finite(sample[signal])) for sample in samples]
        shared = _full_scale(signal, np.concatenate(values))
        for own, scale in zip(values, scales, strict=True):
            alone = _full_scale(signal, own) if len(samples) > 1 and len(own) >= _ENOUGH_TO_JUDGE else shared
            scale[signal] = shared if 1 / _OTHER_STORAGE < alone / shared < _OTHER_STORAGE else alone
    return scales


def _full_scale(signal: str, values: Floats) -> float:
    most = float(values.max(initial=0))
    if signal == "rgb":
        return next((top for top in (1, 255, 65535) if most <= top), most)
    return (float(np.quantile(values, 0.9)) or most) if most else 1


def _finite(values: Array) -> Floats:
    numbers = values.astype(np.float32)
    return np.nan_to_num(numbers, copy=False, posinf=0, neginf=0) if values.dtype.kind == "f" else numbers


def channel_count(signals: Sequence[str]) -> int:
    return sum(3 if signal in ("rgb", "returns") else 1 for signal in signals)


def point_signals(points: Array, signals: Sequence[str], scales: dict[str, float]) -> Floats:
    """Records × channels, each about 0 to 1. Their means over a voxel go on to `site_signals`."""
    columns: list[Array] = [np.empty((len(points), 0), np.float32)]
    for signal in signals:
        if signal == "returns":
            number, count = (np.maximum(_finite(points[field]), 1) for field in SIGNALS[signal])
            columns += [1 / number, 1 / count, number >= count]
        else:
            columns.append(np.clip(_finite(points[signal]) / np.float32(scales[signal]), -3, 3))
    return np.column_stack(columns)


def site_signals(means: Floats, signals: Sequence[str]) -> Floats:
    """Colour, which comes first, becomes brightness and two hues that shade hardly changes."""
    if "rgb" not in signals:
        return means
    red, green, blue = means[:, :3].T
    total = red + green + blue
    hues = 3 * (red - green) / (total + 0.15), 1.5 * (red + green - 2 * blue) / (total + 0.15)
    return np.column_stack([total / 3, *hues, means[:, 3:]])
