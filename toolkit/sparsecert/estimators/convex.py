"""The fit and the path of an estimator with a convex penalty, on the mean-loss scale."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np

from sparsecert.estimators.base import CertifiedModel
from sparsecert.estimators.clusters import cluster_ranks
from sparsecert.model import checks
from sparsecert.model.data import Data
from sparsecert.model.problem import Problem
from sparsecert.model.solution import Path, Solution
from sparsecert.solvers.api import Solver, attempt, attempt_path

PATH_POINTS = 100


def path_depth(data: Data) -> float:
    """Where a default path ends, as a share of the penalty that empties the model."""
    return 1e-4 if data.weight.sum() > data.X.shape[1] else 1e-3


class ConvexModel(CertifiedModel):
    """An estimator whose penalty is one problem's, scaled by the path's parameter."""

    standardize: bool
    solver: Solver
    tol: float
    max_iter: int | None

    @abstractmethod
    def _unit_problem(self, data: Data) -> Problem:
        """The problem when the path's parameter is 1."""

    @abstractmethod
    def _auto(self, unit: Problem) -> tuple[float, Solution | None]:
        """The parameter's default value and, if finding it left one, a solution to start from."""

    @abstractmethod
    def _grid(self, unit: Problem) -> np.ndarray:
        """The default grid."""

    def _finish(self, problem: Problem, coef: np.ndarray, intercept: float) -> tuple[np.ndarray, float]:
        """What to predict with, given the certified point."""
        return coef, intercept

    def _column_scale(self, data: Data) -> np.ndarray:
        """Standardizing a column is the same as multiplying its penalty by its standard deviation."""
        return data.design.sd if checks.flag(self.standardize, "standardize") else np.ones(data.X.shape[1])

    def _state(self, data: Data) -> tuple[Problem, Solution | None]:
        unit, name = self._unit_problem(data), self.path_parameter
        given = getattr(self, name)
        value, start = self._auto(unit) if checks.is_auto(given) else (checks.number(given, name), None)
        setattr(self, f"{name}_", value)
        return unit.with_penalty(unit.penalty.scaled(value)), start

    def _problem(self, data: Data) -> Problem:
        return self._state(data)[0]

    def _solve(self, data: Data, start: Solution | None) -> Solution:
        problem, found = self._state(data)
        # A user who names a solver or limits it wants to see that solver's own work, from a cold start.
        start = (start or found) if self.solver == "auto" and self.max_iter is None else None
        solution = attempt(problem, self.solver, self.tol, self.max_iter, start)
        self._cluster_ranks = cluster_ranks(problem, solution.coef)
        coef, intercept = self._finish(problem, solution.coef, solution.intercept)
        objective, lower_bound = np.array([solution.objective, solution.lower_bound]) / data.weight.sum()
        return replace(solution, coef=coef, intercept=intercept, objective=objective, lower_bound=lower_bound)

    def _default_grid(self, data: Data) -> np.ndarray:
        return self._grid(self._unit_problem(data))

    def _path(self, data: Data, grid: np.ndarray | None) -> Path:
        unit = self._unit_problem(data)
        grid = self._grid(unit) if grid is None else grid
        path = attempt_path(unit, grid, self.solver, tol=self.tol, max_iter=self.max_iter)
        if getattr(self, "relax", 0):
            for k, value in enumerate(grid):
                problem = unit.with_penalty(unit.penalty.scaled(value))
                path.coefs[k], path.intercepts[k] = self._finish(problem, path.coefs[k], path.intercepts[k])
        n = data.weight.sum()
        return replace(path, objectives=path.objectives / n, lower_bounds=path.lower_bounds / n)

    def _clusters(self) -> np.ndarray:
        return self._cluster_ranks
