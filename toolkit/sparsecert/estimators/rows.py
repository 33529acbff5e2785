"""Validated rows, and the parts of them that folds take."""

from typing import Any, NamedTuple

import numpy as np

from sparsecert.estimators.weights import Weights
from sparsecert.model.data import Data
from sparsecert.model.design import Matrix
from sparsecert.model.families import Family


class Side(NamedTuple):
    """The training or the test side of a fold."""

    rows: np.ndarray
    share: Any = 1.0  # Of each row's copies.


class Given(NamedTuple):
    """The data as the user gave them, which a splitter or a scorer of the user's own gets to see."""

    X: Any
    y: np.ndarray
    names: Any
    has_proportions: bool = False


class Rows(NamedTuple):
    """Rows to fit or to score. ``source`` holds the number of each among the ``given`` ones."""

    X: Matrix
    response: np.ndarray
    offset: np.ndarray | None
    weights: Weights
    source: np.ndarray
    given: Given

    def take(self, side: Side) -> "Rows":
        rows = side.rows
        offset = None if self.offset is None else self.offset[rows]
        weights = self.weights.take(rows, side.share)
        return Rows(self.X[rows], self.response[rows], offset, weights, self.source[rows], self.given)

    def side_of(self, given_rows: np.ndarray) -> Side:
        """The side that holds some of the user's rows, but none of weight zero."""
        rows = np.arange(self.given.y.size)[given_rows]
        if self.given.has_proportions:
            repeats = np.bincount(rows, minlength=self.given.y.size)[self.source]
            rows = np.repeat(np.arange(self.source.size), repeats)
        return Side(rows[self.weights.counts[rows] > 0])

    def as_trials(self) -> "Rows":
        """Each proportion as a row of its successes and one of its failures."""
        proportion, n = self.response, self.response.size
        if proportion.min() < 0 or proportion.max() > 1:
            raise ValueError(
                "The binomial family needs y between 0 and 1. Give the proportion of successes as y, and the "
                "number of trials as sample_weight."
            )
        mixed = np.flatnonzero((proportion > 0) & (proportion < 1))
        if not mixed.size:
            return self
        share = np.concatenate([np.where(proportion > 0, proportion, 1.0), 1 - proportion[mixed]])
        doubled = self.take(Side(np.concatenate([np.arange(n), mixed]), share))
        outcomes = np.concatenate([np.ceil(proportion), np.zeros(mixed.size)])
        return doubled._replace(response=outcomes, given=self.given._replace(has_proportions=True))

    def as_data(self, family: Family, fit_intercept: bool) -> Data:
        return Data(
            self.X, self.response, family, fit_intercept, self.weights.scaled, self.offset, self.given.names
        )
