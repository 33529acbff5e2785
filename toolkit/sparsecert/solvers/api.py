"""``solve``, ``solve_path`` and ``certify``."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from sparsecert.model import checks
from sparsecert.model.certificate import Certifier
from sparsecert.model.penalties import L1Ball
from sparsecert.model.problem import Problem
from sparsecert.model.separation import separates
from sparsecert.model.solution import STATUSES, Certificate, Path, Solution
from sparsecert.solvers import fista, newton

Solver = str | Callable[[Problem], Any]
SOLVERS = ("auto", "fista", "clarabel", "ecos", "scs")


def certify(problem: Problem, coef: ArrayLike, intercept: ArrayLike = 0.0) -> Certificate:
    """Return the objective of anyone's point, a proved lower bound on the optimum, and their gap."""
    return Certifier(problem).certify(*problem.point(coef, intercept))


def solve(
    problem: Problem,
    solver: Solver = "auto",
    *,
    tol: float = 1e-6,
    max_iter: int | None = None,
    start: Solution | None = None,
) -> Solution:
    """Solve ``problem`` and certify the answer. Any status but "optimal" comes with a warning.

    Parameters
    ----------
    solver : "auto", "fista", "clarabel", "ecos", "scs", or a callable.
        "auto" is the fast Newton solver, or FISTA for a family or penalty of your own. A callable maps a
        ``Problem`` to a ``Solution`` or to ``(coef, intercept)``; only its point is believed.
    tol : the relative gap that counts as optimal.
    max_iter : a limit on the solver's iterations, or None for its own.
    start : the solution of a nearby problem, to start from.
    """
    solution = attempt(problem, solver, tol, max_iter, start)
    warn_unless_optimal([solution])
    return solution


def solve_path(
    problem: Problem,
    strengths: ArrayLike,
    solver: Solver = "auto",
    *,
    tol: float = 1e-6,
    max_iter: int | None = None,
) -> Path:
    """Solve ``problem`` with its norm, or its ball's radius, multiplied by each of ``strengths``.

    Points are solved from the sparse end with warm starts, and come back in the order given. The other
    parameters are those of :func:`solve`.
    """
    check_limits(tol, max_iter)
    given = checks.vector(strengths, "The grid", minimum=0)
    order = np.argsort(given if isinstance(problem.penalty, L1Ball) else -given, kind="stable")
    grid = given[order]
    if solver == "auto" and newton.supports(problem) and grid.all():
        path = newton.newton_path(problem, grid, *_start(problem, None), tol, max_iter or newton.MAX_ITER)
        if _is_separated(problem, path[-1]):
            path.statuses[:] = "separated"
    else:
        path, solution = Path.empty(grid, problem.X.shape[1]), None
        for k, strength in enumerate(grid):
            scaled = problem.with_penalty(problem.penalty.scaled(strength))
            path[k] = solution = attempt(scaled, solver, tol, max_iter, solution)
    warn_unless_optimal([path[k] for k in np.flatnonzero(path.statuses != "optimal")], len(path))
    return path if np.array_equal(grid, given) else path.take(np.argsort(order))


def attempt(
    problem: Problem,
    solver: Solver = "auto",
    tol: float = 1e-6,
    max_iter: int | None = None,
    start: Solution | None = None,
) -> Solution:
    """``solve`` without the warning, for callers that report the status themselves."""
    check_limits(tol, max_iter)
    check_solver(solver)
    if callable(solver):
        solution = _judge(problem, *as_point(problem, solver(problem)), tol)
    elif solver == "auto" and newton.supports(problem):
        limit = max_iter or newton.MAX_ITER
        solution = newton.newton_path(problem, np.ones(1), *_start(problem, start), tol, limit)[0]
    elif solver in ("auto", "fista"):
        limit = max_iter or fista.MAX_ITER
        coef, intercept, n_iter = fista.fista(problem, *_start(problem, start), tol, limit)
        solution = replace(_judge(problem, coef, intercept, tol), n_iter=n_iter)
        if solution.status != "optimal" and n_iter == limit:
            solution = replace(solution, status="iteration_limit")
    else:
        from sparsecert.solvers.reference import solve_reference

        solution = _judge(problem, *solve_reference(problem, solver, tol, max_iter), tol)
        if solution.status == "optimal":  # Conic solvers give no exact zeros or ties. One prox step does.
            snapped = _judge(problem, *fista.fista(problem, *_start(problem, solution), tol, 1)[:2], tol)
            solution = snapped if snapped.status == "optimal" else solution
    return replace(solution, status="separated") if _is_separated(problem, solution) else solution


