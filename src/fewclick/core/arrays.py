"""Short names for array types, whose shapes are given where they are used; and passes over long arrays."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

_CACHED_ROWS = 2**14


def cached_rows(count: int) -> Iterator[slice]:
    """Runs of rows that stay in the processor's cache while several operations pass over them."""
    return (slice(start, start + _CACHED_ROWS) for start in range(0, count, _CACHED_ROWS))


def finite_rows(xyz: Floats) -> Mask:
    """Several times faster than NumPy's `all` along so short an axis."""
    finite = np.isfinite(xyz)
    return np.asarray(finite[:, 0] & finite[:, 1] & finite[:, 2])
