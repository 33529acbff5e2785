"""The weighted restricted eigenvalue (WRE) constant of a design."""

from typing import Any, NamedTuple

import numpy as np
from scipy.signal import unit_impulse
from sklearn.utils import check_array

from sparsecert.model.penalties import SortedL1
from sparsecert.model.sequences import lam_sequence
from sparsecert.theory.bounds import check_sparsity
from sparsecert.theory.constants import check_c0

MAX_ENTRIES = 20_000_000
ROUNDING = 1e-10
STEPS = 150


class WRE(NamedTuple):
    """``lower <= kappa <= upper``. ``witness`` is a unit vector in the cone that attains ``upper``."""

    lower: float
    upper: float
    witness: np.ndarray

    @property
    def holds(self) -> bool | None:
        """True or False if that is proved, up to rounding. A positive ``upper`` alone proves nothing: None."""
        return True if self.lower > ROUNDING else False if self.upper <= ROUNDING else None


def wre_constant(X: Any, d0: int, c0: float = 2.0, *, n_starts: int = 5, seed: int = 0) -> WRE:
    """Bracket ``kappa``, the least ``||Xu|| / ||u||`` over the cone, after scaling columns to unit norm.

    The cone holds the u with ``sum_j w_j |u|_(j) <= (1 + c0) ||u|| sqrt(sum_{j <= d0} w_j²)``. It is not
    convex, so the upper end comes from a local search, and the lower end is the least singular value.
    """
    n, d = np.shape(X)
    if n * d > MAX_ENTRIES:
        raise ValueError(
            f"A {n:,} × {d:,} design is past the limit of {MAX_ENTRIES:,} entries. Sample from it."
        )
    check_sparsity(d, d0)
    X = check_array(X, dtype=float)
    X = X / np.where(X.any(axis=0), np.linalg.norm(X, axis=0), 1.0)
    norm = SortedL1(lam_sequence("minimax", d))
    width = (1 + check_c0(c0)) * np.linalg.norm(norm.lam[:d0])
    _, singular, directions = np.linalg.svd(X, full_matrices=False)
    lower = float(singular[-1]) if d <= n else 0.0
    rng = np.random.default_rng(seed)

    def flatten(u: np.ndarray) -> np.ndarray:
        """The nearest direction that X shrinks most: in its null space, if it has one."""
        u = u - directions.T @ (directions @ u) if d > n else directions[-1]
        return u / (np.linalg.norm(u) or 1.0)

    found = [unit_impulse(d, np.argmin(np.linalg.norm(X, axis=0)))]
    for start in [flatten(rng.standard_normal((d,))), *rng.normal(size=(n_starts - 1, d)) ** 3]:
        u = previous = _enter_cone(norm, width, start)
        for _ in range(STEPS):
            ahead = u + 0.8 * (u - previous)
            u, previous = (
                _enter_cone(norm, width, ahead - X.T @ (X @ ahead) / (1.01 * singular[0] ** 2 or 1.0)),
                u,
            )
        found.append(u)
        for _ in range(STEPS if d > n else 1):  # A narrower cone leaves room to land exactly on the null space.
            u = flatten(_enter_cone(norm, 0.98 * width, u))
            if norm.value(u) <= width:
                break
        found.append(u)
    inside = [u for u in found if u.any() and norm.value(u) <= width]
    witness = min(inside, key=lambda u: float(np.linalg.norm(X @ u)))
    upper = float(np.linalg.norm(X @ witness))
    return WRE(min(lower, upper), upper, witness)


def _enter_cone(norm: SortedL1, width: float, u: np.ndarray) -> np.ndarray:
    """The unit vector along the sorted-L1 prox of ``u``, with about the least step that lands in the cone."""
    u = u / (np.linalg.norm(u) or 1.0)
    if norm.value(u) <= width:
        return u
    low, high, best = 0.0, norm.dual_norm(u), unit_impulse(u.size, np.argmax(np.abs(u)))
    for _ in range(20):
        shrunk = norm.prox(u, step := (low + high) / 2)
        shrunk /= np.linalg.norm(shrunk)
        low, high, best = (low, step, shrunk) if norm.value(shrunk) <= width else (step, high, best)
    return best
