"""A problem restricted to a working set of columns, in the form that the Newton kernels take."""

import numpy as np

from sparsecert.model.penalties import L1Ball
from sparsecert.model.problem import Problem
from sparsecert.solvers.convex.kernels.newton import advance
from sparsecert.solvers.convex.kernels.state import PROGRESS, Hessian, Iterate, Pattern, Scratch, Task
from sparsecert.solvers.kernels.columns import CHUNK_ROWS, as_columns
from sparsecert.solvers.kernels.compilation import announce_compilation
from sparsecert.solvers.kernels.loss import FAMILY_CODES

MAX_FACTOR_ATOMS = 3000
MAX_GRAM_WORK = 2e11  # Keeps one uninterruptible step to a few seconds.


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
        n, w = self._block.shape
        n_free, lam = self._ones + free.size, lam[: penalized.size]
        is_ordered = bool(lam.size and lam[0] != lam[-1])
        is_ball = isinstance(problem.penalty, L1Ball)

        self._point = np.concatenate([np.zeros(self._ones), coef[self.columns] / self._unit])
        self._point[: self._ones] = level - self._uncentred @ self._point
        eta = self._block @ self._point + self._offset
        allowed = np.concatenate([np.zeros(self._ones), problem.signs[self.columns]])
        cost = np.concatenate([np.zeros(n_free), np.cumsum(lam) if is_ordered else lam])
        family = FAMILY_CODES[data.family.name]
        self._task = Task(data.response, data.weight, family, n_free, allowed, cost, is_ball, data.gap_floor)
        self._pattern = _pattern(self._point, allowed, n_free, n_free if is_ordered else w)
        self._progress = np.zeros(1, PROGRESS)
        self._progress["n_atoms"] = n_atoms = np.count_nonzero(self._pattern.slot >= 0)
        self._progress["cost"], self._progress["on_pattern"] = self._pattern.size @ cost, True
        self._progress["step"] = 1.0
        self._now = Iterate(self._point, eta, np.empty(n), np.empty(n), np.empty(w), np.zeros((2, w)))

        capacity = min(w, max(2 * n + n_free + 16, n_atoms), w if is_ball else MAX_FACTOR_ATOMS) + 1
        # Clusters split and merge all the time, and on tall data a Gram matrix makes that cheap.
        uses_gram = is_ordered and not data.design.is_sparse and w <= n and n * w * w <= MAX_GRAM_WORK
        gram = np.empty((w, w) if uses_gram else (0, 0))
        self._hessian = Hessian(np.empty(n), gram, np.empty((capacity, capacity)), np.empty(w))
        indices, counts = np.tile(np.arange(w, dtype=np.uint64), (3, 1)), np.empty((2, w), np.int64)
        sums = np.zeros((max(capacity, len(gram)) + 4, CHUNK_ROWS))
        self._scratch = Scratch(np.empty((3, n)), np.empty((12, w)), indices, counts, sums)

    def solve(
        self, strengths: np.ndarray, tol: float, is_single: bool, max_iter: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """For each strength: the coefficients of ``columns``, level, linear predictor and iterations."""
        points, n_iter = np.empty((strengths.size, self._point.size)), np.zeros(strengths.size, np.int64)
        progress, columns = self._progress, as_columns(self._block)
        progress["point"], progress["best_gap"], progress["slack"] = 0, np.inf, np.inf
        with announce_compilation(advance):
            while progress["point"][0] < strengths.size:
                advance(
                    columns, self._task, self._hessian, self._pattern, self._scratch, self._now, progress,
                    strengths, float(tol), is_single, int(max_iter), points, n_iter,
                )  # fmt: skip
        if self._task.is_ball:  # Rounding must not leave a point outside.
            inside = points[:, self._task.n_free :]
            norms = np.abs(inside) @ self._task.cost[self._task.n_free :]
            limits = strengths * (1 - 1e-14)
            inside *= np.divide(limits, norms, out=np.ones_like(norms), where=norms > limits)[:, None]
        eta = points @ self._block.T + self._offset
        self._now.eta[:] = eta[-1]
        levels = points[:, : self._ones].sum(axis=1) + points @ self._uncentred
        coefs = points[:, self._ones :] * self._unit + 0.0  # Adding zero turns -0.0 into 0.0.
        return coefs, levels, np.ascontiguousarray(eta), n_iter


def _pattern(point: np.ndarray, allowed: np.ndarray, n_free: int, n_single: int) -> Pattern:
    """Write a point as atoms."""
    sign = np.where(allowed != 0, allowed, np.where(point < 0, -1.0, 1.0))
    order = np.arange(point.size)
    order[n_single:] = n_single + np.argsort(-np.abs(point[n_single:]))
    size = np.abs(point)[order]
    drops = size[n_single:-1] - size[n_single + 1 :]
    # Undoing the penalty factors leaves the members of a cluster a rounding apart.
    size[n_single:-1] = np.where(drops > 1e-14 * size[n_single:-1], drops, 0.0)
    is_atom = size > 0
    is_atom[:n_free] |= allowed[:n_free] == 0
    atoms = np.zeros(point.size, np.int64)
    atoms[: np.count_nonzero(is_atom)] = np.flatnonzero(is_atom)
    slot = np.where(is_atom, np.cumsum(is_atom) - 1, -1)
    return Pattern(n_single, order.astype(np.uint64), sign, slot, size, atoms)
