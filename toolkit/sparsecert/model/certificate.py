"""Lower bounds for convex problems, by Fenchel duality.

Any vector ``u`` orthogonal to the intercept and the unpenalized columns proves that

    optimum >= u'offset - sum_i w_i loss*(u_i / w_i) - penalty*(-X'u / penalty_factor),

where ``*`` is the convex conjugate. We take the loss's derivative at the point, make it orthogonal, and
shrink it until the penalty's conjugate is finite. At the optimum that changes nothing, and the bound is tight.
"""

from copy import copy
from typing import Any, NamedTuple

import numpy as np

from sparsecert.model.compensated import EPS
from sparsecert.model.free_columns import FreeColumns
from sparsecert.model.penalty import DualCost
from sparsecert.model.points import Points
from sparsecert.model.problem import Problem

_NEGLIGIBLE = 1e-10  # Rounding below this share of the strongest pull is not worth a pass to allow for.
_SWAMPING, _MAX_SWAMPED = 5e-7, 200  # Above this share it swamps a column. So many can be left out.
_SAMPLED = 256  # The strongest of this many pulls stands in for it, erring low.


class Bounds(NamedTuple):
    """Lower bounds for several points, and the pull of the loss on each penalized column."""

    lower: np.ndarray
    pull: np.ndarray
    swamped: np.ndarray  # Indices of the columns on which rounding is a notable share of the penalty.


class Certifier:
    """Proves lower bounds for one convex problem, or for its penalty at several strengths."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.data = problem, problem.data
        counts = problem.penalized & problem.useful
        self.scale = np.divide(1, problem.penalty_factor, out=np.zeros(counts.size), where=counts)
        self._is_signed = problem.signs.any()
        self._least_loss = -self._conjugate(np.zeros((1, self.data.weight.size)))[0]
        self._free = FreeColumns(problem)
        # By Cauchy and Schwarz, about how far rounding moves each pull, for a dual point of unit length.
        self._rounding = EPS / 2 * self.data.design.magnitude * self.scale
        self._largest_rounding = self._rounding.max()
        self._without: tuple[np.ndarray, Any] = np.empty(0), None
        self._row_lengths = self.data.weight.sum() / self.data.weight

    def bounds(self, points: Points, eta: np.ndarray, strengths: np.ndarray) -> Bounds:
        """A bound from each of k points, with linear predictors ``eta`` (k, n), at its own strength."""
        dual = self._free.orthogonal_duals(points, eta)
        pull = self.data.design.tdot(-dual)
        pull *= self.scale
        swamped = self._allow_for_rounding(pull, dual)
        if self._is_signed:
            pull[pull * self.problem.signs < 0] = 0.0
        shrink, cost, at_zero = self._dual_cost(pull, strengths)
        dual *= shrink[:, None]
        lower = dual @ self.data.offset - self._conjugate(dual) - cost
        lower = np.fmax(lower, self._least_loss - at_zero)  # u = 0 is a dual point too.
        return Bounds(lower, pull, swamped)

    def bounds_without(
        self, columns: np.ndarray, points: Points, eta: np.ndarray, strengths: np.ndarray
    ) -> Any:
        """Bounds that leave the penalty on ``columns`` out, which lowers a sorted norm and widens its ball.

        On a column where rounding swamps it, that penalty is next to nothing, and so is the loss to the bound.
        """
        problem = self.problem
        if not (problem.penalty.has_kernel and 0 < columns.size <= _MAX_SWAMPED - problem.free.size):
            return -np.inf
        if not np.array_equal(columns, self._without[0]):
            easier = copy(problem)  # It keeps the weights, of which the remaining columns take the largest.
            easier.penalized = problem.penalized.copy()
            easier.penalized[columns] = False
            easier.free = np.union1d(problem.free, columns)
            self._without = columns, Certifier(easier)
        lower, _, swamped = self._without[1].bounds(points, eta, strengths)
        # The rounding of the largest columns may have passed for the strongest pull, and hidden others.
        return np.fmax(lower, self._without[1].bounds_without(swamped, points, eta, strengths))

    def _allow_for_rounding(self, pull: np.ndarray, dual: np.ndarray) -> np.ndarray:
        """Strengthen each pull by its rounding, where that matters. Returns the columns that it swamps."""
        lengths = np.sqrt(np.square(dual) @ self._row_lengths)
        if not (lengths * self._largest_rounding > _NEGLIGIBLE * pull[:, :_SAMPLED].max(axis=1)).any():
            return np.empty(0, dtype=int)
        rounding = lengths[:, None] * self._rounding
        is_swamped = rounding > _SWAMPING * np.abs(pull).max(axis=1, keepdims=True)
        pull += np.copysign(rounding, np.where(self.problem.signs == 0, pull, self.problem.signs))
        return np.flatnonzero(is_swamped.any(axis=0))

    def _dual_cost(self, pull: np.ndarray, strengths: np.ndarray) -> DualCost:
        penalized = self.problem.penalized
        if not penalized.any():
            return DualCost(np.ones(strengths.size), np.zeros(strengths.size), np.zeros(strengths.size))
        return self.problem.penalty.dual_cost(pull if penalized.all() else pull[:, penalized], strengths)

    def _conjugate(self, dual: np.ndarray) -> np.ndarray:
        return self.data.family.conjugate(self.data.response, dual / self.data.weight) @ self.data.weight
