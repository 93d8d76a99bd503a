"""Sparse convolution and its kernels."""
