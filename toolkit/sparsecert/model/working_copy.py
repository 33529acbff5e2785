"""A copy of some columns in units that suit a solver, and the way back to the user's."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sparsecert.model.data import Data
from sparsecert.model.points import Points


class Substitution(NamedTuple):
    """Columns of a block that stand for themselves plus combinations of others."""

    positions: np.ndarray  # (t,)
    sources: np.ndarray  # (s,) positions.
    recipes: np.ndarray  # (s, t): how much of each source's design column is in each.


class WorkingCopy:
    """``block`` holds a column of ones if there is an intercept, and then ``columns`` times ``unit``.

    A *point* has an entry for each position in the block, and its linear predictor is ``block @ point +
    data.offset``. Dense columns are centred beside an intercept. Those that are ``loose``, with no penalty to
    keep their coefficients small, are only moved until they touch zero: a mean would carry one huge entry's
    rounding into all the others.
    """

    def __init__(self, data: Data, columns: np.ndarray, unit: np.ndarray, loose: Any = slice(0)) -> None:
        design = data.design
        self.data, self.columns, self.n_ones = data, columns, int(data.fit_intercept)
        self.block = design.take(columns, data.fit_intercept)
        self.unit = np.concatenate([np.ones(self.n_ones), unit])  # By position, as is the origin.
        self._origin = np.zeros(self.unit.size)
        self._substitutions: list[Substitution] = []
        if design.is_sparse:
            self.block.data *= np.repeat(self.unit, np.diff(self.block.indptr))
            return
        entries = self.block[:, self.n_ones :]
        if data.fit_intercept:
            origin = self._origin[1:]
            origin[:] = design.centre[columns]
            if origin[loose].size:
                origin[loose] = np.clip(0.0, entries[:, loose].min(axis=0), entries[:, loose].max(axis=0))
            entries -= origin
        entries *= unit

    @classmethod
    def of_loose(cls, data: Data, columns: np.ndarray) -> "WorkingCopy":
        """Unpenalized ``columns``, which can all explain something, at unit spread."""
        return cls(data, columns, 1 / data.design.spread[columns], slice(None))

    @property
    def entries(self) -> Any:
        """The block without its column of ones."""
        return self.block[:, self.n_ones :]

    @property
    def displacement(self) -> np.ndarray:
        """By position, how far the block's column lies from the user's, in the block's units."""
        moved = self._origin.copy()
        moved[self.n_ones :] += self.data.design.shift[self.columns]
        for substitution in self._substitutions:
            moved[substitution.positions] = 0.0
        return np.abs(moved) * self.unit

    def padded(self, by_column: np.ndarray, first: Any = 0) -> np.ndarray:
        """Values for ``columns`` as values by position, with ``first`` for the column of ones."""
        return np.concatenate([np.full(self.n_ones, first), by_column])

    def to_user(self, points: np.ndarray) -> Points:
        """The rows of ``points`` in the user's units."""
        raw = self.to_design(points)
        coefs = raw[:, self.n_ones :] + 0.0  # Adding zero turns -0.0 into 0.0.
        levels = raw[:, : self.n_ones].sum(axis=1)
        return Points(self.columns, coefs, self.data.intercepts(self.columns, coefs, levels))

    def user_point(self, point: np.ndarray) -> tuple[np.ndarray, float]:
        """One point in the user's units, with a coefficient for every column of X."""
        return self.to_user(point[None]).at(0, self.data.design.shape[1])

    def from_user(self, coef: np.ndarray, intercept: float) -> np.ndarray:
        """The point for the user's coefficients, which are zero outside ``columns``."""
        level = self.data.levels(Points(self.columns, coef[None, self.columns], np.array([intercept])))[0]
        raw = self.padded(coef[self.columns], level)
        for positions, sources, recipes in reversed(self._substitutions):
            raw[sources] -= recipes @ (raw[positions] / self.unit[positions])
        raw[: self.n_ones] += raw @ self._origin
        return raw / self.unit

    def to_design(self, points: np.ndarray) -> np.ndarray:
        """The rows of ``points`` as a level and coefficients of the design's own columns."""
        raw = points * self.unit
        raw[:, : self.n_ones] -= (raw @ self._origin)[:, None]
        for positions, sources, recipes in self._substitutions:
            raw[:, sources] += points[:, positions] @ recipes.T
        return raw

    def substitute(self, substitution: Substitution, unit: np.ndarray, vectors: np.ndarray) -> None:
        """Put in ``vectors``, which are the design's columns times ``unit`` plus their recipes."""
        positions = substitution.positions
        self._substitutions.append(substitution)
        self.unit[positions], self._origin[positions] = unit, 0.0
        if sparse.issparse(self.block):
            order = np.arange(self.unit.size)
            order[positions] = order.size + np.arange(positions.size)
            self.block = sparse.hstack([self.block, sparse.csc_array(vectors)], format="csc")[:, order]
        else:
            self.block[:, positions] = vectors
