"""A big M that provably cuts off no optimal model."""

import time

import cvxpy as cp
import numpy as np
from scipy.optimize import linprog

from sparsecert_formulations.conic import run
from sparsecert_formulations.subsets import Subsets

MARGIN = 1.02  # For the conic solver's own error.


def derive_big_m(data: Subsets, incumbent: float, deadline: float = np.inf) -> np.ndarray:
    """The largest ``|b_j|`` in any model at least as good as one whose objective is ``incumbent``.

    Such a model's loss and ridge are at most ``incumbent`` less the smallest penalty of a model with column
    j, and that is a convex set. Raises ``TimeoutError`` once ``time.perf_counter()`` passes ``deadline``.
    """
    _require_bounded(data)
    d = data.X.shape[1]
    smooth = data.convex_part()
    direction, level = cp.Parameter(d), cp.Parameter()
    reach = cp.Problem(cp.Maximize(direction @ smooth.var_dict["coef"]), [smooth.objective.expr <= level])
    run(smooth)
    least = 1.001 * smooth.value + 1e-6  # A larger set is still valid, and has an interior.
    big_m = np.zeros(d)
    for j in range(d):
        if time.perf_counter() >= deadline:
            raise TimeoutError(f"The time ran out while deriving M for column {j}.")
        level.value = max(incumbent - data.pen[int(j in data.counted) :].min(), least)
        for sign in 1, -1:
            direction.value = sign * np.eye(d)[j]
            big_m[j] = max(big_m[j], sign * run(reach, tol_gap_abs=1e-6, tol_gap_rel=1e-6, tol_feas=1e-7)[0][j])
            if reach.status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
                raise ValueError(
                    f"No M could be derived for column {j} ({reach.status}). Give a ridge or a box."
                )
    return MARGIN * big_m


def _require_bounded(data: Subsets) -> None:
    """Refuse data on which the columns without a ridge can grow for ever at no cost."""
    rows = data.sample_weight > 0
    y, loose = data.y[rows], data.X[rows][:, data.ridge * data.penalty_factor == 0]
    A = np.column_stack([np.ones((y.size, int(data.fit_intercept))), loose])
    if not A.size:
        return
    A = A / np.maximum(np.linalg.norm(A, axis=0), 1e-300) * np.sqrt(y.size)
    advice = "so no finite big M exists. Give a ridge, or a box on the coefficients."
    if np.linalg.matrix_rank(A, rtol=1e-9) < A.shape[1]:
        raise ValueError(f"The columns are linearly dependent, {advice}")
    escape = {"binomial": 2 * y - 1, "poisson": -1.0 * (y == 0), "gaussian": 0 * y}[data.family]
    gains, pinned = escape[:, None] * A, A[escape == 0]
    best = linprog(-gains.sum(axis=0), -gains, np.zeros(y.size), pinned, np.zeros(len(pinned)), (-1, 1))
    if -best.fun > 1e-6:
        raise ValueError(f"The data are separated, {advice}")
