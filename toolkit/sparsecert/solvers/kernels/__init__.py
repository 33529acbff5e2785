"""The numba code. Only arrays, numbers and this package's own named tuples go in, or numba's cache misses."""
