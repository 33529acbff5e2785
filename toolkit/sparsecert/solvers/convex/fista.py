"""Accelerated proximal gradient in plain NumPy: slow but short, and it serves any family and penalty."""

import numpy as np

from sparsecert.model.certificate import Certifier
from sparsecert.model.problem import Problem

MAX_ITER = 100_000
CHECK_EVERY = 25


def fista(
    problem: Problem, start: np.ndarray, level: float, tol: float, max_iter: int
) -> tuple[np.ndarray, float, int]:
    """Return coefficients, intercept and the number of iterations, stopping once the gap is within ``tol``."""
    data, penalized, certifier = problem.data, problem.penalized, Certifier(problem)
    spread = data.design.spread

    # The variables are coef / unit. The prox needs penalized ones in the penalty's own units; the others,
    # and last the level, are scaled to match them.
    unit = certifier.scale.copy()
    typical = (spread * unit).max() or 1.0
    unit[problem.free] = typical / spread[problem.free]
    level_unit = typical * problem.fit_intercept

    def predictor(point: np.ndarray) -> np.ndarray:
        return data.predictor(unit * point[:-1], level_unit * point[-1])

    def prox(point: np.ndarray, step: float) -> np.ndarray:
        coef = np.where(problem.signs * point[:-1] < 0, 0.0, point[:-1])
        if penalized.any():
            coef[penalized] = problem.penalty.prox(coef[penalized], step)
        return np.append(np.where(problem.signs * coef < 0, 0.0, coef), point[-1])

    point = np.append(np.divide(start, unit, out=np.zeros_like(unit), where=unit > 0), level / typical)
    ahead, momentum = point, 1.0
    step = 1 / (typical**2 * max(data.derivatives(predictor(point))[1].sum(), 1e-6 * data.weight.sum()))
    for iteration in range(1, max_iter + 1):
        eta = predictor(ahead)
        slope = data.derivatives(eta)[0]
        gradient = np.append(unit * data.design.tdot(slope), level_unit * slope.sum())
        step *= 1.1
        for _ in range(100):
            trial = prox(ahead - step * gradient, step)
            moved, trial_eta = trial - ahead, predictor(trial)
            # Derivatives bound the loss's rise by convexity, and unlike losses they do not cancel.
            if (data.derivatives(trial_eta)[0] - slope) @ (trial_eta - eta) <= moved @ moved / (2 * step):
                break
            step /= 2
        if moved @ (trial - point) < 0:
            momentum = 1.0
        following = (1 + np.sqrt(1 + 4 * momentum**2)) / 2
        point, ahead, momentum = trial, trial + (momentum - 1) / following * (trial - point), following

        coef = unit * point[:-1]
        intercept = data.intercept(coef, level_unit * point[-1])
        if not moved.any() or (iteration % CHECK_EVERY == 0 and certifier.certify(coef, intercept).gap <= tol):
            break
    return coef, intercept, iteration
