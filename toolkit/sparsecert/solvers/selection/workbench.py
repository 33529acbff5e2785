"""A selection problem in the form that the subset kernels take, and fits of single subsets."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sparsecert.model.complexity import Complexity
from sparsecert.model.dependence import find_tangles, untangle
from sparsecert.model.design import row_sizes, squares, typical_sizes
from sparsecert.model.problem import Problem
from sparsecert.model.working_copy import WorkingCopy
from sparsecert.solvers.kernels.columns import as_columns
from sparsecert.solvers.kernels.compilation import announce_compilation
from sparsecert.solvers.kernels.loss import FAMILY_CODES
from sparsecert.solvers.selection.kernels.state import Fit, Sample, new_fit, new_scratch
from sparsecert.solvers.selection.kernels.subset_fit import NO_COLUMN, fit_extensions

MAX_MODEL_COLUMNS = 2000
MAX_FULL_FIT_WORK = 2e10  # Rows times columns squared.
MAX_DROP_COLUMNS = 300  # The drop tree's stack is cubic in this.
WEAK_RIDGE = 1e6  # One that lets a column move the predictor by this many times its scale holds nothing back.
MAX_ROTATED_ROW = 1e6  # Of the typical entries. Rotating a larger row would spread its rounding to all.
UNNOTICED = 1e-10  # The kernels may take columns that are this near to dependent for exactly so.
FIT_ACCURACY = 1e-9
TOKEN_COEF = 1e-100


class Model(NamedTuple):
    """A fitted subset. ``chosen`` and ``coef`` refer to the workbench's columns."""

    chosen: tuple[int, ...]
    coef: np.ndarray
    lower: float
    loss: float  # With the ridge.


