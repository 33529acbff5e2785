"""Which rows are copies of one another, and an order of the rows that does not depend on the file's."""

import numpy as np
from scipy import sparse

from sparsecert.model.design import Design, Matrix

TIED = 1e-8  # Distances this close, relatively, may differ by rounding alone.
_CHUNK_ENTRIES = 1 << 18


def number_patterns(design: Design) -> np.ndarray:
    """For each row a number from 0, which identical rows share.

    The numbers follow a row's standardized distance from the centre, which neither the order of rows and
    columns nor their units change. Only where that ties do the entries themselves decide.
    """
    distance = design.squared_distances()
    order = np.argsort(distance)
    is_tied = np.diff(distance[order]) <= TIED * (distance[order[1:]] + 1)
    rank = np.empty(order.size, dtype=int)
    rank[order] = np.concatenate([[0], np.cumsum(~is_tied)])
    if not is_tied.any():
        return rank
    tied = np.flatnonzero(np.bincount(rank)[rank] > 1)
    digest = np.zeros(order.size, dtype=np.uint64)
    step = tied.size if design.is_sparse else max(1, _CHUNK_ENTRIES // design.shape[1])
    multipliers = np.random.default_rng(0).integers(2**63, size=design.shape[1], dtype=np.uint64) * 2 + 1
    for start in range(0, tied.size, step):
        rows = tied[start : start + step]
        digest[rows] = _digests(design.take_rows(rows), multipliers)
    return number_runs(digest, rank)


def number_runs(*keys: np.ndarray) -> np.ndarray:
    """Number the distinct combinations of ``keys`` from 0, in sorted order. The last key sorts first."""
    order = np.lexsort(keys)
    is_new = np.any([key[order[1:]] != key[order[:-1]] for key in keys], axis=0)
    numbers = np.empty(order.size, dtype=int)
    numbers[order] = np.concatenate([[0], np.cumsum(is_new)])
    return numbers


def _digests(rows: Matrix, multipliers: np.ndarray) -> np.ndarray:
    """A checksum of each row. Integers add up alike in any order, and sparse or dense."""
    if sparse.issparse(rows):
        return sparse.csc_array((_mixed_bits(rows.data), rows.indices, rows.indptr), rows.shape) @ multipliers
    return _mixed_bits(rows) @ multipliers


def _mixed_bits(values: np.ndarray) -> np.ndarray:
    bits = (values + 0.0).view(np.uint64)  # Adding zero turns -0.0 into 0.0.
    return bits ^ (bits >> 31)  # Small whole numbers differ in their high bits only.
