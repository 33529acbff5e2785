"""Penalties on the number of selected columns."""

from collections.abc import Callable
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln, xlogy

from sparsecert.model import checks
from sparsecert.model.penalty import AnyPenalty

CRITERIA = ("minimax", "fixed_design", "aic", "bic", "ric", "ebic")


class Complexity(AnyPenalty):
    """``pen[k] + ridge / 2 * ||b||²``, where k counts the non-zero coefficients. It is not convex.

    Parameters
    ----------
    pen : the penalty for k = 0..d, monotone or not; ``inf`` rules a size out.
    ridge : the weight of the quadratic term.
    include : indices of columns that every model holds. They count in k, and the ridge acts on them. A
        column with a zero penalty factor is always in the model too, and does neither.

    A column that can explain nothing, such as a constant one beside an intercept, is never selected.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        if cls.value is not Complexity.value or cls.total is not Complexity.total:
            raise TypeError("The search reads pen, ridge and include, so a subclass cannot change the value.")
        super().__init_subclass__(**options)

    def __init__(self, pen: ArrayLike, ridge: float = 0.0, include: ArrayLike | None = None) -> None:
        self.pen = np.array(pen, dtype=float)
        if self.pen.ndim != 1 or not np.all(self.pen > -np.inf):
            raise ValueError("pen must be a vector of numbers, one for each size from 0; inf rules a size out.")
        self.ridge = checks.number(ridge, "ridge")
        self.include = np.unique([] if include is None else include)
        if self.include.size and self.include.dtype.kind not in "iu":
            raise ValueError(f"include must hold column indices, not {include!r}.")
        self.include = self.include.astype(int)

    def value(self, coef: np.ndarray) -> float:
        return self.pen[np.count_nonzero(coef)] + self.ridge / 2 * (coef @ coef)

    def total(self, scaled: np.ndarray, penalized: np.ndarray, useful: np.ndarray) -> float:
        counted = (scaled != 0) & useful
        counted[self.include] = True
        return self.pen[np.count_nonzero(counted & penalized)] + self.ridge / 2 * (scaled @ scaled)

    def scaled(self, strength: float) -> Self:
        allowed = np.isfinite(self.pen)
        return self.with_pen(np.multiply(strength, self.pen, out=self.pen.copy(), where=allowed))

    def with_pen(self, pen: np.ndarray) -> Self:
        """The same ridge and included columns, under another penalty on the size."""
        changed = copy(self)
        changed.pen = pen
        return changed

    @property
    def holds_back(self) -> bool:
        return self.ridge > 0

    def check(self, n_penalized: int, n_columns: int) -> None:
        if self.pen.size not in (n_penalized + 1, n_columns + 1):
            raise ValueError(
                f"pen has length {self.pen.size}, but needs a value for each k = 0..{n_penalized}."
            )
        if self.include.size and not 0 <= self.include[0] <= self.include[-1] < n_columns:
            raise ValueError(f"include must hold column indices from 0 to {n_columns - 1}.")


def size_penalties(
    criterion: str | Callable[[int], float],
    n: float,
    d: int,
    *,
    c: float = 2.0,
    gamma: float = 1.0,
    rank: int | None = None,
) -> np.ndarray:
    """``Pen(k)`` for k = 0..d, on the scale of the negative log-likelihood.

    - ``"minimax"``: ``c k ln(de/k)`` up to ``min(d, n)``; equation (23) of Abramovich and Grinshtein.
    - ``"fixed_design"``: the same below the ``rank`` of X, and ``c * rank`` at it; their equation (5).
    - ``"aic"``: ``k``. ``"bic"``: ``k ln(n) / 2``. ``"ric"``: ``k ln d``.
    - ``"ebic"``: ``k ln(n) / 2 + gamma ln C(d, k)``.
    - A function of k.
    """
    k = np.arange(d + 1)
    if callable(criterion):
        return np.array([criterion(size) for size in range(d + 1)], dtype=float)
    if criterion not in CRITERIA:
        raise ValueError(f"criterion must be one of {CRITERIA} or a function of k, not {criterion!r}.")
    if criterion in ("minimax", "fixed_design"):
        pen = checks.number(c, "c") * (k * np.log(d * np.e) - xlogy(k, k))
        largest = int(min(n + 1e-9, d)) if criterion == "minimax" or rank is None else rank
        if criterion == "fixed_design":
            pen[largest] = c * largest
        return np.where(k <= largest, pen, np.inf)
    if criterion == "ebic":
        ways = gammaln(d + 1) - gammaln(k + 1) - gammaln(d - k + 1)
        return k * np.log(n) / 2 + checks.number(gamma, "gamma") * ways
    return k * {"aic": 1.0, "bic": np.log(n) / 2, "ric": np.log(d)}[criterion]
