"""The built-in convex penalties."""

from abc import abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import isotonic_regression

from sparsecert.model import checks
from sparsecert.model.penalty import DualCost, Formulation, Penalty

TIED = 1e-9  # Magnitudes this close, relatively, are one cluster: a change of units leaves them apart.
ROUNDING = 1e-12  # Of a sum of magnitudes or pulls, and of a change of units.


class SortedPenalty(Penalty):
    """A sorted-L1 norm, or a ball of one: what the Newton solver takes.

    Its methods also take a stack of vectors, and vectors with their zeros left out.
    """

    has_kernel = True
    is_ball: ClassVar[bool] = False  # Whether the strength bounds the norm, and does not multiply it.

    @abstractmethod
    def weights(self, d: int) -> np.ndarray:
        """The norm's ``d`` largest weights."""

    def totals(
        self, scaled: np.ndarray, penalized: np.ndarray, useful: np.ndarray, strengths: np.ndarray
    ) -> np.ndarray:
        return strengths * self.value(scaled[:, penalized])

    def dual_cost(self, pulls: np.ndarray, strengths: np.ndarray) -> DualCost:
        free_of_charge = np.zeros(strengths.size)
        return DualCost(1 / np.maximum(self.dual_norm(pulls) / strengths, 1.0), free_of_charge, free_of_charge)

    def count_violations(self, pull: np.ndarray, inside: np.ndarray) -> int:
        """About how many columns pull too hard, or 0 if those at the indices ``inside`` set the dual norm."""
        sizes = np.abs(pull)
        weights = self.weights(int(np.count_nonzero(sizes)))
        budget = np.cumsum(weights)
        if not budget.size:
            return 0

        def ratios(chosen: np.ndarray) -> np.ndarray:
            return np.cumsum(np.sort(chosen)[::-1][: budget.size]) / budget[: chosen.size]

        level = ratios(sizes[inside]).max()
        overall = ratios(sizes[sizes > level * weights[-1]])
        return int(np.argmax(overall)) + 1 if overall.max(initial=0.0) > level * (1 + ROUNDING) else 0


class SortedL1(SortedPenalty):
    """Slope's norm, ``sum_j lam_j |b|_(j)`` with ``|b|_(1) >= |b|_(2) >= ...``.

    ``lam`` is non-negative and non-increasing, with one weight for each penalized column. If it has one for
    every column, the unpenalized columns take the last, to no effect.
    """

    def __init__(self, lam: ArrayLike) -> None:
        self.lam = checks.vector(lam, "lam", minimum=0).copy()
        if np.any(np.diff(self.lam) > 0):
            rise = np.argmax(np.diff(self.lam) > 0) + 1
            raise ValueError(f"lam must be non-increasing, but lam[{rise}] is above lam[{rise - 1}].")

    def value(self, coef: np.ndarray) -> Any:
        return np.sort(np.abs(coef))[..., ::-1] @ self.lam[: coef.shape[-1]]

    def prox(self, point: np.ndarray, step: float) -> np.ndarray:
        order = np.argsort(-np.abs(point))
        shrunk = np.abs(point[order]) - step * self.lam[: point.size]
        magnitude = np.empty_like(point)
        magnitude[order] = np.maximum(isotonic_regression(shrunk, increasing=False).x, 0.0)
        return np.sign(point) * magnitude

    def dual_norm(self, pull: np.ndarray) -> Any:
        size = np.abs(pull)
        if size.shape[-1] > 500:
            # An entry raises the ratio below only if, against its own weight, it beats the first one.
            largest = np.maximum(size.max(axis=-1, keepdims=True), np.finfo(float).tiny)
            relative = np.atleast_2d(size / largest).max(axis=0) * self.lam[0]
            kept = np.arange(relative.size)
            for _ in range(6):
                is_weak = relative[kept] < self.lam[kept.size - 1]  # NaN is not, and so it spoils the bound.
                kept = kept[~is_weak]
            size = size[..., kept]
        size.sort()
        ratios = np.cumsum(size[..., ::-1], axis=-1) / np.cumsum(self.lam[: size.shape[-1]])
        return ratios.max(axis=-1, initial=0.0)

    def expression(self, coef: Any) -> Any:
        import cvxpy as cp

        return cp.dotsort(cp.abs(coef), self.lam[: coef.size])

    def formulation(self, coef_unit: float, loss_unit: float) -> Formulation:
        return Formulation("slope", self.lam * coef_unit / loss_unit, {"form": "network"})

    def weights(self, d: int) -> np.ndarray:
        return self.lam[:d]

    def ties(self, magnitudes: np.ndarray) -> np.ndarray:
        return magnitudes[1:] >= magnitudes[:-1] * (1 - TIED)

    def check(self, n_penalized: int, n_columns: int) -> None:
        if self.lam.size not in (n_penalized, n_columns):
            raise ValueError(f"lam has length {self.lam.size}, but {n_penalized} columns are penalized.")

    def scaled(self, strength: float) -> Self:
        return type(self)(strength * self.lam)

    @property
    def vanishes(self) -> bool:
        return bool(self.lam[0] == 0)


