"""Bracketing the best loss of one list of columns between a fit and a dual point.

The dual point is the residual after a Newton step, linearized. That is orthogonal to the columns whichever
curvature the Hessian was made from, so a stale Hessian still gives bounds. Each is checked before it counts.
"""

import numpy as np

from sparsecert.solvers.kernels.columns import combine
from sparsecert.solvers.kernels.compilation import entry, inlined, kernel
from sparsecert.solvers.kernels.costs import NS_LOSS_PER_ROW, NS_PER_PRODUCT
from sparsecert.solvers.kernels.loss import can_escape, derivatives, has_constant_curvature, total_loss
from sparsecert.solvers.selection.kernels.dual_check import dual_bound
from sparsecert.solvers.selection.kernels.state import Fit, Sample, Scratch
from sparsecert.solvers.selection.kernels.tableau import newton_step, renew_tableau

MAX_STEPS = 300
MAX_HALVINGS = 100  # A huge entry can make a step that many times too long.
SUFFICIENT_DECREASE = 0.1  # Of what the step predicts.
LOSS_ROUNDING = 1e-14
SPENT = 1e-3  # Of the slack: a step that predicts less has nothing left to gain.
QUICK = 0.1  # A tableau is kept while each step predicts less than this share of the last.
CREEPING_MOVE = 0.5  # A step that moves its rows this far, yet gains nothing, is sliding down a tail.
NEAR_INFIMUM = 0.1  # Of the decrement. Below it, a missing bound suggests separated rows.
MAX_SET_ASIDE = 6
VANISHING_SHARE = 0.5  # A row whose pull a step cuts below this share is taken for separated.
SURE_GAIN = 0.01  # Of the margin: a model must improve by this much to replace the best.
HARMLESS = 1e-7  # A fit that stalls within this share of its loss is not worth reporting.
TIED = 1e-8  # Losses this close, relatively, count as equal.
NO_COLUMN = -1


@kernel
def predict(data: Sample, scratch: Scratch, columns: np.ndarray, coef: np.ndarray) -> float:
    """Fill in eta, and return its loss."""
    work = combine(data.X, columns, coef, scratch.eta)
    scratch.record[0]["work"] += NS_PER_PRODUCT * work + NS_LOSS_PER_ROW * scratch.eta.size
    for i in range(scratch.eta.size):
        scratch.eta[i] += data.offset[i]
    return total_loss(data.family, data.y, data.weight, scratch.eta)


@kernel
def _objective(data: Sample, scratch: Scratch, columns: np.ndarray, coef: np.ndarray) -> float:
    total = predict(data, scratch, columns, coef)
    for j in columns:
        total += data.ridge * (j >= data.n_free) * coef[j] ** 2 / 2
    return total


@inlined
def _step_and_bound(data: Sample, fit: Fit, scratch: Scratch, m: int, is_fresh: bool) -> tuple[float, float]:
    """Find a Newton step, with a new tableau if ``is_fresh``. Returns its decrement and its bound."""
    if is_fresh:
        renew_tableau(data, fit, scratch, m)
    decrement = newton_step(data, fit, scratch, m)
    return decrement, dual_bound(data, fit, scratch, m, fit.columns[:m], fit.coef)


@kernel
def _search_line(
    data: Sample, fit: Fit, scratch: Scratch, columns: np.ndarray, before: float, decrement: float
) -> tuple[float, float]:
    """Take as much of the step as lowers the objective, which may be none. Returns that and the objective."""
    length = 1.0
    for halvings in range(MAX_HALVINGS + 1):
        length = length if halvings < MAX_HALVINGS else 0.0
        for j in columns:
            scratch.trial[j] = fit.coef[j] + length * scratch.step[j] if length else fit.coef[j]
        after = _objective(data, scratch, columns, scratch.trial)
        if length == 0 or after <= before - SUFFICIENT_DECREASE * length * decrement + LOSS_ROUNDING * before:
            break
        length /= 2
    for j in columns:
        fit.coef[j] = scratch.trial[j]
    return length, after


@kernel
def _is_creeping(scratch: Scratch) -> bool:
    """Whether the step is held back by rows that are nearly fitted.

    A huge entry does that: its row's curvature must die away before the other rows can move its coefficient.
    """
    squares = cubes = 0.0
    for i in range(scratch.move.size):
        square = scratch.curvature[i] * scratch.move[i] ** 2
        squares += square
        cubes += square * abs(scratch.move[i])
    return cubes > CREEPING_MOVE * squares


@inlined
def _bound_without_separated_rows(data: Sample, fit: Fit, scratch: Scratch, m: int) -> float:
    """Give no pull to the rows that the step sends towards a perfect fit, and seek a dual point on the rest.

    A separated row's dual value must be exactly zero. A wrong guess only weakens the bound.
    """
    bound = -np.inf
    for _ in range(MAX_SET_ASIDE):
        found = False
        for i in range(scratch.eta.size):
            is_vanishing = scratch.dual[i] * scratch.residual[i] < VANISHING_SHARE * scratch.residual[i] ** 2
            if is_vanishing and can_escape(data.family, data.y[i]):
                scratch.residual[i] = scratch.curvature[i] = 0.0
                found = True
        if found:
            bound = _step_and_bound(data, fit, scratch, m, np.bool_(True))[1]
        if bound > -np.inf or not found:
            break
    return bound


