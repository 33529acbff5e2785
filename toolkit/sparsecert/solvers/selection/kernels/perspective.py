"""The perspective bound on models of one size, with a ridge.

For any dual point, a column can lower the loss by at most its pull squared over twice the ridge. So the
dual loss, less that much for the forced columns and for the ``left`` strongest others, bounds every model.
The best dual point is the residual of a convex relaxation, in which column j pays ``ridge b_j² / (2 z_j)``
and the shares ``z_j <= 1`` add up to ``left``. That is solved by coordinate descent on a working set.
"""

from typing import NamedTuple

import numpy as np

from sparsecert.solvers.kernels.columns import correlate
from sparsecert.solvers.kernels.compilation import inlined, kernel
from sparsecert.solvers.kernels.costs import (
    NS_COORDINATE_MOVE,
    NS_COORDINATE_VISIT,
    NS_PER_PRODUCT,
    NS_RANKING_PER_COLUMN,
)
from sparsecert.solvers.kernels.loss import derivatives
from sparsecert.solvers.selection.kernels.dual_check import dual_bound
from sparsecert.solvers.selection.kernels.state import Fit, Sample, Scratch
from sparsecert.solvers.selection.kernels.subset_fit import predict
from sparsecert.solvers.selection.kernels.tableau import fill_hessian, newton_step, renew_tableau

ROOT_TURNS, NODE_TURNS = 100, 8  # The root's bound serves every size, so it is worth more work.
ROOT_ACCURACY = 1e-4
NEWCOMERS = 8  # Beyond its present size, how many of the strongest pulls the working set looks at.
MAX_SWEEPS = 100
SETTLED = 1e-3  # Coordinate descent ends when a sweep gains this share of the first.
LEAST_CURVATURE = 1e-12
MAX_HALVINGS = 30
LOSS_ROUNDING = 1e-12


class Relaxation(NamedTuple):
    """Working memory."""

    columns: np.ndarray  # The working set: the forced columns, and then others.
    hessian: np.ndarray  # Between its positions.
    gradient: np.ndarray  # By position: minus the quadratic model's.
    start: np.ndarray  # By position: the point at which that model was made.
    point: np.ndarray  # By position.
    largest: np.ndarray  # The strongest pulls, falling.
    by_size: np.ndarray  # What the root's dual points prove about the loss at each size.


