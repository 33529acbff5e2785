"""The built-in convex penalties."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import isotonic_regression

from sparsecert.model import checks
from sparsecert.model.penalty import Penalty


class SortedL1(Penalty):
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
                kept = kept[relative[kept] >= self.lam[kept.size - 1]] if kept.size else kept
            size = size[..., kept]
        size.sort()
        ratios = np.cumsum(size[..., ::-1], axis=-1) / np.cumsum(self.lam[: size.shape[-1]])
        return ratios.max(axis=-1, initial=0.0)

    def check(self, n_penalized: int, n_columns: int) -> None:
        if self.lam.size not in (n_penalized, n_columns):
            raise ValueError(f"lam has length {self.lam.size}, but {n_penalized} columns are penalized.")

    def scaled(self, strength: float) -> "SortedL1":
        return type(self)(strength * self.lam)

    @property
    def vanishes(self) -> bool:
        return bool(self.lam[0] == 0)


class L1(Penalty):
    """The Lasso's norm, ``lam * ||b||_1``. For a weight on each column, use ``penalty_factor``."""

    def __init__(self, lam: float) -> None:
        self.lam = checks.number(lam, "lam")

    def value(self, coef: np.ndarray) -> Any:
        return self.lam * np.abs(coef).sum(axis=-1)

    def prox(self, point: np.ndarray, step: float) -> np.ndarray:
        return _soft_threshold(point, step * self.lam)

    def dual_norm(self, pull: np.ndarray) -> Any:
        return np.abs(pull).max(axis=-1, initial=0.0) / self.lam

    def scaled(self, strength: float) -> "L1":
        return type(self)(strength * self.lam)

    @property
    def vanishes(self) -> bool:
        return self.lam == 0


class L1Ball(Penalty):
    """The constraint ``||b||_1 <= radius``: zero inside the ball, infinite outside."""

    def __init__(self, radius: float) -> None:
        self.radius = checks.number(radius, "radius")

    def value(self, coef: np.ndarray) -> Any:
        # The allowance is for the rounding of the sum, and of a change of units.
        return np.where(np.abs(coef).sum(axis=-1) <= self.radius * (1 + 1e-12), 0.0, np.inf)

    def prox(self, point: np.ndarray, step: float) -> np.ndarray:
        totals = np.cumsum(np.sort(np.abs(point))[::-1])
        threshold = np.max((totals - self.radius) / np.arange(1, point.size + 1), initial=0.0)
        shrunk = _soft_threshold(point, threshold)
        norm = np.abs(shrunk).sum()  # Far from the ball, the subtraction can round to outside it.
        return shrunk if norm <= self.radius else shrunk * (self.radius / norm)

    def conjugate(self, pull: np.ndarray) -> Any:
        return self.radius * np.abs(pull).max(axis=-1, initial=0.0)

    def scaled(self, strength: float) -> "L1Ball":
        return type(self)(strength * self.radius)


def is_builtin(penalty: Penalty) -> bool:
    """Whether the kernels and formulations know this penalty.

    These also take a stack of vectors, and vectors with their zeros left out.
    """
    return type(penalty) in (SortedL1, L1, L1Ball)


def _soft_threshold(point: np.ndarray, threshold: float) -> np.ndarray:
    return point - np.clip(point, -threshold, threshold)
