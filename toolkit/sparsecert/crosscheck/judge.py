"""Running a solver beside the reference, and judging both its point and its claims."""

import time
from collections.abc import Iterable, Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from sparsecert.crosscheck.battery import battery
from sparsecert.crosscheck.report import Check, Report
from sparsecert.model import checks
from sparsecert.model.problem import Problem
from sparsecert.model.solution import Solution
from sparsecert.solvers.api import Solver, as_point, attempt, check_solver, methods_for

# A solver is usually checked many times on the same problems while it is being debugged.
_REFERENCES: WeakKeyDictionary[Problem, dict[tuple[str, float], Solution]] = WeakKeyDictionary()
_BATTERY: dict[str, Problem] = {}


def crosscheck(
    solver: Solver = "auto",
    problems: Problem | Iterable[Problem] | Mapping[str, Problem] | None = None,
    *,
    tol: float = 1e-6,
    reference: str | None = None,
) -> Report:
    """Compare a solver with the reference formulations, and return a :class:`Report`.

    A problem passes if the solver's point is feasible and its objective is within ``tol`` of the optimum.
    If the solver returns a ``Solution``, its objective and lower bound must be true as well.

    Parameters
    ----------
    solver : a name, or a callable from ``Problem`` to a ``Solution`` or ``(coef, intercept)``.
    problems : your own, or a selection from :func:`battery`. The default is ``battery()``.
    tol : the relative excess in objective that is allowed.
    reference : the reference solver's name. The default is "clarabel" or, for ``Complexity``,
        "enumeration" on small problems and "highs" on the others.
    """
    checks.number(tol, "tol")
    if problems is None:
        _BATTERY.update({} if _BATTERY else battery())
        problems = _BATTERY
    if not isinstance(problems, Mapping):
        listed = [problems] if isinstance(problems, Problem) else problems
        problems = {f"problem {k}": problem for k, problem in enumerate(listed)}
    if not problems:
        raise ValueError("problems is empty, so there is nothing to check.")
    return Report(tuple(_check(solver, name, problem, tol, reference) for name, problem in problems.items()))


def _check(solver: Solver, name: str, problem: Problem, tol: float, reference: str | None) -> Check:
    check_solver(problem, solver)
    reference = reference or methods_for(problem).default_reference(problem)
    check_solver(problem, reference)
    try:
        best = _reference(problem, reference, tol)
    except Exception as error:  # The other problems still have their say.
        reason = f"undecided: the reference {reference!r} raised {type(error).__name__}: {error}"
        return Check(name, problem, reason, np.nan, np.nan, np.inf, 0.0)
    started = time.perf_counter()
    try:
        answer = solver(problem.copy()) if callable(solver) else attempt(problem, solver, tol)
        seconds = time.perf_counter() - started
        objective = problem.objective(*as_point(problem, answer))
    except Exception as error:  # A crash is a finding, and the other problems may say more.
        reason = f"raised {type(error).__name__}: {error}"
        return Check(name, problem, reason, np.nan, best.objective, np.inf, time.perf_counter() - started)

    scale = max(abs(best.objective), problem.data.gap_floor)
    excess, faults = (objective - best.objective) / scale, []
    if not np.isfinite(objective):
        faults.append("the point is infeasible, or its objective overflows")
    elif excess > tol:
        faults.append(f"the objective is {excess:.1e} above the reference")
    elif (objective - best.lower_bound) / scale > tol and (doubt := _doubt(problem, answer, tol)):
        faults.append(f"undecided: the reference's gap is {best.gap:.1e}, and {doubt}")
    if isinstance(answer, Solution):
        if answer.status == "optimal" and excess > tol:
            faults.append("it claims to be optimal")
        if np.isfinite(objective) and not abs(answer.objective - objective) / scale <= tol:
            faults.append(
                f"it reports an objective of {answer.objective:.8g}, but its point has {objective:.8g}"
            )
        if (answer.lower_bound - min(objective, best.objective)) / scale > min(tol, 1e-8):
            faults.append(f"its lower bound {answer.lower_bound:.8g} is above a feasible objective")
    return Check(name, problem, "; ".join(faults), objective, best.objective, excess, seconds)


def _doubt(problem: Problem, answer: Any, tol: float) -> str:
    """Why the answer's own certificate does not settle the matter. Empty if it does."""
    try:
        gap = attempt(problem, lambda _: answer, tol).gap
    except Exception as error:
        return f"certifying the answer raised {type(error).__name__}: {error}"
    return "" if gap <= tol else f"the answer's is {gap:.1e}"


def _reference(problem: Problem, solver: str, tol: float) -> Solution:
    known = _REFERENCES.setdefault(problem, {})
    if (solver, tol) not in known:
        known[solver, tol] = attempt(problem, solver, tol / 10)
    return known[solver, tol]
