"""The fast solver's outer loop: choose a working set, solve a stretch of the path on it, and certify.

One matrix product checks the whole stretch against every column, so most points cost less than a pass over X.
"""

from typing import Any

import numpy as np

from sparsecert.model import penalties
from sparsecert.model.certificate import Certifier
from sparsecert.model.problem import Problem
from sparsecert.model.solution import Path
from sparsecert.solvers.convex.restricted import Restricted

MAX_ITER = 10_000
SPARE_COLUMNS = 100
STRETCH_RATIO = 2.05  # How far the strength may move on one working set.
STRETCH_ENTRIES = 1 << 22  # Bounds the certificates' scratch arrays.
CACHED_ENTRIES = 1 << 14
TIGHTENINGS = 3


def supports(problem: Problem) -> bool:
    """Whether the kernels know this problem's family and penalty."""
    return problem.family.is_built_in and penalties.is_builtin(problem.penalty)


def newton_path(
    problem: Problem, strengths: np.ndarray, coef: np.ndarray, level: float, tol: float, max_iter: int
) -> Path:
    """Solve at each of the positive ``strengths``, which run from the sparse end, starting at a point."""
    data, certifier, penalty = problem.data, Certifier(problem), problem.penalty
    candidates = np.flatnonzero(certifier.scale)
    lam = _weights(penalty, candidates.size)
    path = Path.empty(strengths, coef.size)

    priority = np.abs(data.design.tdot(data.derivatives(data.predictor(coef, level))[0]) * certifier.scale)
    restricted, done, least, tightenings = None, 0, 0, 0
    while done < strengths.size:
        chosen = _working_set(candidates, priority, coef, least)
        if restricted is None or not np.array_equal(chosen, restricted.penalized):
            restricted = None  # Frees the old copy before the new one is made.
            restricted = Restricted(problem, lam, chosen, coef, level)
        stretch = _stretch(strengths[done:], problem, chosen.size == candidates.size)
        budget = max(max_iter - path.n_iters[done], 1)
        aim = 0.9 * tol / 100**tightenings
        coefs, levels, eta, n_iter = restricted.solve(stretch, aim, strengths.size == 1, budget)

        lower, pull = certifier.bounds(eta, coefs[:, : problem.free.size], stretch)
        objective = data.loss(eta)
        if not isinstance(penalty, penalties.L1Ball):
            objective += stretch * penalty.value(coefs[:, problem.free.size :] * problem.penalty_factor[chosen])
        gap = data.gap(objective, lower)
        proved = int(np.argmin(np.append(gap <= tol, False)))
        last = min(proved, stretch.size - 1)
        path.n_iters[done : done + last + 1] += n_iter[: last + 1]
        coef, level = np.zeros(coef.size), levels[last]
        coef[restricted.columns] = coefs[last]

        accepted = proved
        if proved:
            least = tightenings = 0
        if proved < stretch.size:
            needed = _columns_needed(lam, pull[last], chosen)
            least = max(2 * needed, chosen.size * (2 if last == 0 else 1)) if needed else chosen.size
            tightenings += not needed
            if last < stretch.size - 1:
                restricted = None  # Its state has moved past the point to be solved again.
            if tightenings > TIGHTENINGS or path.n_iters[done + last] >= max_iter:
                accepted, least, tightenings = proved + 1, 0, 0
        kept = slice(done, done + accepted)
        columns = np.concatenate([problem.free, chosen])
        path.coefs[kept, columns] = coefs[:accepted]
        path.intercepts[kept] = data.intercept(coefs[:accepted], levels[:accepted], columns)
        path.objectives[kept], path.gaps[kept] = objective[:accepted], gap[:accepted]
        path.lower_bounds[kept] = np.minimum(lower, objective)[:accepted]
        done += accepted
        priority = _priority(pull, stretch, last, proved == stretch.size)
    path.statuses[:] = np.where(path.n_iters >= max_iter, "iteration_limit", "inaccurate")
    path.statuses[path.gaps <= tol] = "optimal"
    return path


def _weights(penalty: Any, d: int) -> np.ndarray:
    if isinstance(penalty, penalties.SortedL1):
        return penalty.lam[:d]
    return np.full(d, penalty.lam if isinstance(penalty, penalties.L1) else 1 / (penalty.radius or 1e-300))


def _working_set(candidates: np.ndarray, priority: np.ndarray, coef: np.ndarray, least: int) -> np.ndarray:
    """The non-zero columns and those of highest priority; all of them once that would be most."""
    active = coef[candidates] != 0
    size = max(2 * int(np.count_nonzero(active)) + SPARE_COLUMNS, least)
    if 1.5 * size >= candidates.size:
        return candidates
    ranks = np.argpartition(np.where(active, np.inf, priority[candidates]), -size)
    return candidates[np.sort(ranks[-size:])]


def _stretch(strengths: np.ndarray, problem: Problem, has_every_column: bool) -> np.ndarray:
    """The next strengths to solve on one working set."""
    n, d = problem.X.shape
    stretch = strengths[: max(1, min(STRETCH_ENTRIES // max(4 * n, d), max(8, CACHED_ENTRIES // n)))]
    if has_every_column:
        return stretch
    return stretch[np.abs(np.log(stretch / stretch[0])) <= np.log(STRETCH_RATIO)]


def _columns_needed(lam: np.ndarray, pull: np.ndarray, chosen: np.ndarray) -> int:
    """About how many columns pull too hard, or 0 if a lack of precision is all that spoils the bound."""
    if chosen.size == lam.size:
        return 0
    budget = np.cumsum(lam)
    inside = np.cumsum(np.sort(np.abs(pull[chosen]))[::-1]) / budget[: chosen.size]
    contenders = np.abs(pull[np.abs(pull) > inside.max() * lam[-1]])
    ratios = np.cumsum(np.sort(contenders)[::-1]) / budget[: contenders.size]
    return int(np.argmax(ratios)) + 1 if ratios.max(initial=0.0) > inside.max() * (1 + 1e-12) else 0


def _priority(pull: np.ndarray, stretch: np.ndarray, last: int, passed: bool) -> np.ndarray:
    """How hard each column is expected to pull over the next stretch."""
    if not passed:
        later = np.abs(pull[last:])
        return (later / stretch[last:, None]).max(axis=0)
    now, before = pull[last] / stretch[last], pull[last // 2] / stretch[last // 2]
    return np.maximum(np.abs(now), np.abs(now + 1.5 * (now - before)))
