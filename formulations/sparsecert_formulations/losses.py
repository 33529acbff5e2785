"""Half the deviance of each row, as a CVXPY expression in the linear predictor ``eta``."""

from collections.abc import Callable

import cvxpy as cp
import numpy as np
from scipy.special import expit

Loss = Callable[[np.ndarray, cp.Expression], cp.Expression]


def binomial(y: np.ndarray, eta: cp.Expression) -> cp.Expression:
    """``ln(1 + exp(eta)) - y eta`` for y in {0, 1}."""
    return cp.logistic(cp.multiply(1 - 2 * y, eta))


def gaussian(y: np.ndarray, eta: cp.Expression) -> cp.Expression:
    """``(y - eta)² / 2``."""
    return cp.square(y - eta) / 2


def poisson(y: np.ndarray, eta: cp.Expression) -> cp.Expression:
    """``mu - y - y ln(mu / y)`` with ``mu = exp(eta)``."""
    unit = np.where(y > 0, y, 1.0)  # In units of y, the cones stay near 1 however large the counts are.
    log_ratio = eta - np.log(unit)
    return cp.multiply(unit, cp.exp(log_ratio)) - y - cp.multiply(y, log_ratio)


LOSSES: dict[str, Loss] = {"binomial": binomial, "gaussian": gaussian, "poisson": poisson}
MEANS: dict[str, Callable] = {"binomial": expit, "gaussian": np.asarray, "poisson": np.exp}
