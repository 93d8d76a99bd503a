"""The Numba kernels, as the protocols in `fewclick.sparse.ops` describe them."""

from fewclick.sparse.cpu.convolution import convolve, weight_gradient
from fewclick.sparse.cpu.gather import gather_sum, scatter_sum

__all__ = ["convolve", "gather_sum", "scatter_sum", "weight_gradient"]
