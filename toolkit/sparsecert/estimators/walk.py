"""The default strength of a penalty: a short walk down a coarse grid, checked on held-out rows.

The walk ends when the held-out loss has clearly risen. A plateau does not end it, but is crossed in long
strides: an effect that lies in the difference of correlated columns shows only at a far weaker penalty.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sparsecert.estimators import noise
from sparsecert.estimators.folds import Fold, dealt_folds
from sparsecert.estimators.grid import emptying_strength, path_depth
from sparsecert.estimators.rows import Rows
from sparsecert.estimators.scoring import tamed_scores
from sparsecert.estimators.training import Training
from sparsecert.model.problem import Problem
from sparsecert.model.solution import Path, Solution
from sparsecert.solvers.api import attempt_path

STEP, PLATEAU_STEPS = 0.7, 3  # The ratio between strengths, and how many of those a long stride takes.
DEEPEST = 1e-6  # Of a default path's end: how far a walk that keeps gaining may go.
FOLD_TOL = 1e-4  # The folds' fits only rank the strengths.
GAIN = 1e-3  # A step that lowers the held-out loss by less than this share has gained nothing.
FLAT = 0.01  # A loss within this share of the best is on a plateau.
RISE, PATIENCE = 0.05, 2  # Overfitting is a loss this far above the best, after this many steps without a gain.
# Noise alone can lower a cross-validated loss a little. A gain below this share must reach this z-score.
SMALL_GAIN, SIGNIFICANT = 0.1, 2.5
# Where rows times columns squared, and the rows, are this few, a call costs more than a step. The first then
# takes all the steps to the end of a default path.
CHEAP_WORK, CHEAP_ROWS = 5e5, 1000
KEPT_ENTRIES = 1 << 22  # Larger data are split anew for each batch of steps, so that one copy is enough.


class Penalized(NamedTuple):
    """How to fit any rows along a path."""

    unit_problem: Callable[[Training], Problem]  # At strength 1 on the mean scale.
    finish: Callable[[Problem, Path], Path] = lambda unit, path: path  # What to predict with; NaN for nothing.


def tune(training: Training, penalized: Penalized) -> float | None:
    """The strength with the least held-out loss, or None if there is nothing to tune or too few rows."""
    unit = penalized.unit_problem(training)
    first_guess = noise.first_guess(training, unit)
    emptying, folds = emptying_strength(unit), dealt_folds(training)
    if not emptying > DEEPEST * first_guess or len(folds) < 2:
        return None
    walkers = [_Walker(training, fold, penalized) for fold in folds]
    held_out = [training.rows.weights.take(*fold.test) for fold in folds]
    weight = np.concatenate([part.unscaled for part in held_out])
    copies = np.concatenate([part.counts for part in held_out])
    walk = _Walk(unit, emptying, first_guess)
    by_row: list[np.ndarray] = []
    while (strengths := walk.next_strengths()).size:
        by_row += list(np.hstack([walker.losses(strengths) for walker in walkers]))
        with np.errstate(over="ignore", invalid="ignore"):
            walk.record(strengths, np.array(by_row[-strengths.size :]) @ weight / weight.sum())

    losses, best = np.array(walk.losses), int(np.argmin(walk.losses))
    is_small = losses[best] > (1 - SMALL_GAIN) * losses[0]
    if is_small and not _is_significant(by_row[0] - by_row[best], weight, copies):
        best = int(np.argmin(losses[: max(np.count_nonzero(np.array(walk.strengths) >= first_guess), 1)]))
    return walk.strengths[best]


def _is_significant(gains: np.ndarray, weight: np.ndarray, copies: np.ndarray) -> bool:
    mean = gains @ weight / weight.sum()
    error = np.sqrt(np.sum((weight * (gains - mean)) ** 2 / copies)) / weight.sum()
    return bool(mean > SIGNIFICANT * error)


class _Walk:
    """Which strengths to try next, given the held-out losses so far."""

    def __init__(self, unit: Problem, emptying: float, first_guess: float) -> None:
        self._emptying, self._first_guess = emptying, first_guess
        n = unit.data.weight.sum()  # Not the rows: counts must take the same steps as copies.
        self._is_cheap = n <= CHEAP_ROWS and n * unit.n_columns**2 <= CHEAP_WORK
        self._end, self._floor_share = emptying * path_depth(unit), unit.family.noise_floor**2
        self.strengths: list[float] = []
        self.losses: list[float] = []
        self._best, self._n_idle, self._is_over = np.inf, 0, False

    def next_strengths(self) -> np.ndarray:
        if self._is_over:
            return np.empty(0)
        if not self.strengths:
            # The first leaves the folds' models empty too. None above the first guess can end the walk.
            past_first_guess = min(self._first_guess, self._emptying) * STEP**PATIENCE
            lowest = self._end * STEP if self._is_cheap else past_first_guess
            n_steps = round(np.log(lowest / self._emptying) / np.log(STEP))
            return self._emptying * STEP ** np.arange(-1, n_steps + 1)
        if self._n_idle < PATIENCE:
            return self.strengths[-1] * STEP ** np.arange(1, PATIENCE + 1 + (self._n_idle == 0))
        # The second stride in a batch would be wasted on a slow rise, where it is also the dearest.
        n_strides = 1 if self.losses[-1] > self._best * (1 + FLAT) else 2
        return self.strengths[-1] * STEP ** (PLATEAU_STEPS * np.arange(1, n_strides + 1))

    def record(self, strengths: np.ndarray, losses: np.ndarray) -> None:
        losses = np.where(np.isnan(losses), np.inf, losses)
        for strength, loss in zip(strengths.tolist(), losses.tolist(), strict=True):
            self.strengths.append(strength)
            self.losses.append(loss)
            # Where the fit is all but exact, gains are measured against the noise floor.
            scale = max(self._best, self._floor_share * self.losses[0])
            if len(self.losses) == 1 or loss < self._best - GAIN * scale:
                self._best, self._n_idle = loss, 0
            elif strength < self._first_guess:
                self._n_idle += 1
            is_futile = loss > self._best + RISE * scale or strength < self._end
            self._is_over = (self._n_idle >= PATIENCE and is_futile) or strength < DEEPEST * self._end


class _Walker:
    """One fold's fits, each batch starting where the last ended."""

    def __init__(self, training: Training, fold: Fold, penalized: Penalized) -> None:
        self._training, self._fold, self._penalized = training, fold, penalized
        self._kept: tuple[Problem, Rows] | None = None
        self._start: Solution | None = None

    def losses(self, strengths: np.ndarray) -> np.ndarray:
        """The held-out loss by strength and row."""
        unit, held_out = self._kept or self._split()
        path = attempt_path(unit, strengths, tol=FOLD_TOL, start=self._start)
        self._start = replace(path[-1], coef=path.coefs[-1].copy())
        return -tamed_scores(self._penalized.finish(unit, path), held_out, unit.data)

    def _split(self) -> tuple[Problem, Rows]:
        training, fold = self._training, self._fold
        parts = self._penalized.unit_problem(training.take(fold.train)), training.rows.take(fold.test)
        if training.rows.X.size <= KEPT_ENTRIES:
            self._kept = parts
        return parts
