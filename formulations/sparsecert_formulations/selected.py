"""The answer to a selection problem, and the one place that says whether it is proved."""

import warnings
from typing import Literal, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

Status = Literal["optimal", "time_limit", "iteration_limit", "inaccurate"]

ROUNDING = 1e-10  # The share of an objective by which a true bound may seem to exceed it.
CAUSES = {
    "time_limit": "The time ran out. Raise time_limit",
    "iteration_limit": "The rounds ran out, since too many subsets are nearly as good. Use enumerate_subsets",
    "inaccurate": "The arithmetic was not accurate enough. Look for huge entries and nearly equal columns",
}


class Selected(NamedTuple):
    """A subset, its fit, a lower bound on the objective of every subset, and whether the two meet."""

    support: tuple[int, ...]
    coef: np.ndarray
    intercept: float
    objective: float
    lower_bound: float = -np.inf
    status: Status = "inaccurate"


def judge(fit: Selected, bound: float, stopped_by: Status, tol: float = 0.0) -> Selected:
    """``fit`` with its bound, and the status "optimal" if they meet within ``tol``, or else ``stopped_by``."""
    size = abs(fit.objective)
    is_credible = bound <= fit.objective + ROUNDING * size  # NaN is not.
    if not is_credible:
        return fit._replace(lower_bound=-np.inf, status="inaccurate")
    bound = float(min(bound, fit.objective))
    is_proved = fit.objective - bound <= tol * size
    return fit._replace(lower_bound=bound, status="optimal" if is_proved else stopped_by)


def warn_if_unproved(found: Selected) -> None:
    """Warn the caller of the function that calls this."""
    if found.status != "optimal":
        warnings.warn(
            f"The subset is not proved best: its objective is {found.objective:.8g}, and the lower bound is "
            f"{found.lower_bound:.8g}. {CAUSES[found.status]}.",
            ConvergenceWarning,
            stacklevel=3,
        )
