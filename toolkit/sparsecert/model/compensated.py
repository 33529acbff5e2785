"""Products whose terms cancel, to about twice the usual precision.

Each product and sum is split into its rounded value and its exact error, after Dekker and Knuth, and the
errors are added up on the side.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

EPS = float(np.finfo(float).eps)
_SPLITTER = 2.0**27 + 1


def exact_product(matrix: Any, coefs: np.ndarray, start: Any = 0.0) -> np.ndarray:
    """``start + matrix @ coefs``, rounded once. ``matrix`` is dense or CSC, and ``coefs`` is a matrix too."""
    total = np.zeros((matrix.shape[0], coefs.shape[1])) + start
    errors = np.zeros_like(total)
    with np.errstate(over="ignore", invalid="ignore"):
        for (rows, entries), coef in zip(_columns(matrix), coefs, strict=True):
            term, product_error = _two_product(entries[:, None], coef)
            total[rows], sum_error = _two_sum(total[rows], term)
            errors[rows] += product_error + sum_error
        return np.where(np.isfinite(errors), total + errors, total)


def _columns(matrix: Any) -> Iterator[tuple[Any, np.ndarray]]:
    """The rows and entries of each column."""
    for j in range(matrix.shape[1]):
        if sparse.issparse(matrix):
            stored = slice(matrix.indptr[j], matrix.indptr[j + 1])
            yield matrix.indices[stored], matrix.data[stored]
        else:
            yield slice(None), matrix[:, j]


def _two_sum(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    total = a + b
    taken = total - a
    return total, (a - (total - taken)) + (b - taken)


def _two_product(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    product = a * b
    a_high, a_low = _halves(a)
    b_high, b_low = _halves(b)
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


def _halves(a: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two numbers of 26 bits each, whose products are exact."""
    scaled = _SPLITTER * a
    high = scaled - (scaled - a)
    return high, a - high
