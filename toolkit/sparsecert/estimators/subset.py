"""Exact complexity-penalized selection, and its greedy version."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from sparsecert.estimators import noise
from sparsecert.estimators.base import CertifiedModel, LogisticClassifier, Regressor
from sparsecert.estimators.clusters import cluster_ranks
from sparsecert.model import checks
from sparsecert.model.complexity import Complexity, size_penalties
from sparsecert.model.data import Data
from sparsecert.model.dependence import rank
from sparsecert.model.families import Family
from sparsecert.model.penalties import SortedL1
from sparsecert.model.problem import Problem
from sparsecert.model.separation import separates
from sparsecert.model.sequences import lam_sequence
from sparsecert.model.solution import Path, Solution
from sparsecert.solvers.api import Solver, attempt, attempt_path
from sparsecert.solvers.selection.search import maximum_likelihood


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

    def _dispersion(self, data: Data, full_fit: Callable[[], np.ndarray | None]) -> float:
        """What the loss and the ridge are divided by."""
        return 1.0

    def _problem(self, data: Data, c: float | None = None) -> Problem:
        if self.method not in ("exact", "forward"):
            raise ValueError(f"method must be 'exact' or 'forward', not {self.method!r}.")
        if self.method == "forward" and self.solver != "auto":
            raise ValueError(
                f"method='forward' is a solver itself, so solver must be 'auto', not {self.solver!r}."
            )
        n, d = data.weight.sum(), data.X.shape[1]
        default_c = 2.0 if self.method == "exact" and n >= d else 1.25
        self.c_ = default_c if checks.is_auto(self.c) else checks.number(self.c, "c")
        pen = size_penalties(
            self.criterion, n, d, c=self.c_ if c is None else c, gamma=self.gamma,
            rank=rank(data) if self.criterion == "fixed_design" else None,
        )  # fmt: skip
        if self.max_size is not None:
            pen[checks.count(self.max_size, "max_size") + 1 :] = np.inf
        include = self._included_columns(d)

        if not data.family.is_built_in:
            raise ValueError(f"Selection supports the built-in families only, not {data.family!r}.")
        full_fit = cache(lambda: maximum_likelihood(data) if d < n - 1 else None)
        if checks.is_auto(self.ridge):
            self.ridge_ = 0.0 if d < n - 1 and _has_mle(data, full_fit) else 1.0
        else:
            self.ridge_ = checks.number(self.ridge, "ridge")
        dispersion = self._dispersion(data, full_fit)
        penalty = Complexity(pen, self.ridge_ / dispersion, include)
        return Problem.on(data if dispersion == 1 else data.reweighted(1 / dispersion), penalty, data.design.sd)

    def _included_columns(self, d: int) -> np.ndarray:
        """``include`` as indices, from indices, names or a mask."""
        include = np.atleast_1d([] if self.include is None else self.include)
        if include.dtype == bool:
            return np.flatnonzero(checks.vector(include, "include", d))
        if include.dtype.kind not in "OUT":
            return include
        names = list(self._feature_names())
        if unknown := [name for name in include.tolist() if name not in names]:
            raise ValueError(f"include names the column {unknown[0]!r}, which X does not have.")
        return np.array([names.index(name) for name in include], dtype=int)

    def _solver(self) -> Solver:
        return "forward" if self.method == "forward" else self.solver

    def _solve(self, data: Data, start: Solution | None) -> Solution:
        return attempt(
            self._problem(data),
            self._solver(),
            max_iter=self.max_iter,
            start=start,
            time_limit=self.time_limit,
            progress=self.progress,
        )

    def _default_grid(self, data: Data) -> np.ndarray:
        return np.linspace(3, 1, 9)

    def _path(self, data: Data, grid: np.ndarray | None) -> Path:
        if self.criterion not in ("minimax", "fixed_design"):
            raise ValueError(f"A path runs along c, which the criterion {self.criterion!r} does not have.")
        grid = self._default_grid(data) if grid is None else grid
        return attempt_path(
            self._problem(data, c=1.0), grid, self._solver(), max_iter=self.max_iter, time_limit=self.time_limit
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
    ) -> None:
        self._keep(locals())


class SubsetRegressor(Regressor, SubsetModel):
    """Exact selection for a "gaussian" or "poisson" response. The rest is as in :class:`SubsetClassifier`.

    The loss and the ridge are divided by ``sigma²``, which is fixed before the search and reported as
    ``sigma_``. For a Gaussian response, "auto" is the residual standard deviation: of the full model if n is
    well above d, and else of a Slope fit. For counts it is 1, unless they are clearly overdispersed.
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
    ) -> None:
        self._keep(locals())

    def _dispersion(self, data: Data, full_fit: Callable[[], np.ndarray | None]) -> float:
        self.sigma_ = (
            _auto_sigma(data, full_fit) if checks.is_auto(self.sigma) else checks.number(self.sigma, "sigma")
        )
        if self.sigma_ == 0:
            raise ValueError("sigma must be positive.")
        return self.sigma_**2


def _has_mle(data: Data, full_fit: Callable[[], np.ndarray | None]) -> bool:
    """Whether the full model's MLE is known to exist. One too large to fit is not."""
    if not data.family.escape(data.response).any():
        return True
    return full_fit() is not None and not separates(data, np.arange(data.X.shape[1]), eta=full_fit())


def _auto_sigma(data: Data, full_fit: Callable[[], np.ndarray | None]) -> float:
    n, d = data.weight.sum(), data.X.shape[1]
    eta = full_fit() if n >= 1.5 * d + 5 else None
    if eta is not None:
        freedom = n - rank(data) - data.fit_intercept
    else:
        slope = Problem.on(data, SortedL1(lam_sequence("minimax", d)), data.design.sd)
        slope = slope.with_penalty(slope.penalty.scaled(noise.universal_lam(slope, weight=1.0)))
        level, fit = noise.noise_level(slope)
        if data.family.is_least_squares:
            return level
        eta = data.predictor(fit.coef, fit.intercept)
        freedom = max(n - cluster_ranks(slope, fit.coef).max() - data.fit_intercept, 1)

    residual, variance = data.family.derivatives(data.response, eta)
    pearson = data.weight @ (residual**2 / np.maximum(variance, 1e-300))
    dispersion = data.family.dispersion(pearson, freedom)
    if data.family.is_least_squares:
        null_variance = noise.residual_squares(data, data.null_predictor) / n
        dispersion = max(dispersion, data.family.noise_floor**2 * null_variance)
    return float(np.sqrt(dispersion)) or 1.0
