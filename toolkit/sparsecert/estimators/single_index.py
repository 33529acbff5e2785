"""Liu and Jia's estimator of a single-index model's direction."""

from typing import Any

import numpy as np

from sparsecert.estimators import noise
from sparsecert.estimators.base import BinaryClassifier
from sparsecert.estimators.convex import ConvexModel
from sparsecert.estimators.grid import PATH_POINTS, evenness, strength_grid
from sparsecert.estimators.rows import Rows
from sparsecert.estimators.training import Training
from sparsecert.estimators.walk import Penalized, tune
from sparsecert.model import checks
from sparsecert.model.families import FAMILIES, Binomial, Family
from sparsecert.model.penalties import L1, L1Ball
from sparsecert.model.problem import Problem
from sparsecert.model.solution import Solution
from sparsecert.solvers.api import Solver, attempt, attempt_path

EVEN = 0.1  # Up to this ratio between the columns' scales, one evenly spaced grid of radii serves them all.


class SingleIndexClassifier(BinaryClassifier, ConvexModel):
    """Least squares on labels in {-1, 1}, subject to ``||b||_1 <= radius``.

    On a Gaussian design it recovers the direction of the true coefficients whatever the link. The link stays
    unknown, so there are no probabilities: wrap it in ``CalibratedClassifierCV`` for those.

    Parameters
    ----------
    radius : float, "auto" or "noise"
        Either rule gives ``sqrt(sparsity)`` if that is given, and otherwise the L1 norm of the least-squares
        Lasso with the same rule for its ``alpha``. It is reported as ``radius_``.
    sparsity : float or None
        The true coefficients' effective sparsity, ``(||b||_1 / ||b||_2)²``.

    The rest is as in :class:`SlopeClassifier`.

    Attributes
    ----------
    direction_ : the coefficients at unit length, of shape (d,); zero for an empty model.
    """

    path_parameter = "radius"
    larger_is_sparser = False
    _first_code = -1.0

    def __init__(
        self,
        radius: float | str = "auto",
        sparsity: float | None = None,
        fit_intercept: bool = True,
        standardize: bool = True,
        solver: Solver = "auto",
        tol: float = 1e-6,
        max_iter: int | None = None,
        class_weight: Any = None,
        weighting: str = "auto",
    ) -> None:
        self._keep(locals())

    @property
    def direction_(self) -> np.ndarray:
        return self.coef_[0] / (np.linalg.norm(self.coef_) or 1.0)

    def _encode(self, rows: Rows) -> Rows:
        rows = super()._encode(rows)
        FAMILIES["binomial"].check((rows.response[rows.weights.counts > 0] + 1) / 2, fit_intercept=True)
        return rows

    def _family(self) -> Family:
        return FAMILIES["gaussian"]

    def _unit_problem(self, training: Training) -> Problem:
        return Problem.on(training.data, L1Ball(1.0), self._column_scale(training.data))

    def _unit_lasso(self, training: Training) -> Problem:
        return self._unit_problem(training).with_penalty(L1(training.data.weight.sum()))

    def _by_rule(self, training: Training, rule: str) -> tuple[float, Solution | None]:
        if self.sparsity is not None:
            return float(np.sqrt(checks.number(self.sparsity, "sparsity"))), None
        unit = self._unit_lasso(training)
        tuned = tune(training, Penalized(self._unit_lasso)) if rule == "auto" else None
        if tuned is None:
            per_unit_noise = unit.with_penalty(L1(noise.universal_lam(unit)))
            lasso = noise.noise_level(training, per_unit_noise, Binomial.noise_floor)[1]
        else:
            lasso = attempt(unit.with_penalty(unit.penalty.scaled(tuned)))
        return float(np.abs(lasso.coef) @ unit.penalty_factor), lasso

    def _default_grid(self, training: Training) -> np.ndarray:
        unit = self._unit_lasso(training)
        alphas = strength_grid(unit)
        is_even = evenness(unit) >= EVEN
        # A column on a small scale needs so large a radius that even steps would pass over the other columns.
        radii = np.abs(attempt_path(unit, alphas[-1:] if is_even else alphas[1:]).coefs) @ unit.penalty_factor
        if is_even or not radii.any():
            return (radii[-1] or 1.0) * np.linspace(0, 1, PATH_POINTS + 1)[1:] ** 2
        return np.unique(radii[radii > 0])
