"""The adapter from a convex ``Problem`` to its CVXPY formulation. Importing it loads CVXPY."""

from typing import Any

import cvxpy as cp
import numpy as np

import sparsecert_formulations as formulations
from sparsecert.model.problem import Problem
from sparsecert.model.working_copy import WorkingCopy
from sparsecert.solvers.judge import Answer, Judge, Stop
from sparsecert_formulations.attempts import ITERATION_LIMIT, Attempt, answers, attempts

MAX_ENTRIES = 20_000_000
MAX_ROWS = 100_000


def solve_reference(judge: Judge, solver: str, max_iter: int | None) -> Answer:
    """The best feasible point that ``solver`` finds or, if it finds none, that another does."""
    problem = judge.problem
    n, entries = problem.data.weight.size, problem.X.size
    if n > MAX_ROWS or entries > MAX_ENTRIES:
        raise ValueError(
            f"A reference model with {n:,} rows and {entries:,} entries is past the limit of {MAX_ROWS:,} "
            f"rows and {MAX_ENTRIES:,} entries. Use solver='auto', whose answer is certified too."
        )
    if solver.upper() not in cp.installed_solvers():
        raise ValueError(f"The solver {solver!r} is not installed. Use 'clarabel', or install it.")
    limit = {} if max_iter is None else {ITERATION_LIMIT[solver]: max_iter}
    ready_made = problem.penalty.formulation(1.0, 1.0)
    listed = attempts(solver, limit, has_two_forms=ready_made is not None and "form" in ready_made.options)
    last_tries = {attempt.solver: attempt for attempt in listed}
    found = []
    for attempt, answer in answers(lambda attempt: _solve(problem, attempt), listed):
        certificate = judge.certify(answer)
        if max_iter is not None and answer.n_iter >= max_iter:
            return answer._replace(stop=Stop.ITERATIONS)
        if certificate.gap <= judge.tol:
            return answer
        found.append((certificate.objective, answer))
        if attempt is last_tries[attempt.solver]:
            break
    return min(found, key=lambda scored: scored[0])[1]


def _solve(problem: Problem, attempt: Attempt) -> Answer:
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
        coef, level = formulations.run(model, attempt)
    elif data.family.is_built_in:
        coef, level = formulations.solve_by_working_set(
            state, X, y, ready_made.size, family,
            solver=attempt, penalty_factor=factor / typical, **options,
        )  # fmt: skip
    else:
        model = state(X, y, ready_made.size, family, penalty_factor=factor / typical, **options)
        coef, level = formulations.run(model, attempt)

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
