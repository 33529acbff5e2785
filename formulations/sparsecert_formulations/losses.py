"""Half the deviance of each row at the linear predictor ``eta``: in CVXPY, and in NumPy with derivatives."""

from collections.abc import Callable
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from scipy.special import expit

Loss = Callable[[np.ndarray, cp.Expression], cp.Expression]
MAX_LOG_MEAN = 300.0  # A Poisson mean stays finite when it is squared.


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


class RowLosses(NamedTuple):
    """Each row's loss, and its first two derivatives in ``eta``."""

    loss: np.ndarray
    slope: np.ndarray
    curvature: np.ndarray


def binomial_rows(y: np.ndarray, eta: np.ndarray) -> RowLosses:
    flip = 1 - 2 * y
    return RowLosses(np.logaddexp(0, flip * eta), flip * expit(flip * eta), expit(eta) * expit(-eta))


def gaussian_rows(y: np.ndarray, eta: np.ndarray) -> RowLosses:
    return RowLosses((y - eta) ** 2 / 2, eta - y, np.ones_like(eta))


def poisson_rows(y: np.ndarray, eta: np.ndarray) -> RowLosses:
    eta = np.minimum(eta, MAX_LOG_MEAN)
    mean = np.exp(eta)
    log_ratio = eta - np.log(np.where(y > 0, y, 1.0))  # Written plainly, large counts would cancel.
    return RowLosses(np.where(y > 0, y * (np.expm1(log_ratio) - log_ratio), mean), mean - y, mean)


ROW_LOSSES = {"binomial": binomial_rows, "gaussian": gaussian_rows, "poisson": poisson_rows}
LOSSES: dict[str, Loss] = {"binomial": binomial, "gaussian": gaussian, "poisson": poisson}
MEANS: dict[str, Callable] = {"binomial": expit, "gaussian": np.asarray, "poisson": np.exp}
