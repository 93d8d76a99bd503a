"""The Triton kernels. None uses atomics, so sums have a fixed order, and none is tuned at run time."""
