"""Slope and the Lasso, for classification and regression."""

from abc import abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from sparsecert.estimators import clusters, noise
from sparsecert.estimators.base import LogisticClassifier, Regressor
from sparsecert.estimators.convex import PATH_POINTS, ConvexModel, path_depth
from sparsecert.model import checks
from sparsecert.model.data import Data
from sparsecert.model.families import Family
from sparsecert.model.penalties import L1, SortedL1
from sparsecert.model.problem import Problem, column_factors
from sparsecert.model.sequences import lam_sequence
from sparsecert.model.solution import Solution
from sparsecert.solvers.api import Solver, zeroing_strength


class PenalizedModel(ConvexModel):
    """Mean loss plus ``alpha`` times a norm."""

    path_parameter = "alpha"
    penalty_factor: ArrayLike | None
    signs: ArrayLike | None
    relax: float

    @abstractmethod
    def _norm(self, d: int, n: float) -> SortedL1 | L1:
        """The norm on ``d`` penalized columns, for ``n`` rows."""

    def _is_in_noise_units(self) -> bool:
        """Whether the norm's weights are meant to be multiplied by the noise level over ``sqrt(n)``."""
        return False

    def _unit_problem(self, data: Data) -> Problem:
        checks.number(self.relax, "relax", maximum=1)
        factor, n = column_factors(self.penalty_factor, data.X.shape[1]), data.weight.sum()
        norm = self._norm(int(np.count_nonzero(factor)) or factor.size, n)
        return Problem.on(data, norm.scaled(n), factor * self._column_scale(data), self.signs)

    def _auto(self, unit: Problem) -> tuple[float, Solution | None]:
        data, largest = unit.data, unit.penalty.value(np.ones(1))
        weight = largest / data.weight.sum() if self._is_in_noise_units() else None
        per_unit_noise = noise.universal_lam(unit, self._column_scale(data), weight) / (largest or 1.0)
        level, solution = noise.noise_level(unit.with_penalty(unit.penalty.scaled(per_unit_noise)))
        return float(level * per_unit_noise), solution

    def _grid(self, unit: Problem) -> np.ndarray:
        return (zeroing_strength(unit) or 1.0) * np.geomspace(1, path_depth(unit.data), PATH_POINTS)

    def _finish(self, problem: Problem, coef: np.ndarray, intercept: float) -> tuple[np.ndarray, float]:
        return clusters.relax(problem, coef, intercept, self.relax, self.tol)


class SlopeModel(PenalizedModel):
    """The sorted-L1 norm with a named or given sequence of weights."""

    lam: str | ArrayLike
    q: float

    def _norm(self, d: int, n: float) -> SortedL1:
        return SortedL1(lam_sequence(self.lam, d, q=self.q, n=n) if isinstance(self.lam, str) else self.lam)

    def _is_in_noise_units(self) -> bool:
        return isinstance(self.lam, str) and self.lam != "oscar"


class LassoModel(PenalizedModel):
    """The L1 norm."""

    def _norm(self, d: int, n: float) -> L1:
        return L1(1.0)


class SlopeClassifier(LogisticClassifier, SlopeModel):
    """Logistic Slope: minimize the mean log loss plus ``alpha * sum_j lam_j |b|_(j)``.

    Parameters
    ----------
    alpha : float or "auto"
        "auto" is the estimated noise level over ``sqrt(n)``, reported as ``alpha_``. It aims at prediction.
    lam : "minimax", "bh", "gaussian", "oscar", or an array
        The weights; see :func:`lam_sequence`. An array is used as given.
    q : float
        The parameter of the "bh", "gaussian" and "oscar" weights.
    fit_intercept : bool
        Whether to fit an unpenalized intercept.
    standardize : bool
        Whether to penalize the coefficients of unit-variance columns. ``coef_`` is in the user's units.
    penalty_factor : array of shape (d,) or None
        Multiplies each coefficient inside the norm. Zero leaves a column unpenalized.
    signs : array of shape (d,) or None
        +1 or -1 restricts a coefficient's sign, and 0 leaves it free.
    relax : float from 0 to 1
        The share of an unpenalized refit on the chosen pattern. The certificate describes the penalized fit.
    solver : "auto", "fista", "clarabel", "ecos", "scs", or a callable
        See :func:`solve`.
    tol : float
        The relative gap that counts as optimal.
    max_iter : int or None
        A limit on the solver's iterations; None leaves it to the solver.
    """

    def __init__(
        self,
        alpha: float | str = "auto",
        lam: str | ArrayLike = "minimax",
        q: float = 0.1,
        fit_intercept: bool = True,
        standardize: bool = True,
        penalty_factor: ArrayLike | None = None,
        signs: ArrayLike | None = None,
        relax: float = 0.0,
        solver: Solver = "auto",
        tol: float = 1e-6,
        max_iter: int | None = None,
    ) -> None:
        self._keep(locals())


class SlopeRegressor(Regressor, SlopeModel):
    """GLM Slope: minimize the mean half-deviance plus ``alpha * sum_j lam_j |b|_(j)``.

    ``family`` is "gaussian", "poisson" or a :class:`Family`. The rest is as in :class:`SlopeClassifier`.
    """

    def __init__(
        self,
        family: str | Family = "gaussian",
        alpha: float | str = "auto",
        lam: str | ArrayLike = "minimax",
        q: float = 0.1,
        fit_intercept: bool = True,
        standardize: bool = True,
        penalty_factor: ArrayLike | None = None,
        signs: ArrayLike | None = None,
        relax: float = 0.0,
        solver: Solver = "auto",
        tol: float = 1e-6,
        max_iter: int | None = None,
    ) -> None:
        self._keep(locals())


class LassoClassifier(LogisticClassifier, LassoModel):
    """The logistic Lasso: minimize the mean log loss plus ``alpha * ||b||_1``.

    ``alpha="auto"`` is the noise level times ``sqrt(ln(2d) / n)``. The rest is as in :class:`SlopeClassifier`.
    """

    def __init__(
        self,
        alpha: float | str = "auto",
        fit_intercept: bool = True,
        standardize: bool = True,
        penalty_factor: ArrayLike | None = None,
        signs: ArrayLike | None = None,
        relax: float = 0.0,
        solver: Solver = "auto",
        tol: float = 1e-6,
        max_iter: int | None = None,
    ) -> None:
        self._keep(locals())


class LassoRegressor(Regressor, LassoModel):
    """The GLM Lasso: minimize the mean half-deviance plus ``alpha * ||b||_1``.

    ``family`` is "gaussian", "poisson" or a :class:`Family`. The rest is as in :class:`LassoClassifier`.
    """

    def __init__(
        self,
        family: str | Family = "gaussian",
        alpha: float | str = "auto",
        fit_intercept: bool = True,
        standardize: bool = True,
        penalty_factor: ArrayLike | None = None,
        signs: ArrayLike | None = None,
        relax: float = 0.0,
        solver: Solver = "auto",
        tol: float = 1e-6,
        max_iter: int | None = None,
    ) -> None:
        self._keep(locals())
