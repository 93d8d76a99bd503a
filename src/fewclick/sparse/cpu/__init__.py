"""The Numba kernels, as the protocols in `fewclick.sparse.ops` describe them."""

from fewclick.sparse.cpu.convolution import convolve, weight_gradient
from fewclick.sparse.cpu.gather import gather_sum, scatter_sum
from fewclick.sparse.cpu.norm import affine_relu, moments, norm_gradient, relu_sums

__all__ = [
    "affine_relu",
    "convolve",
    "gather_sum",
    "moments",
    "norm_gradient",
    "relu_sums",
    "scatter_sum",
    "weight_gradient",
]
