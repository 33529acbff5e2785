"""The adapter from a selection ``Problem`` to the big-M model and to enumeration. It loads Pyomo."""

import numpy as np

import sparsecert_formulations as formulations
from sparsecert.model.complexity import Complexity
from sparsecert.model.problem import Problem


def solve_reference(problem: Problem, solver: str, time_limit: float | None) -> tuple[np.ndarray, float]:
    """Return the point that "highs" or "enumeration" finds, working on columns of unit spread."""
    data, penalty = problem.data, problem.penalty
    assert isinstance(penalty, Complexity)
    columns = np.flatnonzero(data.design.spread)
    is_included = np.isin(np.arange(data.X.shape[1]), penalty.include)
    pen = penalty.pen[np.count_nonzero(is_included & problem.penalized & (data.design.spread == 0)) :]
    y_unit = 1.0
    if data.family.is_least_squares:
        y_unit = np.sqrt(2 * data.loss(data.null_level + data.offset) / data.weight.sum()) or 1.0
    unit = 1 / data.design.spread[columns]
    X, uncentred = data.design.take(columns, unit)
    statement = X, data.response / y_unit, pen, data.family.name
    options = {
        "ridge": penalty.ridge,
        "fit_intercept": data.fit_intercept,
        "sample_weight": data.weight * y_unit**2,
        "offset": data.offset,
        "penalty_factor": problem.penalty_factor[columns] * unit * y_unit,
        "include": np.flatnonzero(is_included[columns]),
    }
    seconds = np.inf if time_limit is None else time_limit
    if solver == "highs" and columns.size:
        model = formulations.selection(*statement, **options)
        found = formulations.solve_selection(model, time_limit=seconds)
    else:
        found = formulations.enumerate_subsets(*statement, time_limit=seconds, **options)
    coef = np.zeros(data.X.shape[1])
    coef[columns] = found.coef * unit * y_unit
    return coef, data.intercept(coef, (found.intercept + uncentred @ found.coef) * y_unit)
