"""Losses. Each sees only the response and the linear predictor ``eta``, and works elementwise."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

_TINY = np.finfo(float).tiny


class Family(ABC):
    """A smooth convex loss. Subclass it in plain NumPy to add your own.

    Methods work elementwise, and broadcast ``y`` of shape (n,) against ``eta`` of shape (..., n).
    """

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    @abstractmethod
    def loss(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        """Half the deviance of each row, so never negative."""

    @abstractmethod
    def derivatives(self, y: np.ndarray, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first and second derivative of the loss in ``eta``."""

    @abstractmethod
    def conjugate(self, y: np.ndarray, dual: np.ndarray) -> np.ndarray:
        """``sup over eta of dual * eta - loss(y, eta)``, and ``inf`` where that is unbounded."""

    def expression(self, y: np.ndarray, eta: Any) -> Any:
        """The loss of each row as a CVXPY expression, for the reference solvers."""
        raise NotImplementedError(f"{type(self).__name__} needs an expression(y, eta) method for CVXPY.")

    def mean(self, eta: np.ndarray) -> np.ndarray:
        """The predicted response: the inverse link."""
        return eta

    def link(self, mean: float) -> float:
        """The linear predictor that predicts ``mean``. It serves as a starting point only."""
        return 0.0

    def check(self, y: np.ndarray, fit_intercept: bool) -> None:  # noqa: B027
        """Raise ``ValueError`` if ``y`` cannot be fitted."""

    def escape(self, y: np.ndarray) -> np.ndarray:
        """For each row, the direction (+1, -1, or 0 for none) in which ``eta`` lowers the loss for ever."""
        return np.zeros_like(y)

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class Binomial(Family):
    """``ln(1 + exp(eta)) - y eta`` for y in {0, 1}."""

    def loss(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        return np.maximum((1 - 2 * y) * eta, 0.0) + np.log1p(np.exp(-np.abs(eta)))

    def derivatives(self, y: np.ndarray, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # Through the odds of the wrong label, which stay accurate where p - y would cancel.
        flip = 1 - 2 * y
        odds = np.exp(np.minimum(flip * eta, 700.0))
        right = 1 / (1 + odds)
        wrong = np.minimum(odds * right, 1.0)
        return flip * wrong, wrong * right

    def conjugate(self, y: np.ndarray, dual: np.ndarray) -> np.ndarray:
        wrong = (1 - 2 * y) * dual
        right = 1 - wrong
        entropy = wrong * np.log(np.maximum(wrong, _TINY)) + right * np.log(np.maximum(right, _TINY))
        entropy[(wrong < 0) | (right < 0)] = np.inf
        return entropy

    def mean(self, eta: np.ndarray) -> np.ndarray:
        return np.exp(-np.logaddexp(0.0, -eta))

    def link(self, mean: float) -> float:
        return float(np.log(mean) - np.log1p(-mean))

    def check(self, y: np.ndarray, fit_intercept: bool) -> None:
        if np.any((y != 0) & (y != 1)):
            raise ValueError("The binomial family needs y in {0, 1}. The classifiers take any two labels.")
        if fit_intercept and np.ptp(y) == 0:
            raise ValueError("y holds only one class among the rows with positive weight; two are needed.")

    def escape(self, y: np.ndarray) -> np.ndarray:
        return 2 * y - 1


class Gaussian(Family):
    """``(y - eta)² / 2``."""

    def loss(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        return (y - eta) ** 2 / 2

    def derivatives(self, y: np.ndarray, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return eta - y, np.ones_like(eta)

    def conjugate(self, y: np.ndarray, dual: np.ndarray) -> np.ndarray:
        return dual * (y + dual / 2)

    def link(self, mean: float) -> float:
        return mean


class Poisson(Family):
    """``mu - y - y ln(mu / y)`` with ``mu = exp(eta)``, for y >= 0."""

    def loss(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        # In ln(mu / y), so that large counts do not cancel.
        log_ratio = eta - np.log(np.where(y > 0, y, 1.0))
        with np.errstate(over="ignore", invalid="ignore"):
            return np.where(y > 0, y * (np.expm1(log_ratio) - log_ratio), np.exp(log_ratio))

    def derivatives(self, y: np.ndarray, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean = np.exp(np.minimum(eta, 300.0))
        return mean - y, mean

    def conjugate(self, y: np.ndarray, dual: np.ndarray) -> np.ndarray:
        mean, unit = y + dual, np.where(y > 0, y, 1.0)
        with np.errstate(divide="ignore", invalid="ignore"):
            log_ratio = np.where(y > 0, np.log1p(dual / unit), np.log(dual))
            value = np.where(mean > 0, mean * log_ratio, 0.0) + dual * (np.log(unit) - 1)
        return np.where(mean < 0, np.inf, value)

    def mean(self, eta: np.ndarray) -> np.ndarray:
        return np.exp(eta)

    def link(self, mean: float) -> float:
        return float(np.log(mean))

    def check(self, y: np.ndarray, fit_intercept: bool) -> None:
        if y.min() < 0:
            raise ValueError(f"The Poisson family needs counts, but y holds the negative value {y.min():g}.")
        if fit_intercept and not y.any():
            raise ValueError("All counts in y are zero, so no finite intercept fits them.")

    def escape(self, y: np.ndarray) -> np.ndarray:
        return np.where(y == 0, -1.0, 0.0)


FAMILIES: dict[str, Family] = {family.name: family for family in (Binomial(), Gaussian(), Poisson())}


def as_family(family: str | Family) -> Family:
    """Look up a family by name, or pass one through."""
    if isinstance(family, Family):
        return family
    if not isinstance(family, str) or family not in FAMILIES:
        raise ValueError(f"family must be one of {list(FAMILIES)} or a Family, not {family!r}.")
    return FAMILIES[family]


def is_builtin(family: Family) -> bool:
    """Whether the kernels and formulations know this loss. A subclass may have changed it, so it is not."""
    return type(family) in (Binomial, Gaussian, Poisson)
