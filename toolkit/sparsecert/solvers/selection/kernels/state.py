"""What the subset kernels work on. ``Workbench`` builds it.

An array is *by column* if a column of the block indexes it, and *by position* if a place in a list of
columns does.
"""

from typing import NamedTuple

import numpy as np

from sparsecert.solvers.kernels.columns import Columns, aligned_zeros, new_sums

AT_ROOT, DONE = -2, -1  # The depth of a tree that is to start, and of one that has ended.


class Sample(NamedTuple):
    """The data."""

    X: Columns
    y: np.ndarray
    weight: np.ndarray
    offset: np.ndarray
    family: int  # One of ``FAMILY_CODES``.
    ridge: float
    n_free: int  # This many columns come first, and have no ridge.
    n_fixed: int  # This many come first, and are in every model.
    null_level: float  # The first column's coefficient in the empty model, if that is the intercept.
    null_loss: float
    # What rounding is measured against, on the columns with no ridge or a very weak one.
    typical: np.ndarray  # By column: the size of an ordinary entry.
    magnitude: np.ndarray  # By column: that size before the column was moved towards zero.
    row_size: np.ndarray  # By row: how many times larger its entries may be.


class Fit(NamedTuple):
    """A model on a list of columns, with its Hessian at some earlier point, inverted by sweeping.

    Between swept positions ``tableau`` is minus the inverse. The column of an unswept one holds its regression
    on the swept ones, which nearly or exactly determine it.
    """

    columns: np.ndarray  # By position.
    tableau: np.ndarray  # Between positions.
    swept: np.ndarray  # By position.
    diagonal: np.ndarray  # By position: of the Hessian.
    coef: np.ndarray  # By column.
    curvature: np.ndarray  # By row: what the Hessian was made from.


def new_fit(n: int, width: int, m: int, *stack: int) -> Fit:
    """Room for a model on m of ``width`` columns, or for a stack of them."""
    return Fit(
        columns=np.zeros((*stack, m), np.uint64),
        tableau=np.zeros((*stack, m, m)),
        swept=np.zeros((*stack, m), bool),
        diagonal=np.zeros((*stack, m)),
        coef=np.zeros((*stack, width + 1)),
        curvature=np.zeros((*stack, n)),
    )


class Scratch(NamedTuple):
    """Working memory for one fit at a time, and the record of the search."""

    eta: np.ndarray  # By row: the linear predictor.
    residual: np.ndarray  # By row: minus the loss's derivative there.
    curvature: np.ndarray  # By row: its second derivative.
    move: np.ndarray  # By row: the Newton step's change in eta.
    dual: np.ndarray  # By row: the residual after that step, linearized.
    combination: np.ndarray  # By row: a column, or a combination of some. Only its maker reads it.
    products: np.ndarray  # By column: with that combination. Only its maker reads them.
    pull: np.ndarray  # By column: of the residual, and after ``dual_bound`` of the dual point.
    step: np.ndarray  # By column: the Newton step.
    trial: np.ndarray  # By column: coefficients under test. Only their maker reads them.
    best_coef: np.ndarray  # By column: of the best extension of a model.
    ones: np.ndarray  # By column.
    by_position: np.ndarray  # A right-hand side, or the pivot row of an elimination.
    ends: np.ndarray  # 1, 2, 3, ...: for cross products, each column is a sum of its own.
    sums: np.ndarray  # For cross products.
    best: np.ndarray  # The columns of the best model found.
    stalled: np.ndarray  # The columns of the last fit that rounding kept from meeting its bound.
    record: np.ndarray  # One RECORD.


RECORD = np.dtype(
    [
        ("objective", np.float64),  # Of the best model found.
        ("n_best", np.int64),  # The length of ``Scratch.best``.
        ("best_extension", np.int64),  # Which of the columns tried gave ``Scratch.best_coef``.
        ("n_stalled", np.int64),  # The length of ``Scratch.stalled``.
        ("margin", np.float64),  # Models that would improve the objective by less are not sought.
        ("unresolved", np.float64),  # The lowest bound of a model that was fitted, and not ruled out.
        ("work", np.float64),  # In the units of ``costs.py``.
        ("n_nodes", np.int64),
    ],
    align=True,
)


def new_scratch(n: int, width: int, capacity: int) -> Scratch:
    """Memory for ``n`` rows, ``width`` columns and models on up to ``capacity`` of them."""
    record = np.zeros(1, RECORD)
    record["objective"] = record["unresolved"] = np.inf
    by_row = {
        name: aligned_zeros(1, n)[0] for name in ("eta", "residual", "curvature", "move", "dual", "combination")
    }
    by_column = {
        name: np.ones(width + 1) for name in ("products", "pull", "step", "trial", "best_coef", "ones")
    }
    return Scratch(
        **by_row,
        **by_column,
        by_position=np.empty(capacity),
        ends=np.arange(1, capacity + 1),
        sums=new_sums(capacity),
        best=np.zeros(capacity, np.uint64),
        stalled=np.zeros(capacity, np.uint64),
        record=record,
    )
