"""Colours from 0 to 1 for classes."""

import re
from itertools import product

import numpy as np

from fewclick.core.arrays import Floats
from fewclick.core.classes import Classes
from fewclick.core.errors import InputError

# Okabe and Ito's colours, after a sand for the first class, which is often the largest.
_FIRST_CHOICES = ("#d9cba8", "#009e73", "#d55e00", "#56b4e9", "#cc79a7", "#f0e442", "#0072b2", "#e69f00")
_NATURAL = {
    "ground": "#d9cba8",
    "low vegetation": "#f0e442",
    "medium vegetation": "#7fcf9f",
    "high vegetation": "#009e73",
    "vegetation": "#009e73",
    "building": "#d55e00",
    "water": "#0072b2",
}
# Linear RGB as seen with full colour vision, without red cones and without green cones (Viénot's projections).
_VISIONS = np.array(
    [np.eye(3), [[0.11, 0.89, 0], [0.11, 0.89, 0], [0, 0, 1]], [[0.29, 0.71, 0], [0.29, 0.71, 0], [-0.02, 0.02, 1]]]
)


def class_colours(classes: Classes) -> Floats:
    """Classes × 3. A class with no colour gets one that colour-blind readers too can tell from the others."""
    given = {at: to_rgb(colour) for at, colour in enumerate(classes.colours) if colour}
    for at, name in enumerate(map(str.casefold, classes.names)):
        if name in _NATURAL and to_rgb(_NATURAL[name]) not in given.values():
            given.setdefault(at, to_rgb(_NATURAL[name]))
    others = np.array(list(product(np.linspace(0.2, 0.9, 7), repeat=3)))
    on_any_ground = abs(others @ (0.3, 0.55, 0.15) - 0.6) < 0.22  # the page is dark, and pictures are white
    spare = np.vstack([list(map(to_rgb, _FIRST_CHOICES)), others[on_any_ground]])
    colours, gaps = np.zeros((len(classes), 3)), np.full(len(spare), np.inf)
    for at in sorted(range(len(classes)), key=lambda at: at not in given):
        clear = np.flatnonzero(gaps[: len(_FIRST_CHOICES)] > 0.1)
        colours[at] = given.get(at, spare[clear[0] if len(clear) else gaps.argmax()])
        gaps = np.minimum(gaps, np.linalg.norm(_as_seen(spare) - _as_seen(colours[[at]]), axis=1).min(axis=0))
    return colours


def to_rgb(colour: str) -> tuple[float, ...]:
    if not re.fullmatch("#[0-9a-fA-F]{6}", colour):
        raise InputError(f"class colours are written #rrggbb; got {colour}")
    return tuple(byte / 255 for byte in bytes.fromhex(colour[1:]))


def _as_seen(rgb: Floats) -> Floats:
    """Visions × 3 × colours."""
    return np.asarray((_VISIONS @ rgb.T**2.2).clip(0) ** (1 / 2.2))
