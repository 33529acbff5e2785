"""Losses. Each sees only the response and the linear predictor ``eta``, and works elementwise."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from scipy.special import chdtrc

from sparsecert.model.inheritance import disinherit

OVERDISPERSION_LEVEL = (
    1e-3  # Counts and proportions keep their own variance unless a test at this level rejects it.
)
_TINY = np.finfo(float).tiny
_NEAR, _FAR = 20.0, 300.0  # Predictors at which an exponential tail is still positive, and still finite.
_LOG_LOSS_CAP = -np.log(np.finfo(float).eps)  # scikit-learn clips probabilities.


class Family(ABC):
    """A smooth convex loss. Subclass it in plain NumPy to add your own.

    Methods work elementwise, and broadcast ``y`` of shape (n,) against ``eta`` of shape (..., n).
    """

    is_built_in: ClassVar[bool] = False  # Whether the kernels and the formulations know it by its name.
    is_least_squares: ClassVar[bool] = False  # Then y may be shifted and rescaled, and rows may be rotated.
    is_for_labels: ClassVar[bool] = False
    is_for_counts: ClassVar[bool] = False
    scorer: ClassVar[str | None] = None  # scikit-learn's name for the mean of ``row_scores``.
    # The least noise level, as a share of the response's own. An exact fit must not chase it to zero.
    noise_floor: ClassVar[float] = 0.001

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        consequences = "derivatives", "conjugate", "escape", "scorer", "row_scores", "dispersion"
        disinherit(cls, Family, "loss", consequences, shortcuts=("is_built_in", "is_least_squares"))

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
        """The predicted response: the inverse link. The default serves a loss of ``y - eta``."""
        y = np.array([0.25, 0.5, 1.0])
        with np.errstate(all="ignore"):
            is_least_at_y = np.allclose(self.derivatives(y, y)[0], 0)
            is_of_residual = np.allclose(self.loss(y, y + 1), self.loss(y + 1, y + 2))
        if not (is_least_at_y or is_of_residual):
            raise NotImplementedError(f"{type(self).__name__} has a link, so it needs a mean(eta) method.")
        return eta

    def predictor(self, mean: np.ndarray) -> np.ndarray:
        """The linear predictors that predict ``mean``."""
        from scipy.optimize.elementwise import bracket_root, find_root

        def excess(eta: np.ndarray, mean: np.ndarray) -> np.ndarray:
            return self.mean(eta) - mean

        bracket = bracket_root(excess, np.zeros_like(mean), args=(mean,)).bracket
        return find_root(excess, bracket, args=(mean,)).x

    def link(self, mean: float) -> float:
        """The linear predictor that predicts ``mean``. It serves as a starting point only."""
        return 0.0

    def check(self, y: np.ndarray, fit_intercept: bool) -> None:  # noqa: B027
        """Raise ``ValueError`` if ``y`` cannot be fitted."""

    def escape(self, y: np.ndarray) -> np.ndarray:
        """For each row, the direction (+1, -1, or 0 for none) in which ``eta`` lowers the loss for ever."""
        escape, far = np.zeros_like(y), _FAR + 2 * np.abs(y)
        with np.errstate(all="ignore"):
            for side in 1.0, -1.0:
                never_turns = side * self.derivatives(y, side * far)[0] <= 0
                never_arrives = self.loss(y, np.full_like(y, side * _NEAR)) > 0
                escape[never_turns & never_arrives] = side
        return escape

    def row_scores(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        """What cross-validation maximizes by default: minus each row's deviance."""
        return -2 * self.loss(y, eta)

    def dispersion(self, pearson: float, freedom: float) -> float:
        """What the loss of counts or trials must be divided by, given Pearson's statistic of a fit."""
        return 1.0

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class Binomial(Family):
    """``ln(1 + exp(eta)) - y eta`` for y in {0, 1}."""

    is_built_in = True
    is_for_labels = True
    scorer = "neg_log_loss"
    noise_floor = 0.1  # Labels may be separable.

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

    def predictor(self, mean: np.ndarray) -> np.ndarray:
        return np.log(mean) - np.log1p(-mean)

    def link(self, mean: float) -> float:
        return float(self.predictor(np.array(mean)))

    def check(self, y: np.ndarray, fit_intercept: bool) -> None:
        if np.any((y != 0) & (y != 1)):
            raise ValueError("The binomial family needs y in {0, 1}. The classifiers take any two labels.")
        if fit_intercept and np.ptp(y) == 0:
            raise ValueError("y holds only one class among the rows with positive weight; two are needed.")

    def escape(self, y: np.ndarray) -> np.ndarray:
        return 2 * y - 1

    def dispersion(self, pearson: float, freedom: float) -> float:
        return _tested_dispersion(pearson, freedom)

    def row_scores(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        return -np.minimum(self.loss(y, eta), _LOG_LOSS_CAP)


class Gaussian(Family):
    """``(y - eta)² / 2``."""

    is_built_in = True
    is_least_squares = True
    scorer = "neg_mean_squared_error"

    def loss(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        return (y - eta) ** 2 / 2

    def derivatives(self, y: np.ndarray, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return eta - y, np.ones_like(eta)

    def conjugate(self, y: np.ndarray, dual: np.ndarray) -> np.ndarray:
        return dual * (y + dual / 2)

    def mean(self, eta: np.ndarray) -> np.ndarray:
        return eta

    def predictor(self, mean: np.ndarray) -> np.ndarray:
        return mean

    def link(self, mean: float) -> float:
        return mean

    def escape(self, y: np.ndarray) -> np.ndarray:
        return np.zeros_like(y)


class Poisson(Family):
    """``mu - y - y ln(mu / y)`` with ``mu = exp(eta)``, for y >= 0."""

    is_built_in = True
    is_for_counts = True
    scorer = "neg_mean_poisson_deviance"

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

    def predictor(self, mean: np.ndarray) -> np.ndarray:
        return np.log(mean)

    def link(self, mean: float) -> float:
        return float(np.log(mean))

    def check(self, y: np.ndarray, fit_intercept: bool) -> None:
        if y.min() < 0:
            raise ValueError(f"The Poisson family needs counts, but y holds the negative value {y.min():g}.")
        if fit_intercept and not y.any():
            raise ValueError("All counts in y are zero, so no finite intercept fits them.")

    def escape(self, y: np.ndarray) -> np.ndarray:
        return np.where(y == 0, -1.0, 0.0)

    def dispersion(self, pearson: float, freedom: float) -> float:
        return _tested_dispersion(pearson, freedom)


def _tested_dispersion(pearson: float, freedom: float) -> float:
    is_overdispersed = chdtrc(freedom, pearson) < OVERDISPERSION_LEVEL
    return pearson / freedom if is_overdispersed else 1.0


FAMILIES: dict[str, Family] = {family.name: family for family in (Binomial(), Gaussian(), Poisson())}


def as_family(family: str | Family) -> Family:
    """Look up a family by name, or pass one through."""
    if isinstance(family, Family):
        return family
    if not isinstance(family, str) or family not in FAMILIES:
        raise ValueError(f"family must be one of {list(FAMILIES)} or a Family, not {family!r}.")
    return FAMILIES[family]
