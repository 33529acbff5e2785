"""Estimators of a single-index model's direction, for labels in {-1, 1}."""

from typing import Any

import cvxpy as cp
import numpy as np

from sparsecert_formulations.arguments import as_arrays
from sparsecert_formulations.glm import penalized_glm
from sparsecert_formulations.losses import Loss


def constrained(
    X: Any, y: np.ndarray, radius: float, family: str | Loss = "gaussian", **options: Any
) -> cp.Problem:
    """Liu and Jia: minimize ``||y - Xb||² / 2`` subject to ``||b||_1 <= radius``.

    ``options`` are those of :func:`penalized_glm`; the paper has ``fit_intercept=False``.
    """
    return penalized_glm(X, y, lambda coef: (0.0, [cp.norm1(coef) <= radius]), family, **options)


def plan_vershynin(X: Any, y: np.ndarray, radius: float) -> cp.Problem:
    """Plan and Vershynin: maximize ``y'Xb`` subject to ``||b||_1 <= radius`` and ``||b||_2 <= 1``."""
    X, y = as_arrays(X, y, "gaussian")
    coef = cp.Variable(X.shape[1], name="coef")
    return cp.Problem(cp.Maximize((X.T @ y) @ coef), [cp.norm1(coef) <= radius, cp.norm2(coef) <= 1])
