"""The statement of one optimization problem."""

from copy import deepcopy
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from sparsecert.model import checks
from sparsecert.model.columns import by_column
from sparsecert.model.data import Data
from sparsecert.model.families import Family
from sparsecert.model.penalties import L1
from sparsecert.model.penalty import AnyPenalty
from sparsecert.model.points import Points


class Problem:
    """Minimize ``sum_i w_i loss(y_i, offset_i + intercept + x_i'b) + penalty(penalty_factor * b)``.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix of shape (n, d), used exactly as given.
    y : (n,) response; 0 or 1 for the binomial family.
    family : "binomial", "gaussian", "poisson", or a :class:`Family`.
    penalty : a :class:`Penalty` or :class:`Complexity`, or None for maximum likelihood.
    fit_intercept : whether there is an intercept. It is never penalized.
    sample_weight, offset : (n,) or None.
    penalty_factor : (d,) or None. A column whose factor is zero is unpenalized.
    signs : (d,) or None; +1 or -1 restricts a coefficient's sign, and 0 leaves it free.

    Those two may also be a dict or Series by column name. A column that is not named keeps its default.
    Each is also an attribute, with None filled in. Treat them as read-only: ``X`` is not copied.
    """

    def __init__(
        self,
        X: Any,
        y: ArrayLike,
        family: str | Family = "binomial",
        penalty: AnyPenalty | None = None,
        fit_intercept: bool = True,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        penalty_factor: ArrayLike | None = None,
        signs: ArrayLike | None = None,
    ) -> None:
        self._state(Data(X, y, family, fit_intercept, sample_weight, offset), penalty, penalty_factor, signs)

    @classmethod
    def on(
        cls,
        data: Data,
        penalty: AnyPenalty | None,
        penalty_factor: ArrayLike | None = None,
        signs: ArrayLike | None = None,
    ) -> Self:
        """A problem on data that are already prepared, which saves a pass over ``X``."""
        problem = cls.__new__(cls)
        problem._state(data, penalty, penalty_factor, signs)
        return problem

    def with_penalty(self, penalty: AnyPenalty | None) -> Self:
        """The same problem under another penalty."""
        return self.on(self.data, penalty, self.penalty_factor, self.signs)

    def copy(self) -> Self:
        """A problem that shares no array with this one."""
        return deepcopy(self)

    def _state(
        self, data: Data, penalty: AnyPenalty | None, factor: ArrayLike | None, signs: ArrayLike | None
    ) -> None:
        self.data = data
        self.X, self.y, self.family, self.fit_intercept = data.X, data.y, data.family, data.fit_intercept
        self.sample_weight, self.offset = data.sample_weight, data.given_offset
        self.n_columns = d = data.design.shape[1]
        # Each family of solvers knows which kind it has been sent.
        self.penalty: Any = L1(0.0) if penalty is None else penalty
        if not isinstance(self.penalty, AnyPenalty):
            raise ValueError(f"penalty must be a Penalty such as SortedL1(lam), not {penalty!r}.")
        self.penalty_factor = column_factors(factor, data)
        signs = by_column(signs, "signs", data.names, d, default=0.0)
        self.signs = np.zeros(d) if signs is None else checks.vector(signs, "signs", d)
        if np.any(self.signs != np.sign(self.signs)):
            raise ValueError("signs must be +1, -1 or 0 for each column.")
        self.penalty.check(int(np.count_nonzero(self.penalty_factor)), d)

    @cached_property
    def penalized(self) -> np.ndarray:
        """Boolean mask of the columns that the penalty sees."""
        return (self.penalty_factor > 0) & (not self.penalty.vanishes)

    @cached_property
    def useful(self) -> np.ndarray:
        """Boolean mask of the columns that can explain something."""
        return self.data.design.spread > 0

    @cached_property
    def free(self) -> np.ndarray:
        """Indices of the useful columns that are unpenalized."""
        return np.flatnonzero(~self.penalized & self.useful)

    def loose(self, coef: np.ndarray) -> np.ndarray:
        """Indices of the columns whose coefficients nothing holds back, in a fit with this ``coef``."""
        return self.free if self.penalty.holds_back else np.union1d(self.free, np.flatnonzero(coef))

    def point(self, coef: ArrayLike, intercept: ArrayLike = 0.0) -> tuple[np.ndarray, float]:
        """Validate a point. scikit-learn's shapes, (1, d) and (1,), are accepted too."""
        if np.size(intercept) != 1:
            raise ValueError(f"intercept must be one number, but has shape {np.shape(intercept)}.")
        flat = checks.vector(np.atleast_1d(np.squeeze(coef)), "coef", self.n_columns)
        return flat, float(checks.vector(np.ravel(intercept), "intercept")[0])

    def objective(self, coef: ArrayLike, intercept: ArrayLike = 0.0) -> float:
        """The objective at a point, or ``inf`` if the point breaks a constraint."""
        points = Points.of(*self.point(coef, intercept))
        penalty = self.penalties(points, np.ones(1))[0]
        return float(self.data.loss(self.data.predictors(points))[0] + penalty) if penalty < np.inf else np.inf

    def is_feasible(self, coef: np.ndarray, intercept: float) -> bool:
        """Whether a validated point meets the signs, the penalty's constraints and ``fit_intercept``."""
        return bool(self.penalties(Points.of(coef, intercept), np.ones(1))[0] < np.inf)

    def penalties(self, points: Points, strengths: np.ndarray) -> np.ndarray:
        """The penalty of each point at its own strength, or ``inf`` if it breaks a constraint."""
        columns, coefs, intercepts = points
        scaled = coefs * self.penalty_factor[columns]
        values = self.penalty.totals(scaled, self.penalized[columns], self.useful[columns], strengths)
        is_allowed = (self.signs[columns] * coefs >= 0).all(axis=1) & (self.fit_intercept | (intercepts == 0))
        return np.where(is_allowed, values, np.inf)

    def __repr__(self) -> str:
        n, d = self.X.shape
        return f"Problem({n} × {d}, family={self.family.name!r}, penalty={self.penalty!r})"


def column_factors(penalty_factor: Any, data: Data) -> np.ndarray:
    """A validated penalty factor for each column."""
    d = data.design.shape[1]
    if penalty_factor is None:
        return np.ones(d)
    given = by_column(penalty_factor, "penalty_factor", data.names, d, default=1.0)
    return checks.vector(given, "penalty_factor", d, minimum=0)
