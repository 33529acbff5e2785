"""Running a model on an open-source conic solver, with settings that reach about nine digits."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.problems.problem import SolverStats
from sklearn.exceptions import ConvergenceWarning

from sparsecert_formulations.attempts import SETTINGS, Attempt, NoSolutionError, answers, attempts

Point = tuple[np.ndarray, float]
# These solvers catch Ctrl-C and report it as a failure, which must not lead to the next attempt.
INTERRUPTED = {"ecos": ("exitFlag", -4), "scs": ("status_val", -5)}


class TwoForms(cp.Problem):
    """A model that can be stated in an equal form, on which a solver may do better."""

    def __init__(self, model: cp.Problem, restate: Callable[[], cp.Problem]) -> None:
        super().__init__(model.objective, model.constraints)
        self.restate = restate

    def solve_restated(self, attempt: Attempt) -> None:
        """Take the other form's coefficients, intercept, value and status. Dual values do not carry over."""
        try:
            other = self.restate()
        except ValueError as error:  # That form is past its limit of size.
            raise NoSolutionError(str(error)) from None
        _solve(other, attempt)
        for name, variable in self.var_dict.items():
            variable.value = other.var_dict[name].value if name in other.var_dict else None
        self._value, self._status, self._solver_stats = other.value, other.status, other.solver_stats


def run(model: cp.Problem, solver: str | Attempt = "clarabel", **settings: Any) -> Point:
    """Solve ``model`` and return its coefficients and intercept.

    If the solver fails, other settings are tried, then Slope's other form, then the other installed solvers.
    A solve that a limit in ``settings`` stops has not failed. An ``Attempt`` as ``solver`` is tried alone.
    The solver's status proves nothing, so judge the point with a certificate. Raises
    :class:`NoSolutionError`, which is a ``cvxpy.SolverError``, when there is no point.
    """
    if isinstance(solver, Attempt):
        return _try(model, solver._replace(changes=solver.changes | settings))
    unfinished = []
    listed = attempts(solver, settings, isinstance(model, TwoForms))
    for attempt, point in answers(partial(_try, model), listed):
        if attempt.has_limit or _has_finished(attempt.solver, model.status):
            return point
        unfinished.append(attempt)
    warnings.warn(
        f"No conic solver converged, so this is where {unfinished[0]} stopped. Scale the columns and the "
        "response to about 1, and judge the point with a certificate.",
        ConvergenceWarning,
        stacklevel=2,
    )
    return _try(model, unfinished[0])


def _has_finished(solver: str, status: str) -> bool:
    """The others call a point inaccurate if it meets looser tolerances, but SCS calls any last point that."""
    return status == cp.OPTIMAL or (status == cp.OPTIMAL_INACCURATE and solver != "scs")


def _try(model: cp.Problem, attempt: Attempt) -> Point:
    if not attempt.in_other_form:
        _solve(model, attempt)
    elif isinstance(model, TwoForms):
        model.solve_restated(attempt)
    else:
        raise NoSolutionError("the model has only one form")
    intercept = model.var_dict.get("intercept")
    return model.var_dict["coef"].value, 0.0 if intercept is None else float(intercept.value)


def _solve(model: cp.Problem, attempt: Attempt) -> None:
    """The steps of ``model.solve``, but for its warning, which only a process-wide filter could silence."""
    settings = SETTINGS[attempt.solver] | attempt.changes
    verbose, warm_start = settings.pop("verbose", False), settings.pop("warm_start", False)
    try:
        data, chain, inverse = model.get_problem_data(attempt.solver.upper(), solver_opts=settings)
        result = chain.solve_via_data(model, data, warm_start, verbose, settings)
    except cp.SolverError as error:
        raise NoSolutionError(str(error)) from None
    if attempt.solver in INTERRUPTED and INTERRUPTED[attempt.solver] in result["info"].items():
        raise KeyboardInterrupt
    solution = chain.invert(result, inverse)
    is_finite = all(np.isfinite(value).all() for value in solution.primal_vars.values())
    if solution.status == cp.SOLVER_ERROR or not is_finite:
        raise NoSolutionError("it broke down")
    with np.errstate(over="ignore", invalid="ignore"):  # A stopped solver's point may be wild.
        model.unpack(solution)
    model._solver_stats = SolverStats.from_dict(solution.attr, chain.solver.name())
    if solution.status in cp.settings.INF_OR_UNB:
        raise NoSolutionError(f"it calls the model {solution.status}")
