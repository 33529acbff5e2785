"""Accelerated proximal gradient in plain NumPy: slow but short, and it serves any family and penalty."""

import numpy as np

from sparsecert.model.points import Points
from sparsecert.solvers.judge import Answer, Judge, Stop

MAX_ITER = 100_000
CHECK_EVERY = 25


def fista(judge: Judge, start: np.ndarray, intercept: float, max_iter: int | None) -> Answer:
    """Iterate from a point until the judge finds the gap within its tolerance."""
    problem, max_iter = judge.problem, max_iter or MAX_ITER
    data, design, penalized = problem.data, problem.data.design, problem.penalized
    spread = design.spread

    # The variables are coef / unit. The prox needs penalized ones in the penalty's own units; the others,
    # and last the centred intercept, are scaled to match them.
    unit = judge.certifier.scale.copy()
    typical = (spread * unit).max() or 1.0
    unit[problem.free] = typical / spread[problem.free]
    level_unit = typical * problem.fit_intercept

    def level(point: np.ndarray) -> np.ndarray:
        return level_unit * point[-1:] - design.centre @ (unit * point[:-1])

    def predictor(point: np.ndarray) -> np.ndarray:
        return design.dot(unit * point[:-1]) + level(point) + data.offset

    def answer(point: np.ndarray, n_iter: int) -> Answer:
        coef = unit * point[:-1]
        intercept = data.intercepts(np.arange(coef.size), coef[None], level(point))[0]
        return Answer(coef, intercept, Stop.ITERATIONS if n_iter == max_iter else Stop.SETTLED, n_iter)

    def prox(point: np.ndarray, step: float) -> np.ndarray:
        coef = np.where(problem.signs * point[:-1] < 0, 0.0, point[:-1])
        if penalized.any():
            coef[penalized] = problem.penalty.prox(coef[penalized], step)
        return np.append(np.where(problem.signs * coef < 0, 0.0, coef), point[-1])

    centred_intercept = data.levels(Points.of(start, intercept)) + design.centre @ start
    point = np.append(
        np.divide(start, unit, out=np.zeros_like(unit), where=unit > 0), centred_intercept / typical
    )
    ahead, momentum = point, 1.0
    step = 1 / (typical**2 * max(data.derivatives(predictor(point))[1].sum(), 1e-6 * data.weight.sum()))
    for iteration in range(1, max_iter + 1):
        eta = predictor(ahead)
        slope = data.derivatives(eta)[0]
        gradient = np.append(
            unit * (design.tdot(slope) - design.centre * slope.sum()), level_unit * slope.sum()
        )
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

        if not moved.any():
            break
        if iteration % CHECK_EVERY == 0 and judge.certify(answer(point, iteration)).gap <= judge.tol:
            break
    return answer(point, iteration)
