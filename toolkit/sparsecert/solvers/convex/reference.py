"""The adapter from a convex ``Problem`` to its CVXPY formulation. Importing it loads CVXPY."""

from typing import Any

import cvxpy as cp
import numpy as np

import sparsecert_formulations as formulations
from sparsecert.model.problem import Problem
from sparsecert.model.working_copy import WorkingCopy
from sparsecert.solvers.judge import Answer, Judge, Stop

MAX_ENTRIES = 20_000_000
MAX_ROWS = 100_000
# Interior-point methods stall now and then, and another step length nearly always gets through.
_RETRIES: dict[str, list[dict[str, Any]]] = {
    "clarabel": [{"max_step_fraction": 0.6}, {"max_step_fraction": 0.95}, {"equilibrate_enable": False}]
}


def solve_reference(judge: Judge, solver: str, max_iter: int | None) -> Answer:
    """The best feasible point that ``solver`` finds."""
    problem = judge.problem
    n, entries = problem.data.weight.size, problem.X.size
    if n > MAX_ROWS or entries > MAX_ENTRIES:
        raise ValueError(
            f"A reference model with {n:,} rows and {entries:,} entries is past the limit of {MAX_ROWS:,} "
            f"rows and {MAX_ENTRIES:,} entries. Use solver='auto', whose answer is certified too."
        )
    if solver.upper() not in cp.installed_solvers():
        raise ValueError(f"The solver {solver!r} is not installed. Use 'clarabel', or install it.")
    limit = {} if max_iter is None else {"max_iter" if solver == "clarabel" else "max_iters": max_iter}
    found = []
    for settings in [{}, *_RETRIES.get(solver, [])]:
        try:
            answer = _solve(problem, solver, settings | limit)
        except cp.SolverError as error:
            failure = error
            continue
        if max_iter is not None and answer.n_iter >= max_iter:
            answer = answer._replace(stop=Stop.ITERATIONS)
        certificate = judge.certify(answer)
        if certificate.gap <= judge.tol:
            return answer
        found.append((certificate.objective, answer))
    if not found:
        raise RuntimeError(f"The reference solver {solver!r} found no point for {problem!r}.") from failure
    return min(found, key=lambda attempt: attempt[0])[1]


def _solve(problem: Problem, solver: str, settings: dict[str, Any]) -> Answer:
    """Solve in units where columns, response and objective are all of moderate size, as conic solvers need."""
    data, penalty, spread = problem.data, problem.penalty, problem.data.design.spread
    null_loss = data.null_loss or 1.0
    y_unit = np.sqrt(null_loss / data.weight.sum()) if data.family.is_least_squares else 1.0
    loss_unit = null_loss / data.weight.size

    unit = 1 / np.where(problem.useful, spread, 1.0)
    copy = WorkingCopy(data, np.arange(problem.n_columns), unit)
    factor = np.where(problem.penalized, problem.penalty_factor * unit * y_unit, 0.0)
    options = {
        "fit_intercept": data.fit_intercept,
        "sample_weight": data.weight * y_unit**2 / loss_unit,
        "offset": data.offset + data.null_level / y_unit,
        "signs": problem.signs,
    }
    X, y = copy.entries, data.response / y_unit
    family: Any = data.family.name if data.family.is_built_in else data.family.expression
    typical = np.median(factor[factor > 0]) if factor.any() else 1.0
    ready_made = penalty.formulation(typical, loss_unit)
    models: list[cp.Problem] = []

    def state(*arguments: Any, **keywords: Any) -> cp.Problem:
        if ready_made is None:
            models[:] = [formulations.penalized_glm(*arguments, **keywords)]
        else:
            models[:] = [getattr(formulations, ready_made.name)(*arguments, **keywords, **ready_made.options)]
        return models[0]

    if ready_made is None:
        model = state(X, y, lambda b: _term(penalty, b, loss_unit), family, penalty_factor=factor, **options)
        coef, level = formulations.run(model, solver, **settings)
    elif data.family.is_built_in:
        coef, level = formulations.solve_by_working_set(
            state, X, y, ready_made.size, family,
            solver=solver, settings=settings, penalty_factor=factor / typical, **options,
        )  # fmt: skip
    else:
        model = state(X, y, ready_made.size, family, penalty_factor=factor / typical, **options)
        coef, level = formulations.run(model, solver, **settings)

    coef = _feasible(problem, coef * unit * y_unit) / unit
    point = copy.user_point(copy.padded(coef, level * y_unit + data.null_level))
    return Answer(*point, n_iter=int(models[0].solver_stats.num_iters or 0))


def _feasible(problem: Problem, coef: np.ndarray) -> np.ndarray:
    """The user's coefficients, moved inside the constraints that a conic solver only nearly meets."""
    coef = np.where((problem.signs * coef < 0) | ~problem.useful, 0.0, coef)
    factor = problem.penalty_factor[problem.penalized]
    if not np.isfinite(problem.penalty.value(factor * coef[problem.penalized])):
        coef[problem.penalized] = problem.penalty.prox(factor * coef[problem.penalized], 1e-12) / factor
    return coef


def _term(penalty: Any, coef: cp.Expression, loss_unit: float) -> tuple[Any, list]:
    """A penalty's own expression and its constraints."""
    term = penalty.expression(coef)
    cost, constraints = term if isinstance(term, tuple) else (term, [])
    return cost / loss_unit, constraints
