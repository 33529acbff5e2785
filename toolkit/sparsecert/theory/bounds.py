"""The risk bounds of Abramovich and Grinshtein, for n rows, d columns and d0 true non-zeros.

``delta`` bounds the probabilities away from 0 and 1 (Assumption A), and ``h`` away from ½ (Assumption B).
"""

from typing import Self

import numpy as np

from sparsecert.model import checks
from sparsecert.theory.constants import GLM_A, LOGISTIC_A, check_c0, check_delta


class Bound(float):
    """A number, with its ``source``. If ``is_rate``, the true bound is an unknown constant times it.

    If ``is_derived``, we reconstructed the statement and did not see it in print.
    """

    source: str
    is_rate: bool
    is_derived: bool

    def __new__(cls, value: float, source: str = "", is_rate: bool = True, is_derived: bool = False) -> Self:
        bound = super().__new__(cls, value)
        bound.source, bound.is_rate, bound.is_derived = source, is_rate, is_derived
        return bound

    def __repr__(self) -> str:
        kind = "a rate, up to an unknown constant" if self.is_rate else "a bound"
        return f"{float(self):.4g} ({self.source}{', derived' * self.is_derived}: {kind})"


def complexity(n: float, d: int, d0: int, rank: int | None = None) -> float:
    """``min(d0 ln(de/d0), rank) / n``, the quantity that every rate is made of."""
    check_sparsity(d, d0)
    size = d0 * np.log(d * np.e / d0)
    return float((size if rank is None else min(size, rank)) / checks.number(n, "n", minimum=1))


def selection_kl_rate(n: int, d: int, d0: int, delta: float, rank: int | None = None) -> Bound:
    """Equation (6): the Kullback–Leibler risk of complexity-penalized selection. ``rank`` defaults to full."""
    return Bound(complexity(n, d, d0, rank or min(n, d)) / check_delta(delta), "Equation (6)")


def selection_excess_rate(n: int, d: int, d0: int, delta: float, rank: int | None = None) -> Bound:
    """Theorem 1: its excess risk."""
    return Bound(np.sqrt(selection_kl_rate(n, d, d0, delta, rank)), "Theorem 1")


def minimax_lower_rate(n: int, d: int, d0: int, h: float = 0.0) -> Bound:
    """Theorems 2 and 4: on some design, no classifier's worst-case excess risk is lower."""
    h = checks.number(h, "h", maximum=0.5)
    return Bound(_slow_or_fast(complexity(n, d, d0), h), "Theorem 4" if h else "Theorem 2")


def low_noise_excess_rate(n: int, d: int, d0: int, h: float, Delta: float, rank: int | None = None) -> Bound:
    """Theorem 3: selection's excess risk when ``h <= |p - ½| <= Delta`` on every row."""
    if not 0 <= h <= Delta < 0.5:
        raise ValueError(f"Theorem 3 needs 0 <= h <= Delta < 1/2, not h = {h} and Delta = {Delta}.")
    spread = (1 - 4 * h**2) / (1 - 4 * Delta**2)
    return Bound(_slow_or_fast(spread * complexity(n, d, d0, rank or min(n, d)), h), "Theorem 3")


def slope_kl_bound(
    n: int, d: int, d0: int, delta: float, kappa: float, c0: float = 2.0, A: float = LOGISTIC_A
) -> Bound:
    """Theorem 5: logistic Slope's Kullback–Leibler risk, with ``kappa`` the WRE constant."""
    checks.number(A, "A", minimum=LOGISTIC_A)
    return Bound(_slope_bound(n, d, d0, kappa, c0, A) / check_delta(delta), "Theorem 5", is_rate=False)


def random_design_excess_rate(
    n: int, d: int, d0: int, delta: float, lambda_min: float, alpha: float = 0.0
) -> Bound:
    """Theorems 6 and 7: selection's excess risk on a random design, with low-noise exponent ``alpha``.

    ``lambda_min`` is the least eigenvalue of ``E[xx']``, with x scaled to lie in the unit ball.
    """
    check_delta(delta)
    if not 0 < lambda_min <= 1 or not alpha >= 0:
        raise ValueError(f"lambda_min must be in (0, 1] and alpha at least 0, not {lambda_min} and {alpha}.")
    rate = (-np.log(delta * lambda_min) * complexity(n, d, d0)) ** (1 - 1 / (alpha + 2))
    return Bound(rate, "Theorem 7" if alpha else "Theorem 6", is_derived=alpha > 0)


def glm_slope_kl_bound(
    n: int, d: int, d0: int, L: float, U: float, kappa: float, c0: float = 2.0, A: float = GLM_A
) -> Bound:
    """Theorem 8: the same for a GLM whose variance lies between ``L`` and ``U``. Poisson's does not."""
    checks.number(A, "A", minimum=GLM_A)
    if not 0 < L <= U < np.inf:
        raise ValueError(f"Theorem 8 needs 0 < L <= U < infinity, not L = {L} and U = {U}.")
    return Bound(_slope_bound(n, d, d0, kappa, c0, A) * U / L, "Theorem 8", is_rate=False, is_derived=True)


def excess_bound_from_kl(kl: float, h: float = 0.0) -> Bound:
    """``min(sqrt(2 KL), KL / h)``. We derived that it holds for each single fit, not only on average."""
    kl, h = checks.number(kl, "kl"), checks.number(h, "h", maximum=0.5)
    return Bound(min(np.sqrt(2 * kl), kl / h if h else np.inf), "Equation (9)", is_rate=False, is_derived=True)


def check_sparsity(d: int, d0: int) -> None:
    """Raise ``ValueError`` unless ``1 <= d0 <= d``."""
    checks.count(d, "d", minimum=checks.count(d0, "d0", minimum=1))


def _slow_or_fast(size: float, h: float) -> float:
    return min(np.sqrt(size), size / h if h else np.inf)


def _slope_bound(n: int, d: int, d0: int, kappa: float, c0: float, A: float) -> float:
    check_sparsity(d, d0)
    design = (2 * np.pi + 8) / np.log(2 * d) + (1 / kappa**2 if checks.number(kappa, "kappa") else np.inf)
    return 8 * (A * check_c0(c0) / (c0 - 1)) ** 2 * design * complexity(n, 2 * d, d0)
