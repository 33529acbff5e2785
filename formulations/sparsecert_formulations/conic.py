"""Running a model on an open-source conic solver, with settings that reach about nine digits."""

import warnings
from typing import Any

import cvxpy as cp
import numpy as np

from sparsecert_formulations.arguments import choose

SETTINGS: dict[str, dict[str, Any]] = {
    # With full-length steps Clarabel stalls on the sorted-L1 norm.
    "clarabel": {
        "max_step_fraction": 0.8,
        "max_iter": 500,
        "tol_gap_abs": 1e-11,
        "tol_gap_rel": 1e-11,
        "tol_feas": 1e-11,
    },
    "ecos": {"abstol": 1e-10, "reltol": 1e-10, "feastol": 1e-10, "max_iters": 500},
    "scs": {"eps_abs": 1e-9, "eps_rel": 1e-9, "max_iters": 100_000},
}


def run(model: cp.Problem, solver: str = "clarabel", **settings: Any) -> tuple[np.ndarray, float]:
    """Solve ``model`` and return its coefficients and intercept.

    The solver's status proves nothing, so any point it reaches is returned: judge it with a certificate.
    Raises ``cvxpy.SolverError`` when there is no point.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Solution may be inaccurate")
        model.solve(solver=solver.upper(), **choose(SETTINGS, solver.lower(), "solver") | settings)
    coef, intercept = model.var_dict["coef"], model.var_dict.get("intercept")
    if coef.value is None:
        raise cp.SolverError(f"{solver} returned no point: it calls the model {model.status}.")
    return coef.value, 0.0 if intercept is None else float(intercept.value)
