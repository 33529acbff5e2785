"""The Hessian of an earlier point: products with it, and renewing it."""

import numpy as np

from sparsecert.solvers.convex.kernels.scratch import EVERY_COLUMN, ONES, SINGLE_ENDS, Scratch
from sparsecert.solvers.convex.kernels.state import NOT_COMPUTED, Hessian, Iterate
from sparsecert.solvers.kernels.columns import Columns, combine, combine_dense, correlate, cross_products
from sparsecert.solvers.kernels.compilation import kernel
from sparsecert.solvers.kernels.costs import cholesky_work, cross_products_work, sparse_cross_products_work
from sparsecert.solvers.kernels.loss import has_constant_curvature

LEAST_CURVATURE = 1e-200  # So that even a column of zeros can be divided by.
CAUTION = 0.2  # After an overshoot, a row's curvature is at least this share of its residual.


@kernel
def hessian_times(
    X: Columns,
    hessian: Hessian,
    columns: np.ndarray,
    coef: np.ndarray,
    wanted: np.ndarray,
    weighted_eta: np.ndarray,
    out: np.ndarray,
) -> float:
    """``out[wanted] = Hessian[wanted, columns] @ coef[columns]``. Returns the work done."""
    if hessian.gram.size:
        combine_dense(hessian.gram, columns, coef, out)
        return float(columns.size * out.size)
    work = combine(X, columns, coef, weighted_eta)
    for i in range(weighted_eta.size):
        weighted_eta[i] *= hessian.curvature[i]
    return work + correlate(X, wanted, weighted_eta, out)


@kernel
def curvature_of_column(X: Columns, hessian: Hessian, j: int) -> float:
    """The Hessian's diagonal at column j, which is computed once."""
    if hessian.diagonal[j] == NOT_COMPUTED:
        curvature = hessian.curvature
        total = LEAST_CURVATURE
        if X.dense.size:
            for i in range(curvature.size):
                total += curvature[i] * X.dense[j, i] ** 2
        else:
            for entry in range(X.starts[j], X.starts[j + 1]):
                total += curvature[X.rows[entry]] * X.values[entry] ** 2
        hessian.diagonal[j] = total
    return hessian.diagonal[j]


@kernel
def renew_hessian(
    X: Columns, hessian: Hessian, scratch: Scratch, now: Iterate, state: np.void, family: int
) -> None:
    """Take the Hessian at the current point, which voids the factor."""
    curvature, gram, diagonal = hessian.curvature, hessian.gram, hessian.diagonal
    n, w = curvature.size, diagonal.size
    # Extra curvature keeps badly fitted rows from asking for a huge step again.
    caution = 0.0 if state["on_pattern"] or has_constant_curvature(family) else CAUTION
    for i in range(n):
        curvature[i] = max(now.curvature[i], caution * abs(now.residual[i]))
    for j in range(w):
        diagonal[j] = NOT_COMPUTED
    if gram.size:
        columns, signs = scratch.indices[EVERY_COLUMN], scratch.by_column[ONES]
        cross_products(X.dense, curvature, columns, signs, scratch.counts[SINGLE_ENDS], scratch.sums, gram)
        for a in range(w):
            diagonal[a] = gram[a, a] + LEAST_CURVATURE
            for b in range(a):
                gram[b, a] = gram[a, b]
        state["work"] += cross_products_work(n, w)
    state["has_hessian"] = True
    state["n_factored"] = 0
    state["waste"] = 0.0


@kernel
def new_factor_work(X: Columns, hessian: Hessian, m: int) -> float:
    """About how much work a new factor on m atoms is."""
    n, w = hessian.curvature.size, hessian.diagonal.size
    if hessian.gram.size:
        entries = float(m * w)  # One row of the Gram matrix for each atom.
    elif X.dense.size:
        entries = cross_products_work(n, m)
    else:
        entries = sparse_cross_products_work(n, m, X.values.size, w)
    return cholesky_work(0, m) + entries
