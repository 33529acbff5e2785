"""Logistic and GLM Slope (Abramovich and Grinshtein, section 5)."""

from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np

from sparsecert_formulations.arguments import choose
from sparsecert_formulations.conic import TwoForms
from sparsecert_formulations.glm import Term, penalized_glm
from sparsecert_formulations.losses import Loss
from sparsecert_formulations.sorted_l1 import FORMS


def slope(
    X: Any,
    y: np.ndarray,
    lam: np.ndarray,
    family: str | Loss = "binomial",
    *,
    form: str = "sum_largest",
    **options: Any,
) -> cp.Problem:
    """Minimize ``loss + sum_j lam_j |b|_(j)``, where ``|b|_(1) >= |b|_(2) >= ...``.

    ``form="sum_largest"`` is the definition and solves up to about 100 columns; ``"network"`` is equal to it
    and goes further. ``options`` are those of :func:`penalized_glm`.
    """
    lam = np.asarray(lam, dtype=float)
    if np.any(np.diff(lam) > 0) or lam[-1] < 0:
        raise ValueError("lam must be non-negative and non-increasing.")
    state = partial(_state, X, y, lam, family, options)
    other = "network" if form == "sum_largest" else "sum_largest"
    return TwoForms(state(form), partial(state, other))


def _state(X: Any, y: np.ndarray, lam: np.ndarray, family: str | Loss, options: Any, form: str) -> cp.Problem:
    def norm(coef: cp.Expression) -> Term:
        if lam.size < coef.size:
            raise ValueError(f"lam has length {lam.size}, but {coef.size} columns are penalized.")
        return choose(FORMS, form, "form")(coef, lam[: coef.size])

    return penalized_glm(X, y, norm, family, **options)
