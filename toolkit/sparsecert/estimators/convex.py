"""The fit and the path of an estimator with a convex penalty, on the mean-loss scale."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np

from sparsecert.estimators.base import CertifiedModel
from sparsecert.estimators.clusters import cluster_ranks
from sparsecert.estimators.training import Training
from sparsecert.model import checks
from sparsecert.model.data import Data
from sparsecert.model.problem import Problem
from sparsecert.model.solution import Path, Solution
from sparsecert.solvers.api import Solver, attempt, attempt_path

RULES = ("auto", "noise")


class ConvexModel(CertifiedModel):
    """An estimator whose penalty is one problem's, scaled by the path's parameter."""

    standardize: bool
    solver: Solver
    tol: float
    max_iter: int | None

    @abstractmethod
    def _unit_problem(self, training: Training) -> Problem:
        """The problem when the path's parameter is 1."""

    @abstractmethod
    def _by_rule(self, training: Training, rule: str) -> tuple[float, Solution | None]:
        """The parameter's value under one of ``RULES``, and a solution to start from if that left one."""

    def _finish(self, problem: Problem, solution: Solution) -> Solution:
        """What to predict with, given the certified point."""
        return solution

    def _finish_path(self, unit: Problem, path: Path) -> Path:
        """The same for each point of a path."""
        return path

    def _column_scale(self, data: Data) -> np.ndarray:
        """Standardizing a column is the same as multiplying its penalty by its standard deviation."""
        return data.design.sd if checks.flag(self.standardize, "standardize") else np.ones(data.design.shape[1])

    def _state(self, training: Training) -> tuple[Problem, Solution | None]:
        unit, name = self._unit_problem(training), self.path_parameter
        given = getattr(self, name)
        if isinstance(given, str) and given not in RULES:
            raise ValueError(f"{name} must be a number, 'auto' or 'noise', not {given!r}.")
        value, start = (
            self._by_rule(training, given) if isinstance(given, str) else (checks.number(given, name), None)
        )
        setattr(self, f"{name}_", value)
        return unit.with_penalty(unit.penalty.scaled(value)), start

    def _problem(self, training: Training) -> Problem:
        return self._state(training)[0]

    def _solve(self, training: Training, start: Solution | None) -> Solution:
        problem, found = self._state(training)
        # A user who names a solver or limits it wants to see that solver's own work, from a cold start.
        start = (start or found) if self.solver == "auto" and self.max_iter is None else None
        solution = attempt(problem, self.solver, self.tol, self.max_iter, start)
        self._cluster_ranks = cluster_ranks(problem, solution.coef)
        n = training.data.weight.sum()
        finished = self._finish(problem, solution)
        return replace(finished, objective=solution.objective / n, lower_bound=solution.lower_bound / n)

    def _path(self, training: Training, grid: np.ndarray) -> Path:
        unit, n = self._unit_problem(training), training.data.weight.sum()
        path = attempt_path(unit, grid, self.solver, self.tol, self.max_iter)
        return replace(
            self._finish_path(unit, path), objectives=path.objectives / n, lower_bounds=path.lower_bounds / n
        )

    def _clusters(self) -> np.ndarray:
        return self._cluster_ranks
