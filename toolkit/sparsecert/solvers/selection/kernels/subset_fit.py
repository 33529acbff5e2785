"""Bracketing the best loss of one list of columns between a fit and a dual point.

The dual point is the residual after a Newton step, linearized. That is orthogonal to the columns whichever
curvature the Hessian was made from, so a stale Hessian still gives bounds. Each is checked before it counts.
"""

import numpy as np

from sparsecert.solvers.kernels.columns import combine, correlate, cross_products, dot
from sparsecert.solvers.kernels.compilation import entry, kernel
from sparsecert.solvers.kernels.loss import BINOMIAL, GAUSSIAN, derivatives, dual_loss, total_loss
from sparsecert.solvers.selection.kernels.state import Bench, Fit, Sample

DEPENDENT = 1e-12  # Of a column's squared length: what is left when it is a combination of the others.
ORTHOGONAL = 1e-11  # The largest cosine between a dual point and a column that counts as rounding.
PER_PRODUCT = 0.1  # Work for one multiply-add.


@kernel
def fill_hessian(D: Sample, B: Bench, columns: np.ndarray, curvature: np.ndarray, out: np.ndarray) -> None:
    """The loss's Hessian between ``columns``."""
    m, n = columns.size, curvature.size
    if D.X.dense.size:
        cross_products(D.X.dense, curvature, columns, B.ones, B.ends[:m], B.sums, out)
        B.record[0]["work"] += (0.018 * n + 2) * (m + 4) ** 2 + 0.3 * n * m
    else:
        for a in range(m):
            work = combine(D.X, columns[a : a + 1], B.ones, B.spare_row)
            for i in range(n):
                B.spare_row[i] *= curvature[i]
            B.record[0]["work"] += PER_PRODUCT * (work + correlate(D.X, columns[: a + 1], B.spare_row, B.step))
            for b in range(a + 1):
                out[a, b] = B.step[columns[b]]
    for a in range(m):
        for b in range(a):
            out[b, a] = out[a, b]


@kernel
def eliminate(T: np.ndarray, m: int, k: int, row: np.ndarray) -> None:
    """Subtract position k's part from the rest of a symmetric matrix. ``row`` keeps row k over its pivot."""
    pivot = T[k, k]
    for b in range(m):
        row[b] = T[k, b] / pivot
    for a in range(0, m - 1, 2):
        upper, lower = row[a] * pivot, row[a + 1] * pivot
        for b in range(m):
            T[a, b], T[a + 1, b] = T[a, b] - upper * row[b], T[a + 1, b] - lower * row[b]
    for b in range(m * (m % 2)):
        T[m - 1, b] -= row[m - 1] * pivot * row[b]


@kernel
def sweep_independent(F: Fit, B: Bench, m: int) -> None:
    """Sweep each column that is not a combination of those already swept."""
    T, row = F.tableau, B.spare
    for k in range(m):
        pivot = T[k, k]
        if not F.swept[k] and pivot > DEPENDENT * F.diagonal[k] + 1e-200:
            eliminate(T, m, k, row)
            for a in range(m):
                T[a, k] = T[k, a] = row[a]
            T[k, k], F.swept[k] = -1 / pivot, True
            B.record[0]["work"] += m * (0.1 * m + 6)


@kernel
def renew_tableau(D: Sample, F: Fit, B: Bench, m: int) -> None:
    """Make the tableau from the current curvature."""
    for i in range(B.eta.size):
        F.curvature[i] = B.curvature[i]
    fill_hessian(D, B, F.columns[:m], F.curvature, F.tableau)
    for k in range(m):
        F.tableau[k, k] += D.ridge * (F.columns[k] >= D.n_free)
        F.diagonal[k], F.swept[k] = F.tableau[k, k], False
    sweep_independent(F, B, m)


@kernel
def newton_step(D: Sample, F: Fit, B: Bench, m: int) -> float:
    """Fill in the step, its move in eta, and the dual point. Returns twice the decrease that it predicts."""
    columns, decrement = F.columns[:m], 0.0
    work = correlate(D.X, columns, B.residual, B.pull)
    gradient = B.spare[:m]
    for k in range(m):
        j = columns[k]
        gradient[k] = (B.pull[j] - D.ridge * (j >= D.n_free) * F.coef[j]) * F.swept[k]
    for k in range(m):
        B.step[columns[k]] = -dot(gradient, F.tableau[k]) * F.swept[k]
        decrement += gradient[k] * B.step[columns[k]]
    combine(D.X, columns, B.step, B.move)
    for i in range(B.eta.size):
        B.dual[i] = B.residual[i] - F.curvature[i] * B.move[i]
    B.record[0]["work"] += PER_PRODUCT * (2 * work + m * m) + 20 * m + 200
    return decrement


@kernel
def dual_bound(D: Sample, B: Bench, columns: np.ndarray) -> float:
    """What the dual point proves about any model within ``columns``. Leaves its pull on them."""
    bound = dual_loss(D.family, D.y, D.weight, D.offset, B.dual)
    B.record[0]["work"] += PER_PRODUCT * correlate(D.X, columns, B.dual, B.pull) + 2 * B.dual.size
    rounding = ORTHOGONAL * np.sqrt(dot(B.dual, B.dual))
    for j in columns:
        if D.ridge > 0 and j >= D.n_free:
            bound -= B.pull[j] ** 2 / (2 * D.ridge)
        elif not abs(B.pull[j]) <= rounding * D.norm[j]:
            return -np.inf
    return bound