def zeroing_strength(problem: Problem) -> float:
    """The least multiple of the problem's norm at which every penalized coefficient is zero."""
    if not problem.penalized.any():
        return 0.0
    data, free, coef = problem.data, problem.free, np.zeros(problem.free.size)
    eta = data.null_level + data.offset
    if free.size:
        block = data.design.take(free, np.ones(free.size))[0]
        rows = data.fit_intercept, data.weight, data.offset
        fit = attempt(
            Problem(block, data.response, data.family, None, *rows, signs=problem.signs[free]), "auto"
        )
        coef, eta = fit.coef, block @ fit.coef + fit.intercept + data.offset
    pull = Certifier(problem).bounds(eta[None], coef[None], np.ones(1)).pull[0]
    return float(problem.penalty.dual_norm(pull[problem.penalized]))


def as_point(problem: Problem, answer: Any) -> tuple[np.ndarray, float]:
    """The validated coefficients and intercept in what a user's solver returned."""
    if isinstance(answer, Solution):
        return problem.point(answer.coef, answer.intercept)
    if not isinstance(answer, tuple | list) or len(answer) != 2:
        raise ValueError(
            f"A solver must return a Solution or (coef, intercept), not {type(answer).__name__}."
        )
    return problem.point(*answer)


def check_solver(solver: Solver) -> None:
    """Raise ``ValueError`` for a solver that does not exist."""
    if not callable(solver) and solver not in SOLVERS:
        raise ValueError(f"solver must be one of {SOLVERS} or a callable, not {solver!r}.")


def check_limits(tol: float, max_iter: int | None) -> None:
    """Raise ``ValueError`` for a tolerance or iteration limit that makes no sense."""
    checks.number(tol, "tol")
    if max_iter is not None and not (isinstance(max_iter, int | np.integer) and max_iter > 0):
        raise ValueError(f"max_iter must be a positive integer or None, not {max_iter!r}.")


def warn_unless_optimal(solutions: Sequence[Solution], total: int = 1) -> None:
    """One ``ConvergenceWarning`` for those of ``solutions`` not proved optimal, out of ``total`` fits."""
    failed = [solution for solution in solutions if solution.status != "optimal"]
    if failed:
        worst = max(failed, key=lambda solution: solution.gap)
        subject = "The fit is" if total == 1 else f"{len(failed)} of {total} fits are"
        message = f"{subject} not proved optimal: {STATUSES[worst.status]} (gap {worst.gap:.2g})."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)


def _judge(problem: Problem, coef: np.ndarray, intercept: float, tol: float) -> Solution:
    proof = certify(problem, coef, intercept)
    status = "optimal" if proof.gap <= tol else "inaccurate" if proof.feasible else "infeasible"
    return Solution(coef, intercept, proof.objective, proof.lower_bound, proof.gap, status)


def _start(problem: Problem, start: Solution | None) -> tuple[np.ndarray, float]:
    """Feasible coefficients and a level to start from."""
    if start is not None and problem.is_feasible(*problem.point(start.coef, start.intercept)):
        return start.coef, problem.data.level(start.coef, start.intercept)
    return np.zeros(problem.X.shape[1]), problem.data.null_level


def _is_separated(problem: Problem, solution: Solution) -> bool:
    """A small gap does not make an optimum exist: the solution may only be chasing an infimum."""
    data, free = problem.data, problem.free
    if not free.size:
        return False
    eta = data.predictor(solution.coef, data.level(solution.coef, solution.intercept))
    if not solution.coef[problem.penalized].any() and np.all(
        data.family.escape(data.response) * (eta - data.offset) > 0
    ):
        return True  # The solution itself is a separating direction.
    return separates(data, free, problem.signs[free], eta)