@kernel
def _largest_pulls(pull: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    """The ``out.size`` largest absolute pulls among ``columns``, falling."""
    for k in range(out.size):
        out[k] = 0.0
    for j in columns:
        size, k = abs(pull[j]), out.size - 1
        if size > out[k]:
            while k > 0 and out[k - 1] < size:
                out[k] = out[k - 1]
                k -= 1
            out[k] = size


@kernel
def _knee(point: np.ndarray, left: int) -> tuple[float, int]:
    """The magnitude from which a coefficient takes a whole share, and how many shares the others split."""
    knee, shares = np.inf, left
    for _ in range(left + 1):
        whole, rest = 0, 0.0
        for value in point:
            whole += abs(value) > knee
            rest += abs(value) * (abs(value) <= knee)
        if whole >= left or (knee < np.inf and left - whole == shares):
            break
        shares = left - whole
        knee = rest / shares
    return knee, shares


@kernel
def _relaxed_objective(
    data: Sample, relaxation: Relaxation, scratch: Scratch, coef: np.ndarray, w: int, n_forced: int, left: int
) -> float:
    """The loss and the relaxed ridge at the working set's point, which goes into ``coef`` too."""
    point, working = relaxation.point[:w], relaxation.columns[:w]
    for k in range(w):
        coef[working[k]] = point[k]
    knee, squares = _knee(point[n_forced:], left)[0], 0.0
    for k in range(data.n_free, w):
        squares += abs(point[k]) * (abs(point[k]) if k < n_forced else max(abs(point[k]), knee))
    return predict(data, scratch, working, coef) + data.ridge * squares / 2


@kernel
def _gather_active(relaxation: Relaxation, columns: np.ndarray, coef: np.ndarray, n_forced: int) -> int:
    """Start the working set with the forced and the non-zero columns. Returns its size."""
    w = 0
    for k in range(columns.size):
        if k < n_forced or (coef[columns[k]] != 0 and w < relaxation.columns.size):
            relaxation.columns[w] = columns[k]
            relaxation.point[w] = coef[columns[k]]
            w += 1
    return w


@inlined
def _bound(
    data: Sample, relaxation: Relaxation, free: Fit, scratch: Scratch, columns: np.ndarray, coef: np.ndarray,
    n_forced: int, left: int, is_root: bool,
) -> float:  # fmt: skip
    """What the residual proves, once the columns without a ridge are refitted. Leaves its pulls."""
    derivatives(data.family, data.y, data.weight, scratch.eta, scratch.residual, scratch.curvature)
    for j in range(data.n_free):
        free.columns[j] = j
    renew_tableau(data, free, scratch, data.n_free)
    newton_step(data, free, scratch, data.n_free)
    remaining = bound = dual_bound(data, free, scratch, data.n_free, columns[:n_forced], coef)

    work = correlate(data.X, columns[n_forced:], scratch.dual, scratch.pull)
    scratch.record[0]["work"] += NS_PER_PRODUCT * work + NS_RANKING_PER_COLUMN * columns.size
    largest = relaxation.largest[: relaxation.by_size.size - 1 if is_root else left]
    _largest_pulls(scratch.pull, columns[n_forced:], largest)
    for k in range(largest.size):
        remaining -= largest[k] ** 2 / (2 * data.ridge)
        if k < left:
            bound = remaining
        if is_root:
            relaxation.by_size[k + 1] = max(relaxation.by_size[k + 1], remaining)
    return bound


@inlined
def _discard_hopeless(
    pull: np.ndarray, columns: np.ndarray, coef: np.ndarray, n_forced: int, least: float
) -> int:
    """Move the zero columns whose squared pull is at most ``least`` to the end. Returns how many remain."""
    kept = n_forced
    for k in range(n_forced, columns.size):
        if pull[columns[k]] ** 2 > least or coef[columns[k]] != 0:
            columns[k], columns[kept] = columns[kept], columns[k]
            kept += 1
    return kept


@inlined
def _admit_newcomers(
    relaxation: Relaxation, pull: np.ndarray, optional: np.ndarray, coef: np.ndarray, w: int, weakest: float
) -> int:
    """Add the zero columns that pull hardest, and at least by ``weakest``. Returns the working set's size."""
    room = relaxation.columns.size
    strongest = relaxation.largest[: min(w + NEWCOMERS, room)]
    _largest_pulls(pull, optional, strongest)
    for j in optional:
        if coef[j] == 0 and abs(pull[j]) >= max(weakest, strongest[-1]) and w < room:
            relaxation.columns[w] = j
            relaxation.point[w] = 0.0
            w += 1
    return w


@kernel
def _descend_coordinates(data: Sample, relaxation: Relaxation, w: int, n_forced: int, left: int) -> float:
    """Minimize the quadratic model plus the relaxed ridge, roughly. Returns the work done."""
    point, gradient, hessian, ridge = relaxation.point[:w], relaxation.gradient, relaxation.hessian, data.ridge
    work = first_progress = 0.0
    for _ in range(MAX_SWEEPS):
        knee, shares = _knee(point[n_forced:], left)
        progress = 0.0
        for k in range(w):
            old, curvature = point[k], hessian[k, k] + LEAST_CURVATURE
            if k < n_forced:
                new = (curvature * old + gradient[k]) / (curvature + ridge * (k >= data.n_free))
            else:
                # Below the knee the ridge is an L1 penalty, which grows with what this coefficient takes.
                curvature += ridge / shares * (abs(old) <= knee)
                aim = curvature * old + gradient[k]
                size = min(max(abs(aim) - ridge * knee, 0.0) / curvature, abs(aim) / (curvature + ridge))
                knee += (min(size, knee) - min(abs(old), knee)) / shares
                new = size if aim > 0 else -size
            if new != old:
                point[k] = new
                progress += curvature * (new - old) ** 2
                for h in range(w):
                    gradient[h] -= (new - old) * hessian[k, h]
                work += NS_COORDINATE_MOVE + NS_PER_PRODUCT * w
        work += NS_COORDINATE_VISIT * w
        first_progress = first_progress or progress
        if progress <= SETTLED * first_progress:
            break
    return work


@inlined
def _improve(
    data: Sample, relaxation: Relaxation, scratch: Scratch, coef: np.ndarray, w: int, n_forced: int, left: int,
    before: float,
) -> float:  # fmt: skip
    """Take a Newton step on the working set, as far as it lowers the relaxed objective. Returns that."""
    working, point = relaxation.columns[:w], relaxation.point
    correlate(data.X, working, scratch.residual, scratch.pull)
    for k in range(w):
        relaxation.gradient[k] = scratch.pull[working[k]]
        relaxation.start[k] = point[k]
    fill_hessian(data, scratch, working, scratch.curvature, relaxation.hessian)
    scratch.record[0]["work"] += _descend_coordinates(data, relaxation, w, n_forced, left)
    for _ in range(MAX_HALVINGS):
        after = _relaxed_objective(data, relaxation, scratch, coef, w, n_forced, left)
        if after <= before * (1 + LOSS_ROUNDING):
            break
        for k in range(w):
            point[k] = (point[k] + relaxation.start[k]) / 2
    return after


@kernel
def relax(
    data: Sample, relaxation: Relaxation, free: Fit, scratch: Scratch, columns: np.ndarray, coef: np.ndarray,
    n_forced: int, left: int, target: float, is_root: bool,
) -> tuple[float, int]:  # fmt: skip
    """Bound the models made of ``columns[:n_forced]`` and ``left`` of the others, improving ``coef``.

    Columns that no model below ``target`` can hold move to the end. Returns the bound and how many remain.
    """
    w, lower = _gather_active(relaxation, columns, coef, n_forced), 0.0
    upper = _relaxed_objective(data, relaxation, scratch, coef, w, n_forced, left)
    for turn in range(ROOT_TURNS if is_root else NODE_TURNS):
        if upper < target and turn > 0 and not is_root:
            break  # No dual point can reach the target.
        bound = _bound(data, relaxation, free, scratch, columns, coef, n_forced, left, is_root)
        lower = max(lower, bound)
        if lower >= target or upper - lower <= (ROOT_ACCURACY * upper if is_root else 0.0):
            break
        if not is_root:
            # Forcing a weak column in would push a stronger one out, and raise the bound by the difference.
            least = relaxation.largest[left - 1] ** 2 - 2 * data.ridge * (target - bound)
            columns = columns[: _discard_hopeless(scratch.pull, columns, coef, n_forced, least)]
        weakest = data.ridge * _knee(relaxation.point[n_forced:w], left)[0]
        w = _gather_active(relaxation, columns, coef, n_forced)
        w = _admit_newcomers(relaxation, scratch.pull, columns[n_forced:], coef, w, weakest)
        upper = _improve(data, relaxation, scratch, coef, w, n_forced, left, upper)
    return lower, columns.size
