"""Solving with an upper Cholesky factor ``R``, and deleting one of its columns.

The solves take four rows at a time, to spare passes over the vector. Unsigned ranges let their loops vectorize.
"""

import numpy as np

from sparsecert.solvers.kernels.compilation import kernel


@kernel
def forward(R: np.ndarray, x: np.ndarray) -> None:
    """Overwrite ``x`` with the solution of ``R'z = x``."""
    m, whole = x.size, x.size // 4 * 4
    for k in range(0, whole, 4):
        a = x[k] / R[k, k]
        b = (x[k + 1] - a * R[k, k + 1]) / R[k + 1, k + 1]
        c = (x[k + 2] - a * R[k, k + 2] - b * R[k + 1, k + 2]) / R[k + 2, k + 2]
        d = (x[k + 3] - a * R[k, k + 3] - b * R[k + 1, k + 3] - c * R[k + 2, k + 3]) / R[k + 3, k + 3]
        x[k], x[k + 1], x[k + 2], x[k + 3] = a, b, c, d
        for i in range(np.uint64(k + 4), np.uint64(m)):
            x[i] -= a * R[k, i] + b * R[k + 1, i] + c * R[k + 2, i] + d * R[k + 3, i]
    for k in range(whole, m):
        x[k] /= R[k, k]
        for h in range(k + 1, m):
            x[h] -= x[k] * R[k, h]


@kernel
def backward(R: np.ndarray, x: np.ndarray) -> None:
    """Overwrite ``x`` with the solution of ``Rz = x``."""
    m = x.size
    for k in range(m - 4, -1, -4):
        a, b, c, d = x[k], x[k + 1], x[k + 2], x[k + 3]
        for i in range(np.uint64(k + 4), np.uint64(m)):
            a, b = a - R[k, i] * x[i], b - R[k + 1, i] * x[i]
            c, d = c - R[k + 2, i] * x[i], d - R[k + 3, i] * x[i]
        d /= R[k + 3, k + 3]
        c = (c - d * R[k + 2, k + 3]) / R[k + 2, k + 2]
        b = (b - c * R[k + 1, k + 2] - d * R[k + 1, k + 3]) / R[k + 1, k + 1]
        a = (a - b * R[k, k + 1] - c * R[k, k + 2] - d * R[k, k + 3]) / R[k, k]
        x[k], x[k + 1], x[k + 2], x[k + 3] = a, b, c, d
    for k in range(m % 4 - 1, -1, -1):
        a = x[k]
        for i in range(np.uint64(k + 1), np.uint64(m)):
            a -= R[k, i] * x[i]
        x[k] = a / R[k, k]


@kernel
def drop_from_factor(
    R: np.ndarray, m: int, gone: int, excess: np.ndarray, cost: np.ndarray, spare: np.ndarray
) -> None:
    """Delete column ``gone`` and restore the triangle by rotations, which ``excess`` and ``cost`` share."""
    # Rows pass through ``spare``, because a loop that shifts a row in place does not vectorize.
    one, last = np.uint64(1), np.uint64(m - 1)
    for k in range(gone + 1):
        for i in range(np.uint64(gone), last):
            spare[i] = R[k, i + one]
        for i in range(np.uint64(gone), last):
            R[k, i] = spare[i]
    for k in range(gone, m - 1):
        length = np.sqrt(spare[k] ** 2 + R[k + 1, k + 1] ** 2)
        cos, sin = spare[k] / length, R[k + 1, k + 1] / length
        for i in range(np.uint64(k), last):
            upper, lower = spare[i], R[k + 1, i + one]
            R[k, i], spare[i] = cos * upper + sin * lower, cos * lower - sin * upper
        excess[k], excess[k + 1] = cos * excess[k] + sin * excess[k + 1], cos * excess[k + 1] - sin * excess[k]
        cost[k], cost[k + 1] = cos * cost[k] + sin * cost[k + 1], cos * cost[k + 1] - sin * cost[k]
