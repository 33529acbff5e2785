"""Exact complexity-penalized selection, and its greedy version."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sparsecert.estimators.base import CertifiedModel, LogisticClassifier, Regressor
from sparsecert.estimators.full_model import FullModel, auto_sigma
from sparsecert.estimators.training import Training
from sparsecert.model import checks
from sparsecert.model.columns import positions
from sparsecert.model.complexity import Complexity, size_penalties
from sparsecert.model.dependence import rank
from sparsecert.model.families import Family
from sparsecert.model.problem import Problem
from sparsecert.model.solution import Path, Solution
from sparsecert.solvers.api import Solver, attempt, attempt_path


class SubsetModel(CertifiedModel):
    """The summed loss, plus ``Pen(k)``, plus ``ridge / 2 * ||b||²`` on standardized columns."""

    path_parameter = "c"
    has_open_grid = False
    criterion: str | Callable[[int], float]
    c: float | str
    gamma: float
    method: str
    max_size: int | None
    ridge: float | str
    include: ArrayLike | None
    solver: Solver
    time_limit: float | None
    max_iter: int | None
    progress: bool

    def _dispersion(self, training: Training, full: FullModel) -> float:
        """What the loss and the ridge are divided by."""
        return 1.0

    def _problem(self, training: Training, c: float | None = None) -> Problem:
        if self.method not in ("exact", "forward"):
            raise ValueError(f"method must be 'exact' or 'forward', not {self.method!r}.")
        if self.method == "forward" and self.solver != "auto":
            raise ValueError(
                f"method='forward' is a solver itself, so solver must be 'auto', not {self.solver!r}."
            )
        data, n, d = training.data, training.n, self.n_features_in_
        default_c = 2.0 if self.method == "exact" and n >= d else 1.25
        self.c_ = default_c if checks.is_auto(self.c) else checks.number(self.c, "c")
        pen = size_penalties(
            self.criterion, n, d, c=self.c_ if c is None else c, gamma=self.gamma,
            rank=rank(data) if self.criterion == "fixed_design" else None,
        )  # fmt: skip
        if self.max_size is not None:
            pen[checks.count(self.max_size, "max_size") + 1 :] = np.inf
        include = self._included_columns(training)

        if not data.family.is_built_in:
            raise ValueError(f"Selection supports the built-in families only, not {data.family!r}.")
        full = FullModel(data)
        if checks.is_auto(self.ridge):
            self.ridge_ = 0.0 if full.exists else 1.0
        else:
            self.ridge_ = checks.number(self.ridge, "ridge")
        dispersion = self._dispersion(training, full)
        penalty = Complexity(pen, self.ridge_ / dispersion, include)
        return Problem.on(data if dispersion == 1 else data.reweighted(1 / dispersion), penalty, data.design.sd)

    def _included_columns(self, training: Training) -> np.ndarray:
        """``include`` as indices, from indices, names or a mask."""
        include = np.atleast_1d([] if self.include is None else self.include)
        if include.dtype == bool:
            return np.flatnonzero(checks.vector(include, "include", self.n_features_in_))
        if include.dtype.kind not in "OUT":
            return include
        return positions(dict.fromkeys(include.tolist()), "include", training.data.names, self.n_features_in_)

    def _solver(self) -> Solver:
        return "forward" if self.method == "forward" else self.solver

    def _solve(self, training: Training, start: Solution | None) -> Solution:
        return attempt(
            self._problem(training),
            self._solver(),
            max_iter=self.max_iter,
            start=start,
            time_limit=self.time_limit,
            progress=self.progress,
        )

    def _default_grid(self, training: Training) -> np.ndarray:
        return np.linspace(3, 1, 9)

    def _path(self, training: Training, grid: np.ndarray) -> Path:
        if self.criterion not in ("minimax", "fixed_design"):
            raise ValueError(f"A path runs along c, which the criterion {self.criterion!r} does not have.")
        return attempt_path(
            self._problem(training, c=1.0),
            grid,
            self._solver(),
            max_iter=self.max_iter,
            time_limit=self.time_limit,
        )


class SubsetClassifier(LogisticClassifier, SubsetModel):
    """The subset that minimizes the negative log-likelihood plus a penalty on its size, with proof.

    Parameters
    ----------
    criterion : "minimax", "fixed_design", "aic", "bic", "ric", "ebic", or a function of k
        The penalty on k columns; see :func:`size_penalties`.
    c : float or "auto"
        The constant of "minimax" and "fixed_design". "auto" is 2 for exact search with n >= d, else 1.25.
    gamma : float
        The constant of "ebic".
    method : "exact" or "forward"
        Branch and bound, or the paper's forward selection, which proves nothing and warns of that.
    max_size : int or None
        The most columns that a model may hold.
    ridge : float or "auto"
        "auto" is 0 if d < n - 1 and the full model's MLE exists, and otherwise 1, so that no separating
        model wins with huge coefficients. It is reported as ``ridge_``.
    include : indices, names or a mask
        Columns that every model holds. They count in k.
    solver : "auto", "highs", "enumeration", or a callable
        See :func:`solve`.
    time_limit : float or None
        Seconds to search. None is a fixed amount of work, about 30 s, so that results repeat.
    max_iter : int or None
        A limit on the nodes of the search, in place of the fixed amount of work.
    fit_intercept : bool
        Whether to fit an intercept. It is not counted in k.
    progress : bool
        Whether to show a progress bar.
    class_weight, weighting : as in :class:`SlopeClassifier`
    """

    def __init__(
        self,
        criterion: str | Callable[[int], float] = "minimax",
        c: float | str = "auto",
        gamma: float = 1.0,
        method: str = "exact",
        max_size: int | None = None,
        ridge: float | str = "auto",
        include: ArrayLike | None = None,
        solver: Solver = "auto",
        time_limit: float | None = None,
        max_iter: int | None = None,
        fit_intercept: bool = True,
        progress: bool = False,
        class_weight: Any = None,
        weighting: str = "auto",
    ) -> None:
        self._keep(locals())


class SubsetRegressor(Regressor, SubsetModel):
    """Exact selection for a "gaussian", "poisson" or "binomial" response, the last as proportions and trials.

    The loss and the ridge are divided by ``sigma²``, which is fixed before the search and reported as
    ``sigma_``. For a Gaussian response, "auto" is the residual standard deviation: of the full model if n is
    well above d, and else of a sparse fit. For counts and proportions it is 1, unless they are clearly
    overdispersed. The rest is as in :class:`SubsetClassifier`.
    """

    def __init__(
        self,
        family: str | Family = "gaussian",
        sigma: float | str = "auto",
        criterion: str | Callable[[int], float] = "minimax",
        c: float | str = "auto",
        gamma: float = 1.0,
        method: str = "exact",
        max_size: int | None = None,
        ridge: float | str = "auto",
        include: ArrayLike | None = None,
        solver: Solver = "auto",
        time_limit: float | None = None,
        max_iter: int | None = None,
        fit_intercept: bool = True,
        progress: bool = False,
        weighting: str = "auto",
    ) -> None:
        self._keep(locals())

    def _dispersion(self, training: Training, full: FullModel) -> float:
        self.sigma_ = (
            auto_sigma(training, full) if checks.is_auto(self.sigma) else checks.number(self.sigma, "sigma")
        )
        if self.sigma_ == 0:
            raise ValueError("sigma must be positive.")
        return self.sigma_**2
