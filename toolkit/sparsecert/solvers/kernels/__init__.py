"""What both algorithms' kernels use. Only arrays, numbers and our named tuples go in, or the cache misses."""
