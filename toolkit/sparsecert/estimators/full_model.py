"""What the defaults of selection learn from a fit with every column: whether it exists, and the dispersion."""

from functools import cached_property

import numpy as np

from sparsecert.estimators import noise
from sparsecert.estimators.clusters import cluster_ranks
from sparsecert.estimators.training import Training
from sparsecert.model.complexity import size_penalties
from sparsecert.model.data import Data
from sparsecert.model.dependence import rank
from sparsecert.model.penalties import L1, SortedL1
from sparsecert.model.problem import Problem
from sparsecert.model.separation import separates
from sparsecert.model.sequences import lam_sequence
from sparsecert.solvers.api import attempt, zeroing_strength
from sparsecert.solvers.selection.search import maximum_likelihood

ROWS_PER_COLUMN, SPARE_ROWS = 1.5, 5  # With fewer, the full model leaves too few residuals to judge by.
CAUTIOUS_C = 2.0  # The minimax criterion with this constant next to never takes a column of noise.
CLEARLY_LESS = 0.5  # Selection biases a refit low, so it counts only if it is below this share of Slope's.
MAX_SHARE, MAX_LEADING = 0.6, 200  # The most columns to refit: this share of the rows, and this number.
N_SIZES = 6  # How many sizes of model are tried at sharp drops, and how many more in between.
SCREENING_STEP, SCREENING_STEPS, SCREENING_TOL = 0.5, 24, 1e-4


class FullModel:
    """The maximum-likelihood fit of every column, made when it is first needed."""

    def __init__(self, data: Data) -> None:
        self._data, self._is_tall = data, data.design.shape[1] < data.weight.sum() - 1

    @cached_property
    def predictor(self) -> np.ndarray | None:
        """Its linear predictor, or None if it is too large to try."""
        return maximum_likelihood(self._data) if self._is_tall else None

    @property
    def exists(self) -> bool:
        """Whether it is known to be finite. One too large to fit is not."""
        data = self._data
        if not (self._is_tall and data.family.escape(data.response).any()):
            return self._is_tall
        columns = np.arange(data.design.shape[1])
        return self.predictor is not None and not separates(data, columns, eta=self.predictor)


def auto_sigma(training: Training, full: FullModel) -> float:
    """The square root of the dispersion, by Pearson's statistic of a fit that leaves little but noise."""
    data = training.data
    if data.family.is_for_labels and not training.rows.given.has_proportions:
        return 1.0  # A single trial has no variance but its own.
    residuals = _Residuals(training)
    if residuals.n >= ROWS_PER_COLUMN * data.design.shape[1] + SPARE_ROWS and full.predictor is not None:
        dispersion = residuals.dispersion(full.predictor, rank(data))
    else:
        dispersion = _wide_dispersion(training, residuals)
    return float(np.sqrt(dispersion))


class _Residuals:
    """Dispersions of fits. The successes and failures of one proportion are one observation."""

    def __init__(self, training: Training) -> None:
        self._data, rows = training.data, training.rows
        self._observation = np.unique(rows.source[self._data.sample_weight > 0], return_inverse=True)[1]
        self.n = self._observation.max() + 1 if rows.given.has_proportions else training.n
        family, null_variance = self._data.family, 2 * self._data.null_loss / self.n
        # Rates have a unit, as a Gaussian response has, so their family says nothing of their variance.
        are_rates = family.is_for_counts and np.any(self._data.response % 1 != 0)
        self._is_free = family.is_least_squares or are_rates
        self.least = (
            family.noise_floor**2 * null_variance if self._is_free else 0.0
        ) or 1.0  # For an exact fit.

    def dispersion(self, eta: np.ndarray, n_coefs: int) -> float:
        """That of a fit with ``n_coefs`` beside the intercept."""
        data, family = self._data, self._data.family
        residual, variance = (np.bincount(self._observation, part) for part in data.derivatives(eta))
        pearson = np.sum(residual**2 / np.maximum(variance, 1e-300))
        freedom = self.n - n_coefs - data.fit_intercept
        if freedom <= 0:
            return self.dispersion(data.null_predictor, 0) if n_coefs else 1.0
        return max(pearson / freedom if self._is_free else family.dispersion(pearson, freedom), self.least)


def _wide_dispersion(training: Training, residuals: _Residuals) -> float:
    """The dispersion of Slope under the noise rule or, if that is far less, of the few columns that stand out.

    Slope's shrinkage leaves part of each strong effect in its residuals. So the leading columns are refitted,
    and those models compete by their likelihood with the dispersion left free.
    """
    data, d = training.data, training.data.design.shape[1]
    slope = Problem.on(data, SortedL1(lam_sequence("minimax", d)), data.design.sd)
    slope = slope.with_penalty(slope.penalty.scaled(noise.universal_lam(slope, weight=1.0)))
    fit = noise.noise_level(training, slope)[1]
    shrunk = residuals.dispersion(data.predictor(fit.coef, fit.intercept), cluster_ranks(slope, fit.coef).max())
    if shrunk <= residuals.least or residuals.n <= 2 * SPARE_ROWS:
        return shrunk

    columns, sizes = _leading_columns(
        data, int(min(residuals.n * MAX_SHARE, residuals.n - 2 * SPARE_ROWS, MAX_LEADING))
    )
    pen = size_penalties("minimax", d, d, c=CAUTIOUS_C)
    dispersions = [residuals.dispersion(data.null_predictor, 0)]
    for size in sizes:
        eta = maximum_likelihood(data.of_columns(data.design.take(columns[:size])))
        dispersions.append(np.inf if eta is None else residuals.dispersion(eta, size))
    criterion = residuals.n / 2 * np.log(dispersions) + pen[[0, *sizes]]
    refitted = dispersions[np.argmin(criterion)]
    return refitted if refitted < CLEARLY_LESS * shrunk else shrunk


def _leading_columns(data: Data, most: int) -> tuple[np.ndarray, list[int]]:
    """The ``most`` leading columns of a Lasso that has about as many, and sizes of model worth trying."""
    lasso = Problem.on(data, L1(1.0), data.design.sd)
    fit, magnitudes = None, np.zeros(0)
    for strength in zeroing_strength(lasso) * SCREENING_STEP ** np.arange(1, SCREENING_STEPS):
        if strength == 0 or np.count_nonzero(magnitudes) >= min(most, data.design.shape[1]):
            break
        fit = attempt(lasso.with_penalty(L1(strength)), tol=SCREENING_TOL, start=fit)
        magnitudes = np.abs(fit.coef) * data.design.sd
    columns = np.argsort(-magnitudes, kind="stable")[: min(most, np.count_nonzero(magnitudes))]
    falling = magnitudes[columns]
    sharpest = np.argsort(falling[1:] / falling[:-1], kind="stable")[:N_SIZES] + 1
    spaced = np.geomspace(1, max(columns.size, 1), N_SIZES).round().astype(int)
    return columns, [size for size in np.union1d(sharpest, spaced).tolist() if size <= columns.size]
