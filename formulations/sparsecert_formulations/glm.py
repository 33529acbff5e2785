"""What all convex estimators share: a weighted loss of a linear predictor, plus a penalty."""

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np

from sparsecert_formulations.arguments import as_arrays
from sparsecert_formulations.losses import LOSSES, Loss

Term = tuple[cp.Expression, list[cp.Constraint]]


def penalized_glm(
    X: Any,
    y: np.ndarray,
    penalty: Callable[[cp.Expression], Term],
    family: str | Loss = "binomial",
    *,
    fit_intercept: bool = True,
    sample_weight: np.ndarray | None = None,
    offset: np.ndarray | None = None,
    penalty_factor: np.ndarray | None = None,
    signs: np.ndarray | None = None,
) -> cp.Problem:
    """Minimize ``sum_i w_i loss(y_i, offset_i + intercept + x_i'b) + penalty(penalty_factor * b)``.

    ``penalty`` returns an expression and its constraints, and sees only the columns with a positive factor.
    ``signs`` holds +1, -1 or 0 (free) for each column.
    """
    X, y = as_arrays(X, y, family)
    n, d = X.shape
    loss = LOSSES[family] if isinstance(family, str) else family
    weight = np.ones(n) if sample_weight is None else np.asarray(sample_weight)
    factor = np.ones(d) if penalty_factor is None else np.asarray(penalty_factor)
    penalized = np.flatnonzero(factor)

    coef = cp.Variable(d, name="coef")
    intercept = cp.Variable(name="intercept") if fit_intercept else 0.0
    eta = X @ coef + intercept + (0.0 if offset is None else np.asarray(offset))
    cost, constraints = penalty(cp.multiply(factor, coef)[penalized]) if penalized.size else (0.0, [])
    if signs is not None and np.any(signs):
        constraints = [*constraints, cp.multiply(np.asarray(signs), coef)[np.flatnonzero(signs)] >= 0]
    return cp.Problem(cp.Minimize(weight @ loss(y, eta) + cost), constraints)
