"""Solving the big-M model with HiGHS, by adding tangents until the linear model's bound meets a true fit."""

import time
from typing import Any

import cvxpy as cp
import numpy as np
import pyomo.environ as pyo
from pyomo.contrib.solver.common.factory import SolverFactory
from pyomo.contrib.solver.common.results import TerminationCondition

from sparsecert_formulations.big_m import derive_big_m
from sparsecert_formulations.conic import run
from sparsecert_formulations.subsets import Selected, Subsets

HIGHS_OPTIONS = {"mip_rel_gap": 0.0, "mip_abs_gap": 0.0, "mip_feasibility_tolerance": 1e-9}
STARTING_SHIFTS = (-2.0, -1.0, -0.4, 0.0, 0.4, 1.0, 2.0)
MAX_ROUNDS = 200


def solve_selection(
    model: pyo.ConcreteModel, *, box: Any = None, tol: float = 1e-7, time_limit: float = np.inf
) -> Selected:
    """Solve a :func:`selection` model, with any constraints that were added on ``model.z``.

    ``M`` is derived from the data, unless ``box`` gives it. A box is part of the problem: the answer is the
    best with ``|b_j| <= box_j``. After ``time_limit`` seconds, the best model so far comes with its bound.
    """
    data, solver, deadline = model.subsets, SolverFactory("highs"), time.perf_counter() + time_limit
    d = data.X.shape[1]
    box = None if box is None else np.broadcast_to(box, d)
    model.cuts.clear()
    model.M.store_values(0.0)
    # With no cuts, any subset that meets the researcher's constraints is a solution.
    _solve_linear(solver, model, np.inf)
    best = _refit(data, _support(model), box)

    full = _refit(data, range(d), box)
    eta = data.X @ full.coef + full.intercept + data.offset
    unit = np.std(data.y - eta) if data.family == "gaussian" else 1.0
    for shift in STARTING_SHIFTS:
        _add_cuts(model, eta + shift * unit, full.coef * 2**shift)

    lower, derived_at = -np.inf, np.inf
    for _ in range(MAX_ROUNDS):
        if best.objective < derived_at:
            try:
                big_m = derive_big_m(data, best.objective, deadline) if box is None else box
            except TimeoutError:
                break
            derived_at = best.objective
            model.M.store_values(dict(enumerate(map(float, big_m))))
        result = _solve_linear(solver, model, deadline - time.perf_counter())
        lower = max(lower, -np.inf if result.objective_bound is None else result.objective_bound)
        if result.incumbent_objective is None:
            break
        fit = _refit(data, _support(model), box)
        best = min(best, fit, key=lambda found: found.objective)
        slack = tol * max(abs(best.objective), 1.0)
        if lower > best.objective + 10 * slack:
            raise RuntimeError(f"HiGHS's bound {lower} is above the objective {best.objective} of a true fit.")
        if lower >= best.objective - slack or time.perf_counter() >= deadline:
            break
        coef = np.array([model.coef[j].value or 0.0 for j in range(d)])
        for point, intercept in (coef, model.intercept.value), (fit.coef, fit.intercept):
            _add_cuts(model, data.X @ point + intercept + data.offset, point)
    return best._replace(lower_bound=min(lower, best.objective))


def _solve_linear(solver: Any, model: pyo.ConcreteModel, seconds: float) -> Any:
    result = solver.solve(
        model, load_solutions=False, raise_exception_on_nonoptimal_result=False, solver_options=HIGHS_OPTIONS,
        time_limit=min(max(seconds, 0.0), 1e9),
    )  # fmt: skip
    ending = result.termination_condition
    if ending in (TerminationCondition.provenInfeasible, TerminationCondition.infeasibleOrUnbounded):
        raise ValueError("No subset meets the model's constraints.")
    if ending not in (TerminationCondition.convergenceCriteriaSatisfied, TerminationCondition.maxTimeLimit):
        raise RuntimeError(f"HiGHS ended with {ending.name}.")
    if result.incumbent_objective is not None:
        result.solution_loader.load_vars()
    return result


def _support(model: pyo.ConcreteModel) -> list[int]:
    return [j for j, z in model.z.items() if (z.lb if z.value is None else z.value) > 0.5]


def _add_cuts(model: pyo.ConcreteModel, eta: np.ndarray, coef: np.ndarray) -> None:
    """Tangents of each row's loss at ``eta``, and of the ridge's perspective at ``coef``."""
    loss, slope, _ = model.subsets.row_losses(eta)
    for i in model.loss:
        if 1e-8 < abs(slope[i]) < 1e8:  # HiGHS would drop or refuse the others' coefficients.
            model.cuts.add(model.loss[i] >= loss[i] + slope[i] * (model.eta[i] - eta[i]))
    for j in np.flatnonzero(np.abs(coef) > 1e-4).tolist() if model.subsets.ridge else ():
        model.cuts.add(model.half_square[j] >= coef[j] * model.coef[j] - coef[j] ** 2 / 2 * model.z[j])


def _refit(data: Subsets, support: Any, box: np.ndarray | None) -> Selected:
    fit = data.fit(support)
    if box is None or np.all(np.abs(fit.coef) <= box):
        return fit
    smooth = data.convex_part()
    limits = box * np.isin(np.arange(box.size), fit.support)
    boxed = cp.Problem(smooth.objective, [cp.abs(smooth.var_dict["coef"]) <= limits])
    coef, intercept = run(boxed)
    pen = data.pen[np.count_nonzero(data.penalty_factor[list(fit.support)])]
    return Selected(fit.support, np.clip(coef, -limits, limits), intercept, boxed.value + pen)
