"""A first allowed subset that is likely to be good, since the better it is, the smaller is M."""

import time
from typing import Any

import numpy as np
import pyomo.environ as pyo

from sparsecert_formulations.highs import solve_linear
from sparsecert_formulations.selected import Selected
from sparsecert_formulations.selection import chosen_columns, restore, subset_model, values_of
from sparsecert_formulations.subsets import Subsets

DECISIVE_WORTH = 2.0  # In ranges of the penalty. A column worth more is chosen whatever its price.


def first_incumbent(
    model: pyo.ConcreteModel, constraints: list[Any], box: np.ndarray | None, deadline: float
) -> Selected:
    """Guess from the fit with all the columns, then from the last guess, for as long as the guesses improve.

    The model's variables are left at the guess that is returned.
    """
    data, best = model.subsets, None
    support = set(model.z)
    while True:
        values = values_of(model)
        _choose(model, constraints, _worths(data, support, box, deadline))
        fit = data.fit(chosen_columns(model), box)
        if best is not None and fit.objective >= best.objective:
            restore(values)
            return best
        best, support = fit, set(fit.support)


def _worths(data: Subsets, support: set[int], box: np.ndarray | None, deadline: float) -> np.ndarray:
    """How much each column lowers the loss, when the rest of ``support`` is in."""
    value = data.minimum(sorted(support), box).value
    worths = np.zeros(data.X.shape[1])
    for j in range(worths.size):
        if time.perf_counter() < deadline:
            worths[j] = abs(data.minimum(sorted(support ^ {j}), box).value - value)
    return worths


def _choose(model: pyo.ConcreteModel, constraints: list[Any], worths: np.ndarray) -> None:
    """Set ``z`` to the allowed subset that would be best if the columns' worths added up."""
    prices = {k: model.subsets.pen[k] for k in model.has_size}
    unit = np.ptp(list(prices.values())) or worths.max(initial=0.0) or 1.0
    worths = np.minimum(worths / unit, DECISIVE_WORTH)
    m = subset_model(model, constraints)
    m.objective = pyo.Objective(
        expr=sum(prices[k] / unit * model.has_size[k] for k in prices)
        - sum(worths[j] * model.z[j] for j in model.z)
    )
    if not solve_linear(m).has_solution:
        raise ValueError("No subset meets the model's constraints.")
