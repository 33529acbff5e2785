"""The built-in losses, for the kernels."""

import numpy as np

from sparsecert.solvers.kernels.compilation import kernel

FAMILY_CODES = {"binomial": 0, "gaussian": 1, "poisson": 2}
BINOMIAL, GAUSSIAN, POISSON = FAMILY_CODES.values()
UNKNOWN_FAMILY = "The kernels know no family with this code."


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
def _exp(x: float) -> float:
    """exp without a library call, so that loops over it vectorize."""
    x = min(max(x, -300.0), 300.0)
    twos = np.floor(x * 1.4426950408889634 + 0.5)
    r = x - twos * 0.6931471805599453
    series = 1 / 362880 + r * (1 / 3628800 + r * (1 / 39916800 + r * (1 / 479001600)))
    series = 1 / 120 + r * (1 / 720 + r * (1 / 5040 + r * (1 / 40320 + r * series)))
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * series))))
    return series * np.int64((np.int64(twos) + 1023) << 52).view(np.float64)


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
    loss = 0.0
    if family == BINOMIAL:
        for i in range(eta.size):
            side = 2 * y[i] - 1
            odds = _exp(-side * eta[i])
            right = 1 / (1 + odds)
            wrong = odds * right
            residual[i], curvature[i] = weight[i] * side * wrong, weight[i] * wrong * right
            loss += weight[i] * wrong * (1 + wrong / 2)
    elif family == POISSON:
        for i in range(eta.size):
            mean = _exp(eta[i])
            residual[i], curvature[i] = weight[i] * (y[i] - mean), weight[i] * mean
            loss += residual[i] * (y[i] - mean) / (2 * max(mean, y[i]))
    elif family == GAUSSIAN:
        for i in range(eta.size):
            residual[i], curvature[i] = weight[i] * (y[i] - eta[i]), weight[i]
            loss += residual[i] * (y[i] - eta[i]) / 2
    else:
        raise ValueError(UNKNOWN_FAMILY)
    return loss


@kernel
def _log(x: float) -> float:
    """log of a positive number without a library call. At zero it is finite, so that 0 * log(0) is 0."""
    bits = np.float64(x).view(np.int64)
    twos = (bits - 0x3FE6A09E667F3BCD) >> 52  # Leaves a mantissa between sqrt(1/2) and sqrt(2).
    mantissa = np.int64(bits - (twos << 52)).view(np.float64)
    ratio = (mantissa - 1) / (mantissa + 1)
    s = ratio * ratio
    series = 1 / 11 + s * (1 / 13 + s * (1 / 15 + s * (1 / 17 + s * (1 / 19))))
    series = 1 + s * (1 / 3 + s * (1 / 5 + s * (1 / 7 + s * (1 / 9 + s * series))))
    return 2 * ratio * series + twos * 0.6931471805599453


@kernel
def total_loss(family: int, y: np.ndarray, weight: np.ndarray, eta: np.ndarray) -> float:
    """The summed half-deviance."""
    total = 0.0
    if family == BINOMIAL:
        for i in range(eta.size):
            total += weight[i] * (max((1 - 2 * y[i]) * eta[i], 0.0) + _log(1 + _exp(-abs(eta[i]))))
    elif family == POISSON:
        for i in range(eta.size):
            unit = y[i] if y[i] > 0 else 1.0
            log_ratio = eta[i] - _log(unit)
            total += weight[i] * (unit * _exp(log_ratio) - y[i] * (1 + log_ratio))
    elif family == GAUSSIAN:
        for i in range(eta.size):
            total += weight[i] * (y[i] - eta[i]) ** 2 / 2
    else:
        raise ValueError(UNKNOWN_FAMILY)
    return total


@kernel
def dual_loss(family: int, y: np.ndarray, weight: np.ndarray, offset: np.ndarray, dual: np.ndarray) -> float:
    """The least that ``loss(eta) + dual'(eta - offset)`` can be, which may be minus infinity."""
    total, outside = 0.0, 0
    if family == BINOMIAL:
        for i in range(y.size):
            wrong = (2 * y[i] - 1) * dual[i] / weight[i]
            outside += (wrong < 0) | (wrong > 1)
            total -= weight[i] * (wrong * _log(abs(wrong)) + (1 - wrong) * _log(abs(1 - wrong)))
    elif family == POISSON:
        for i in range(y.size):
            unit, mean = y[i] if y[i] > 0 else 1.0, y[i] - dual[i] / weight[i]
            outside += mean < 0
            total += dual[i] * (_log(unit) - 1) - weight[i] * mean * _log(abs(mean) / unit)
    elif family == GAUSSIAN:
        for i in range(y.size):
            total += dual[i] * (y[i] - dual[i] / (2 * weight[i]))
    else:
        raise ValueError(UNKNOWN_FAMILY)
    for i in range(y.size):
        total -= dual[i] * offset[i]
    return total if outside == 0 and abs(total) < np.inf else -np.inf
