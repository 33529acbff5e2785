"""Named weight sequences for Slope."""

import numpy as np
from scipy.special import ndtri

from sparsecert.model import checks


def lam_sequence(name: str, d: int, *, q: float = 0.1, n: float | None = None) -> np.ndarray:
    """Return ``d`` non-increasing Slope weights, for j = 1..d.

    - ``"minimax"``: ``sqrt(ln(2d / j))``, from Abramovich and Grinshtein.
    - ``"bh"``: the normal quantiles at ``1 - jq / 2d``, which aim at a false discovery rate of ``q``.
    - ``"gaussian"``: ``"bh"`` inflated for a Gaussian design of ``n`` rows, and flat once it would rise.
    - ``"oscar"``: ``1 + q (d - j)``.
    """
    rank = np.arange(1, d + 1)
    if name == "minimax":
        return np.sqrt(np.log(2 * d / rank))
    if name == "oscar":
        return 1 + checks.number(q, "q") * (d - rank)
    if name not in ("bh", "gaussian"):
        raise ValueError(f"lam must be 'minimax', 'bh', 'gaussian', 'oscar' or an array, not {name!r}.")
    if not 0 < checks.number(q, "q") < 1:
        raise ValueError(f"q must lie strictly between 0 and 1, but is {q}.")
    lam = -ndtri(rank * q / (2 * d))
    return lam if name == "bh" else _inflate(lam, checks.number(n, "n"))


def _inflate(lam: np.ndarray, n: float) -> np.ndarray:
    """Allow for the variance that the shrinkage of earlier columns adds to the residual."""
    squares = 0.0
    for j in range(1, lam.size):
        squares += lam[j - 1] ** 2
        lam[j] *= np.sqrt(1 + squares / (n - j - 1)) if n > j + 1 else np.inf
        if lam[j] >= lam[j - 1]:
            lam[j:] = lam[j - 1]
            break
    return lam
