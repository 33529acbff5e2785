"""Which solver runs on a convex problem."""

from dataclasses import replace

import numpy as np

from sparsecert.model.certificate import Certifier
from sparsecert.model.problem import Problem
from sparsecert.model.solution import Path, Solution
from sparsecert.solvers.convex import fista
from sparsecert.solvers.convex import path as newton

SOLVERS = ("auto", "fista", "clarabel", "ecos", "scs")


def solve_convex(
    problem: Problem, solver: str, tol: float, max_iter: int | None, start: Solution | None
) -> Solution:
    """Run the named solver, and certify its point."""
    if solver == "auto" and newton.supports(problem):
        return fast_path(problem, np.ones(1), tol, max_iter, start)[0]
    if solver in ("auto", "fista"):
        limit = max_iter or fista.MAX_ITER
        return _judge(problem, *fista.fista(problem, *_start(problem, start), tol, limit), tol, limit)

    from sparsecert.solvers.convex.reference import solve_reference

    solution = _judge(problem, *solve_reference(problem, solver, tol, max_iter), tol, max_iter)
    if solution.status != "optimal":
        return solution
    # Conic solvers give no exact zeros or ties. One proximal step from their optimum does.
    coef, intercept, _ = fista.fista(problem, *_start(problem, solution), tol, 1)
    snapped = _judge(problem, coef, intercept, solution.n_iter, tol, None)
    return snapped if snapped.status == "optimal" else solution


def fast_path(
    problem: Problem, grid: np.ndarray, tol: float, max_iter: int | None, start: Solution | None
) -> Path:
    """The Newton solver along ``grid``."""
    return newton.newton_path(problem, grid, *_start(problem, start), tol, max_iter or newton.MAX_ITER)


def _judge(
    problem: Problem, coef: np.ndarray, intercept: float, n_iter: int, tol: float, max_iter: int | None
) -> Solution:
    solution = Solution.judged(coef, intercept, Certifier(problem).certify(coef, intercept), tol)
    is_cut_short = solution.status == "inaccurate" and max_iter is not None and n_iter >= max_iter
    return replace(solution, status="iteration_limit" if is_cut_short else solution.status, n_iter=n_iter)


def _start(problem: Problem, start: Solution | None) -> tuple[np.ndarray, float]:
    """Feasible coefficients and a level to start from."""
    if start is not None and problem.is_feasible(*(point := problem.point(start.coef, start.intercept))):
        return point[0] * (problem.data.design.spread > 0), problem.data.level(*point)
    return np.zeros(problem.X.shape[1]), problem.data.null_level
