"""Each estimator as a declarative model: the oracle that sparsecert's solvers are checked against.

The scale is the papers': a sum of losses plus a penalty, on ``X`` as given. Models come back unsolved, with
their variables in ``model.var_dict["coef"]`` and ``model.var_dict["intercept"]``.
"""

from sparsecert_formulations.conic import run
from sparsecert_formulations.constrained import constrained, plan_vershynin
from sparsecert_formulations.glm import penalized_glm
from sparsecert_formulations.lasso import lasso
from sparsecert_formulations.slope import slope
from sparsecert_formulations.working_set import solve_by_working_set

__all__ = ["constrained", "lasso", "penalized_glm", "plan_vershynin", "run", "slope", "solve_by_working_set"]
