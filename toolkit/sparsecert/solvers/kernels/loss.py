"""The built-in losses, for the kernels."""

import numpy as np

from sparsecert.solvers.kernels.compilation import kernel

FAMILY_CODES = {"binomial": 0, "gaussian": 1, "poisson": 2}
BINOMIAL, GAUSSIAN, POISSON = FAMILY_CODES.values()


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
    else:
        for i in range(eta.size):
            residual[i], curvature[i] = weight[i] * (y[i] - eta[i]), weight[i]
            loss += residual[i] * (y[i] - eta[i]) / 2
    return loss
