"""The data of a selection problem, and the best fit of one subset."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse
from scipy.special import expit

from sparsecert_formulations.arguments import as_arrays
from sparsecert_formulations.glm import penalized_glm

MAX_ENTRIES = 20_000_000


class Selected(NamedTuple):
    """A subset, its fit, and a lower bound on the objective of every subset."""

    support: tuple[int, ...]
    coef: np.ndarray
    intercept: float
    objective: float
    lower_bound: float = -np.inf


@dataclass
class Subsets:
    """Minimize ``loss + pen[k] + ridge / 2 * ||penalty_factor * b||²`` over subsets that hold ``include``.

    A column whose penalty factor is zero is always in, and k does not count it.
    """

    X: Any
    y: Any
    pen: Any
    family: str = "binomial"
    ridge: float = 0.0
    fit_intercept: bool = True
    sample_weight: Any = None
    offset: Any = None
    penalty_factor: Any = None
    include: Any = ()

    def __post_init__(self) -> None:
        n, d = np.shape(self.X)
        if n * d > MAX_ENTRIES:
            raise ValueError(
                f"A dense reference on {n:,} × {d:,} data is past the limit of {MAX_ENTRIES:,} entries. "
                "Use sparsecert's branch and bound."
            )
        self.X, self.y = as_arrays(self.X.toarray() if sparse.issparse(self.X) else self.X, self.y, self.family)
        self.pen = np.asarray(self.pen, dtype=float)
        self.sample_weight = np.ones(n) if self.sample_weight is None else np.asarray(self.sample_weight)
        self.offset = np.zeros(n) if self.offset is None else np.asarray(self.offset)
        self.penalty_factor = np.ones(d) if self.penalty_factor is None else np.asarray(self.penalty_factor)
        self.counted = np.flatnonzero(self.penalty_factor).tolist()
        self.forced = sorted({*map(int, self.include), *np.flatnonzero(self.penalty_factor == 0).tolist()})

    def convex_part(self) -> cp.Problem:
        """The loss and ridge of the model with every column."""
        return penalized_glm(
            self.X, self.y, lambda b: (self.ridge / 2 * cp.sum_squares(b), []), self.family,
            fit_intercept=self.fit_intercept, sample_weight=self.sample_weight, offset=self.offset,
            penalty_factor=self.penalty_factor,
        )  # fmt: skip

    def row_losses(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's half-deviance, and its first two derivatives."""
        y = self.y
        if self.family == "binomial":
            flip = 1 - 2 * y
            return np.logaddexp(0, flip * eta), flip * expit(flip * eta), expit(eta) * expit(-eta)
        if self.family == "poisson":
            eta = np.minimum(eta, 300)
            mean, log_ratio = np.exp(eta), eta - np.log(np.where(y > 0, y, 1.0))  # Large counts would cancel.
            return np.where(y > 0, y * (np.expm1(log_ratio) - log_ratio), mean), mean - y, mean
        return (y - eta) ** 2 / 2, eta - y, np.ones_like(eta)

    def fit(self, support: Any) -> Selected:
        """Fit one subset by Newton's method. On separated data this approaches the infimum."""
        support, weight, ones = sorted(support), self.sample_weight, int(self.fit_intercept)
        A = np.column_stack([np.ones((self.y.size, ones)), self.X[:, support]])
        root_ridge = np.sqrt(self.ridge) * np.concatenate([np.zeros(ones), self.penalty_factor[support]])

        def value(b: np.ndarray) -> float:
            return weight @ self.row_losses(A @ b + self.offset)[0] + np.sum((root_ridge * b) ** 2) / 2

        b = np.zeros(A.shape[1])
        for _ in range(200):
            _, first, second = self.row_losses(A @ b + self.offset)
            hessian = (A.T * (weight * second)) @ A + np.diag(root_ridge**2)
            step = -np.linalg.lstsq(hessian, A.T @ (weight * first) + root_ridge**2 * b, rcond=1e-14)[0]
            before = value(b)
            length = next((0.5**k for k in range(60) if value(b + 0.5**k * step) <= before), 0.0)
            b = b + length * step
            if before - value(b) <= 1e-14 * before + 1e-13 * (self.family != "gaussian"):
                break
        coef = np.zeros(self.X.shape[1])
        coef[support] = b[ones:]
        pen = self.pen[np.count_nonzero(self.penalty_factor[support])]
        return Selected(tuple(support), coef, float(b[:ones].sum()), float(value(b) + pen))
