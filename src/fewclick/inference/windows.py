"""A tile of a mosaic, read back with its margin."""

from dataclasses import dataclass

import numpy as np

from fewclick.core.arrays import Ints, Mask
from fewclick.geometry.scene import Scene
from fewclick.inference.boxes import Box

_SIEVE = 1 << 18


@dataclass(frozen=True)
class Window:
    """Point `i` of the scene is the mosaic's row `rows[i]`; rows rise from chunk to chunk.

    `own` marks the points that are this tile's to label. `box` is the tile in the scene's coordinates.
    """

    scene: Scene
    rows: Ints
    own: Mask
    box: Box

    def find(self, rows: Ints) -> tuple[Ints, Ints]:
        return find_rows(self.rows, rows)


def find_rows(rows: Ints, wanted: Ints) -> tuple[Ints, Ints]:
    """The places in `rows` of those that are among the sorted `wanted`, and their places there; in that order."""
    if not len(wanted):
        return np.empty(0, np.int64), np.empty(0, np.int64)
    sieve = np.zeros(_SIEVE, bool)  # on their last bits, which is several times as fast as `isin` alone
    sieve[wanted % _SIEVE] = True
    places = np.flatnonzero(sieve.take(rows & _SIEVE - 1))
    places = places[np.isin(rows[places], wanted)]
    places = places[np.argsort(rows[places])]
    return places, np.searchsorted(wanted, rows[places])
