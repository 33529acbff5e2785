"""A problem restricted to a working set of columns, in the form that the Newton kernels take."""

import numpy as np

from sparsecert.model.penalties import L1Ball
from sparsecert.model.problem import Problem
from sparsecert.solvers.convex.kernels.newton import advance
from sparsecert.solvers.convex.kernels.state import begin_stretch, new_memory, new_task
from sparsecert.solvers.kernels.columns import as_columns
from sparsecert.solvers.kernels.compilation import announce_compilation
from sparsecert.solvers.kernels.loss import FAMILY_CODES

INSIDE = 1 - 1e-14  # Of a ball's radius, so that rounding cannot leave a point outside.


class Restricted:
    """Holds a scaled copy of the columns, and the solver's state from one call to the next.

    Its *point* is the level (if there is an intercept), the unpenalized coefficients, and then those of
    ``penalized`` times their penalty factors. ``lam`` holds the penalty's weights at strength 1.
    """

    def __init__(
        self, problem: Problem, lam: np.ndarray, penalized: np.ndarray, coef: np.ndarray, level: float
    ) -> None:
        data, free = problem.data, problem.free
        self.penalized, self.columns = penalized, np.concatenate([free, penalized])
        self._ones = int(data.fit_intercept)
        self._unit = 1 / np.concatenate([data.design.spread[free], problem.penalty_factor[penalized]])
        self._block, self._uncentred = data.design.take(self.columns, self._unit, data.fit_intercept)
        self._offset = data.offset

        self._point = np.concatenate([np.zeros(self._ones), coef[self.columns] / self._unit])
        self._point[: self._ones] = level - self._uncentred @ self._point
        eta = self._block @ self._point + self._offset
        allowed = np.concatenate([np.zeros(self._ones), problem.signs[self.columns]])
        family = FAMILY_CODES[data.family.name]
        is_ball = isinstance(problem.penalty, L1Ball)
        lam = lam[: penalized.size]
        self._X = as_columns(self._block)
        self._task = new_task(data.response, data.weight, family, allowed, lam, is_ball, data.gap_floor)
        self._memory = new_memory(self._X, self._task, self._point, eta)

    def solve(
        self, strengths: np.ndarray, tol: float, is_single: bool, max_iter: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """For each strength: the coefficients of ``columns``, level, linear predictor and iterations."""
        points = np.empty((strengths.size, self._point.size))
        n_iter = np.zeros(strengths.size, np.int64)
        stopping = float(tol), is_single, int(max_iter)
        begin_stretch(self._memory.progress)
        with announce_compilation(advance):
            while self._memory.progress["n_solved"][0] < strengths.size:
                advance(self._X, self._task, *self._memory, strengths, *stopping, points, n_iter)
        if self._task.is_ball:
            inside = points[:, self._task.n_free :]
            norms = np.abs(inside) @ self._task.cost[self._task.n_free :]
            limits = strengths * INSIDE
            inside *= np.divide(limits, norms, out=np.ones_like(norms), where=norms > limits)[:, None]
        eta = points @ self._block.T + self._offset
        self._memory.now.eta[:] = eta[-1]
        levels = points[:, : self._ones].sum(axis=1) + points @ self._uncentred
        coefs = points[:, self._ones :] * self._unit + 0.0  # Adding zero turns -0.0 into 0.0.
        return coefs, levels, np.ascontiguousarray(eta), n_iter
