"""What the subset kernels work on. ``Workbench`` builds it."""

from typing import NamedTuple

import numpy as np

from sparsecert.solvers.kernels.columns import CHUNK_ROWS, Columns


class Sample(NamedTuple):
    """The data. The first ``n_free`` columns have no ridge, and the first ``n_fixed`` are in every model."""

    X: Columns
    y: np.ndarray
    weight: np.ndarray
    offset: np.ndarray
    family: int
    ridge: float
    n_free: int
    n_fixed: int
    norm: np.ndarray  # By column.
    null_level: float  # Of the first column, if that is the intercept.
    null_loss: float


class Fit(NamedTuple):
    """A model on a list of columns, with its Hessian at some earlier point, inverted by sweeping.

    Where ``swept`` holds, ``tableau`` is minus the inverse. The other columns depend on those.
    """

    columns: np.ndarray  # By position, as are the next three.
    tableau: np.ndarray
    swept: np.ndarray
    diagonal: np.ndarray  # Of the Hessian.
    coef: np.ndarray  # By column.
    curvature: np.ndarray  # By row: what the Hessian was made from.


class Bench(NamedTuple):
    """Working memory, and the record of the search."""

    eta: np.ndarray
    residual: np.ndarray
    curvature: np.ndarray
    move: np.ndarray
    dual: np.ndarray
    spare_row: np.ndarray
    pull: np.ndarray  # By column, as are the next two.
    step: np.ndarray
    ones: np.ndarray
    spare: np.ndarray  # By position.
    ends: np.ndarray  # 1, 2, 3, ...
    sums: np.ndarray  # For cross products.
    best: np.ndarray  # The columns of the best model found.
    record: np.ndarray  # One RECORD.


RECORD = np.dtype(
    [
        ("objective", np.float64),  # Of the best model found, which has ``n_best`` columns.
        ("n_best", np.int64),
        ("margin", np.float64),  # Models that would improve it by less are not sought.
        ("unresolved", np.float64),  # The lowest bound of a model that rounding left undecided.
        ("work", np.float64),  # In roughly nanoseconds, but counted, so that runs repeat.
        ("n_nodes", np.int64),
    ],
    align=True,
)


def new_bench(n: int, width: int, capacity: int) -> Bench:
    """Memory for ``n`` rows, ``width`` columns and models on up to ``capacity`` of them."""
    record = np.zeros(1, RECORD)
    record["objective"] = record["unresolved"] = np.inf
    by_row, by_column = np.zeros((6, n)), np.ones((3, width + 1))
    spare, ends, sums = np.empty(capacity), np.arange(1, capacity + 1), np.zeros((capacity + 4, CHUNK_ROWS))
    return Bench._make([*by_row, *by_column, spare, ends, sums, np.zeros(capacity, np.uint64), record])
