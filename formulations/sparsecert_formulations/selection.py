"""Complexity-penalized selection (Abramovich and Grinshtein, equation 3) as a Pyomo mixed-integer model."""

from typing import Any

import numpy as np
import pyomo.environ as pyo

from sparsecert_formulations.subsets import Subsets

MAX_COLUMNS, MAX_ENTRIES = 200, 200_000


def selection(
    X: Any, y: np.ndarray, pen: np.ndarray, family: str = "binomial", **options: Any
) -> pyo.ConcreteModel:
    """Minimize ``loss + pen[k] + ridge / 2 * ||b||²`` subject to ``-M_j z_j <= b_j <= M_j z_j``.

    ``z[j]`` says whether column j is in the model: add constraints on it, then call :func:`solve_selection`.
    That derives ``M`` and fills ``cuts`` with tangents of the loss and the ridge, since HiGHS is linear.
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
    return m
