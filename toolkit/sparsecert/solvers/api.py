"""``solve``, ``solve_path`` and ``certify``."""

import warnings
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from sparsecert.model import checks
from sparsecert.model.certificate import Certifier
from sparsecert.model.complexity import Complexity
from sparsecert.model.points import Points
from sparsecert.model.problem import Problem
from sparsecert.model.solution import STATUSES, Certificate, HeuristicWarning, Path, Solution
from sparsecert.solvers.convex import methods as convex
from sparsecert.solvers.judge import Judge, Limits
from sparsecert.solvers.selection import methods as selection

Solver = str | Callable[[Problem], Any]


def methods_for(problem: Problem) -> ModuleType:
    """The solvers for this kind of penalty. Both modules offer the same names."""
    return selection if isinstance(problem.penalty, Complexity) else convex


def certify(
    problem: Problem, coef: ArrayLike, intercept: ArrayLike = 0.0, *, time_limit: float | None = None
) -> Certificate:
    """Return the objective of anyone's point, a proved lower bound on the optimum, and their gap.

    For a ``Complexity`` penalty the bound comes from branch and bound, within ``time_limit`` seconds or
    the default amount of work.
    """
    answer = methods_for(problem).audit(problem, *problem.point(coef, intercept), Limits(None, time_limit))
    return Judge(problem).certify(answer)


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
    start: Solution | None = None,
) -> Path:
    """``solve_path`` without the warning, and from a ``start`` near its sparse end."""
    limits = _checked_limits(problem, solver, tol, Limits(max_iter, time_limit))
    given = checks.vector(strengths, "The grid", minimum=0)
    order = np.argsort(-given if problem.penalty.larger_is_sparser else given, kind="stable")
    grid = given[order]
    path = methods_for(problem).solve_together(Judge(problem, tol), solver, grid, limits, start)
    if path is None:
        path, solution = Path.empty(grid, problem.n_columns), start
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
    limits = _checked_limits(problem, solver, tol, Limits(max_iter, time_limit, progress))
    methods, judge = methods_for(problem), Judge(problem, tol)
    if callable(solver):
        return judge.rule(methods.audit(problem, *as_point(problem, solver(problem)), limits))
    return methods.solve(judge, solver, limits, start)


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
    data, free = problem.data, problem.free
    point = Points(free, np.zeros((1, free.size)), np.array([data.null_intercept]))
    if free.size:
        fit = attempt(Problem.on(data.of_columns(data.design.take(free)), None, signs=problem.signs[free]))
        point = Points(free, fit.coef[None], data.intercepts(free, fit.coef[None], np.array([fit.intercept])))
    pull = Certifier(problem).bounds(point, data.predictors(point), np.ones(1)).pull[0]
    return float(problem.penalty.dual_norm(pull[problem.penalized]))


def check_solver(problem: Problem, solver: Solver) -> None:
    """Raise ``ValueError`` unless ``solver`` can solve this kind of problem."""
    methods = methods_for(problem)
    if not callable(solver) and solver not in methods.SOLVERS:
        raise ValueError(
            f"For {methods.KIND}, solver must be one of {methods.SOLVERS} or a callable, not {solver!r}."
        )


def warn_unless_optimal(solutions: Sequence[Solution], total: int = 1, stacklevel: int = 3) -> None:
    """One warning for those of ``solutions`` not proved optimal, out of ``total`` fits."""
    failed = [solution for solution in solutions if solution.status != "optimal"]
    if failed:
        worst = max(failed, key=lambda solution: (solution.status != "heuristic", solution.gap))
        subject = "The fit is" if total == 1 else f"{len(failed)} of {total} fits are"
        message = f"{subject} not proved optimal: {STATUSES[worst.status]} (gap {worst.gap:.2g})."
        category = HeuristicWarning if worst.status == "heuristic" else ConvergenceWarning
        warnings.warn(f"{message} {worst.remark}".strip(), category, stacklevel)


def _checked_limits(problem: Problem, solver: Solver, tol: float, limits: Limits) -> Limits:
    check_solver(problem, solver)
    checks.number(tol, "tol")
    if limits.max_iter is not None:
        checks.count(limits.max_iter, "max_iter", minimum=1)
    methods_for(problem).check(problem, limits)
    return limits
