"""The set that sparse classifiers shatter (Lemma 1), and the worst-case design built on it (Theorem 4)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import block_diag
from scipy.special import logit
from scipy.stats import binom

from sparsecert.model import checks
from sparsecert.theory.bounds import check_sparsity

MAX_ENTRIES = 200_000_000


class VCBounds(NamedTuple):
    """``lower <= VC <= upper``. The paper's ``printed_lower`` can be false unless d / d0 is a power of two."""

    lower: int
    upper: int
    printed_lower: float


def vc_bounds(d: int, d0: int) -> VCBounds:
    """Bounds on the VC dimension of d0-sparse linear classifiers. ``lower`` is the shattered set's size."""
    order, n_larger = _blocks(d, d0)
    lower = d0 * order + n_larger
    return VCBounds(lower, min(d, int(2 * d0 * np.log2(d * np.e / d0))), float(d0 * np.log2(2 * d / d0)))


def shattered_set(d: int, d0: int) -> np.ndarray:
    """Points, one in each row, that d0-sparse classifiers label in every way.

    Each diagonal block holds all the sign columns that start with +1. The paper has equal blocks; using two
    sizes, to suit any d, is derived.
    """
    _check_size(vc_bounds(d, d0).lower, d)
    orders = _block_orders(d, d0)
    blocks = [1.0 - 2 * (np.arange(2 ** (k - 1)) >> np.arange(k)[::-1, None] & 1) for k in orders]
    points = block_diag(*blocks)
    return np.pad(points, [(0, 0), (0, d - points.shape[1])])


def shattering_coef(d: int, d0: int, signs: ArrayLike) -> np.ndarray:
    """The d0-sparse vector b with ``shattered_set(d, d0) @ b == signs``."""
    orders = _block_orders(d, d0)
    signs = checks.vector(signs, "signs", orders.sum())
    if np.any(np.abs(signs) != 1):
        raise ValueError("signs must be +1 or -1 for each point.")
    coef, first = np.zeros(d), 0
    for block in np.split(signs, np.cumsum(orders)[:-1]):
        coef[first + (block != block[0]) @ 2 ** np.arange(block.size)[::-1]] = block[0]
        first += 2 ** (block.size - 1)
    return coef


@dataclass(frozen=True, eq=False)
class WorstCaseDesign:
    """``X`` repeats each shattered point ``repeats`` times, and every probability is ½ ± ``h``."""

    X: np.ndarray
    repeats: np.ndarray
    d0: int
    h: float

    def beta(self, signs: ArrayLike) -> np.ndarray:
        """The true coefficients that put each point's probability on the side that ``signs`` gives."""
        return logit(0.5 + self.h) * shattering_coef(self.X.shape[1], self.d0, signs)

    @property
    def minimax_risk(self) -> float:
        """Derived: the least worst-case excess risk over all signs. A majority vote attains it."""
        m, p = self.repeats, 0.5 + self.h
        wrong = binom.cdf((m - 1) // 2, m, p) + (m % 2 == 0) * binom.pmf(m // 2, m, p) / 2
        return float(2 * self.h * (m @ wrong) / m.sum())

    @property
    def proved_lower_bound(self) -> float:
        """What the paper's proof gives: ``(V - 1) / (216 n h)``."""
        return (self.repeats.size - 1) / (216 * len(self.X) * self.h)


def worst_case_design(n: int, d: int, d0: int, h: float = 0.0) -> WorstCaseDesign:
    """The design on which no classifier beats the minimax rate.

    A margin below ``sqrt((V - 1) / 18n)`` is raised to that, which is the hardest. The proof's case
    h > 1/6 fails as h nears ½, so it is not offered.
    """
    size = vc_bounds(d, d0).lower
    if size < 2 or checks.count(n, "n") < 2 * (size - 1):
        raise ValueError(f"The design needs V >= 2 points and n >= 2 (V - 1), but V = {size} and n = {n}.")
    _check_size(n, d)
    hardest = np.sqrt((size - 1) / (18 * n))
    h = checks.number(h, "h", maximum=1 / 6)
    each = n // (size - 1) if h <= hardest else int(1 / (18 * h**2) + 1e-9)
    repeats = np.append(np.full(size - 1, each), n - each * (size - 1))
    return WorstCaseDesign(
        np.repeat(shattered_set(d, d0), repeats, axis=0), repeats, d0, float(max(h, hardest))
    )


def _blocks(d: int, d0: int) -> tuple[int, int]:
    """The order of the blocks, and how many of them have room to be one larger."""
    check_sparsity(d, d0)
    order = int(d // d0).bit_length()
    return order, int(d // 2 ** (order - 1) - d0)


def _block_orders(d: int, d0: int) -> np.ndarray:
    order, n_larger = _blocks(d, d0)
    return order + (np.arange(d0) < n_larger)


def _check_size(rows: int, d: int) -> None:
    if rows * d > MAX_ENTRIES:
        raise ValueError(
            f"A {rows:,} × {d:,} construction is past the limit of {MAX_ENTRIES:,} entries. "
            "vc_bounds and minimax_lower_rate give its size and rate without building it."
        )
