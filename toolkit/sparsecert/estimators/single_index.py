"""Liu and Jia's estimator of a single-index model's direction."""

import numpy as np

from sparsecert.estimators import noise
from sparsecert.estimators.base import BinaryClassifier
from sparsecert.estimators.convex import PATH_POINTS, ConvexModel, path_depth
from sparsecert.model import checks
from sparsecert.model.data import Data
from sparsecert.model.families import FAMILIES, Binomial, Family
from sparsecert.model.penalties import L1, L1Ball
from sparsecert.model.problem import Problem
from sparsecert.model.solution import Solution
from sparsecert.solvers.api import Solver, attempt, zeroing_strength


class SingleIndexClassifier(BinaryClassifier, ConvexModel):
    """Least squares on labels in {-1, 1}, subject to ``||b||_1 <= radius``.

    On a Gaussian design it recovers the direction of the true coefficients whatever the link. The link stays
    unknown, so there are no probabilities: wrap it in ``CalibratedClassifierCV`` for those.

    Parameters
    ----------
    radius : float or "auto"
        "auto" is ``sqrt(sparsity)`` if that is given, and otherwise the L1 norm of the least-squares Lasso at
        its own default penalty. It is reported as ``radius_``.
    sparsity : float or None
        The true coefficients' effective sparsity, ``(||b||_1 / ||b||_2)²``.

    The rest is as in :class:`SlopeClassifier`.

    Attributes
    ----------
    direction_ : the coefficients at unit length, of shape (d,); zero for an empty model.
    """

    path_parameter = "radius"
    larger_is_sparser = False

    def __init__(
        self,
        radius: float | str = "auto",
        sparsity: float | None = None,
        fit_intercept: bool = True,
        standardize: bool = True,
        solver: Solver = "auto",
        tol: float = 1e-6,
        max_iter: int | None = None,
    ) -> None:
        self._keep(locals())

    @property
    def direction_(self) -> np.ndarray:
        return self.coef_[0] / (np.linalg.norm(self.coef_) or 1.0)

    def _response(self, y: np.ndarray) -> np.ndarray:
        return np.where(y == self.classes_[1], 1.0, -1.0)

    def _family(self) -> Family:
        return FAMILIES["gaussian"]

    def _unit_problem(self, data: Data) -> Problem:
        FAMILIES["binomial"].check((data.y[data.sample_weight > 0] + 1) / 2, fit_intercept=True)
        return Problem.on(data, L1Ball(1.0), self._column_scale(data))

    def _auto(self, unit: Problem) -> tuple[float, Solution | None]:
        if self.sparsity is not None:
            return float(np.sqrt(checks.number(self.sparsity, "sparsity"))), None
        lasso = noise.noise_level(unit.with_penalty(L1(noise.universal_lam(unit))), Binomial.noise_floor)[1]
        return float(np.abs(lasso.coef) @ unit.penalty_factor), lasso

    def _grid(self, unit: Problem) -> np.ndarray:
        lam = (zeroing_strength(unit.with_penalty(L1(1.0))) or 1.0) * path_depth(unit.data)
        loosest = np.abs(attempt(unit.with_penalty(L1(lam)), "auto", 1e-6, None).coef) @ unit.penalty_factor
        return (loosest or 1.0) * np.linspace(0, 1, PATH_POINTS + 1)[1:] ** 2
