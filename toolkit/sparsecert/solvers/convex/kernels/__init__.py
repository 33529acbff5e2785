"""The Newton solver's numba kernels."""
