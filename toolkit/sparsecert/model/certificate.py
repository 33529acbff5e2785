"""Lower bounds for convex problems, by Fenchel duality.

Any vector ``u`` orthogonal to the intercept and the unpenalized columns proves that

    optimum >= u'offset - sum_i w_i loss*(u_i / w_i) - penalty*(-X'u / penalty_factor),

where ``*`` is the convex conjugate. We take the loss's derivative at the point, make it orthogonal, and
shrink it until the penalty's conjugate is finite. At the optimum that changes nothing, and the bound is tight.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sparsecert.model import penalties
from sparsecert.model.design import weighted_gram
from sparsecert.model.problem import Problem
from sparsecert.model.solution import Certificate

MAX_FREE_COLUMNS = 10_000
_ORTHOGONAL = 1e-13  # The largest cosine between a dual point and a column that counts as rounding.


class Bounds(NamedTuple):
    """Lower bounds for several points, and the pull of the loss on each penalized column."""

    lower: np.ndarray
    pull: np.ndarray


class Certifier:
    """Proves lower bounds for one convex problem, or for its penalty at several strengths."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.data = problem, problem.data
        useful = problem.penalized & (self.data.design.spread > 0)
        self.scale = np.divide(1, problem.penalty_factor, out=np.zeros(useful.size), where=useful)
        self._signed = problem.signs.any()
        self._least_loss = -self._conjugate(np.zeros((1, self.data.weight.size)))[0]
        self._free = _FreeColumns(problem)

    def certify(self, coef: np.ndarray, intercept: float) -> Certificate:
        """The certificate of a validated point."""
        eta = self.data.predictor(coef, self.data.level(coef, intercept))
        lower = self.bounds(eta[None], coef[None, self.problem.free], np.ones(1)).lower[0]
        return Certificate.of(self.problem, coef, intercept, lower)

    def bounds(self, eta: np.ndarray, free_coef: np.ndarray, strength: np.ndarray) -> Bounds:
        """Bound from the linear predictors (k, n) and unpenalized coefficients of k points.

        ``strength`` (k,) multiplies the penalty if it is a norm, and its radius if it is a ball.
        """
        dual = self._free.orthogonal_duals(eta, free_coef)
        pull = self.data.design.tdot(-dual)
        pull *= self.scale
        if self._signed:
            pull[pull * self.problem.signs < 0] = 0.0
        penalty, penalized = self.problem.penalty, self.problem.penalized
        if not penalized.any():
            cost = floor = np.zeros(strength.size)
        else:
            seen = pull if penalized.all() else pull[:, penalized]
            shrink = 1 / np.maximum(self._each(penalty.dual_norm, seen) / strength, 1.0)[:, None]
            dual *= shrink
            if type(penalty) in (penalties.SortedL1, penalties.L1):
                cost = floor = np.zeros(strength.size)
            else:
                cost = strength * self._each(penalty.conjugate, seen * shrink)
                floor = strength * penalty.conjugate(np.zeros(seen.shape[1]))
        lower = dual @ self.data.offset - self._conjugate(dual) - cost
        return Bounds(np.fmax(lower, self._least_loss - floor), pull)  # u = 0 is a dual point too.

    def _conjugate(self, dual: np.ndarray) -> np.ndarray:
        return self.data.family.conjugate(self.data.response, dual / self.data.weight) @ self.data.weight

    def _each(self, method: Callable, rows: np.ndarray) -> np.ndarray:
        return method(rows) if penalties.is_builtin(self.problem.penalty) else np.array([*map(method, rows)])


class _FreeColumns:
    """The intercept and the unpenalized columns, which a dual point must not pull on."""

    def __init__(self, problem: Problem) -> None:
        self.data, self.free = problem.data, problem.free
        if self.free.size > MAX_FREE_COLUMNS:
            raise ValueError(
                f"{self.free.size:,} unpenalized columns are past the limit of {MAX_FREE_COLUMNS:,}. "
                "Give them a small positive penalty."
            )
        self.spread = self.data.design.spread[self.free]
        self.block = self.data.design.take(self.free, 1 / self.spread, self.data.fit_intercept)[0]
        self.lengths = np.sqrt((self.block**2).sum(axis=0))
        self.signs = self._with_intercept(problem.signs[self.free])

    def orthogonal_duals(self, eta: np.ndarray, free_coef: np.ndarray) -> np.ndarray:
        """The loss's derivative at each point, as it would be after refitting these columns."""
        dual, curvature = self.data.derivatives(eta)
        unsettled = np.full(len(eta), self.free.size > 0)
        if self.data.fit_intercept and not self.free.size:
            with np.errstate(all="ignore"):
                step = dual.sum(axis=1) / curvature.sum(axis=1)
                dual -= step[:, None] * curvature
            unsettled = ~(np.abs(step) < 1e-3) | ~(
                np.abs(dual.sum(axis=1)) <= _ORTHOGONAL * np.abs(dual).sum(axis=1)
            )
        for k in np.flatnonzero(unsettled):
            with np.errstate(over="ignore", invalid="ignore"):  # A wild point gets a weak bound, not a warning.
                dual[k] = self._refit(eta[k], self._with_intercept(free_coef[k] * self.spread))
        return dual

    def _refit(self, eta: np.ndarray, coef: np.ndarray) -> np.ndarray:
        """Newton's method, whose last step is taken on the dual point, where it is exact. Zero on failure."""
        for _ in range(30):
            dual, curvature = self.data.derivatives(eta)
            dual, step, orthogonal = self._project(dual, curvature, coef)
            move = self.block @ step
            if curvature @ move**2 <= 1e-10 * self.data.loss(eta) and np.abs(move).max() < 0.5:
                break
            length = self.data.descend(eta, move)
            if length == 0:
                break
            eta, coef = eta + length * move, coef + length * step
        return dual if orthogonal else np.zeros_like(dual)

    def _project(
        self, dual: np.ndarray, curvature: np.ndarray, coef: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, bool]:
        block, signs = self.block, self.signs
        hessian = weighted_gram(block, curvature)
        unit = 1 / np.sqrt(np.maximum(hessian.diagonal(), 1e-300))
        # A coefficient that rests on its sign constraint may keep pushing against it.
        resting = signs * (dual @ block) > np.abs(coef) * hessian.diagonal()
        step = np.zeros(coef.size)
        for _ in range(coef.size + 1):
            moving = np.flatnonzero(~resting)
            scaled = hessian[np.ix_(moving, moving)] * unit[moving] * unit[moving, None]
            inverse = np.linalg.pinv(scaled, rtol=1e-14, hermitian=True)
            for _ in range(4):  # Refinement recovers what the normal equations lose.
                change = np.zeros(coef.size)
                change[moving] = -unit[moving] * (inverse @ (unit * (dual @ block))[moving])
                dual, step = dual + curvature * (block @ change), step + change
            slope = dual @ block
            released = resting & (signs * slope < 0)
            if not released.any():
                break
            resting &= ~released
        orthogonal = resting | (np.abs(slope) <= _ORTHOGONAL * np.linalg.norm(dual) * self.lengths)
        return dual, step, bool(orthogonal.all())

    def _with_intercept(self, values: np.ndarray) -> np.ndarray:
        return np.concatenate([np.zeros(int(self.data.fit_intercept)), values])
