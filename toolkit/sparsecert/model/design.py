"""The design matrix as solvers see it: centred, without a dense copy of sparse input."""

from typing import Any

import numpy as np
from scipy import sparse

Matrix = Any  # A float64 ndarray in either order, or a canonical csc_array.

# Past this squared ratio of mean to spread, products with the raw column lose too many digits.
_FAR_FROM_ZERO = 1e6
_LARGEST_ENTRY = 1e150
MAX_RANK_SIZE = 5000
_CHUNK_ENTRIES = 1 << 17


class Design:
    """The columns of ``X`` minus ``origin``, which is their weighted mean if ``centre`` and else zero.

    Attributes
    ----------
    sd : (d,) weighted population standard deviations; 1 for constant columns.
    spread : (d,) weighted root mean squares about ``origin``; 0 for columns that can explain nothing.
    """

    def __init__(self, X: Matrix, weight: np.ndarray, centre: bool) -> None:
        self.shape: tuple[int, int] = X.shape
        self.is_sparse = sparse.issparse(X)
        self._share, self.is_centred = weight / weight.sum(), centre
        mean, variance = _moments(X, self._share)
        shift = np.zeros_like(mean)
        far = np.flatnonzero(mean**2 > _FAR_FROM_ZERO * variance)
        if far.size:
            # Subtracting one of a column's own entries is exact, so a constant column becomes zero.
            shift[far] = _dense(X[[np.argmax(weight)], :]).ravel()[far]
            shifted = _subtract(X, shift)
            mean, variance = _moments(shifted, self._share)
            X = shifted if centre else X
        self._matrix = X
        self._pending = mean if centre else np.zeros_like(mean)
        self.origin = shift + mean if centre else self._pending
        self.sd = np.sqrt(np.where(variance > 0, variance, 1.0))
        self.spread = np.sqrt(variance if centre else variance + (shift + mean) ** 2)

    def dot(self, coef: np.ndarray) -> np.ndarray:
        """The linear predictor of the centred columns."""
        return self._matrix @ coef - self._pending @ coef

    def tdot(self, rows: np.ndarray) -> np.ndarray:
        """Inner products of the centred columns with ``rows``, of shape (..., n)."""
        if self.is_centred:
            rows = rows - rows.sum(axis=-1, keepdims=True) * self._share
        return rows @ self._matrix

    def take(self, columns: np.ndarray, scale: np.ndarray, ones: bool = False) -> tuple[Matrix, np.ndarray]:
        """Copy ``columns`` times ``scale``, after a column of ones if asked, in column-major order.

        Returns the copy and what is left to subtract from its columns. That is zero for dense input.
        """
        n = self.shape[0]
        if self.is_sparse:
            block = self._matrix[:, columns]
            block.data *= np.repeat(scale, np.diff(block.indptr))
            if ones:
                block = sparse.hstack([sparse.csc_array(np.ones((n, 1))), block], format="csc")
            return block, np.concatenate([np.zeros(int(ones)), self._pending[columns] * scale])
        block = np.empty((n, ones + columns.size), order="F")
        block[:, : int(ones)] = 1.0
        copied = block[:, int(ones) :]
        if self._matrix.flags.f_contiguous:
            np.take(self._matrix.T, columns, axis=0, out=copied.T, mode="clip")
        else:  # In chunks, so that the peak is one copy.
            step = max(64, _CHUNK_ENTRIES // max(columns.size, 1))
            for start in range(0, n, step):
                copied[start : start + step] = self._matrix[start : start + step].take(columns, axis=1)
        copied -= self._pending[columns]
        copied *= scale
        return block, np.zeros(block.shape[1])


def rank(design: Design) -> int:
    """The rank of the centred columns."""
    (n, d), columns = design.shape, np.flatnonzero(design.spread)
    if min(n, d) > MAX_RANK_SIZE:
        raise ValueError(
            f"Finding the rank of a {n:,} × {d:,} matrix is past the limit of {MAX_RANK_SIZE:,} on its "
            "shorter side. Use criterion='minimax', which needs no rank."
        )
    block = design.take(columns, 1 / design.spread[columns], design.is_centred)[0]
    gram = _dense(block.T @ block if d < n else block @ block.T)
    return int(np.linalg.matrix_rank(gram, rtol=1e-13, hermitian=True)) - design.is_centred if gram.size else 0


def weighted_gram(block: Matrix, weight: np.ndarray) -> np.ndarray:
    """``block' diag(weight) block`` as a dense matrix."""
    return _dense((block.T * weight) @ block)


def _moments(X: Matrix, share: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    with np.errstate(over="ignore", invalid="ignore"):
        mean = share @ X
        if sparse.issparse(X):
            square = share @ sparse.csc_array((X.data**2, X.indices, X.indptr), shape=X.shape)
        elif np.ptp(share) == 0:
            square = np.einsum("ij,ij->j", X, X) * share[0]
        else:
            square = np.einsum("i,ij,ij->j", share, X, X)
    if not np.all(square < _LARGEST_ENTRY**2):
        column = np.argmin(square < _LARGEST_ENTRY**2)
        cause = "NaN" if np.isnan(square[column]) else f"infinity, or values above {_LARGEST_ENTRY:g},"
        raise ValueError(f"X contains {cause} in column {column}.")
    return mean, np.maximum(square - mean**2, 0.0)


def _subtract(X: Matrix, shift: np.ndarray) -> Matrix:
    if not sparse.issparse(X):
        return X - shift
    # A column far from zero has hardly any zeros, so this adds hardly any entries.
    return sparse.csc_array(X - sparse.csc_array(np.ones((X.shape[0], 1))) @ sparse.csc_array(shift[None, :]))


def _dense(X: Matrix) -> np.ndarray:
    return X.toarray() if sparse.issparse(X) else X
