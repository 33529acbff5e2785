"""``solve``, ``solve_path`` and ``certify``."""

import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from sparsecert.model import checks
from sparsecert.model.certificate import Certifier
from sparsecert.model.complexity import Complexity
from sparsecert.model.penalties import L1Ball
from sparsecert.model.problem import Problem
from sparsecert.model.separation import chases_infimum
from sparsecert.model.solution import STATUSES, Certificate, HeuristicWarning, Path, Solution
from sparsecert.solvers.convex import methods as convex
from sparsecert.solvers.convex import path as newton
from sparsecert.solvers.selection import search

Solver = str | Callable[[Problem], Any]
SELECTION_REFERENCES = ("highs", "enumeration")


def certify(
    problem: Problem, coef: ArrayLike, intercept: ArrayLike = 0.0, *, time_limit: float | None = None
) -> Certificate:
    """Return the objective of anyone's point, a proved lower bound on the optimum, and their gap.

    For a ``Complexity`` penalty the bound comes from branch and bound, within ``time_limit`` seconds or
    the default amount of work.
    """
    coef, intercept = problem.point(coef, intercept)
    if not isinstance(problem.penalty, Complexity):
        return Certifier(problem).certify(coef, intercept)
    return Certificate.of(
        problem, coef, intercept, search.select(problem, "auto", 1e-7, None, time_limit, coef).lower_bound
    )


def solve(
    problem: Problem,
    solver: Solver = "auto",
    *,
    tol: float = 1e-6,
    max_iter: int | None = None,
    start: Solution | None = None,
    time_limit: float | None = None,
    progress: bool = False,
) -> Solution:
    """Solve ``problem`` and certify the answer. Any status but "optimal" comes with a warning.

    Parameters
    ----------
    solver : a name, or a callable from ``Problem`` to a ``Solution`` or ``(coef, intercept)``.
        For a convex penalty: "auto" (Newton, or FISTA for your own family or penalty), "fista", "clarabel",
        "ecos" or "scs". For ``Complexity``: "auto" (branch and bound), "forward", "stepwise", "highs" or
        "enumeration". Of a reference's or a callable's answer, only the point is believed.
    tol : the relative gap that counts as optimal.
    max_iter : a limit on iterations, or on the nodes of a search. None leaves it to the solver.
    start : the solution of a nearby problem, to start from.
    time_limit : seconds for a ``Complexity`` search, in place of the default amount of work (about 30 s).
    progress : whether a ``Complexity`` search shows a progress bar.
    """
    solution = attempt(problem, solver, tol, max_iter, start, time_limit, progress)
    warn_unless_optimal([solution])
    return solution


def solve_path(
    problem: Problem,
    strengths: ArrayLike,
    solver: Solver = "auto",
    *,
    tol: float = 1e-6,
    max_iter: int | None = None,
    time_limit: float | None = None,
) -> Path:
    """Solve ``problem`` with its norm, its ball's radius or its ``pen`` multiplied by each of ``strengths``.

    Points are solved from the sparse end with warm starts, and come back in the order given. The other
    parameters are those of :func:`solve`, and apply to each point.
    """
    path = attempt_path(problem, strengths, solver, tol, max_iter, time_limit)
    warn_unless_optimal(path.unproved(), len(path))
    return path


def attempt_path(
    problem: Problem,
    strengths: ArrayLike,
    solver: Solver = "auto",
    tol: float = 1e-6,
    max_iter: int | None = None,
    time_limit: float | None = None,
) -> Path:
    """``solve_path`` without the warning."""
    _check(problem, solver, tol, max_iter, time_limit)
    given = checks.vector(strengths, "The grid", minimum=0)
    order = np.argsort(given if isinstance(problem.penalty, L1Ball) else -given, kind="stable")
    grid = given[order]
    if solver == "auto" and newton.supports(problem) and grid.all():
        path = convex.fast_path(problem, grid, tol, max_iter, None)
        if chases_infimum(problem, path[-1].coef, path[-1].intercept):
            path.statuses[:] = "separated"
    else:
        path, solution = Path.empty(grid, problem.X.shape[1]), None
        for k, strength in enumerate(grid):
            scaled = problem.with_penalty(problem.penalty.scaled(strength))
            path[k] = solution = attempt(scaled, solver, tol, max_iter, solution, time_limit)
    return path if np.array_equal(grid, given) else path.take(np.argsort(order))


