"""Slope and the Lasso, for classification and regression."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sparsecert.estimators import clusters, noise
from sparsecert.estimators.base import LogisticClassifier, Regressor
from sparsecert.estimators.convex import ConvexModel
from sparsecert.estimators.grid import strength_grid
from sparsecert.estimators.training import Training
from sparsecert.estimators.walk import Penalized, tune
from sparsecert.model import checks
from sparsecert.model.families import Family
from sparsecert.model.penalties import L1, SortedL1
from sparsecert.model.problem import Problem, column_factors
from sparsecert.model.sequences import lam_sequence
from sparsecert.model.solution import Path, Solution
from sparsecert.solvers.api import Solver, warn_unless_optimal

MAX_TRIAL_CLUSTERS = 500


class PenalizedModel(ConvexModel):
    """Mean loss plus ``alpha`` times a norm."""

    path_parameter = "alpha"
    penalty_factor: Any
    signs: Any
    relax: float

    @abstractmethod
    def _norm(self, d: int, training: Training) -> SortedL1 | L1:
        """The norm on ``d`` penalized columns."""

    def _is_in_noise_units(self) -> bool:
        """Whether the norm's weights are meant to be multiplied by the noise level over ``sqrt(n)``."""
        return False

    def _is_for_selection(self) -> bool:
        """Whether the weights control false discoveries, which tuning for prediction would undo."""
        return False

    def _unit_problem(self, training: Training) -> Problem:
        checks.number(self.relax, "relax", maximum=1)
        data = training.data
        factor = column_factors(self.penalty_factor, data)
        norm = self._norm(int(np.count_nonzero(factor)) or factor.size, training)
        return Problem.on(data, norm.scaled(data.weight.sum()), factor * self._column_scale(data), self.signs)

    def _by_rule(self, training: Training, rule: str) -> tuple[float, Solution | None]:
        is_tuned = rule == "auto" and not self._is_for_selection()
        if is_tuned and (tuned := tune(training, Penalized(self._unit_problem, self._finish_trials))):
            return tuned, None
        unit = self._unit_problem(training)
        largest = unit.penalty.value(np.ones(1))
        weight = largest / training.n if self._is_in_noise_units() else None
        per_unit_noise = noise.universal_lam(unit, self._column_scale(training.data), weight) / (largest or 1.0)
        level, solution = noise.noise_level(training, unit.with_penalty(unit.penalty.scaled(per_unit_noise)))
        if is_tuned and unit.family.is_for_counts:  # Rows too few to hold out say less than the family does.
            level = min(level, np.sqrt(np.average(unit.data.response, weights=unit.data.weight)) or level)
        return float(level * per_unit_noise), solution

    def _default_grid(self, training: Training) -> np.ndarray:
        return strength_grid(self._unit_problem(training))

    def _finish(self, problem: Problem, solution: Solution) -> Solution:
        if not self.relax:
            return solution
        relaxed = clusters.relax(problem, solution, self.relax, self.tol)
        warn_unless_optimal(relaxed.refits)
        return replace(solution, coef=relaxed.coef, intercept=relaxed.intercept)

    def _finish_path(self, unit: Problem, path: Path) -> Path:
        if self.relax:
            warn_unless_optimal(self._relax_points(unit, path, range(len(path))), len(path))
        return path

    def _finish_trials(self, unit: Problem, path: Path) -> Path:
        """The same for the default rule's trials, which give up on a refit that would take long."""
        if self.relax:
            sizes = np.array([clusters.cluster_ranks(unit, coef).max() for coef in path.coefs])
            self._relax_points(unit, path, np.flatnonzero(sizes <= MAX_TRIAL_CLUSTERS).tolist())
            path.intercepts[sizes > MAX_TRIAL_CLUSTERS] = np.nan
        return path

    def _relax_points(self, unit: Problem, path: Path, points: Iterable[int]) -> list[Solution]:
        """Relax some points in place. Returns the refits."""
        refits = []
        for k in points:
            problem = unit.with_penalty(unit.penalty.scaled(path.grid[k]))
            relaxed = clusters.relax(problem, path[k], self.relax, self.tol)
            path.coefs[k], path.intercepts[k] = relaxed.coef, relaxed.intercept
            refits += relaxed.refits
        return refits


class SlopeModel(PenalizedModel):
    """The sorted-L1 norm with a named or given sequence of weights."""

    lam: str | ArrayLike
    q: float

    def _norm(self, d: int, training: Training) -> SortedL1:
        if not isinstance(self.lam, str):
            return SortedL1(self.lam)
        return SortedL1(lam_sequence(self.lam, d, q=self.q, n=training.n if self.lam == "gaussian" else None))

    def _is_in_noise_units(self) -> bool:
        return isinstance(self.lam, str) and self.lam != "oscar"

    def _is_for_selection(self) -> bool:
        return isinstance(self.lam, str) and self.lam in ("bh", "gaussian")


