"""The noise level of a response, and the penalty that just outweighs it."""

import numpy as np

from sparsecert.estimators.clusters import cluster_ranks
from sparsecert.estimators.grid import pull_scales
from sparsecert.estimators.training import Training
from sparsecert.model.problem import Problem
from sparsecert.model.sequences import lam_sequence
from sparsecert.model.solution import Solution
from sparsecert.solvers.api import attempt

SETTLED = 0.98  # The level is refitted for as long as it falls below this share of the last.


def noise_level(
    training: Training, per_unit_noise: Problem, floor: float | None = None
) -> tuple[float, Solution]:
    """Estimate the noise level ``s``, and return it with the fit at ``s`` times the problem's penalty.

    ``s`` starts at the response's standard deviation. It is refitted from the residuals, down to ``floor``
    times its start, by default the family's. It only falls, so it cannot cycle.
    """
    data, n, solution = training.data, training.n, None
    level = _null_level(training)
    least = (floor or data.family.noise_floor) * level
    while True:
        problem = per_unit_noise.with_penalty(per_unit_noise.penalty.scaled(level))
        solution = attempt(problem, start=solution)
        squares = _pull_variance(training, data.predictor(solution.coef, solution.intercept))
        freedom = n - cluster_ranks(problem, solution.coef).max() - data.fit_intercept
        lower = max(np.sqrt(squares / freedom), least) if freedom > 0 else level
        if lower >= SETTLED * level:
            return float(level), solution
        level = lower


def first_guess(training: Training, unit: Problem) -> float:
    """The strength at which noise alone would pull the last column in, were the response all noise."""
    scales = pull_scales(unit)
    if not scales.size:
        return 1.0
    strongest_pull = _first_weight(unit) * np.sqrt(training.n) * _null_level(training) * scales.min()
    return float(strongest_pull / unit.penalty.value(np.ones(1)))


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
    return float((weight or _first_weight(problem)) * np.sqrt(problem.data.weight.sum() * np.mean(spread**2)))


def _first_weight(problem: Problem) -> float:
    return lam_sequence("minimax", int(np.count_nonzero(problem.penalized)))[0]


def _null_level(training: Training) -> float:
    # With nothing to explain, any positive level gives the empty model.
    return float(np.sqrt(_pull_variance(training, training.data.null_predictor) / training.n)) or 1.0


def _pull_variance(training: Training, eta: np.ndarray) -> float:
    """The variance of the pull on a standardized column of noise: for plain rows, the residual squares.

    A relative weight enters squared, which matters where heavy rows have large residuals, as a rare class has.
    """
    data, counts = training.data, training.rows.weights.counts
    return float(np.sum(data.derivatives(eta)[0] ** 2 / counts[counts > 0]))
