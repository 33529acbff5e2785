"""The few operations that solvers need of the design matrix. Nothing else reads its entries."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from scipy import sparse

Matrix = Any  # A float64 ndarray in either order, or a canonical csc_array.
Describe = Callable[[Iterable[int]], str]  # Names some columns, for a message.

# Past this squared ratio of mean to spread, products with the raw column lose too many digits.
_FAR_FROM_ZERO = 1e6
_SMALLEST_ENTRY, _LARGEST_ENTRY = 1e-140, 1e150  # Of a column's largest: beyond them, squares are lost.
_CHUNK_ENTRIES = 1 << 17
_SAMPLED_ROWS = 128  # Enough for a typical size, unless few of them are non-zero.
_GATHER_SHARE = 0.2  # A product with fewer of the columns than this copies them first.


class Design:
    """The columns of ``X`` minus ``shift``, a subtraction that loses nothing.

    Attributes
    ----------
    shift : (d,) one of its own entries for a column far from zero beside an intercept, and else zero.
    centre : (d,) weighted means of the shifted columns if there is an intercept, and else zero.
    sd : (d,) weighted population standard deviations; 1 for constant columns.
    spread : (d,) weighted root mean squares about ``centre``; 0 for columns that can explain nothing.
    magnitude : (d,) weighted root mean squares of the shifted columns, which rounding is relative to.
    """

    def __init__(self, X: Matrix, weight: np.ndarray, has_intercept: bool, describe: Describe) -> None:
        self.shape: tuple[int, int] = X.shape
        self.is_sparse = sparse.issparse(X)
        share = weight / weight.sum()
        mean, square = _moments(X, share, describe)
        variance = np.maximum(square - mean**2, 0.0)
        self.shift = np.zeros_like(mean)
        far = np.flatnonzero(mean**2 > _FAR_FROM_ZERO * variance)
        if far.size:
            # Subtracting one of a column's own entries is exact, so a constant column becomes zero.
            shift = np.zeros_like(mean)
            shift[far] = dense(X[[np.argmax(weight)], :]).ravel()[far]
            shifted = subtract(X, shift)
            shifted_mean, shifted_square = _moments(shifted, share, describe)
            variance = np.maximum(shifted_square - shifted_mean**2, 0.0)
            if has_intercept:
                X, self.shift, mean, square = shifted, shift, shifted_mean, shifted_square
        self._matrix = X
        self.is_shifted = bool(far.size) and has_intercept
        self.centre = mean if has_intercept else np.zeros_like(mean)
        self.sd = np.sqrt(np.where(variance > 0, variance, 1.0))
        self.magnitude = np.sqrt(square)
        self.spread = np.sqrt(variance) if has_intercept else self.magnitude

    def dot(self, coefs: np.ndarray, columns: np.ndarray | None = None) -> np.ndarray:
        """Products of shape (..., n) with ``coefs``, which belong to ``columns`` or else to all."""
        d = self.shape[1]
        if columns is None:
            return coefs @ self._matrix.T
        if columns.size < _GATHER_SHARE * d:
            return coefs @ self._matrix[:, columns].T
        every = np.zeros((*coefs.shape[:-1], d))
        every[..., columns] = coefs
        return every @ self._matrix.T

    def tdot(self, rows: np.ndarray) -> np.ndarray:
        """Inner products of the columns with ``rows``, of shape (..., n)."""
        return rows @ self._matrix

    def squared_distances(self) -> np.ndarray:
        """Each row's squared distance from ``centre``, with every column at unit spread."""
        scale = np.divide(1, self.spread**2, out=np.zeros(self.shape[1]), where=self.spread > 0)
        X = self._matrix
        own = X**2 @ scale if self.is_sparse else np.einsum("ij,ij,j->i", X, X, scale)
        return own - 2 * (X @ (self.centre * scale)) + self.centre**2 @ scale

    def take_rows(self, rows: np.ndarray) -> Matrix:
        """A copy of ``rows``."""
        return self._matrix[rows]

    def take(self, columns: np.ndarray, ones: bool = False) -> Matrix:
        """A copy of ``columns``, after a column of ones if asked: column-major, or CSC."""
        n = self.shape[0]
        if self.is_sparse:
            block = self._matrix[:, columns]
            return sparse.hstack([sparse.csc_array(np.ones((n, 1))), block], format="csc") if ones else block
        block = np.empty((n, ones + columns.size), order="F")
        block[:, : int(ones)] = 1.0
        copied = block[:, int(ones) :]
        if self._matrix.flags.f_contiguous:
            np.take(self._matrix.T, columns, axis=0, out=copied.T, mode="clip")
        else:  # In chunks, so that the peak is one copy.
            step = max(64, _CHUNK_ENTRIES // max(columns.size, 1))
            for start in range(0, n, step):
                copied[start : start + step] = self._matrix[start : start + step].take(columns, axis=1)
        return block


def weighted_gram(block: Matrix, weight: np.ndarray) -> np.ndarray:
    """``block' diag(weight) block`` as a dense matrix, for weights that are not negative."""
    if sparse.issparse(block):
        return dense((block.T * weight) @ block)
    rooted = block * np.sqrt(weight)[:, None]
    return rooted.T @ rooted  # NumPy sees the symmetry, and does half the work.


def scaled_spectrum(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rising eigenvalues of ``gram`` scaled to a unit diagonal, and their vectors in its own units.

    The scaling keeps the columns' units from deciding which directions look singular.
    """
    unit = 1 / np.sqrt(np.maximum(gram.diagonal(), 1e-300))
    values, vectors = np.linalg.eigh(gram * unit * unit[:, None])
    return values, unit[:, None] * vectors


def squares(block: Matrix, weight: np.ndarray) -> np.ndarray:
    """Each column's weighted sum of squares."""
    if sparse.issparse(block):
        return weight @ sparse.csc_array((block.data**2, block.indices, block.indptr), shape=block.shape)
    if (weight == weight[0]).all():
        return np.einsum("ij,ij->j", block, block) * weight[0]
    return np.einsum("i,ij,ij->j", weight, block, block)


def typical_sizes(block: Matrix) -> np.ndarray:
    """The geometric mean of each column's non-zero magnitudes, which huge entries hardly move; else 1."""
    if sparse.issparse(block):
        logs = abs(block)
        counts = (logs != 0).sum(axis=0)
        logs.data = np.log(logs.data + (logs.data == 0))
        return np.exp(logs.sum(axis=0) / np.maximum(counts, 1))
    typical, counts = _geometric_means(block[:: max(1, len(block) // _SAMPLED_ROWS)])
    for j in np.flatnonzero(counts < _SAMPLED_ROWS // 8) if len(block) >= 2 * _SAMPLED_ROWS else ():
        typical[j] = _geometric_means(block[:, j])[0]
    return typical


def _geometric_means(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the non-zero magnitudes in each column, and how many those are."""
    counts = np.count_nonzero(rows, axis=0)
    return np.exp(np.log(np.abs(rows) + (rows == 0)).sum(axis=0) / np.maximum(counts, 1)), counts


def row_sizes(block: Matrix, typical: np.ndarray) -> np.ndarray:
    """Each row's largest entry, as a multiple of its column's ``typical`` size; at least 1."""
    sizes = np.ones(block.shape[0])
    if sparse.issparse(block):
        np.maximum.at(sizes, block.indices, np.abs(block.data) / np.repeat(typical, np.diff(block.indptr)))
        return sizes
    step = max(1, _CHUNK_ENTRIES // block.shape[0])
    for start in range(0, block.shape[1], step):
        part = slice(start, start + step)
        np.maximum(sizes, (np.abs(block[:, part]) / typical[part]).max(axis=1), out=sizes)
    return sizes


def dense(X: Matrix) -> np.ndarray:
    return X.toarray() if sparse.issparse(X) else X


def _moments(X: Matrix, share: np.ndarray, describe: Describe) -> tuple[np.ndarray, np.ndarray]:
    """Each column's weighted mean and mean square."""
    with np.errstate(over="ignore", invalid="ignore"):
        mean, square = share @ X, squares(X, share)
    if not np.all(square < _LARGEST_ENTRY**2):
        column = np.argmin(square < _LARGEST_ENTRY**2)
        cause = "NaN" if np.isnan(square[column]) else f"infinity, or values above {_LARGEST_ENTRY:g},"
        raise ValueError(f"X contains {cause} in {describe([int(column)])}.")
    tiny = np.flatnonzero(square < _SMALLEST_ENTRY**2)
    if tiny.size and (counts := (X[:, tiny] != 0).sum(axis=0)).any():
        raise ValueError(
            f"The values in {describe(tiny[counts > 0])} differ by less than {_SMALLEST_ENTRY:g}, "
            "so their squares are lost. Rescale it."
        )
    return mean, square


def subtract(X: Matrix, shift: np.ndarray) -> Matrix:
    """Take ``shift`` from every row, keeping a sparse matrix sparse."""
    if not sparse.issparse(X):
        return X - shift
    # A column far from zero has hardly any zeros, so this adds hardly any entries.
    return sparse.csc_array(X - sparse.csc_array(np.ones((X.shape[0], 1))) @ sparse.csc_array(shift[None, :]))
