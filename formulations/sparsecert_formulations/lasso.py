"""The logistic and GLM Lasso (Abramovich and Grinshtein, section 5)."""

from typing import Any

import cvxpy as cp
import numpy as np

from sparsecert_formulations.glm import penalized_glm
from sparsecert_formulations.losses import Loss


def lasso(X: Any, y: np.ndarray, lam: float, family: str | Loss = "binomial", **options: Any) -> cp.Problem:
    """Minimize ``loss + lam ||b||_1``. ``options`` are those of :func:`penalized_glm`."""
    return penalized_glm(X, y, lambda coef: (lam * cp.norm1(coef), []), family, **options)
