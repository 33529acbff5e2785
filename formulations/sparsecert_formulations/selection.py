"""Complexity-penalized selection (Abramovich and Grinshtein, equation 3) as a Pyomo mixed-integer model."""

from typing import Any

import numpy as np
import pyomo.environ as pyo

from sparsecert_formulations.additions import Statement
from sparsecert_formulations.losses import ROW_LOSSES
from sparsecert_formulations.selected import Selected
from sparsecert_formulations.subsets import Subsets

MAX_COLUMNS, MAX_ENTRIES = 200, 200_000


def selection(
    X: Any, y: np.ndarray, pen: np.ndarray, family: str = "binomial", **options: Any
) -> pyo.ConcreteModel:
    """Minimize ``loss + pen[k] + ridge / 2 * ||b||²`` subject to ``-M_j z_j <= b_j <= M_j z_j``.

    ``z[j]`` says whether column j is in the model: add constraints on it, then call :func:`solve_selection`.
    That derives ``M``, bounds ``loss`` and ``half_square`` by tangents, since HiGHS is linear, and leaves its
    answer in the variables, with the tangents at that answer in ``cuts``.
    ``options`` are the fields of :class:`Subsets`.
    """
    n, d = np.shape(X)
    if d > MAX_COLUMNS or n * d > MAX_ENTRIES:
        raise ValueError(
            f"A big-M model on {n:,} × {d:,} data is past the limit of {MAX_COLUMNS} columns and "
            f"{MAX_ENTRIES:,} entries. Use sparsecert's branch and bound (solver='auto')."
        )
    m = pyo.ConcreteModel()
    m.subsets = data = Subsets(X, y, pen, family, **options)
    rows, columns = np.flatnonzero(data.sample_weight).tolist(), range(d)
    sizes = [k for k in range(len(data.counted) + 1) if np.isfinite(data.pen[k])]
    if not sizes:
        raise ValueError("No subset is allowed: pen is infinite at every size.")

    m.z = pyo.Var(columns, domain=pyo.Binary, bounds=lambda m, j: (int(j in data.forced), 1))
    m.has_size = pyo.Var(sizes, domain=pyo.Binary)
    m.coef, m.eta = pyo.Var(columns), pyo.Var(rows)
    m.intercept = pyo.Var(bounds=(None, None) if data.fit_intercept else (0, 0))
    m.loss, m.half_square = pyo.Var(rows, bounds=(0, None)), pyo.Var(columns, bounds=(0, None))
    m.M = pyo.Param(columns, mutable=True, initialize=0.0)

    m.predictor = pyo.Constraint(
        rows,
        rule=lambda m, i: (
            m.eta[i] == data.offset[i] + m.intercept + sum(data.X[i, j] * m.coef[j] for j in columns)
        ),
    )
    m.above = pyo.Constraint(columns, rule=lambda m, j: m.coef[j] <= m.M[j] * m.z[j])
    m.below = pyo.Constraint(columns, rule=lambda m, j: m.coef[j] >= -m.M[j] * m.z[j])
    m.one_size = pyo.Constraint(expr=sum(m.has_size[k] for k in sizes) == 1)
    m.count = pyo.Constraint(expr=sum(k * m.has_size[k] for k in sizes) == sum(m.z[j] for j in data.counted))
    m.cuts = pyo.ConstraintList()
    m.objective = pyo.Objective(
        expr=sum(data.sample_weight[i] * m.loss[i] for i in rows)
        + sum(data.pen[k] * m.has_size[k] for k in sizes)
        + sum(data.ridge * data.penalty_factor[j] ** 2 * m.half_square[j] for j in columns)
    )
    m.statement = Statement(m)
    return m


def load(m: pyo.ConcreteModel, fit: Selected, big_m: np.ndarray) -> None:
    """Give the model its M, a fit as the values of its continuous variables, and the tangents at that fit."""
    data = m.subsets
    eta = data.offset + fit.intercept + data.X @ fit.coef
    loss, slope, _ = ROW_LOSSES[data.family](data.y, eta)
    m.M.store_values(dict(enumerate(big_m.tolist())))
    m.intercept.value = fit.intercept
    m.cuts.clear()
    for i in m.loss:
        m.eta[i].value, m.loss[i].value = eta[i], max(loss[i], 0.0)
        m.cuts.add(m.loss[i] >= loss[i] + slope[i] * (m.eta[i] - eta[i]))
    for j, b in enumerate(fit.coef):
        m.coef[j].value, m.half_square[j].value = b, 0.0
        if data.ridge:
            m.half_square[j].value = b**2 / 2
            m.cuts.add(m.half_square[j] >= b * m.coef[j] - b**2 / 2 * m.z[j])
    m.statement.cuts = list(m.cuts.values())


def subset_model(model: pyo.ConcreteModel, constraints: list[Any]) -> pyo.ConcreteModel:
    """A new model that has only the constraints on subsets, on ``model``'s own variables."""
    m = pyo.ConcreteModel()
    m.allowed = pyo.ConstraintList()
    for constraint in constraints:
        m.allowed.add(constraint.expr)
    for j in model.subsets.forced:  # A bound would not hold a variable that is fixed.
        m.allowed.add(model.z[j] >= 1)
    return m


def chosen_columns(model: pyo.ConcreteModel) -> list[int]:
    return [j for j, z in model.z.items() if z.value]


def values_of(model: pyo.ConcreteModel) -> list[tuple[Any, float | None]]:
    """Each variable with its value, the researcher's own too, for :func:`restore`."""
    return [(variable, variable.value) for variable in model.component_data_objects(pyo.Var)]


def restore(values: list[tuple[Any, float | None]]) -> None:
    for variable, value in values:
        variable.set_value(value, skip_validation=True)
