"""The adapter from a convex ``Problem`` to its CVXPY formulation. Importing it loads CVXPY."""

from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np

import sparsecert_formulations as formulations
from sparsecert.model import penalties
from sparsecert.model.certificate import Certifier
from sparsecert.model.problem import Problem

MAX_ENTRIES = 20_000_000
MAX_ROWS = 100_000
# Interior-point methods stall now and then, and another step length nearly always gets through.
_RETRIES: dict[str, list[dict[str, Any]]] = {
    "clarabel": [{"max_step_fraction": 0.6}, {"max_step_fraction": 0.95}, {"equilibrate_enable": False}]
}


def solve_reference(
    problem: Problem, solver: str, tol: float, max_iter: int | None
) -> tuple[np.ndarray, float, int]:
    """Return the best feasible point that ``solver`` finds, and the iterations that its last model took."""
    n, entries = problem.data.weight.size, problem.X.size
    if n > MAX_ROWS or entries > MAX_ENTRIES:
        raise ValueError(
            f"A reference model with {n:,} rows and {entries:,} entries is past the limit of {MAX_ROWS:,} "
            f"rows and {MAX_ENTRIES:,} entries. Use solver='auto', whose answer is certified too."
        )
    if solver.upper() not in cp.installed_solvers():
        raise ValueError(f"The solver {solver!r} is not installed. Use 'clarabel', or install it.")
    limit = {} if max_iter is None else {"max_iter" if solver == "clarabel" else "max_iters": max_iter}
    certifier, found = Certifier(problem), []
    for settings in [{}, *_RETRIES.get(solver, [])]:
        try:
            answer = _solve(problem, solver, settings | limit)
        except cp.SolverError as error:
            failure = error
            continue
        certificate = certifier.certify(*answer[:2])
        if certificate.gap <= tol:
            return answer
        found.append((certificate.objective, answer))
    if not found:
        raise RuntimeError(f"The reference solver {solver!r} found no point for {problem!r}.") from failure
    return min(found, key=lambda attempt: attempt[0])[1]


def _solve(problem: Problem, solver: str, settings: dict[str, Any]) -> tuple[np.ndarray, float, int]:
    """Solve in units where columns, response and objective are all of moderate size, as conic solvers need."""
    data, penalty = problem.data, problem.penalty
    builtin = data.family.is_built_in and penalties.is_builtin(penalty)
    null_loss = float(data.loss(data.null_level + data.offset)) or 1.0
    y_unit = 1.0
    if builtin and data.family.is_least_squares:
        y_unit = np.sqrt(null_loss / data.weight.sum())
    loss_unit = null_loss / data.weight.size

    spread = data.design.spread
    unit = 1 / np.where(spread > 0, spread, 1.0)
    X, uncentred = data.design.take(np.arange(spread.size), unit * (spread > 0))
    factor = np.where(problem.penalized, problem.penalty_factor * unit * y_unit, 0.0)
    options = {
        "fit_intercept": data.fit_intercept,
        "sample_weight": data.weight * y_unit**2 / loss_unit,
        "offset": data.offset + data.null_level / y_unit,
        "signs": problem.signs,
    }
    y = data.response / y_unit
    models: list[cp.Problem] = []
    if builtin:
        typical = np.median(factor[factor > 0]) if factor.any() else 1.0
        formulation, size = _formulation(penalty, typical, loss_unit)

        def state(*arguments: Any, **keywords: Any) -> cp.Problem:
            models[:] = [formulation(*arguments, **keywords)]
            return models[0]

        coef, level = formulations.solve_by_working_set(
            state, X, y, size, data.family.name,
            solver=solver, settings=settings, penalty_factor=factor / typical, **options,
        )  # fmt: skip
    else:
        family = data.family.name if data.family.is_built_in else data.family.expression
        model = formulations.penalized_glm(
            X, y, lambda b: _term(penalty, b, loss_unit), family, penalty_factor=factor, **options
        )
        models.append(model)
        coef, level = formulations.run(model, solver, **settings)

    level = (level + uncentred @ coef) * y_unit + data.null_level
    coef = np.where((problem.signs * coef < 0) | (spread == 0), 0.0, coef * unit * y_unit)
    factor = problem.penalty_factor[problem.penalized]
    if not np.isfinite(penalty.value(factor * coef[problem.penalized])):  # Just outside a constraint.
        coef[problem.penalized] = penalty.prox(factor * coef[problem.penalized], 1e-12) / factor
    return coef, data.intercept(coef, level), int(models[0].solver_stats.num_iters or 0)


def _formulation(penalty: Any, factor: float, loss_unit: float) -> tuple[Any, Any]:
    """A built-in penalty's formulation and its weights or radius, with a common factor moved into them."""
    if isinstance(penalty, penalties.L1Ball):
        return formulations.constrained, penalty.radius / factor
    if isinstance(penalty, penalties.L1):
        return formulations.lasso, penalty.lam * factor / loss_unit
    return partial(formulations.slope, form="network"), penalty.lam * factor / loss_unit


def _term(penalty: Any, coef: cp.Expression, loss_unit: float) -> tuple[Any, list]:
    """Any penalty as an expression and its constraints."""
    if type(penalty) is penalties.L1Ball:
        term = 0.0, [cp.norm1(coef) <= penalty.radius]
    elif type(penalty) is penalties.L1:
        term = penalty.lam * cp.norm1(coef)
    elif type(penalty) is penalties.SortedL1:
        term = formulations.sorted_l1.by_network(coef, penalty.lam[: coef.size])
    else:
        term = penalty.expression(coef)
    cost, constraints = term if isinstance(term, tuple) else (term, [])
    return cost / loss_unit, constraints
