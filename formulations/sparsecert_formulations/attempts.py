"""What to try, and in which order, when a conic solver fails."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import cvxpy as cp

from sparsecert_formulations.arguments import choose

Answer = TypeVar("Answer")

SETTINGS: dict[str, dict[str, Any]] = {
    # With full-length steps Clarabel stalls on the sorted-L1 norm.
    "clarabel": {
        "max_step_fraction": 0.8,
        "max_iter": 500,
        "tol_gap_abs": 1e-11,
        "tol_gap_rel": 1e-11,
        "tol_feas": 1e-11,
    },
    "ecos": {"abstol": 1e-10, "reltol": 1e-10, "feastol": 1e-10, "max_iters": 500},
    "scs": {"eps_abs": 1e-9, "eps_rel": 1e-9, "max_iters": 100_000},
}
RETRIES: dict[str, list[dict[str, Any]]] = {
    # Interior-point methods stall now and then, and another step length nearly always gets through.
    "clarabel": [{"max_step_fraction": 0.6}, {"max_step_fraction": 0.95}, {"equilibrate_enable": False}],
    # ECOS has no step length to set, and breaks down in its last digits.
    "ecos": [{"abstol": 1e-8, "reltol": 1e-8, "feastol": 1e-8}],
    "scs": [],
}
# Each solver's name for a limit that the caller may set. ECOS has no clock.
ITERATION_LIMIT = {"clarabel": "max_iter", "ecos": "max_iters", "scs": "max_iters"}
TIME_LIMIT = {"clarabel": "time_limit", "scs": "time_limit_secs"}


class NoSolutionError(cp.SolverError, RuntimeError):
    """No conic solver reached a point: they failed, or the model is infeasible or unbounded."""


class Attempt(NamedTuple):
    """One way to solve a model."""

    solver: str
    changes: dict[str, Any]  # To the solver's ``SETTINGS``.
    in_other_form: bool = False  # Whether to restate the sorted-L1 norm first.

    @property
    def has_limit(self) -> bool:
        """Whether the caller has asked the solver to stop early."""
        return any(names.get(self.solver) in self.changes for names in (ITERATION_LIMIT, TIME_LIMIT))

    def __str__(self) -> str:
        details = [f"{name}={value}" for name, value in self.changes.items()]
        if self.in_other_form:
            details.append("the other sorted-L1 form")
        return f"{self.solver} with {', '.join(details)}" if details else self.solver


def attempts(solver: str, settings: dict[str, Any], has_two_forms: bool) -> list[Attempt]:
    """``solver`` with ``settings``, then with others, then on the other form; then so for each other solver.

    A limit in ``settings`` holds for every attempt.
    """
    solver, installed = solver.lower(), cp.installed_solvers()
    choose(SETTINGS, solver, "solver")
    if solver.upper() not in installed:
        raise NoSolutionError(f"The solver {solver!r} is not installed. Use 'clarabel', or install it.")
    listed = []
    for name in sorted(SETTINGS, key=lambda name: name != solver):
        if name.upper() in installed:
            given = settings if name == solver else _limits_for(name, solver, settings)
            listed += [Attempt(name, given | retry) for retry in [{}, *RETRIES[name]]]
            if has_two_forms:
                listed.append(Attempt(name, given, in_other_form=True))
    return listed


def answers(solve: Callable[[Attempt], Answer], listed: list[Attempt]) -> Iterator[tuple[Attempt, Answer]]:
    """Each attempt that does not fail, with its answer, for as long as the caller asks for another.

    Raises :class:`NoSolutionError`, with what was tried, if all of them fail.
    """
    failures = []
    for attempt in listed:
        try:
            answer = solve(attempt)
        except NoSolutionError as failure:
            failures.append(f"\n  {attempt}: {failure}")
        else:
            yield attempt, answer
    if len(failures) == len(listed):
        raise NoSolutionError(
            "No conic solver found a point. Check that the model is feasible and bounded, and scale its "
            f"columns and response to about 1. These were tried:{''.join(failures)}"
        )


def _limits_for(other: str, solver: str, settings: dict[str, Any]) -> dict[str, Any]:
    """The limits among ``solver``'s settings, by the names that ``other`` has for them."""
    return {
        names[other]: settings[names[solver]]
        for names in (ITERATION_LIMIT, TIME_LIMIT)
        if other in names and names.get(solver) in settings
    }
