"""Risks of a fitted logistic model. A logit of exactly zero predicts class 0, as in scikit-learn."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.integrate import quad
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.special import expit, ndtr
from sklearn.utils import check_array

from sparsecert.model import checks

MAX_DECOMPOSITION_ROWS = 2000
LEAST_MARGIN = 1e-4


def kl_risk(true_logits: ArrayLike, fitted_logits: ArrayLike) -> float:
    """The mean Kullback–Leibler divergence of the fitted from the true class probabilities."""
    t, u = _pair(true_logits, fitted_logits, "true_logits", "fitted_logits")
    return float(np.mean(np.maximum(np.logaddexp(0, u) - np.logaddexp(0, t) - expit(t) * (u - t), 0)))


def excess_risk(true_logits: ArrayLike, fitted_logits: ArrayLike) -> float:
    """Misclassification above the Bayes classifier's on a fixed design: ``mean(|2p - 1| [wrong side])``."""
    t, u = _pair(true_logits, fitted_logits, "true_logits", "fitted_logits")
    return float(np.mean(np.abs(np.tanh(t / 2)) * ((t > 0) != (u > 0))))


def gaussian_excess_risk(beta: ArrayLike, coef: ArrayLike, covariance: ArrayLike | None = None) -> float:
    """The exact excess risk of ``sign(x'coef)`` when x is centred Gaussian and the true logit is ``x'beta``.

    Derived, not from the paper: with S the length of ``beta`` and θ its angle to ``coef``, both in the
    covariance's inner product, it is ``2 ∫ tanh(S z / 2) Φ(-z cot θ) φ(z) dz`` over z > 0.
    """
    beta, coef = _pair(np.ravel(beta), np.ravel(coef), "beta", "coef")

    def inner(a: np.ndarray, b: np.ndarray) -> float:
        return float(a @ b if covariance is None else a @ np.asarray(covariance) @ b)

    if (signal := np.sqrt(inner(beta, beta))) == 0:
        return 0.0
    along = inner(beta, coef) / signal
    rest = coef - along * beta / signal
    across = np.sqrt(max(inner(rest, rest), 0.0)) if inner(coef, coef) else 1.0
    if across <= 1e-15 * along:
        return 0.0
    cotangent = along / max(across, 1e-15 * abs(along))

    def integrand(z: float) -> float:
        return np.tanh(signal * z / 2) * ndtr(-z * cotangent) * np.exp(-z * z / 2)

    end = 9 / max(cotangent, 1.0)  # At small angles the mass sits near zero, where quad would miss it.
    steep = [scale for scale in (9 / signal, 9 / max(abs(cotangent), 1.0)) if scale < end]
    return float(np.sqrt(2 / np.pi) * quad(integrand, 0, end, epsabs=0, epsrel=1e-9, points=steep or None)[0])


class Decomposition(NamedTuple):
    """Excess risk as ``estimation + approximation``. ``is_proved`` says whether ``best_coef`` is the best."""

    estimation: float
    approximation: float
    best_coef: np.ndarray
    is_proved: bool


def risk_decomposition(
    X: Any, true_logits: ArrayLike, coef: ArrayLike, *, time_limit: float = 30.0
) -> Decomposition:
    """Equation (12): split the excess risk of ``sign(X coef)`` at the best linear classifier on this design.

    The true logits need not be linear. The best classifier is found by a mixed-integer program, among those
    that keep a relative margin of 1e-4 from the rows they classify rightly.
    """
    X = check_array(X)
    (n, d), coef = X.shape, checks.vector(np.ravel(coef), "coef", X.shape[1])
    logits = checks.vector(true_logits, "true_logits", n)
    if n > MAX_DECOMPOSITION_ROWS:
        raise ValueError(
            f"Finding the best linear classifier on {n:,} rows is past the limit of "
            f"{MAX_DECOMPOSITION_ROWS:,}. Use a sample of the rows."
        )
    unit = 1 / np.where(X.any(axis=0), np.abs(X).max(axis=0), 1.0)
    rows = np.where(logits > 0, 1, -1)[:, None] * X * unit
    rows /= np.maximum(np.abs(rows).sum(axis=1, keepdims=True), 1e-300)
    result = milp(
        np.concatenate([np.zeros(d), np.abs(np.tanh(logits / 2))]),
        constraints=LinearConstraint(sparse.hstack([rows, 1.001 * sparse.eye_array(n)]), LEAST_MARGIN),
        integrality=np.arange(d + n) >= d,
        bounds=Bounds(np.where(np.arange(d + n) < d, -1, 0), 1),
        options={"time_limit": time_limit, "mip_rel_gap": 0},
    )
    found = [coef] if result.x is None else [result.x[:d] * unit, coef]
    best = min(found, key=lambda b: excess_risk(logits, X @ b))
    approximation = excess_risk(logits, X @ best)
    return Decomposition(excess_risk(logits, X @ coef) - approximation, approximation, best, result.status == 0)


def _pair(first: ArrayLike, second: ArrayLike, *names: str) -> tuple[np.ndarray, np.ndarray]:
    first = checks.vector(first, names[0])
    return first, checks.vector(second, names[1], first.size)
