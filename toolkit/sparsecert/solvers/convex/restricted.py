"""A problem restricted to a working set of columns, in the form that the Newton kernels take."""

import numpy as np

from sparsecert.model.dependence import untangle
from sparsecert.model.points import Points
from sparsecert.model.problem import Problem
from sparsecert.model.working_copy import WorkingCopy
from sparsecert.solvers.convex.kernels.newton import advance
from sparsecert.solvers.convex.kernels.state import begin_stretch, new_memory, new_task
from sparsecert.solvers.kernels.columns import as_columns
from sparsecert.solvers.kernels.compilation import announce_compilation
from sparsecert.solvers.kernels.loss import FAMILY_CODES

INSIDE = 1 - 1e-14  # Of a ball's radius, so that rounding cannot leave a point outside.


class Restricted:
    """Holds a working copy of the columns, and the solver's state from one call to the next.

    The copy has the unpenalized columns, and then those of ``penalized`` over their penalty factors.
    """

    def __init__(self, problem: Problem, penalized: np.ndarray, coef: np.ndarray, intercept: float) -> None:
        data, free, penalty = problem.data, problem.free, problem.penalty
        unit = 1 / np.concatenate([data.design.spread[free], problem.penalty_factor[penalized]])
        self._copy = copy = WorkingCopy(data, np.concatenate([free, penalized]), unit, slice(free.size))
        allowed = copy.padded(problem.signs[copy.columns])
        is_signed = allowed[: copy.n_ones + free.size] != 0
        untangle(copy, np.flatnonzero(~is_signed), np.flatnonzero(is_signed))

        point = copy.from_user(coef, intercept)
        family, lam = FAMILY_CODES[data.family.name], penalty.weights(penalized.size)
        self._X = as_columns(copy.block)
        self._task = new_task(data.response, data.weight, family, allowed, lam, penalty.is_ball, data.gap_floor)
        self._memory = new_memory(self._X, self._task, point, self._predictor(point))

    def solve(
        self, strengths: np.ndarray, tol: float, is_single: bool, max_iter: int
    ) -> tuple[Points, np.ndarray]:
        """The point at each strength, and the iterations that it took."""
        points = np.empty((strengths.size, self._copy.unit.size))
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
        self._memory.now.eta[:] = self._predictor(points[-1])  # Updating it step by step lets it drift.
        return self._copy.to_user(points), n_iter

    @property
    def has_overflowed(self) -> bool:
        """Whether the solver's state is spoiled, so that going on needs a new one."""
        return bool(self._memory.progress["has_overflowed"][0])

    def _predictor(self, point: np.ndarray) -> np.ndarray:
        return self._copy.block @ point + self._copy.data.offset
