"""The Hessian of an earlier point: products with it, and renewing it."""

import numpy as np

from sparsecert.solvers.convex.kernels.state import Hessian, Iterate, Scratch
from sparsecert.solvers.kernels.columns import (
    BLOCKED_SPEEDUP,
    Columns,
    combine,
    combine_dense,
    correlate,
    cross_products,
)
from sparsecert.solvers.kernels.compilation import kernel
from sparsecert.solvers.kernels.loss import GAUSSIAN


@kernel
def hessian_times(
    X: Columns,
    H: Hessian,
    columns: np.ndarray,
    coef: np.ndarray,
    wanted: np.ndarray,
    by_row: np.ndarray,
    out: np.ndarray,
) -> float:
    """``out[wanted] = Hessian[wanted, columns] @ coef[columns]``. Returns the work done."""
    if H.gram.size:
        combine_dense(H.gram, columns, coef, out)
        return float(columns.size * out.size)
    work = combine(X, columns, coef, by_row)
    for i in range(by_row.size):
        by_row[i] *= H.curvature[i]
    return work + correlate(X, wanted, by_row, out)


@kernel
def curvature_of_column(X: Columns, H: Hessian, j: int) -> float:
    if H.diagonal[j] < 0:
        total = 1e-200
        if X.dense.size:
            for i in range(H.curvature.size):
                total += H.curvature[i] * X.dense[j, i] ** 2
        else:
            for entry in range(X.starts[j], X.starts[j + 1]):
                total += H.curvature[X.rows[entry]] * X.values[entry] ** 2
        H.diagonal[j] = total
    return H.diagonal[j]


@kernel
def renew_hessian(X: Columns, H: Hessian, S: Scratch, now: Iterate, state: np.void, family: int) -> None:
    curvature = H.curvature
    n, w, ends, ones = curvature.size, H.diagonal.size, S.counts[0], S.by_column[3]
    # After an overshoot, extra curvature keeps badly fitted rows from asking for a huge step again.
    caution = 0.0 if state["on_pattern"] or family == GAUSSIAN else 0.2
    for i in range(n):
        curvature[i] = max(now.curvature[i], caution * abs(now.residual[i]))
    for j in range(w):
        ends[j], ones[j], H.diagonal[j] = j + 1, 1.0, -1.0
    if H.gram.size:
        cross_products(X.dense, curvature, S.indices[0], ones, ends, S.sums, H.gram)
        for a in range(w):
            H.diagonal[a] = H.gram[a, a] + 1e-200
            for b in range(a):
                H.gram[b, a] = H.gram[a, b]
        state["work"] += n * w * w / (2 * BLOCKED_SPEEDUP)
    state["has_hessian"], state["n_factored"], state["waste"] = True, 0, 0.0


@kernel
def factor_cost(X: Columns, H: Hessian, m: int) -> float:
    """About how much work a new factor on m atoms is."""
    if H.gram.size:
        return m**3 / 6 + m * H.diagonal.size
    if X.dense.size:
        return m**3 / 6 + H.curvature.size * m * m / (2 * BLOCKED_SPEEDUP)
    return m**3 / 6 + m * (3.0 * X.values.size * m / H.diagonal.size + 2 * H.curvature.size)