class L1(SortedPenalty):
    """The Lasso's norm, ``lam * ||b||_1``. For a weight on each column, use ``penalty_factor``."""

    def __init__(self, lam: float) -> None:
        self.lam = checks.number(lam, "lam")

    def value(self, coef: np.ndarray) -> Any:
        return self.lam * np.abs(coef).sum(axis=-1)

    def prox(self, point: np.ndarray, step: float) -> np.ndarray:
        return _soft_threshold(point, step * self.lam)

    def dual_norm(self, pull: np.ndarray) -> Any:
        return np.abs(pull).max(axis=-1, initial=0.0) / self.lam

    def expression(self, coef: Any) -> Any:
        import cvxpy as cp

        return self.lam * cp.norm1(coef)

    def formulation(self, coef_unit: float, loss_unit: float) -> Formulation:
        return Formulation("lasso", self.lam * coef_unit / loss_unit, {})

    def weights(self, d: int) -> np.ndarray:
        return np.full(d, self.lam)

    def scaled(self, strength: float) -> Self:
        return type(self)(strength * self.lam)

    @property
    def vanishes(self) -> bool:
        return self.lam == 0


class L1Ball(SortedPenalty):
    """The constraint ``||b||_1 <= radius``: zero inside the ball, infinite outside."""

    is_ball = True
    larger_is_sparser = False

    def __init__(self, radius: float) -> None:
        self.radius = checks.number(radius, "radius")

    def value(self, coef: np.ndarray) -> Any:
        return _barrier(coef, self.radius)

    def totals(
        self, scaled: np.ndarray, penalized: np.ndarray, useful: np.ndarray, strengths: np.ndarray
    ) -> np.ndarray:
        return _barrier(scaled[:, penalized], strengths * self.radius)

    def prox(self, point: np.ndarray, step: float) -> np.ndarray:
        totals = np.cumsum(np.sort(np.abs(point))[::-1])
        threshold = np.max((totals - self.radius) / np.arange(1, point.size + 1), initial=0.0)
        shrunk = _soft_threshold(point, threshold)
        norm = np.abs(shrunk).sum()  # Far from the ball, the subtraction can round to outside it.
        return shrunk if norm <= self.radius else shrunk * (self.radius / norm)

    def conjugate(self, pull: np.ndarray) -> Any:
        return self.radius * np.abs(pull).max(axis=-1, initial=0.0)

    def dual_cost(self, pulls: np.ndarray, strengths: np.ndarray) -> DualCost:
        return DualCost(np.ones(strengths.size), strengths * self.conjugate(pulls), np.zeros(strengths.size))

    def expression(self, coef: Any) -> Any:
        import cvxpy as cp

        return 0.0, [cp.norm1(coef) <= self.radius]

    def formulation(self, coef_unit: float, loss_unit: float) -> Formulation:
        return Formulation("constrained", self.radius / coef_unit, {})

    def weights(self, d: int) -> np.ndarray:
        return np.full(d, 1 / (self.radius or 1e-300))

    def scaled(self, strength: float) -> Self:
        return type(self)(strength * self.radius)


def _barrier(coef: np.ndarray, radius: Any) -> Any:
    return np.where(np.abs(coef).sum(axis=-1) <= radius * (1 + ROUNDING), 0.0, np.inf)


def _soft_threshold(point: np.ndarray, threshold: float) -> np.ndarray:
    return point - np.clip(point, -threshold, threshold)
