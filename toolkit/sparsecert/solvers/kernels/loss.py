"""The built-in losses, for the kernels. No other file knows what a family's code means.

They follow ``model/families.py``, except that each exponent is clipped to ±300.
"""

import numpy as np

from sparsecert.solvers.kernels.compilation import kernel
from sparsecert.solvers.kernels.elementary import SERIES_RANGE, exp, exp_remainder, log

FAMILY_CODES = {"binomial": 0, "gaussian": 1, "poisson": 2}
BINOMIAL, GAUSSIAN, POISSON = FAMILY_CODES.values()
UNKNOWN_FAMILY = "The kernels know no family with this code."
TERM_ROUNDING = 2 * float(np.finfo(float).eps)  # Of a logarithm, a product and a sum.


@kernel
def has_constant_curvature(family: int) -> bool:
    """Whether the loss is quadratic, so that a Hessian never goes stale."""
    if family == GAUSSIAN:
        return True
    if family == BINOMIAL or family == POISSON:  # noqa: SIM109 (``in`` would compile a loop.)
        return False
    raise ValueError(UNKNOWN_FAMILY)


@kernel
def can_escape(family: int, y: float) -> bool:
    """Whether the loss of a row with this response falls for ever as eta runs off to one side."""
    if family == BINOMIAL:
        return True
    if family == POISSON:
        return y == 0
    if family == GAUSSIAN:
        return False
    raise ValueError(UNKNOWN_FAMILY)


@kernel
def derivatives(
    family: int,
    y: np.ndarray,
    weight: np.ndarray,
    eta: np.ndarray,
    residual: np.ndarray,
    curvature: np.ndarray,
) -> float:
    """Fill in minus the loss's derivative, and its curvature. Returns a cheap underestimate of the loss."""
    # The weight is read before the writes, since after one the compiler would have to read it again.
    loss = 0.0
    if family == BINOMIAL:
        for i in range(eta.size):
            side, row_weight = 2 * y[i] - 1, weight[i]
            odds = exp(-side * eta[i])
            right = 1 / (1 + odds)
            wrong = odds * right
            residual[i] = row_weight * side * wrong
            curvature[i] = row_weight * wrong * right
            loss += row_weight * wrong * (1 + wrong / 2)
    elif family == POISSON:
        for i in range(eta.size):
            mean, row_weight = exp(eta[i]), weight[i]
            residual[i] = row_weight * (y[i] - mean)
            curvature[i] = row_weight * mean
            loss += residual[i] * (y[i] - mean) / (2 * max(mean, y[i]))
    elif family == GAUSSIAN:
        for i in range(eta.size):
            error, row_weight = y[i] - eta[i], weight[i]
            residual[i] = row_weight * error
            curvature[i] = row_weight
            loss += row_weight * error * error / 2
    else:
        raise ValueError(UNKNOWN_FAMILY)
    return loss


@kernel
def total_loss(family: int, y: np.ndarray, weight: np.ndarray, eta: np.ndarray) -> float:
    """The summed half-deviance."""
    total = 0.0
    if family == BINOMIAL:
        for i in range(eta.size):
            odds = exp(-abs(eta[i]))
            total += weight[i] * (max((1 - 2 * y[i]) * eta[i], 0.0) + log(1 + odds, odds))
    elif family == POISSON:
        for i in range(eta.size):
            log_ratio = eta[i] - log(y[i], y[i] - 1)
            # Near a perfect fit the plain form cancels, which at large counts leaves no digits.
            plain = exp(eta[i]) - y[i] * (1 + log_ratio)
            by_series = y[i] * log_ratio**2 * exp_remainder(log_ratio)
            total += weight[i] * (by_series if abs(log_ratio) < SERIES_RANGE else plain)
    elif family == GAUSSIAN:
        for i in range(eta.size):
            total += weight[i] * (y[i] - eta[i]) ** 2 / 2
    else:
        raise ValueError(UNKNOWN_FAMILY)
    return total


@kernel
def dual_loss(family: int, y: np.ndarray, weight: np.ndarray, offset: np.ndarray, dual: np.ndarray) -> float:
    """The least that ``loss(eta) + dual'(eta - offset)`` can be, which may be minus infinity.

    Terms of either sign can be far larger than their sum. Their rounding is taken off, since proofs rest on it.
    """
    total = 0.0
    signed_terms = 0.0  # The summed sizes of the terms that may cancel.
    n_outside = 0
    if family == BINOMIAL:
        for i in range(y.size):
            wrong = (2 * y[i] - 1) * dual[i] / weight[i]
            right = 1 - wrong
            n_outside += (wrong < 0) | (wrong > 1)
            total -= weight[i] * (wrong * log(abs(wrong), -right) + right * log(abs(right), -wrong))
    elif family == POISSON:
        for i in range(y.size):
            residual = dual[i] / weight[i]
            mean = y[i] - residual
            unit = y[i] if y[i] > 0 else 1.0
            per_unit = 1 / unit
            ratio = abs(mean) * per_unit
            log_ratio = log(ratio, -residual * per_unit if y[i] > 0 else ratio - 1)
            log_unit = log(unit, unit - 1)
            n_outside += (mean < 0) | (ratio == np.inf)
            total += dual[i] * (log_unit - 1) - weight[i] * mean * log_ratio
            signed_terms += abs(dual[i]) * (abs(log_unit) + 1)
    elif family == GAUSSIAN:
        for i in range(y.size):
            total += dual[i] * (y[i] - dual[i] / (2 * weight[i]))
            signed_terms += abs(dual[i] * y[i])
    else:
        raise ValueError(UNKNOWN_FAMILY)
    for i in range(y.size):
        total -= dual[i] * offset[i]
        signed_terms += abs(dual[i] * offset[i])
    total -= TERM_ROUNDING * signed_terms
    return total if n_outside == 0 and abs(total) < np.inf else -np.inf
