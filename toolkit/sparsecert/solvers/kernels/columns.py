"""Products with dense and sparse columns.

These loops stand in for BLAS because they take lists of columns without a copy, and start no threads.
"""

from typing import Any, NamedTuple

import numpy as np

from sparsecert.solvers.kernels.compilation import kernel
from sparsecert.solvers.kernels.costs import SPARSE_ENTRY

CHUNK_ROWS = 256  # Cross products take this many rows at a time, so that they stay in cache.
CACHE_LINE = 8  # In doubles.
VECTOR_ROWS = 32  # A chunk padded to a multiple of this leaves no slow remainder loop.
SPARE_SUMS = 4  # Rows of ``sums`` past the last sum: three that a block overruns, and the curvature's root.


class Columns(NamedTuple):
    """A matrix by columns: one in each row of ``dense`` or, if that is empty, in compressed form."""

    dense: np.ndarray  # (columns, rows)
    values: np.ndarray  # The stored entries, column after column.
    rows: np.ndarray  # The row of each. Unsigned, which spares numba its test for a negative index.
    starts: np.ndarray  # Where each column's entries start, and the last one's stop.


def as_columns(block: Any) -> Columns:
    """One type for a column-major array and a CSC matrix, so that one compilation serves both."""
    if isinstance(block, np.ndarray):
        return Columns(block.T, np.empty(0), np.empty(0, np.uint32), np.empty(0, np.uint64))
    rows = block.indices.astype(np.int32, copy=False).view(np.uint32)
    return Columns(np.empty((0, 0)), block.data, rows, block.indptr.astype(np.uint64))


def new_sums(m: int) -> np.ndarray:
    """Working memory for ``cross_products`` between up to m sums."""
    # An odd number of cache lines in each row keeps the rows from competing for the same place in the cache.
    return aligned_zeros(m + SPARE_SUMS, CHUNK_ROWS + CACHE_LINE)


def aligned_zeros(n_rows: int, length: int) -> np.ndarray:
    """A matrix that starts on a cache line. Vectors that straddle two take up to twice as long to load."""
    memory = np.zeros(n_rows * length + CACHE_LINE)
    first = -memory.ctypes.data // memory.itemsize % CACHE_LINE
    return memory[first : first + n_rows * length].reshape(n_rows, length)


@kernel
def dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(a.size):
        total += a[i] * b[i]
    return total


@kernel
def combine_dense(A: np.ndarray, columns: np.ndarray, coef: np.ndarray, out: np.ndarray) -> None:
    """``out = coef[columns] @ A[columns]``, four columns at a time to spare passes over ``out``."""
    for i in range(out.size):
        out[i] = 0.0
    whole = columns.size // 4 * 4
    for k in range(0, whole, 4):
        a, b, c, d = columns[k], columns[k + 1], columns[k + 2], columns[k + 3]
        va, vb, vc, vd = coef[a], coef[b], coef[c], coef[d]
        for i in range(out.size):
            out[i] += va * A[a, i] + vb * A[b, i] + vc * A[c, i] + vd * A[d, i]
    for k in range(whole, columns.size):
        a, va = columns[k], coef[columns[k]]
        for i in range(out.size):
            out[i] += va * A[a, i]


@kernel
def combine(X: Columns, columns: np.ndarray, coef: np.ndarray, out: np.ndarray) -> float:
    """``out = X[:, columns] @ coef[columns]``. Returns the work done."""
    if X.dense.size:
        combine_dense(X.dense, columns, coef, out)
        return float(columns.size * out.size)
    values, rows, starts = X.values, X.rows, X.starts
    for i in range(out.size):
        out[i] = 0.0
    entries = 0.0
    for j in columns:
        value = coef[j]
        for entry in range(starts[j], starts[j + 1]):
            out[rows[entry]] += value * values[entry]
        entries += starts[j + 1] - starts[j]
    return SPARSE_ENTRY * entries + out.size


@kernel
def correlate(X: Columns, columns: np.ndarray, by_row: np.ndarray, out: np.ndarray) -> float:
    """``out[columns] = X[:, columns].T @ by_row``. Returns the work done."""
    if X.dense.size:
        A, last = X.dense, columns.size - 1
        for k in range(0, columns.size, 4):  # Four at a time; the last column fills up the last four.
            a, b = columns[k], columns[min(k + 1, last)]
            c, d = columns[min(k + 2, last)], columns[min(k + 3, last)]
            sa = sb = sc = sd = 0.0
            for i in range(by_row.size):
                sa += A[a, i] * by_row[i]
                sb += A[b, i] * by_row[i]
                sc += A[c, i] * by_row[i]
                sd += A[d, i] * by_row[i]
            out[a], out[b], out[c], out[d] = sa, sb, sc, sd
        return float(columns.size * by_row.size)
    values, rows, starts = X.values, X.rows, X.starts
    entries = 0.0
    for j in columns:
        total = 0.0
        for entry in range(starts[j], starts[j + 1]):
            total += values[entry] * by_row[rows[entry]]
        out[j] = total
        entries += starts[j + 1] - starts[j]
    return SPARSE_ENTRY * entries


@kernel
def cross_products(
    A: np.ndarray,
    curvature: np.ndarray,
    columns: np.ndarray,
    sign: np.ndarray,
    ends: np.ndarray,
    sums: np.ndarray,
    out: np.ndarray,
) -> None:
    """The lower triangle of the Hessian between the signed sums of ``columns`` that stop at ``ends``.

    ``sums`` is working memory from ``new_sums``.
    """
    m, n = ends.size, curvature.size
    root = sums[-1]
    for a in range(m):
        for b in range(a + 1):
            out[a, b] = 0.0
    for first in range(0, n, CHUNK_ROWS):
        rows = min(CHUNK_ROWS, n - first)
        for i in range(rows):
            root[i] = np.sqrt(curvature[first + i])
        padded = (rows + VECTOR_ROWS - 1) // VECTOR_ROWS * VECTOR_ROWS
        start = 0
        for a in range(m):
            for i in range(padded):
                sums[a, i] = 0.0
            for k in range(start, ends[a]):
                entries, flip = A[columns[k]], sign[columns[k]]
                for i in range(np.uint64(rows)):
                    sums[a, i] += flip * entries[np.uint64(first) + i] * root[i]
            start = ends[a]
        _add_cross_products(sums, m, padded, out)


@kernel
def _add_cross_products(Z: np.ndarray, m: int, rows: int, out: np.ndarray) -> None:
    # Four by three, so that the sums stay in AVX2's registers. Those from Z's spare rows are ignored.
    for a in range(0, m, 4):
        for b in range(0, min(a + 4, m), 3):
            s0 = s1 = s2 = t0 = t1 = t2 = u0 = u1 = u2 = v0 = v1 = v2 = 0.0
            for i in range(rows):
                s, t, u, v = Z[a, i], Z[a + 1, i], Z[a + 2, i], Z[a + 3, i]
                z0, z1, z2 = Z[b, i], Z[b + 1, i], Z[b + 2, i]
                s0, s1, s2 = s0 + s * z0, s1 + s * z1, s2 + s * z2
                t0, t1, t2 = t0 + t * z0, t1 + t * z1, t2 + t * z2
                u0, u1, u2 = u0 + u * z0, u1 + u * z1, u2 + u * z2
                v0, v1, v2 = v0 + v * z0, v1 + v * z1, v2 + v * z2
            block = (s0, s1, s2, t0, t1, t2, u0, u1, u2, v0, v1, v2)
            for k in range(min(4, m - a)):
                for h in range(min(3, m - b)):
                    out[a + k, b + h] += block[3 * k + h]
