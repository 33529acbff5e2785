"""Which solver runs on a selection problem."""

import time

import numpy as np
from scipy.special import comb

from sparsecert.model import checks
from sparsecert.model.problem import Problem
from sparsecert.model.solution import Path, Solution
from sparsecert.solvers.judge import Answer, Judge, Limits, Stop
from sparsecert.solvers.selection import search

KIND = "a Complexity penalty"
REFERENCES = ("highs", "enumeration")
SOLVERS = ("auto", "forward", "stepwise", *REFERENCES)
AUDIT_TOL = 1e-7
ENUMERATED_SUBSETS = 50_000  # Up to this many, enumeration is the quicker reference.


def check(problem: Problem, limits: Limits) -> None:
    """Raise ``ValueError`` for what selection cannot do."""
    if not problem.family.is_built_in:
        raise ValueError(f"Selection supports the built-in families only, not {problem.family!r}.")
    if problem.signs.any():
        raise ValueError("Selection does not support sign constraints.")
    if limits.time_limit is not None:
        checks.number(limits.time_limit, "time_limit")


def default_reference(problem: Problem) -> str:
    n_subsets = comb(problem.penalized.sum(), np.flatnonzero(np.isfinite(problem.penalty.pen))).sum()
    return "enumeration" if n_subsets <= ENUMERATED_SUBSETS else "highs"


def solve(judge: Judge, solver: str, limits: Limits, start: Solution | None) -> Solution:
    """Run the named solver, and have its point judged."""
    problem = judge.problem
    if solver in REFERENCES:
        from sparsecert.solvers.selection.reference import solve_reference

        started = time.perf_counter()
        answer = audit(problem, *solve_reference(problem, solver, limits.time_limit), limits)
        is_late = limits.time_limit is not None and time.perf_counter() - started >= limits.time_limit
        return judge.rule(answer._replace(stop=Stop.TIME) if is_late else answer)
    coef = None if start is None else problem.point(start.coef)[0]
    if solver == "auto":
        return judge.rule(search.exact(problem, judge.tol, limits, coef))
    return judge.rule(search.heuristic(problem, solver == "stepwise", limits, coef))


def solve_together(
    judge: Judge, solver: str, grid: np.ndarray, limits: Limits, start: Solution | None
) -> Path | None:
    """None: each point of a path is a search of its own."""
    return None


def audit(problem: Problem, coef: np.ndarray, intercept: float, limits: Limits) -> Answer:
    """Anyone's point as an answer, with the bound that our own search proves."""
    check(problem, limits)
    found = search.exact(problem, AUDIT_TOL, Limits(time_limit=limits.time_limit), coef)
    return found._replace(coef=coef, intercept=intercept, n_iter=0)
