"""The tuning constants that the paper's proofs need. They are far too large to use as defaults."""

import numpy as np

from sparsecert.model import checks
from sparsecert.model.sequences import lam_sequence

LOGISTIC_A, GLM_A = 20 * 6**0.5, 40 * 6**0.5


def paper_c(delta: float) -> float:
    """The value that ``c`` must exceed in penalty (5): ``4 / (delta (1 - delta))``, so at least 16."""
    return 4 / check_delta(delta)


def paper_weights(d: int, c0: float = 2.0, A: float = LOGISTIC_A) -> np.ndarray:
    """Equation (19): logistic Slope's weights, for the summed loss and columns of unit norm."""
    return paper_alpha(1, c0, A) * lam_sequence("minimax", d)


def paper_glm_weights(d: int, U: float, a: float = 1.0, c0: float = 2.0, A: float = GLM_A) -> np.ndarray:
    """Derived: the weights for a GLM with dispersion ``a`` and a variance function of at most ``U``.

    They go with the loss divided by ``a``.
    """
    return np.sqrt(U / a) * paper_weights(d, c0, A)


def paper_alpha(n: int, c0: float = 2.0, A: float = LOGISTIC_A) -> float:
    """The ``alpha`` at which ``SlopeClassifier(fit_intercept=False)`` has the paper's weights."""
    return checks.number(A, "A") * (check_c0(c0) + 1) / (c0 - 1) / checks.number(n, "n", minimum=1) ** 0.5


def always_empty_up_to(d: int, c0: float = 2.0, A: float = LOGISTIC_A) -> float:
    """Derived: up to this n, Slope with the paper's weights is zero whatever the data.

    At zero no unit column is pulled by more than ``sqrt(n) / 2``, and the mean weight outweighs that.
    """
    return float((2 * paper_weights(d, c0, A).mean()) ** 2)


def check_delta(delta: float) -> float:
    """Return ``delta (1 - delta)``, the least variance of a label under Assumption A."""
    if not 0 < delta <= 0.5:
        raise ValueError(f"delta must be in (0, 1/2], not {delta}.")
    return delta * (1 - delta)


def check_c0(c0: float) -> float:
    """Return the WRE cone's constant, which must exceed 1."""
    if not 1 < c0 < np.inf:
        raise ValueError(f"c0 must be a finite number above 1, not {c0}.")
    return c0
