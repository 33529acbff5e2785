"""The noise level of a response, from which the default penalties follow."""

import numpy as np

from sparsecert.estimators.clusters import cluster_ranks
from sparsecert.model.data import Data
from sparsecert.model.problem import Problem
from sparsecert.model.sequences import lam_sequence
from sparsecert.model.solution import Solution
from sparsecert.solvers.api import attempt


def noise_level(per_unit_noise: Problem, floor: float | None = None) -> tuple[float, Solution]:
    """Estimate the noise level ``s``, and return it with the fit at ``s`` times the problem's penalty.

    ``s`` starts at the response's standard deviation. It is refitted from the residuals while it falls by
    more than 2%, down to ``floor`` times its start, by default the family's. It only falls, so it cannot cycle.
    """
    data, solution = per_unit_noise.data, None
    n, floor = data.weight.sum(), floor or data.family.noise_floor
    # With nothing to explain, any positive level gives the empty model.
    level = start = np.sqrt(residual_squares(data, data.null_predictor) / n) or 1.0
    while True:
        problem = per_unit_noise.with_penalty(per_unit_noise.penalty.scaled(level))
        solution = attempt(problem, "auto", 1e-6, None, solution)
        eta = data.predictor(solution.coef, solution.intercept)
        freedom = n - cluster_ranks(problem, solution.coef).max() - data.fit_intercept
        lower = max(np.sqrt(residual_squares(data, eta) / freedom), floor * start) if freedom > 0 else level
        if lower >= 0.98 * level:
            return float(level), solution
        level = lower


def residual_squares(data: Data, eta: np.ndarray) -> float:
    """The weighted sum of ``(y - fitted mean)²``."""
    return float(data.weight @ data.family.derivatives(data.response, eta)[0] ** 2)


def universal_lam(
    problem: Problem, column_scale: np.ndarray | None = None, weight: float | None = None
) -> float:
    """The largest weight of a default penalty, on the sum scale and for a noise level of 1.

    It is about the strongest pull that a useless column has: ``weight * sqrt(n)`` if the columns have unit
    variance once divided by ``column_scale``. The default ``weight`` is the first minimax weight.
    """
    spread = problem.data.design.spread / (problem.penalty_factor if column_scale is None else column_scale)
    spread = spread[problem.penalized & (spread > 0)]
    if not spread.size:
        return 1.0  # There is nothing for a penalty to act on.
    weight = weight or lam_sequence("minimax", int(np.count_nonzero(problem.penalized)))[0]
    return float(weight * np.sqrt(problem.data.weight.sum() * np.mean(spread**2)))
