"""Dual points that do not pull on the intercept or the unpenalized columns.

Nothing limits those coefficients, so any pull that is left over could be worth any amount. It counts as
rounding only where it is rounding entry by entry, and where the columns are far from dependent.
"""

from typing import NamedTuple

import numpy as np

from sparsecert.model.dependence import untangled_copy
from sparsecert.model.design import Matrix, scaled_spectrum, typical_sizes, weighted_gram
from sparsecert.model.points import Points
from sparsecert.model.problem import Problem

MAX_FREE_COLUMNS = 10_000
ORTHOGONAL = 1e-13  # A pull is rounding if changing each entry by this share would remove it.
SINGULAR = 1e-13  # An eigenvalue below this share of the largest is lost in normal equations.
MAX_REFITS = 30
REFINEMENTS = 4  # They recover what the normal equations lose.
SMALL_SHIFT = 1e-3  # Of the intercept: one linearized step then refits it well enough.
SETTLED_LOSS, SETTLED_MOVE = 1e-10, 0.5  # A refit ends when a step changes the loss, and eta, by less.


class _Basis(NamedTuple):
    """Independent, well-conditioned columns that span some of the free ones."""

    block: Matrix
    typical: np.ndarray


class FreeColumns:
    """The intercept and the unpenalized columns of a convex problem."""

    def __init__(self, problem: Problem) -> None:
        self._data, self._free = problem.data, problem.free
        if self._free.size > MAX_FREE_COLUMNS:
            raise ValueError(
                f"{self._free.size:,} unpenalized columns are past the limit of {MAX_FREE_COLUMNS:,}. "
                "Give them a small positive penalty."
            )
        self._signs = problem.signs[self._free]
        self._bases: dict[bytes, _Basis] = {}
        self._signed = np.flatnonzero(self._signs)
        self._signed_block = self._data.design.take(self._free[self._signed])

    def orthogonal_duals(self, points: Points, eta: np.ndarray) -> np.ndarray:
        """The loss's derivative at each point, as it would be after refitting these columns."""
        dual, curvature = self._data.derivatives(eta)
        unsettled = np.full(len(eta), self._free.size > 0)
        if self._data.fit_intercept and not self._free.size:
            with np.errstate(all="ignore"):
                step = dual.sum(axis=1) / curvature.sum(axis=1)
                dual -= step[:, None] * curvature
            is_orthogonal = np.abs(dual.sum(axis=1)) <= ORTHOGONAL * np.abs(dual).sum(axis=1)
            unsettled = ~((np.abs(step) < SMALL_SHIFT) & is_orthogonal)
        for k in np.flatnonzero(unsettled).tolist():
            coef = points.at(k, self._data.design.shape[1])[0]
            with np.errstate(over="ignore", invalid="ignore"):  # A wild point gets a weak bound, not a warning.
                dual[k] = self._refit(eta[k], np.abs(coef[self._free[self._signed]]))
        return dual

    def _refit(self, eta: np.ndarray, room: np.ndarray) -> np.ndarray:
        """Newton's method, whose last step is taken on the dual point, where it is exact. Zero on failure.

        ``room`` is how far each signed coefficient is from zero.
        """
        for _ in range(MAX_REFITS):
            dual, curvature = self._data.derivatives(eta)
            if not np.isfinite(dual @ curvature):
                return np.zeros_like(dual)
            dual, move, is_orthogonal = self._project(dual, curvature, room)
            is_small = curvature @ move**2 <= SETTLED_LOSS * self._data.loss(eta)
            if is_small and np.abs(move).max() < SETTLED_MOVE:
                break
            length = self._data.descend(eta, move)
            if length == 0:
                break
            eta = eta + length * move
        return dual if is_orthogonal else np.zeros_like(dual)

    def _project(
        self, dual: np.ndarray, curvature: np.ndarray, room: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, bool]:
        """The dual point after a Newton step, the step's move in eta, and whether no pull is left."""
        signs, signed = self._signs[self._signed], self._signed_block
        # A coefficient that rests on its sign constraint may keep pushing against it.
        resting = signs * (dual @ signed) > room * (curvature @ signed**2)
        move = np.zeros_like(dual)
        while True:
            basis = self._basis(self._signed[resting])
            inverse, is_regular = _inverse_gram(basis.block, curvature)
            for _ in range(REFINEMENTS):
                change = basis.block @ (inverse @ -(dual @ basis.block))
                dual, move = dual + curvature * change, move + change
            released = resting & (signs * (dual @ signed) < ORTHOGONAL * (np.abs(dual) @ abs(signed)))
            if not released.any():
                break
            resting &= ~released
        sizes = np.abs(dual)
        rounding = ORTHOGONAL * (sizes @ abs(basis.block) + sizes.sum() * basis.typical)
        # Rows without curvature may still pull, and then they tell the columns apart.
        is_regular = is_regular or _inverse_gram(basis.block, sizes)[1]
        return dual, move, is_regular and bool(np.all(np.abs(dual @ basis.block) <= rounding))

    def _basis(self, resting: np.ndarray) -> _Basis:
        """A basis of the columns that are not ``resting``. Along a path, the last one mostly serves again."""
        key = resting.tobytes()
        if key not in self._bases:
            copy, found = untangled_copy(self._data, np.delete(self._free, resting))
            block = copy.block[:, found.basis]
            self._bases = {key: _Basis(block, typical_sizes(block))}
        return self._bases[key]


def _inverse_gram(block: Matrix, weight: np.ndarray) -> tuple[np.ndarray, bool]:
    """The pseudo-inverse of the weighted Gram matrix, and whether it keeps every direction."""
    values, vectors = scaled_spectrum(weighted_gram(block, weight))
    kept = values > SINGULAR * values.max(initial=0.0)
    vectors = vectors[:, kept]
    return (vectors / values[kept]) @ vectors.T, bool(kept.all())
