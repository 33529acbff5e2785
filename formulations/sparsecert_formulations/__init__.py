"""Each estimator as a declarative model: the oracle that sparsecert's solvers are checked against.

The scale is the papers': a sum of losses plus a penalty, on ``X`` as given. Models come back unsolved. A CVXPY
model's variables are ``model.var_dict["coef"]`` and ``model.var_dict["intercept"]``.
"""

from sparsecert_formulations.attempts import NoSolutionError
from sparsecert_formulations.big_m import derive_big_m
from sparsecert_formulations.conic import run
from sparsecert_formulations.constrained import constrained, plan_vershynin
from sparsecert_formulations.enumeration import enumerate_subsets
from sparsecert_formulations.glm import penalized_glm
from sparsecert_formulations.lasso import lasso
from sparsecert_formulations.outer_approximation import solve_selection
from sparsecert_formulations.selection import selection
from sparsecert_formulations.slope import slope
from sparsecert_formulations.working_set import solve_by_working_set

__all__ = [
    "NoSolutionError",
    "constrained",
    "derive_big_m",
    "enumerate_subsets",
    "lasso",
    "penalized_glm",
    "plan_vershynin",
    "run",
    "selection",
    "slope",
    "solve_by_working_set",
    "solve_selection",
]
