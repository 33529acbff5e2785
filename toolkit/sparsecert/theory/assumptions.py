"""Checking the papers' assumptions on a given design."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.utils import check_array

from sparsecert.model import checks
from sparsecert.model.families import Family, as_family


class Margins(NamedTuple):
    """Every probability has ``h <= |p - ½| <= Delta``, so Assumption A holds for anything below ``delta``."""

    h: float
    Delta: float
    delta: float


def margins(X: Any, beta: ArrayLike) -> Margins:
    """The best constants in Assumptions A and B for these rows."""
    size = np.abs(_logits(X, beta))
    return Margins(float(expit(size.min()) - 0.5), float(expit(size.max()) - 0.5), float(expit(-size.max())))


def low_noise_constant(X: Any, beta: ArrayLike, alpha: float) -> float:
    """The least C in Assumption B1, ``P(|p - ½| <= h) <= C h^alpha`` for all h, over these rows."""
    distance = np.sort(expit(np.abs(_logits(X, beta))) - 0.5)
    with np.errstate(divide="ignore"):
        shares = np.arange(1, distance.size + 1) / distance.size
        return float(np.max(shares / distance ** checks.number(alpha, "alpha")))


def curvature_range(X: Any, beta: ArrayLike, family: str | Family = "binomial") -> tuple[float, float]:
    """The least and greatest variance ``b''`` on these rows: L and U of Assumption A', at the truth alone.

    The assumption needs them for every parameter, which Poisson's unbounded variance never allows.
    """
    eta = _logits(X, beta)
    curvature = as_family(family).derivatives(np.zeros_like(eta), eta)[1]
    return float(curvature.min()), float(curvature.max())


def _logits(X: Any, beta: ArrayLike) -> np.ndarray:
    X = check_array(X, accept_sparse=True)
    return X @ checks.vector(np.ravel(beta), "beta", X.shape[1])