class Workbench:
    """The models that hold the ``forced`` columns of X, and none of the ``dropped``.

    The block's columns stand in this order: the intercept, the unpenalized, the included and forced, and then
    the candidates. ``pen[k]`` is the penalty of a model with k candidates.
    """

    def __init__(self, problem: Problem, forced: Sequence[int] = (), dropped: Sequence[int] = ()) -> None:
        penalty: Complexity = problem.penalty
        self.problem, self.ridge = problem, penalty.ridge
        is_in = np.zeros(problem.n_columns, dtype=bool)
        is_in[[*penalty.include, *forced]] = True
        is_in &= problem.penalized
        is_candidate = problem.penalized & problem.useful & ~is_in
        is_candidate[list(dropped)] = False
        self._forced, self.candidates = np.array(forced, dtype=int), np.flatnonzero(is_candidate)
        self.columns = np.concatenate([problem.free, np.flatnonzero(is_in & problem.useful), self.candidates])
        self.width = problem.fit_intercept + self.columns.size
        self.n_fixed = self.width - self.candidates.size

        self._n_counted = int(np.count_nonzero(is_in))
        reachable = penalty.pen[self._n_counted :][: self.candidates.size + 1]
        self.pen = reachable[: MAX_MODEL_COLUMNS + 1].copy()
        self.beyond = reachable[MAX_MODEL_COLUMNS + 1 :].min(initial=np.inf)  # Of the sizes not searched.
        self._largest_pen = float(np.abs(self.pen[np.isfinite(self.pen)]).max(initial=0.0))

        self._is_loose = self._find_loose()
        self._copy = self._make_copy()
        self.block, self.sample = self._make_sample()
        self.capacity = self.n_fixed + self.pen.size
        self.scratch = new_scratch(self.sample.y.size, self.width, self.capacity)
        self.record = self.scratch.record[0]

    def new_fit(self, m: int, *stack: int) -> Fit:
        """Room for a model on ``m`` columns, or for a stack of them."""
        return new_fit(self.sample.y.size, self.width, m, *stack)

    def with_fixed(self, chosen: Sequence[int]) -> np.ndarray:
        """All the columns of the model that has ``chosen`` candidates."""
        return np.array([*range(self.n_fixed), *chosen], dtype=int)

    def fit(self, chosen: Sequence[int], start: Model | None = None, accuracy: float = FIT_ACCURACY) -> Model:
        """Fit the model that has ``chosen`` candidates."""
        fit, bounds = self._bracket(chosen, np.array([NO_COLUMN]), start, accuracy)
        return Model(tuple(chosen), fit.coef[: self.width], *bounds[0])

    def best_extension(self, model: Model, extra: np.ndarray) -> Model:
        """The best model among ``model`` plus one of ``extra``; the first of those that tie."""
        bounds = self._bracket(model.chosen, extra, model, FIT_ACCURACY)[1]
        best = int(self.record["best_extension"])
        return Model(
            (*model.chosen, int(extra[best])), self.scratch.best_coef[: self.width].copy(), *bounds[best]
        )

    def candidates_in(self, coef: np.ndarray) -> list[int]:
        """The candidates that are non-zero in the user's ``coef``."""
        return (self.n_fixed + np.flatnonzero(coef[self.candidates])).tolist()

    def objective(self, model: Model) -> float:
        return model.loss + self.pen[len(model.chosen)]

    @staticmethod
    def can_fit(n: int, width: int) -> bool:
        """Whether the fit of every column of a block is cheap enough to be worth having."""
        is_cheap = width <= MAX_MODEL_COLUMNS + 1 and n * width**2 <= MAX_FULL_FIT_WORK
        return is_cheap and (width <= MAX_DROP_COLUMNS or width < n)

    @cached_property
    def full_model(self) -> Model | None:
        """The fit of every column, if that is worth having."""
        if self.width >= self.capacity or not self.can_fit(self.sample.y.size, self.width):
            return None
        chosen = range(self.n_fixed, self.width)
        fit, bounds = self._bracket(chosen, np.array([NO_COLUMN]), None, FIT_ACCURACY)
        if not fit.swept[: self.width].all() and self._hides_a_tangle():
            self.scratch.stalled[: self.width] = np.arange(self.width)
            self.record["n_stalled"] = self.width
        return Model(tuple(chosen), fit.coef[: self.width], *bounds[0])

    @property
    def least_loss(self) -> float:
        """A bound on the loss of every model."""
        return 0.0 if self.full_model is None else self.full_model.lower

    @property
    def cutoff(self) -> float:
        """Models whose objective is at least this need not be found."""
        return float(self.record["objective"] - self.record["margin"])

    def take_stalled(self) -> np.ndarray:
        """The columns of X in the last fit that rounding got in the way of, since this was last asked."""
        positions = self.scratch.stalled[: self.record["n_stalled"]].astype(int) - self._copy.n_ones
        self.record["n_stalled"] = 0
        return self.columns[positions[positions >= 0]]

    def point(self, model: Model) -> tuple[np.ndarray, float]:
        """A model's coefficients and intercept in the user's units."""
        coef, intercept = self._copy.user_point(model.coef)
        chosen = np.append(self._forced, self.candidates[np.array(model.chosen, dtype=int) - self.n_fixed])
        zeros, pen = chosen[coef[chosen] == 0], self.problem.penalty.pen
        size = self._n_counted + len(model.chosen)
        if pen[size - zeros.size] > pen[size]:
            coef[zeros] = (
                TOKEN_COEF  # A falling penalty rewards columns that add nothing, if they are non-zero.
            )
        return coef, intercept

    def _find_loose(self) -> np.ndarray:
        """By column of the copy, whether it has no ridge or one too weak to keep its coefficient moderate."""
        data, factor = self.problem.data, self.problem.penalty_factor[self.columns]
        reach = data.design.spread[self.columns] * np.sqrt(2 * data.null_loss)
        return reach >= WEAK_RIDGE * data.eta_scale * factor * np.sqrt(self.ridge)

    def _make_copy(self) -> WorkingCopy:
        problem, data = self.problem, self.problem.data
        spread, factor = data.design.spread[self.columns], problem.penalty_factor[self.columns]
        if self.ridge == 0:
            copy = WorkingCopy.of_loose(data, self.columns)
            untangle(copy, np.arange(self.n_fixed), np.arange(self.n_fixed, self.width))
            return copy
        # The perspective bound needs the same ridge on every column.
        copy = WorkingCopy(data, self.columns, 1 / np.where(factor > 0, factor, spread), self._is_loose)
        untangle(copy, np.arange(copy.n_ones + problem.free.size))
        return copy

    def _make_sample(self) -> tuple[np.ndarray, Sample]:
        data, block = self.problem.data, self._copy.block
        y, weight, offset = data.response, data.weight, data.offset
        n_free = self._copy.n_ones + self.problem.free.size
        is_tall = not data.design.is_sparse and self.width < min(MAX_DROP_COLUMNS, y.size / 2)
        may_rotate = data.family.is_least_squares and is_tall and self.candidates.size > 0

        has_loose_candidates = self._is_loose[self.problem.free.size :].any()
        measured = block if has_loose_candidates or may_rotate else block[:, :n_free]
        typical = np.zeros(self.width)
        typical[: measured.shape[1]] = typical_sizes(measured)
        magnitude = typical + self._copy.displacement
        row_size = row_sizes(measured, magnitude[: measured.shape[1]])

        if may_rotate and row_size.max() <= MAX_ROTATED_ROW:
            # Least squares sees the rows only through a triangular factor.
            lengths = np.sqrt(squares(block, weight))
            rows = np.asarray(np.linalg.qr(np.column_stack([block, y]) * np.sqrt(weight)[:, None], mode="r"))
            typical = lengths / np.sqrt(len(rows))
            magnitude = np.where(lengths > 0, lengths, 1.0) + self._copy.displacement * np.sqrt(weight.sum())
            row_size = np.full(len(rows), 1 + np.sqrt(y.size) / 16)  # Long sums round more.
            block, y = np.asfortranarray(rows[:, :-1]), rows[:, -1].copy()
            weight, offset = np.ones(y.size), np.zeros(y.size)
        sample = Sample(
            as_columns(block),
            y,
            weight,
            offset,
            FAMILY_CODES[data.family.name],
            self.ridge,
            n_free,
            self.n_fixed,
            float(data.null_level),
            data.null_loss,
            typical,
            magnitude,
            row_size,
        )
        return block, sample

    def _hides_a_tangle(self) -> bool:
        """Whether some columns are too nearly dependent for the kernels to notice that they are not."""
        tangles = find_tangles(self.problem.data, self.columns) if self.ridge == 0 else []
        return any(tangle.distance < UNNOTICED for tangle in tangles)

    def _bracket(
        self, chosen: Sequence[int], extra: np.ndarray, start: Model | None, accuracy: float
    ) -> tuple[Fit, np.ndarray]:
        columns = self.with_fixed(chosen)
        fit, bounds = self.new_fit(columns.size + 1), np.empty((extra.size, 2))
        fit.columns[:-1] = columns
        coef = np.zeros(self.width) if start is None else start.coef
        loss = self.sample.null_loss if start is None else start.loss
        slack = accuracy * max(min(loss, self._largest_pen or loss), self.problem.data.gap_floor)
        with announce_compilation(fit_extensions):
            fit_extensions(self.sample, fit, self.scratch, columns.size, extra, coef, slack, bounds)
        return fit, bounds
