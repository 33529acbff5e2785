"""A selection problem in the form that the subset kernels take, and fits of single subsets."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sparsecert.model.complexity import Complexity
from sparsecert.model.problem import Problem
from sparsecert.solvers.kernels.columns import as_columns
from sparsecert.solvers.kernels.compilation import announce_compilation
from sparsecert.solvers.kernels.loss import FAMILY_CODES
from sparsecert.solvers.selection.kernels.state import Fit, Sample, new_bench
from sparsecert.solvers.selection.kernels.subset_fit import fit_extensions

MAX_MODEL_COLUMNS = 2000
MAX_FULL_FIT_WORK = 2e10  # Rows times columns squared.


class Model(NamedTuple):
    """A fitted subset. ``chosen`` and ``coef`` refer to the workbench's columns."""

    chosen: tuple[int, ...]
    coef: np.ndarray
    lower: float
    loss: float  # With the ridge.


class Workbench:
    """Columns stand in this order: the intercept, the unpenalized, the included, and then the candidates.

    ``pen[k]`` is the penalty of a model with k candidates.
    """

    def __init__(self, problem: Problem) -> None:
        data, penalty = problem.data, problem.penalty
        assert isinstance(penalty, Complexity)
        useful = problem.penalized & (data.design.spread > 0)
        included = np.isin(np.arange(useful.size), penalty.include) & problem.penalized
        candidates = np.flatnonzero(useful & ~included)
        self.problem, self.ridge = problem, penalty.ridge
        self.columns = np.concatenate([problem.free, np.flatnonzero(useful & included), candidates])
        self.pen = penalty.pen[np.count_nonzero(included) :][
            : min(candidates.size, MAX_MODEL_COLUMNS) + 1
        ].copy()
        self.beyond = penalty.pen[np.count_nonzero(included) :][self.pen.size : candidates.size + 1].min(
            initial=np.inf
        )
        if np.isinf(self.pen).all():
            raise ValueError("No model is allowed: the penalty or max_size rules out every possible size.")

        # The perspective bound needs the same ridge on every column.
        has_ridge = useful & (self.ridge > 0)
        self._unit = 1 / np.where(has_ridge, problem.penalty_factor, data.design.spread)[self.columns]
        self.block, self._uncentred = data.design.take(self.columns, self._unit, data.fit_intercept)
        self.y, self.weight, self.offset = data.response, data.weight, data.offset
        n, self.width = self.block.shape
        if data.family.is_least_squares and not data.design.is_sparse and 300 > self.width < n / 2:
            # Least squares sees the rows only through a triangular factor.
            weighted = np.column_stack([self.block, self.y]) * np.sqrt(self.weight)[:, None]
            rows = np.asarray(np.linalg.qr(weighted, mode="r"))
            self.block, self.y, n = np.asfortranarray(rows[:, :-1]), rows[:, -1].copy(), len(rows)
            self.weight, self.offset = np.ones(n), np.zeros(n)
        self.n_fixed = self.width - candidates.size
        self.null_loss = float(data.loss(data.null_level + data.offset))
        self.sample = Sample(
            as_columns(self.block),
            self.y,
            self.weight,
            self.offset,
            FAMILY_CODES[data.family.name],
            self.ridge,
            n_free=data.fit_intercept + problem.free.size,
            n_fixed=self.n_fixed,
            norm=np.sqrt(self.squares(np.ones(n))),
            null_level=float(data.null_level),
            null_loss=self.null_loss,
        )
        self.capacity = self.n_fixed + self.pen.size
        self.bench = new_bench(n, self.width, self.capacity)
        self.record = self.bench.record[0]

    def new_fit(self, m: int, *stack: int) -> Fit:
        """Room for a model on ``m`` columns, or for a stack of them."""
        shapes = (m,), (m, m), (m,), (m,), (self.width + 1,), self.y.shape
        types = np.uint64, float, bool, float, float, float
        return Fit(*(np.zeros((*stack, *shape), dtype) for shape, dtype in zip(shapes, types, strict=True)))

    def squares(self, curvature: np.ndarray) -> np.ndarray:
        """Each column's weighted sum of squares."""
        if isinstance(self.block, np.ndarray):
            return np.einsum("i,ij,ij->j", curvature, self.block, self.block)
        return curvature @ self.block**2

    def with_fixed(self, chosen: Sequence[int]) -> np.ndarray:
        """All the columns of the model that has ``chosen`` candidates."""
        return np.array([*range(self.n_fixed), *chosen], dtype=int)

    def fit(self, chosen: Sequence[int], start: Model | None = None, accuracy: float = 1e-9) -> Model:
        """Fit the model that has ``chosen`` candidates."""
        fit, bounds = self._bracket(chosen, np.array([-1]), start, accuracy)
        return Model(tuple(chosen), fit.coef[: self.width], *bounds[0])

    def best_extension(self, model: Model, extra: np.ndarray) -> Model:
        """The best model among ``model`` plus one of ``extra``; the first of those that tie."""
        losses = self._bracket(model.chosen, extra, model, 1e-9)[1][:, 1]
        return self.fit((*model.chosen, int(extra[np.argmax(losses <= losses.min() * (1 + 1e-8))])), model)

    def candidates_in(self, coef: np.ndarray) -> list[int]:
        """The candidates that are non-zero in the user's ``coef``."""
        chosen = np.flatnonzero(coef[self.columns]) + self.problem.fit_intercept
        return chosen[chosen >= self.n_fixed].tolist()

    def objective(self, model: Model) -> float:
        return model.loss + self.pen[len(model.chosen)]

    @cached_property
    def full_model(self) -> Model | None:
        """The fit of every column, if that is cheap enough to be worth having."""
        is_cheap = self.width < self.capacity and self.y.size * self.width**2 <= MAX_FULL_FIT_WORK
        is_useful = self.width <= 300 or self.width < self.y.size
        return self.fit(range(self.n_fixed, self.width)) if is_cheap and is_useful else None

    @property
    def least_loss(self) -> float:
        """A bound on the loss of every model."""
        return 0.0 if self.full_model is None else self.full_model.lower

    @property
    def cutoff(self) -> float:
        """Models whose objective is at least this need not be found."""
        return float(self.record["objective"] - self.record["margin"])

    def point(self, model: Model) -> tuple[np.ndarray, float]:
        """A model's coefficients and intercept in the user's units."""
        data, ones = self.problem.data, int(self.problem.fit_intercept)
        coef = np.zeros(data.X.shape[1])
        coef[self.columns] = model.coef[ones:] * self._unit
        chosen = self.columns[np.array(model.chosen, dtype=int) - ones]
        if self.pen[np.count_nonzero(coef[chosen])] > self.pen[chosen.size]:
            # A falling penalty rewards columns that add nothing, and only a non-zero counts.
            coef[chosen] = np.where(coef[chosen] == 0, 1e-100, coef[chosen])
        return coef, float(data.intercept(coef, model.coef[:ones].sum() + self._uncentred @ model.coef))

    def _bracket(
        self, chosen: Sequence[int], extra: np.ndarray, start: Model | None, accuracy: float
    ) -> tuple[Fit, np.ndarray]:
        columns = self.with_fixed(chosen)
        fit, bounds = self.new_fit(columns.size + 1), np.empty((extra.size, 2))
        fit.columns[:-1] = columns
        coef = np.zeros(self.width) if start is None else start.coef
        scale = self.null_loss if start is None else start.loss
        slack = accuracy * max(
            min(scale, np.abs(self.pen[np.isfinite(self.pen)]).max() or scale), self.problem.data.gap_floor
        )
        with announce_compilation(fit_extensions):
            fit_extensions(self.sample, fit, self.bench, columns.size, extra, coef, slack, bounds)
        return fit, bounds
