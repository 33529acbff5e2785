"""The perspective bound on models of one size, with a ridge.

For any dual point, a column can lower the loss by at most its pull squared over twice the ridge. So the
dual loss, less that much for the forced columns and for the ``left`` strongest others, bounds every model.
The best dual point is the residual of a convex relaxation, in which column j pays ``ridge b_j² / (2 z_j)``
and the shares ``z_j <= 1`` add up to ``left``. That is solved by coordinate descent on a working set.
"""

from typing import NamedTuple

import numpy as np

from sparsecert.solvers.kernels.columns import correlate
from sparsecert.solvers.kernels.compilation import kernel
from sparsecert.solvers.kernels.loss import derivatives
from sparsecert.solvers.selection.kernels.state import Bench, Fit, Sample
from sparsecert.solvers.selection.kernels.subset_fit import (
    PER_PRODUCT,
    dual_bound,
    fill_hessian,
    newton_step,
    predict,
    renew_tableau,
)


class Relaxation(NamedTuple):
    """Working memory, by position in the working set."""

    columns: np.ndarray
    hessian: np.ndarray
    gradient: np.ndarray
    start: np.ndarray
    point: np.ndarray
    largest: np.ndarray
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
def _relaxed_ridge(D: Sample, point: np.ndarray, n_forced: int, left: int) -> float:
    knee, total = _knee(point[n_forced:], left)[0], 0.0
    for k in range(D.n_free, point.size):
        total += abs(point[k]) * (abs(point[k]) if k < n_forced else max(abs(point[k]), knee))
    return D.ridge * total / 2


@kernel
def _descend_coordinates(D: Sample, R: Relaxation, w: int, n_forced: int, left: int) -> float:
    """Minimize the quadratic model plus the relaxed ridge, roughly. Returns the work done."""
    point, gradient, H, ridge = R.point[:w], R.gradient, R.hessian, D.ridge
    work = first = 0.0
    for _ in range(100):
        knee, shares = _knee(point[n_forced:], left)
        progress = 0.0
        for k in range(w):
            old, curvature = point[k], H[k, k] + 1e-12
            if k < n_forced:
                new = (curvature * old + gradient[k]) / (curvature + ridge * (k >= D.n_free))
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
                    gradient[h] -= (new - old) * H[k, h]
                work += 12 + PER_PRODUCT * w
        work, first = work + 6 * w, first or progress
        if progress <= 1e-3 * first:
            break
    return work


@kernel
def relax(
    D: Sample, R: Relaxation, free: Fit, B: Bench, columns: np.ndarray, coef: np.ndarray, n_forced: int,
    left: int, target: float, is_root: bool,
) -> tuple[float, int]:  # fmt: skip
    """Bound the models made of ``columns[:n_forced]`` and ``left`` of the others, improving ``coef``.

    Columns that no model below ``target`` can hold move to the end. Returns the bound and how many remain.
    """
    record, stop, lower, w = B.record[0], columns.size, 0.0, 0
    for k in range(stop):
        if k < n_forced or (coef[columns[k]] != 0 and w < R.columns.size):
            R.columns[w], R.point[w] = columns[k], coef[columns[k]]
            w += 1
    upper = predict(D, B, R.columns[:w], coef) + _relaxed_ridge(D, R.point[:w], n_forced, left)
    for turn in range(100 if is_root else 8):
        if upper < target and turn > 0 and not is_root:
            break  # No dual point can reach the target.
        derivatives(D.family, D.y, D.weight, B.eta, B.residual, B.curvature)
        for j in range(D.n_free):
            free.columns[j] = j
        renew_tableau(D, free, B, D.n_free)
        newton_step(D, free, B, D.n_free)
        remaining = bound = dual_bound(D, B, columns[:n_forced])
        largest = R.largest[: R.by_size.size - 1 if is_root else left]
        record["work"] += PER_PRODUCT * correlate(D.X, columns[n_forced:stop], B.dual, B.pull) + 8 * stop
        _largest_pulls(B.pull, columns[n_forced:stop], largest)
        for k in range(largest.size):
            remaining -= largest[k] ** 2 / (2 * D.ridge)
            bound = remaining if k < left else bound
            if is_root:
                R.by_size[k + 1] = max(R.by_size[k + 1], remaining)
        lower = max(lower, bound)
        if lower >= target or upper - lower <= 1e-4 * upper * is_root:
            break

        # Forcing a weak column in would push a stronger one out, and raise the bound by the difference.
        hopeless, kept = largest[left - 1] ** 2 - 2 * D.ridge * (target - bound), n_forced
        for k in range(n_forced, stop):
            if is_root or B.pull[columns[k]] ** 2 > hopeless or coef[columns[k]] != 0:
                columns[k], columns[kept] = columns[kept], columns[k]
                kept += 1
        stop, w, weakest = kept, 0, D.ridge * _knee(R.point[n_forced:w], left)[0]
        for k in range(stop):
            if k < n_forced or (coef[columns[k]] != 0 and w < R.columns.size):
                R.columns[w] = columns[k]
                w += 1
        newcomers = R.largest[: min(w + 8, R.columns.size)]
        _largest_pulls(B.pull, columns[n_forced:stop], newcomers)
        for j in columns[n_forced:stop]:
            if coef[j] == 0 and abs(B.pull[j]) >= max(weakest, newcomers[-1]) and w < R.columns.size:
                R.columns[w] = j
                w += 1

        working = R.columns[:w]
        correlate(D.X, working, B.residual, B.pull)
        for k in range(w):
            R.gradient[k], R.start[k], R.point[k] = B.pull[working[k]], coef[working[k]], coef[working[k]]
        fill_hessian(D, B, working, B.curvature, R.hessian)
        record["work"] += _descend_coordinates(D, R, np.int64(w), n_forced, left)
        before = upper
        for _ in range(30):
            for k in range(w):
                coef[working[k]] = R.point[k]
            upper = predict(D, B, working, coef) + _relaxed_ridge(D, R.point[:w], n_forced, left)
            if upper <= before * (1 + 1e-12):
                break
            for k in range(w):
                R.point[k] = (R.point[k] + R.start[k]) / 2
    return lower, stop
