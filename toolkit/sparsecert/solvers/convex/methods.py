"""Which solver runs on a convex problem."""

import numpy as np

from sparsecert.model.problem import Problem
from sparsecert.model.solution import Path, Solution
from sparsecert.solvers.convex.fista import fista
from sparsecert.solvers.convex.path import newton_path
from sparsecert.solvers.judge import Answer, Judge, Limits

KIND = "a convex penalty"
SOLVERS = ("auto", "fista", "clarabel", "ecos", "scs")


def check(problem: Problem, limits: Limits) -> None:
    """Raise ``ValueError`` for what these solvers cannot do."""
    if limits.time_limit is not None:
        raise ValueError("time_limit is for a Complexity penalty. Limit a convex solver with max_iter.")


def default_reference(problem: Problem) -> str:
    return "clarabel"


def solve(judge: Judge, solver: str, limits: Limits, start: Solution | None) -> Solution:
    """Run the named solver, and have its point judged."""
    problem = judge.problem
    if solver == "auto" and _has_kernels(problem):
        return _newton(judge, np.ones(1), limits, start)[0]
    if solver in ("auto", "fista"):
        return judge.rule(fista(judge, *_start(problem, start), limits.max_iter))

    from sparsecert.solvers.convex.reference import solve_reference

    solution = judge.rule(solve_reference(judge, solver, limits.max_iter))
    if solution.gap > judge.tol:
        return solution
    # Conic solvers give no exact zeros or ties. One proximal step from their optimum does.
    snapped = judge.rule(fista(judge, *_start(problem, solution), 1)._replace(n_iter=solution.n_iter))
    return snapped if snapped.gap <= judge.tol else solution


def solve_together(
    judge: Judge, solver: str, grid: np.ndarray, limits: Limits, start: Solution | None
) -> Path | None:
    """The whole path, if the solver has a quicker way than point by point."""
    is_quicker = solver == "auto" and _has_kernels(judge.problem) and grid.all()
    return _newton(judge, grid, limits, start) if is_quicker else None


def audit(problem: Problem, coef: np.ndarray, intercept: float, limits: Limits) -> Answer:
    """Anyone's point as an answer. Duality gives its bound."""
    return Answer(coef, intercept)


def _has_kernels(problem: Problem) -> bool:
    return problem.family.is_built_in and problem.penalty.has_kernel


def _newton(judge: Judge, grid: np.ndarray, limits: Limits, start: Solution | None) -> Path:
    return judge.rule_path(grid, newton_path(judge, grid, *_start(judge.problem, start), limits.max_iter))


def _start(problem: Problem, start: Solution | None) -> tuple[np.ndarray, float]:
    """A feasible point to start from, with no weight on a column that can explain nothing."""
    if start is not None:
        coef, intercept = problem.point(start.coef, start.intercept)
        if problem.is_feasible(coef, intercept):
            constant_part = coef[~problem.useful] @ problem.data.design.shift[~problem.useful]
            return coef * problem.useful, intercept + constant_part
    return np.zeros(problem.n_columns), problem.data.null_intercept
