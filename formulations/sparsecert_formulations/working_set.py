"""Solving a model with thousands of columns by stating it on the few that matter."""

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np

from sparsecert_formulations.arguments import as_arrays
from sparsecert_formulations.attempts import Attempt
from sparsecert_formulations.conic import run
from sparsecert_formulations.losses import MEANS

FIRST_COLUMNS = 30


def solve_by_working_set(
    formulation: Callable[..., cp.Problem],
    X: Any,
    y: np.ndarray,
    size: Any,
    family: str = "binomial",
    *,
    solver: str | Attempt = "clarabel",
    settings: dict[str, Any] | None = None,
    penalty_factor: np.ndarray | None = None,
    signs: np.ndarray | None = None,
    **options: Any,
) -> tuple[np.ndarray, float]:
    """Return the coefficients and intercept that solve ``formulation(X, y, size, family, ...)``.

    ``formulation`` is ``slope``, ``lasso`` or ``constrained``, and ``size`` its weights or radius. Each
    round solves it on some columns, and adds those that break the full problem's optimality condition.
    ``solver`` and ``settings`` go to :func:`run`, which tries others in any round where they fail.
    """
    X, y = as_arrays(X, y, family)
    d = X.shape[1]
    factor = np.ones(d) if penalty_factor is None else np.asarray(penalty_factor, dtype=float)
    signs = np.zeros(d) if signs is None else np.asarray(signs)
    weight, offset = options.get("sample_weight"), options.get("offset")
    lam = np.asarray(size) if np.ndim(size) else np.ones(d)

    def pulls(coef: np.ndarray, intercept: float) -> np.ndarray:
        """How hard the loss pulls each penalized coefficient in a direction that its sign allows."""
        residual = y - MEANS[family](X @ coef + intercept + (0.0 if offset is None else offset))
        descent = X.T @ (residual if weight is None else weight * residual)
        allowed = np.where(signs * descent < 0, 0.0, np.abs(descent))
        return np.divide(allowed, factor, out=np.zeros(d), where=factor > 0)

    chosen = factor == 0
    entering = np.argsort(-pulls(np.zeros(d), 0.0))[:FIRST_COLUMNS]
    while entering.size:
        chosen[entering] = True
        columns = np.flatnonzero(chosen)
        model = formulation(
            X[:, columns], y, size, family, penalty_factor=factor[columns], signs=signs[columns], **options
        )
        coef = np.zeros(d)
        coef[columns], intercept = run(model, solver, **(settings or {}))
        entering = _violators(pulls(coef, intercept), chosen, lam)[: max(FIRST_COLUMNS, columns.size // 2)]
    return coef, intercept


def _violators(pull: np.ndarray, chosen: np.ndarray, lam: np.ndarray) -> np.ndarray:
    """The outside columns that raise the dual norm of ``pull`` above its value inside, strongest first."""
    if not lam.any():
        return np.flatnonzero(~chosen)
    budget = np.cumsum(lam)
    inside = np.sort(np.where(chosen, pull, 0.0))[::-1][: lam.size]
    level = np.max(np.cumsum(inside) / budget)
    order = np.argsort(-pull)[: lam.size]
    excess = np.cumsum(pull[order]) - level * budget
    violating = order[: np.flatnonzero(excess > 0).max(initial=-1) + 1]
    return violating[~chosen[violating]]
