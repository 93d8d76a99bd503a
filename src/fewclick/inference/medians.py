"""Exact medians of more points than memory holds."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fewclick.core.arrays import Floats, Ints


class Middle(NamedTuple):
    """Of some numbers: how many there are, how many lie `below` a bracket, and the distinct `values` within it."""

    total: int
    below: int
    values: Floats
    counts: Ints

    @classmethod
    def of(cls, numbers: Floats, low: float, high: float) -> "Middle":
        numbers = np.ascontiguousarray(numbers)
        values, counts = np.unique(numbers[(numbers >= low) & (numbers <= high)], return_counts=True)
        return cls(len(numbers), int(np.count_nonzero(numbers < low)), values, counts)


def median_of(parts: Iterable[Middle]) -> float:
    """Of all their numbers, if it lies within their shared bracket; otherwise the nearest number that does."""
    totals, belows, values, counts = zip(*parts, strict=True)
    order = np.argsort(within := np.concatenate(values))
    rank = int(np.searchsorted(sum(belows) + np.cumsum(np.concatenate(counts)[order]), sum(totals) / 2))
    return float(within[order[min(rank, len(order) - 1)]])