@kernel
def predict(D: Sample, B: Bench, columns: np.ndarray, coef: np.ndarray) -> float:
    """Fill in eta, and return its loss."""
    B.record[0]["work"] += PER_PRODUCT * combine(D.X, columns, coef, B.eta) + 3 * B.eta.size
    for i in range(B.eta.size):
        B.eta[i] += D.offset[i]
    return total_loss(D.family, D.y, D.weight, B.eta)


@kernel
def _objective(D: Sample, B: Bench, columns: np.ndarray, coef: np.ndarray) -> float:
    total = predict(D, B, columns, coef)
    for j in columns:
        total += D.ridge * (j >= D.n_free) * coef[j] ** 2 / 2
    return total


@kernel
def _set_aside_separated_rows(D: Sample, B: Bench) -> bool:
    """Give no pull to the rows that the step sends towards a perfect fit. Returns whether there were any.

    A separated row's dual value must be exactly zero. A wrong guess only weakens the bound.
    """
    found = False
    for i in range(B.eta.size):
        can_escape = D.family == BINOMIAL or (D.family != GAUSSIAN and D.y[i] == 0)
        if can_escape and B.dual[i] * B.residual[i] < 0.5 * B.residual[i] ** 2:
            B.residual[i], B.curvature[i], found = 0.0, 0.0, True
    return found


@kernel
def bracket(
    D: Sample,
    F: Fit,
    B: Bench,
    m: int,
    has_tableau: bool,
    lower: float,
    target: float,
    slack: float,
    is_model: bool,
) -> tuple[float, float]:
    """Improve ``F.coef`` until the loss is proved to reach ``target``, or is known to within ``slack``.

    Returns a lower and an upper bound. Unless ``is_model``, an estimate of the upper one will do.
    """
    columns, previous = F.columns[:m], np.inf
    upper = _objective(D, B, columns, F.coef)
    if not upper <= D.null_loss:
        for j in columns:
            F.coef[j] = D.null_level if j == 0 else 0.0
        upper, has_tableau = _objective(D, B, columns, F.coef), has_tableau and D.family == GAUSSIAN
    n_aside = 0
    for _ in range(300):
        if n_aside == 0:
            derivatives(D.family, D.y, D.weight, B.eta, B.residual, B.curvature)
        is_fresh = not has_tableau
        if is_fresh:
            renew_tableau(D, F, B, m)
        decrement = newton_step(D, F, B, m)
        bound = dual_bound(D, B, columns)
        lower = max(lower, bound)
        if lower >= target or upper - lower <= slack:
            break
        if n_aside:  # This turn only sought a dual point. Seek again, or go back to fitting.
            n_aside = n_aside + 1 if bound == -np.inf and n_aside < 6 and _set_aside_separated_rows(D, B) else 0
            continue
        if not is_model and bound > -np.inf and upper - decrement / 2 - lower <= slack:
            for j in columns:
                F.coef[j] += B.step[j]
            break

        length, before = 1.0, upper
        for j in columns:
            B.pull[j] = F.coef[j]
        for _ in range(50):
            for j in columns:
                F.coef[j] = B.pull[j] + length * B.step[j]
            upper = _objective(D, B, columns, F.coef)
            if upper <= before - 0.1 * length * decrement + 1e-14 * before:
                break
            length /= 2
        if is_fresh and max(previous, decrement) <= 1e-3 * slack:
            break
        is_quick = length == 1 and decrement < 0.1 * previous and (bound > -np.inf or previous == np.inf)
        has_tableau, previous = is_quick and decrement > 1e-3 * slack, decrement
        if is_fresh and bound == -np.inf and decrement < max(slack, 0.1) and _set_aside_separated_rows(D, B):
            n_aside, has_tableau = 1, False
    return lower, upper


@kernel
def cutoff(B: Bench, threshold: float) -> float:
    """Models whose objective is at least this need not be found."""
    return min(threshold, B.record[0]["objective"] - B.record[0]["margin"])


@kernel
def try_model(D: Sample, F: Fit, B: Bench, m: int, lower: float, pen: float, threshold: float) -> None:
    """Prove that a model misses the cutoff, or fit it, and keep it if it is the best so far."""
    record, target = B.record[0], cutoff(B, threshold) - pen
    if lower < target:
        lower, upper = bracket(D, F, B, m, np.bool_(False), lower, target, record["margin"] / 2, np.bool_(True))
        if lower < target:
            record["unresolved"] = min(record["unresolved"], lower + pen)
        if upper + pen < record["objective"] - record["margin"] / 100:
            record["objective"], record["n_best"] = upper + pen, m
            for k in range(m):
                B.best[k] = F.columns[k]


@entry
def fit_extensions(
    D: Sample, F: Fit, B: Bench, m: int, extra: np.ndarray, start: np.ndarray, slack: float, out: np.ndarray
) -> None:
    """Bracket the first ``m`` columns of ``F`` plus each of ``extra``, or alone for an entry of -1.

    Each starts from ``start``, and stops once it is proved no better than an earlier one.
    """
    best = np.inf
    for k in range(extra.size):
        size = m + (extra[k] >= 0)
        F.columns[m] = max(extra[k], 0)
        for j in F.columns[:size]:
            F.coef[j] = start[j]
        out[k, 0], out[k, 1] = bracket(D, F, B, size, np.bool_(False), 0.0, best, slack, np.bool_(True))
        best = min(best, out[k, 1])
        B.record[0]["n_nodes"] += 1
