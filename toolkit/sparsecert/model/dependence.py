"""Columns that are nearly, or exactly, combinations of others.

Normal equations lose the direction in which start and end times differ. So such a column is replaced by that
difference, computed exactly from the user's entries. The columns span what they did, and are well conditioned.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack, solve_triangular

from sparsecert.model.compensated import EPS, exact_product
from sparsecert.model.data import Data
from sparsecert.model.design import dense, squares, typical_sizes, weighted_gram
from sparsecert.model.working_copy import Substitution, WorkingCopy

NEAR = 1e-6  # A column with less of its squared length outside the others' span is replaced.
APART = 0.01  # Replacements are made together only if they are this far from each other.
# What is left of a column counts in roundings of the entries that make it up. One is what arithmetic leaves,
# and a few dozen what a file with 15 digits does. Those are rounding too, unless the response follows them.
ARITHMETIC_ROUNDINGS, FILE_ROUNDINGS = 1.0, 30.0
FOLLOWED_SCORE = 3.5  # The z-score from which it does.
_MEMBER_SHARE = 30.0  # A column belongs to a tangle if its part is this many times what is left.
MAX_RANK_SIZE = 5000


class Tangle(NamedTuple):
    """Columns of which some combination is tiny, but more than rounding."""

    columns: np.ndarray  # Indices in X, by their falling part in it.
    distance: float  # Its length, relative to its parts.


class Untangled(NamedTuple):
    """What ``untangle`` found."""

    basis: np.ndarray  # Positions of independent columns that span the base.
    tangles: list[Tangle]


def untangle(copy: WorkingCopy, base: np.ndarray, others: np.ndarray | None = None) -> Untangled:
    """Make the columns at the positions ``base`` well conditioned, and keep ``others`` clear of their span.

    Only the coefficients of ``base`` change their meaning, so ``others`` may have signs or be selected. A
    column of which only rounding is left becomes zero.
    """
    if base.size <= copy.n_ones:  # A loose column touches zero, which keeps it from the column of ones.
        return Untangled(base, [])
    weight, tangles = copy.data.weight, []
    is_kept = _well_conditioned(copy.block[:, base], weight, NEAR)
    basis, pending = base[is_kept], base[~is_kept]
    while pending.size:
        rest = _Remainders(copy, basis, pending)
        is_kept = _well_conditioned(rest.vectors, weight, APART)
        tangles += rest.substitute(is_kept | rest.is_zero)
        basis, pending = np.concatenate([basis, pending[is_kept]]), pending[~is_kept & ~rest.is_zero]
    if others is not None and others.size and basis.size:
        near = others[_is_near(copy, basis, others)]
        if near.size:
            tangles += _Remainders(copy, basis, near).substitute(np.ones(near.size, dtype=bool))
    return Untangled(np.sort(basis), tangles)


def untangled_copy(
    data: Data, columns: np.ndarray, signs: np.ndarray | None = None
) -> tuple[WorkingCopy, Untangled]:
    """A well-conditioned copy of unpenalized ``columns``, in which those with ``signs`` keep them."""
    copy = WorkingCopy.of_loose(data, columns)
    is_signed = copy.padded(np.zeros(columns.size) if signs is None else signs) != 0
    return copy, untangle(copy, np.flatnonzero(~is_signed), np.flatnonzero(is_signed))


def find_tangles(data: Data, columns: np.ndarray) -> list[Tangle]:
    """The near dependencies among ``columns``, closest first."""
    return sorted(untangled_copy(data, columns)[1].tangles, key=lambda tangle: tangle.distance)


def rank(data: Data) -> int:
    """The rank of the columns, beyond the intercept."""
    (n, d), columns = data.design.shape, np.flatnonzero(data.design.spread)
    if min(n, d) > MAX_RANK_SIZE:
        raise ValueError(
            f"Finding the rank of a {n:,} × {d:,} matrix is past the limit of {MAX_RANK_SIZE:,} on its "
            "shorter side. Use criterion='minimax', which needs no rank."
        )
    copy = WorkingCopy.of_loose(data, columns)
    if d < n:
        return untangle(copy, np.arange(copy.unit.size)).basis.size - copy.n_ones
    between_rows = dense(copy.block @ copy.block.T)
    return int(np.linalg.matrix_rank(between_rows, rtol=1e-13, hermitian=True)) - copy.n_ones


def _well_conditioned(block: np.ndarray, weight: np.ndarray, least_share: float) -> np.ndarray:
    """A mask of columns that each have ``least_share`` outside the span of those before, and span the rest."""
    gram = weighted_gram(block, weight)
    lengths = np.sqrt(gram.diagonal())
    # Earlier columns win ties, so that the intercept and the first of two duplicates stay.
    unit = np.linspace(1.01, 1, lengths.size) / np.where(lengths > 0, lengths, np.inf)
    _, pivots, size, _ = lapack.dpstrf(gram * unit * unit[:, None], tol=least_share)
    is_kept = np.zeros(lengths.size, dtype=bool)
    is_kept[pivots[:size] - 1] = True
    return is_kept


def _is_near(copy: WorkingCopy, basis: np.ndarray, others: np.ndarray) -> np.ndarray:
    inside, weight = copy.block[:, basis], copy.data.weight
    factor = np.linalg.cholesky(weighted_gram(inside, weight))
    explained = solve_triangular(factor, dense((inside.T * weight) @ copy.block)[:, others], lower=True)
    own = squares(copy.block, weight)[others]
    return own - (explained**2).sum(axis=0) < NEAR * own


class _Remainders:
    """What is left of the columns at ``positions`` after regressing them on those at ``basis``."""

    def __init__(self, copy: WorkingCopy, basis: np.ndarray, positions: np.ndarray) -> None:
        design, ones = copy.data.design, copy.n_ones
        self._copy, self._basis, self._positions = copy, np.sort(basis), positions
        self._inside = copy.block[:, self._basis]
        self._factor = cho_factor(weighted_gram(self._inside, copy.data.weight))
        # A recipe is in the design's own columns, whose entries are exact. The basis starts with any ones.
        unit_points = np.zeros((basis.size, copy.unit.size))
        unit_points[np.arange(basis.size), self._basis] = 1.0
        self._to_recipe = copy.to_design(unit_points)[:, self._basis].T
        self._sources = design.take(copy.columns[self._basis[ones:] - ones], bool(ones))
        self._own = dense(design.take(copy.columns[positions - ones]))

        self._recipes = np.zeros((basis.size, positions.size))
        self.vectors = self._own
        for _ in range(3):  # Refinement recovers what the normal equations lose.
            self._regress()
            self.vectors = self._own + self._sources @ self._recipes
        self._regress()
        roundings = self._roundings()
        is_blurred = (roundings <= FILE_ROUNDINGS) & ~self._is_followed()
        self.is_zero = (roundings <= ARITHMETIC_ROUNDINGS) | is_blurred
        real = np.flatnonzero(~self.is_zero)
        if real.size:
            self.vectors[:, real] = exact_product(self._sources, self._recipes[:, real], self._own[:, real])
            self._regress()
        self.vectors[:, self.is_zero] = 0.0

    def substitute(self, chosen: np.ndarray) -> list[Tangle]:
        """Put the ``chosen`` remainders into the copy, at unit spread."""
        copy, weight = self._copy, self._copy.data.weight
        lengths = np.sqrt(squares(self.vectors, weight / weight.sum()))
        unit = 1 / np.where(self.is_zero, 1 / copy.unit[self._positions], lengths)
        substitution = Substitution(self._positions[chosen], self._basis, (self._recipes * unit)[:, chosen])
        copy.substitute(substitution, unit[chosen], (self.vectors * unit)[:, chosen])
        return [self._tangle(k, lengths[k]) for k in np.flatnonzero(chosen & ~self.is_zero).tolist()]

    def _regress(self) -> None:
        """Take the basis's part out of the vectors, and note it in the recipes."""
        products = self._inside.T @ (self._copy.data.weight[:, None] * self.vectors)
        coefs = cho_solve(self._factor, products)
        self.vectors = self.vectors - self._inside @ coefs
        self._recipes -= self._to_recipe @ coefs

    def _roundings(self) -> np.ndarray:
        """The size of each remainder, row by row in roundings of the user's entries that it comes from."""
        copy = self._copy
        shift, amounts = np.abs(copy.padded(copy.data.design.shift[copy.columns])), np.abs(self._recipes)
        by_row = np.abs(self._own) + abs(self._sources) @ amounts
        # A regression spreads rounding to the rows whose own entries are zero.
        spread_out = (typical_sizes(self._sources) + shift[self._basis]) @ amounts + shift[self._positions]
        noise = EPS * (by_row + spread_out) / 2
        return np.sqrt(np.mean((self.vectors / np.where(noise > 0, noise, 1.0)) ** 2, axis=0))

    def _is_followed(self) -> np.ndarray:
        """Whether each remainder is clearly correlated with the response."""
        data = self._copy.data
        slope = data.family.derivatives(data.response, data.null_predictor)[0]
        variance = squares(self.vectors, data.weight**2) * np.mean(slope**2)
        return np.abs((data.weight * slope) @ self.vectors) > FOLLOWED_SCORE * np.sqrt(variance)

    def _tangle(self, k: int, length: float) -> Tangle:
        copy, ones = self._copy, self._copy.n_ones
        columns = copy.columns[np.append(self._basis[ones:], self._positions[k]) - ones]
        parts = np.abs(np.append(self._recipes[ones:, k], 1.0)) * copy.data.design.spread[columns]
        order = np.argsort(-parts, kind="stable")
        return Tangle(columns[order][parts[order] > _MEMBER_SHARE * length], length / np.linalg.norm(parts))