class LassoModel(PenalizedModel):
    """The L1 norm."""

    def _norm(self, d: int, training: Training) -> L1:
        return L1(1.0)


class SlopeClassifier(LogisticClassifier, SlopeModel):
    """Logistic Slope: minimize the mean log loss plus ``alpha * sum_j lam_j |b|_(j)``.

    Parameters
    ----------
    alpha : float, "auto" or "noise"
        "auto" has the least held-out deviance on a short cross-validated path. "noise" is the estimated noise
        level over ``sqrt(n)``, with no tuning; it is what "auto" means for the "bh" and "gaussian" weights.
        The value is reported as ``alpha_``.
    lam : "minimax", "bh", "gaussian", "oscar", or an array
        The weights; see :func:`lam_sequence`. An array is used as given.
    q : float
        The parameter of the "bh", "gaussian" and "oscar" weights.
    fit_intercept : bool
        Whether to fit an unpenalized intercept.
    standardize : bool
        Whether to penalize the coefficients of unit-variance columns. ``coef_`` is in the user's units.
    penalty_factor : array of shape (d,), dict or Series by column name, or None
        Multiplies each coefficient inside the norm. Zero leaves a column unpenalized.
    signs : array of shape (d,), dict or Series by column name, or None
        +1 or -1 restricts a coefficient's sign, and 0 leaves it free.
    relax : float from 0 to 1
        The share of an unpenalized refit on the chosen pattern. The certificate describes the penalized fit.
    solver : "auto", "fista", "clarabel", "ecos", "scs", or a callable
        See :func:`solve`.
    tol : float
        The relative gap that counts as optimal.
    max_iter : int or None
        A limit on the solver's iterations; None leaves it to the solver.
    class_weight : None, "balanced", or a dict by label
        Multiplies the rows' weights, as in scikit-learn. It is always relative.
    weighting : "auto", "counts" or "relative"
        Whether ``sample_weight`` counts identical rows, or has a unit that never matters. "auto" takes
        fractions as relative and small whole numbers as counts, and asks about large ones where it matters.
    """

    def __init__(
        self,
        alpha: float | str = "auto",
        lam: str | ArrayLike = "minimax",
        q: float = 0.1,
        fit_intercept: bool = True,
        standardize: bool = True,
        penalty_factor: Any = None,
        signs: Any = None,
        relax: float = 0.0,
        solver: Solver = "auto",
        tol: float = 1e-6,
        max_iter: int | None = None,
        class_weight: Any = None,
        weighting: str = "auto",
    ) -> None:
        self._keep(locals())


class SlopeRegressor(Regressor, SlopeModel):
    """GLM Slope: minimize the mean half-deviance plus ``alpha * sum_j lam_j |b|_(j)``.

    ``family`` is "gaussian", "poisson", "binomial" or a :class:`Family`. For "binomial", ``y`` is a proportion
    and ``sample_weight`` its number of trials. The rest is as in :class:`SlopeClassifier`.
    """

    def __init__(
        self,
        family: str | Family = "gaussian",
        alpha: float | str = "auto",
        lam: str | ArrayLike = "minimax",
        q: float = 0.1,
        fit_intercept: bool = True,
        standardize: bool = True,
        penalty_factor: Any = None,
        signs: Any = None,
        relax: float = 0.0,
        solver: Solver = "auto",
        tol: float = 1e-6,
        max_iter: int | None = None,
        weighting: str = "auto",
    ) -> None:
        self._keep(locals())


class LassoClassifier(LogisticClassifier, LassoModel):
    """The logistic Lasso: minimize the mean log loss plus ``alpha * ||b||_1``.

    ``alpha="noise"`` is the noise level times ``sqrt(ln(2d) / n)``. The rest is as in :class:`SlopeClassifier`.
    """

    def __init__(
        self,
        alpha: float | str = "auto",
        fit_intercept: bool = True,
        standardize: bool = True,
        penalty_factor: Any = None,
        signs: Any = None,
        relax: float = 0.0,
        solver: Solver = "auto",
        tol: float = 1e-6,
        max_iter: int | None = None,
        class_weight: Any = None,
        weighting: str = "auto",
    ) -> None:
        self._keep(locals())


class LassoRegressor(Regressor, LassoModel):
    """The GLM Lasso: minimize the mean half-deviance plus ``alpha * ||b||_1``.

    ``family`` is "gaussian", "poisson", "binomial" or a :class:`Family`. For "binomial", ``y`` is a proportion
    and ``sample_weight`` its number of trials. The rest is as in :class:`LassoClassifier`.
    """

    def __init__(
        self,
        family: str | Family = "gaussian",
        alpha: float | str = "auto",
        fit_intercept: bool = True,
        standardize: bool = True,
        penalty_factor: Any = None,
        signs: Any = None,
        relax: float = 0.0,
        solver: Solver = "auto",
        tol: float = 1e-6,
        max_iter: int | None = None,
        weighting: str = "auto",
    ) -> None:
        self._keep(locals())