@kernel
def bracket(
    data: Sample,
    fit: Fit,
    scratch: Scratch,
    m: int,
    has_tableau: bool,
    lower: float,
    target: float,
    slack: float,
    is_model: bool,
) -> tuple[float, float]:
    """Improve ``fit.coef`` until the loss is proved to reach ``target``, or is known to within ``slack``.

    Returns a lower and an upper bound. Unless ``is_model``, an estimate of the upper one will do.
    """
    columns, previous = fit.columns[:m], np.inf
    upper = _objective(data, scratch, columns, fit.coef)
    if not upper <= data.null_loss:  # The empty model is a better start.
        for j in columns:
            fit.coef[j] = data.null_level if j == 0 else 0.0
        upper = _objective(data, scratch, columns, fit.coef)
        has_tableau = has_tableau and has_constant_curvature(data.family)

    for _ in range(MAX_STEPS):
        derivatives(data.family, data.y, data.weight, scratch.eta, scratch.residual, scratch.curvature)
        is_fresh = not has_tableau
        decrement, bound = _step_and_bound(data, fit, scratch, m, is_fresh)
        has_bound = bound > -np.inf
        lower = max(lower, bound)
        if lower >= target or upper - lower <= slack:
            return lower, upper
        if not is_model and has_bound and upper - decrement / 2 - lower <= slack:
            for j in columns:
                fit.coef[j] += scratch.step[j]
            return lower, upper

        length, upper = _search_line(data, fit, scratch, columns, upper, decrement)
        is_spent = max(previous, decrement) <= SPENT * slack and not _is_creeping(scratch)
        is_quick = length == 1 and decrement < QUICK * previous and (has_bound or previous == np.inf)
        has_tableau = is_quick and decrement > SPENT * slack
        previous = decrement

        if is_fresh and not has_bound and decrement < max(slack, NEAR_INFIMUM):
            lower = max(lower, _bound_without_separated_rows(data, fit, scratch, m))
            has_tableau = False
        if lower >= target or upper - lower <= slack:
            return lower, upper
        if is_fresh and (is_spent or length == 0):
            break

    if not upper - lower <= HARMLESS * upper:
        scratch.record[0]["n_stalled"] = m
        for k in range(m):
            scratch.stalled[k] = columns[k]
    return lower, upper


@kernel
def cutoff(scratch: Scratch, threshold: float) -> float:
    """Models whose objective is at least this need not be found."""
    return min(threshold, scratch.record[0]["objective"] - scratch.record[0]["margin"])


@inlined
def try_model(
    data: Sample, fit: Fit, scratch: Scratch, m: int, lower: float, pen: float, threshold: float
) -> None:
    """Prove that a model misses the cutoff, or fit it, and keep it if it is the best so far."""
    record, target = scratch.record[0], cutoff(scratch, threshold) - pen
    if lower >= target:
        return
    slack = record["margin"] / 2
    lower, upper = bracket(data, fit, scratch, m, np.bool_(False), lower, target, slack, np.bool_(True))
    if lower < target:
        record["unresolved"] = min(record["unresolved"], lower + pen)
    if upper + pen < record["objective"] - SURE_GAIN * record["margin"]:
        record["objective"] = upper + pen
        record["n_best"] = m
        for k in range(m):
            scratch.best[k] = fit.columns[k]


@entry
def fit_extensions(
    data: Sample,
    fit: Fit,
    scratch: Scratch,
    m: int,
    extra: np.ndarray,
    start: np.ndarray,
    slack: float,
    out: np.ndarray,
) -> None:
    """Bracket the first m columns of ``fit`` plus each of ``extra``, or alone for NO_COLUMN.

    Each starts from ``start``, and stops once it is proved no better than an earlier one. The best is left in
    ``scratch``: the first of those that tie.
    """
    best = np.inf
    for k in range(extra.size):
        size = m + (extra[k] != NO_COLUMN)
        fit.columns[m] = max(extra[k], 0)
        for j in fit.columns[:size]:
            fit.coef[j] = start[j]
        lower, upper = bracket(data, fit, scratch, size, np.bool_(False), 0.0, best, slack, np.bool_(True))
        out[k, 0], out[k, 1] = lower, upper
        if k == 0 or upper < best * (1 - TIED):
            best = upper
            scratch.record[0]["best_extension"] = k
            for j in range(scratch.best_coef.size):
                scratch.best_coef[j] = 0.0
            for j in fit.columns[:size]:
                scratch.best_coef[j] = fit.coef[j]
        scratch.record[0]["n_nodes"] += 1
