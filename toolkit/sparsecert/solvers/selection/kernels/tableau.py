"""The Hessian of a list of columns, its inverse by sweeping, and Newton steps with it."""

import numpy as np

from sparsecert.solvers.kernels.columns import combine, correlate, cross_products, dot
from sparsecert.solvers.kernels.compilation import kernel
from sparsecert.solvers.kernels.costs import NS_PER_PRODUCT, ns_hessian, ns_newton_step, ns_sweep
from sparsecert.solvers.selection.kernels.state import Fit, Sample, Scratch

# A column is swept if this share of its regression's squared terms is left. Then the inverse has a few
# digits, which the dual check relies on.
INDEPENDENT = 1e-13
PLAINLY_INDEPENDENT = 0.05  # With this share of its own square left, those terms are not worth adding up.
VANISHED = 1e-200  # A column that only rows without curvature touch.


@kernel
def fill_hessian(
    data: Sample, scratch: Scratch, columns: np.ndarray, curvature: np.ndarray, out: np.ndarray
) -> None:
    """The loss's Hessian between ``columns``."""
    m, n, record = columns.size, curvature.size, scratch.record[0]
    if data.X.dense.size:
        cross_products(data.X.dense, curvature, columns, scratch.ones, scratch.ends[:m], scratch.sums, out)
        record["work"] += ns_hessian(n, m)
    else:
        for a in range(m):
            work = combine(data.X, columns[a : a + 1], scratch.ones, scratch.combination)
            for i in range(n):
                scratch.combination[i] *= curvature[i]
            work += correlate(data.X, columns[: a + 1], scratch.combination, scratch.products)
            record["work"] += NS_PER_PRODUCT * work
            for b in range(a + 1):
                out[a, b] = scratch.products[columns[b]]
    for a in range(m):
        for b in range(a):
            out[b, a] = out[a, b]


@kernel
def eliminate(T: np.ndarray, m: int, k: int, row: np.ndarray) -> None:
    """Subtract position k's part from the rest of a symmetric matrix. ``row`` keeps row k over its pivot."""
    pivot = T[k, k]
    for b in range(m):
        row[b] = T[k, b] / pivot
    for a in range(0, m - 1, 2):  # Two rows at a time, to read ``row`` half as often.
        upper, lower = row[a] * pivot, row[a + 1] * pivot
        for b in range(m):
            T[a, b], T[a + 1, b] = T[a, b] - upper * row[b], T[a + 1, b] - lower * row[b]
    for b in range(m * (m % 2)):
        T[m - 1, b] -= row[m - 1] * pivot * row[b]


@kernel
def sweep_independent(fit: Fit, scratch: Scratch, m: int) -> None:
    """Sweep each column that is clearly not a combination of those already swept."""
    T, row = fit.tableau, scratch.by_position
    for k in range(m):
        if fit.swept[k]:
            continue
        pivot, terms = T[k, k], fit.diagonal[k]
        for a in range(m if pivot < PLAINLY_INDEPENDENT * terms else 0):
            terms += fit.swept[a] * T[k, a] ** 2 * fit.diagonal[a]
        if pivot > INDEPENDENT * terms + VANISHED:
            eliminate(T, m, k, row)
            for a in range(m):
                T[a, k] = T[k, a] = row[a]
            T[k, k] = -1 / pivot
            fit.swept[k] = True
            scratch.record[0]["work"] += ns_sweep(m)


@kernel
def renew_tableau(data: Sample, fit: Fit, scratch: Scratch, m: int) -> None:
    """Make the tableau from the current curvature."""
    for i in range(scratch.eta.size):
        fit.curvature[i] = scratch.curvature[i]
    fill_hessian(data, scratch, fit.columns[:m], fit.curvature, fit.tableau)
    for k in range(m):
        fit.tableau[k, k] += data.ridge * (fit.columns[k] >= data.n_free)
        fit.diagonal[k] = fit.tableau[k, k]
        fit.swept[k] = False
    sweep_independent(fit, scratch, m)


@kernel
def newton_step(data: Sample, fit: Fit, scratch: Scratch, m: int) -> float:
    """Fill in the step, its move in eta, and the dual point. Returns twice the decrease that it predicts."""
    columns, gradient, step = fit.columns[:m], scratch.by_position[:m], scratch.step
    work = correlate(data.X, columns, scratch.residual, scratch.pull)
    for k in range(m):
        j = columns[k]
        gradient[k] = (scratch.pull[j] - data.ridge * (j >= data.n_free) * fit.coef[j]) * fit.swept[k]
    decrement = 0.0
    for k in range(m):
        step[columns[k]] = -dot(gradient, fit.tableau[k]) * fit.swept[k]
        decrement += gradient[k] * step[columns[k]]
    combine(data.X, columns, step, scratch.move)
    for i in range(scratch.eta.size):
        scratch.dual[i] = scratch.residual[i] - fit.curvature[i] * scratch.move[i]
    scratch.record[0]["work"] += ns_newton_step(work, m)
    return decrement
