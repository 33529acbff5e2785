"""The adapter from a selection ``Problem`` to the big-M model and to enumeration. It loads Pyomo."""

import numpy as np

import sparsecert_formulations as formulations
from sparsecert.model.points import Points
from sparsecert.model.problem import Problem
from sparsecert_formulations.enumeration import enumerate_quietly
from sparsecert_formulations.outer_approximation import solve_quietly
from sparsecert_formulations.subsets import Subsets


def solve_reference(problem: Problem, solver: str, time_limit: float | None) -> tuple[np.ndarray, float]:
    """Return the point that "highs" or "enumeration" finds."""
    data, penalty = problem.data, problem.penalty
    columns = np.flatnonzero(problem.useful)
    is_included = np.isin(np.arange(problem.n_columns), penalty.include)
    pen = penalty.pen[np.count_nonzero(is_included & problem.penalized & ~problem.useful) :]
    statement = data.design.take(columns), data.response, pen, data.family.name
    options = {
        "ridge": penalty.ridge,
        "fit_intercept": data.fit_intercept,
        "sample_weight": data.weight,
        "offset": data.offset,
        "penalty_factor": problem.penalty_factor[columns],
        "include": np.flatnonzero(is_included[columns]),
    }
    seconds = np.inf if time_limit is None else time_limit
    if solver == "highs" and columns.size:
        model = formulations.selection(*statement, **options)
        found = solve_quietly(model, time_limit=seconds)
    else:
        found = enumerate_quietly(Subsets(*statement, **options), time_limit=seconds)
    coefs = found.coef[None]
    intercepts = data.intercepts(columns, coefs, np.array([found.intercept]))
    return Points(columns, coefs, intercepts).at(0, problem.n_columns)
