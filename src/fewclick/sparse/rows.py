"""Picking and summing rows in a fixed order on every device.

On a CPU that is `index_add`. On a GPU `index_add` uses atomics, and it is indexing that sorts first.
"""

from torch import Tensor


def take_rows(values: Tensor, rows: Tensor) -> Tensor:
    return values.index_select(0, rows) if values.is_cpu else values[rows]


def sum_rows(values: Tensor, rows: Tensor, count: int) -> Tensor:
    """The transpose of `take_rows`: row `r` of the `count` sums the `values` whose entry in `rows` is `r`."""
    sums = values.new_zeros(count, values.shape[1])
    return sums.index_add_(0, rows, values) if values.is_cpu else sums.index_put_((rows,), values, accumulate=True)
