"""The subset search's numba kernels."""