def attempt(
    problem: Problem,
    solver: Solver = "auto",
    tol: float = 1e-6,
    max_iter: int | None = None,
    start: Solution | None = None,
    time_limit: float | None = None,
    progress: bool = False,
) -> Solution:
    """``solve`` without the warning, for callers that report the status themselves."""
    _check(problem, solver, tol, max_iter, time_limit)
    if callable(solver) or solver in SELECTION_REFERENCES:
        solution = _judge_outsider(problem, solver, tol, time_limit)
    elif isinstance(problem.penalty, Complexity):
        coef = None if start is None else problem.point(start.coef)[0]
        solution = search.select(problem, solver, tol, max_iter, time_limit, coef, progress)
    else:
        solution = convex.solve_convex(problem, solver, tol, max_iter, start)
    if solution.status != "infeasible" and chases_infimum(problem, solution.coef, solution.intercept):
        return replace(solution, status="separated")
    return solution


def _judge_outsider(problem: Problem, solver: Solver, tol: float, time_limit: float | None) -> Solution:
    """Certify the point of a callable or of a selection reference."""
    started = time.perf_counter()
    if callable(solver):
        point = as_point(problem, solver(problem))
    else:
        from sparsecert.solvers.selection.reference import solve_reference

        point = solve_reference(problem, solver, time_limit)
    solution = Solution.judged(*point, certify(problem, *point, time_limit=time_limit), tol)
    is_late = time_limit is not None and time.perf_counter() - started >= time_limit
    return replace(solution, status="time_limit") if is_late and solution.status == "inaccurate" else solution


def as_point(problem: Problem, answer: Any) -> tuple[np.ndarray, float]:
    """The validated coefficients and intercept in what a user's solver returned."""
    if isinstance(answer, Solution):
        return problem.point(answer.coef, answer.intercept)
    if not isinstance(answer, tuple | list) or len(answer) != 2:
        raise ValueError(f"A solver must return a Solution or (coef, intercept), not {type(answer).__name__}.")
    return problem.point(*answer)


def zeroing_strength(problem: Problem) -> float:
    """The least multiple of the problem's norm at which every penalized coefficient is zero."""
    if not problem.penalized.any():
        return 0.0
    data, free, coef = problem.data, problem.free, np.zeros(problem.free.size)
    eta = data.null_level + data.offset
    if free.size:
        block = data.design.take(free, np.ones(free.size))[0]
        rows = data.fit_intercept, data.weight, data.offset
        fit = attempt(Problem(block, data.response, data.family, None, *rows, signs=problem.signs[free]))
        coef, eta = fit.coef, block @ fit.coef + fit.intercept + data.offset
    pull = Certifier(problem).bounds(eta[None], coef[None], np.ones(1)).pull[0]
    return float(problem.penalty.dual_norm(pull[problem.penalized]))


def check_solver(problem: Problem, solver: Solver) -> None:
    """Raise ``ValueError`` unless ``solver`` can solve this kind of problem."""
    is_selection = isinstance(problem.penalty, Complexity)
    names = (*search.METHODS, *SELECTION_REFERENCES) if is_selection else convex.SOLVERS
    if not callable(solver) and solver not in names:
        kind = "a Complexity penalty" if is_selection else "a convex penalty"
        raise ValueError(f"For {kind}, solver must be one of {names} or a callable, not {solver!r}.")


def warn_unless_optimal(solutions: Sequence[Solution], total: int = 1, stacklevel: int = 3) -> None:
    """One warning for those of ``solutions`` not proved optimal, out of ``total`` fits."""
    failed = [solution for solution in solutions if solution.status != "optimal"]
    if failed:
        worst = max(failed, key=lambda solution: (solution.status != "heuristic", solution.gap))
        subject = "The fit is" if total == 1 else f"{len(failed)} of {total} fits are"
        message = f"{subject} not proved optimal: {STATUSES[worst.status]} (gap {worst.gap:.2g})."
        category = HeuristicWarning if worst.status == "heuristic" else ConvergenceWarning
        warnings.warn(message, category, stacklevel)


def _check(
    problem: Problem, solver: Solver, tol: float, max_iter: int | None, time_limit: float | None
) -> None:
    check_solver(problem, solver)
    checks.number(tol, "tol")
    if max_iter is not None:
        checks.count(max_iter, "max_iter", minimum=1)
    if isinstance(problem.penalty, Complexity):
        search.check_supported(problem)
        checks.number(0 if time_limit is None else time_limit, "time_limit")
    elif time_limit is not None:
        raise ValueError("time_limit is for a Complexity penalty. Limit a convex solver with max_iter.")
