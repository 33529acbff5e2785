"""The smooth half of a problem: validated data and their loss."""

from collections.abc import Iterable
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import assert_all_finite, check_array

from sparsecert.model import checks
from sparsecert.model.columns import unframed
from sparsecert.model.compensated import EPS, exact_product
from sparsecert.model.design import Design, Matrix
from sparsecert.model.families import Family, as_family
from sparsecert.model.points import Points

_PREDICTOR_ERROR = 1e-11  # Of ``eta_scale``. A product that may round by more is made exactly.
_NAMES_SHOWN = 8


class Data:
    """``X``, ``y``, weights and offsets, and a numerically safe restatement of them.

    ``X``, ``y``, ``sample_weight`` and ``given_offset`` are as given. Solvers work on ``design``,
    ``response``, ``weight`` and ``offset``: rows of zero weight are gone, and beside an intercept columns far
    from zero are shifted, as is a least-squares response. The intercept in those terms is the *level*.
    """

    def __init__(
        self,
        X: Any,
        y: ArrayLike,
        family: str | Family = "binomial",
        fit_intercept: bool = True,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        names: Any = None,
    ) -> None:
        self.X = as_matrix(X)
        self.names = getattr(X, "columns", names)
        n = self.X.shape[0]
        self.y = checks.vector(y, "y", n)
        self.family = as_family(family)
        self.fit_intercept = checks.flag(fit_intercept, "fit_intercept")
        self.sample_weight = row_weights(sample_weight, n)
        self.given_offset = np.zeros(n) if offset is None else checks.vector(offset, "offset", n)

        kept = np.flatnonzero(self.sample_weight)
        self.response, self.weight = self.y[kept], self.sample_weight[kept]
        self.offset = self.given_offset[kept]
        self.family.check(self.response, self.fit_intercept)
        if kept.size < n:
            assert_all_finite(self.X, input_name="X")
        self.design = Design(
            self.X if kept.size == n else self.X[kept], self.weight, self.fit_intercept, self.describe
        )
        self._response_shift = 0.0
        if self.family.is_least_squares:
            if self.fit_intercept:
                self._response_shift = float(np.median(self.response - self.offset))
            if offset is None:
                self.response = self.response - self._response_shift
            else:  # Exactly, since a response far from zero would round its offset away.
                terms = np.column_stack([self.response, -self.offset])
                self.response = exact_product(terms, np.ones((2, 1)), -self._response_shift)[:, 0]
                self.offset = np.zeros(kept.size)
        self._has_offset = self.offset.any()

    def reweighted(self, factor: float) -> Self:
        """The same data with every weight multiplied by ``factor``."""
        data = copy(self)
        data.sample_weight, data.weight = self.sample_weight * factor, self.weight * factor
        vars(data).pop("null_loss", None)
        vars(data).pop("gap_floor", None)
        return data

    def of_columns(self, X: Matrix) -> "Data":
        """The kept rows with other columns. An intercept there is a level here."""
        return Data(X, self.response, self.family, self.fit_intercept, self.weight, self.offset)

    def describe(self, columns: Iterable[int]) -> str:
        """Some columns in words, by their names if X has any."""
        names = [str(j) if self.names is None else repr(self.names[j]) for j in sorted(map(int, columns))]
        if len(names) > _NAMES_SHOWN:
            names[_NAMES_SHOWN:] = [f"{len(names) - _NAMES_SHOWN} more"]
        return f"column {names[0]}" if len(names) == 1 else f"columns {', '.join(names[:-1])} and {names[-1]}"

    def levels(self, points: Points) -> np.ndarray:
        """The level of each point."""
        return self._add_shifts(points.columns, points.coefs, points.intercepts, 1.0)

    def intercepts(self, columns: np.ndarray, coefs: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """The user's intercepts that go with ``levels``, given the coefficients of ``columns``."""
        return self._add_shifts(columns, coefs, levels, -1.0)

    def _add_shifts(self, columns: np.ndarray, coefs: np.ndarray, start: np.ndarray, sign: float) -> np.ndarray:
        if not self.design.is_shifted:
            return start - sign * self._response_shift
        far = np.flatnonzero(self.design.shift[columns] * coefs.any(axis=0))
        shifts = sign * np.append(self.design.shift[columns[far]], -self._response_shift)
        return exact_product(shifts[None], np.vstack([coefs[:, far].T, np.ones(len(coefs))]), start)[0]

    def predictors(self, points: Points) -> np.ndarray:
        """The linear predictors (k, n) of the kept rows. They are accurate even where their terms cancel."""
        columns, coefs, _ = points = points.trimmed()
        levels = self.levels(points)
        eta = self.design.dot(coefs, columns)
        eta += levels[:, None]
        cancels = EPS * (np.abs(coefs) @ self.design.magnitude[columns]) > _PREDICTOR_ERROR * self.eta_scale
        if cancels.any():
            eta[cancels] = exact_product(self.design.take(columns), coefs[cancels].T, levels[cancels]).T
        if self._has_offset:
            eta += self.offset
        return eta

    def predictor(self, coef: np.ndarray, intercept: float) -> np.ndarray:
        """The linear predictor of one point."""
        return self.predictors(Points.of(coef, intercept))[0]

    def loss(self, eta: np.ndarray) -> Any:
        """The summed loss of linear predictors of shape (..., n)."""
        return self.family.loss(self.response, eta) @ self.weight

    def derivatives(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first and second derivatives of the summed loss in each row's linear predictor."""
        first, second = self.family.derivatives(self.response, eta)
        return first * self.weight, second * self.weight

    def descend(self, eta: np.ndarray, direction: Any) -> float:
        """The longest of the steps 1, 1/2, 1/4, ... along ``direction`` that lowers the loss, or 0."""
        before = self.loss(eta)
        for halvings in range(100):
            if self.loss(eta + 0.5**halvings * direction) < before:
                return 0.5**halvings
        return 0.0

    @cached_property
    def null_level(self) -> float:
        """The level of the intercept-only model."""
        if not self.fit_intercept:
            return 0.0
        share = self.weight / self.weight.sum()
        level = self.family.link(float(share @ self.response)) - float(share @ self.offset)
        for _ in range(200):
            first, second = self.derivatives(level + self.offset)
            if abs(first.sum()) <= 1e-9 * np.abs(first).sum():
                break
            step = -first.sum() / max(second.sum(), 1e-12 * self.weight.sum())
            length = self.descend(level + self.offset, step)
            if length == 0:
                break
            level += length * step
        return level

    @property
    def null_predictor(self) -> np.ndarray:
        """The linear predictor of the intercept-only model."""
        return self.null_level + self.offset

    @property
    def null_intercept(self) -> float:
        """The intercept of that model, in the user's units."""
        return self.null_level + self._response_shift

    @cached_property
    def null_loss(self) -> float:
        """The summed loss of that model."""
        return float(self.loss(self.null_predictor))

    @cached_property
    def _null_curvature(self) -> np.ndarray:
        return self.family.derivatives(self.response, self.null_predictor)[1]

    @cached_property
    def eta_scale(self) -> float:
        """About how far every row's predictor must move to double that loss."""
        curvature = self.weight @ self._null_curvature
        return float(np.sqrt(2 * self.null_loss / curvature)) if curvature > 0 else 1.0

    @cached_property
    def gap_floor(self) -> float:
        """What a gap is relative to when the objective is smaller: 1e-8 of the intercept-only loss."""
        # Where the intercept alone fits exactly, all that is left is its rounding.
        rounding = 1e-20 * ((self.weight * self._null_curvature) @ self.null_predictor**2)
        return float(max(1e-8 * self.null_loss, rounding, np.finfo(float).tiny))

    def gap(self, objective: Any, lower_bound: Any) -> Any:
        """The relative gap between objectives and their lower bounds."""
        with np.errstate(invalid="ignore"):
            gap = np.maximum(objective - lower_bound, 0.0) / np.maximum(np.abs(objective), self.gap_floor)
        return np.where(np.isnan(gap), np.inf, gap)


def row_weights(sample_weight: ArrayLike | None, n: int) -> np.ndarray:
    """Validated weights for ``n`` rows. A single number weights every row."""
    if sample_weight is None:
        return np.ones(n)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n, sample_weight)
    weight = checks.vector(sample_weight, "sample_weight", n, minimum=0)
    if not weight.any():
        raise ValueError("Every sample_weight is zero; at least one must be positive.")
    return weight


def as_matrix(X: Any) -> Matrix:
    """``X`` as float64, dense or canonical CSC. ``Design`` finds NaN, in a pass that it makes anyway."""
    X = unframed(X)
    if not (type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size):
        X = check_array(X, accept_sparse="csc", dtype=np.float64, ensure_all_finite=False, input_name="X")
    if not sparse.issparse(X):
        return X if X.flags.forc else np.asfortranarray(X)
    X = sparse.csc_array(X)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X
