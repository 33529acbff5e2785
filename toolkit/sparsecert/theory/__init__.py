"""The papers' results as functions. ``docs/theory.md`` maps each equation to its function and test."""

from sparsecert.theory.assumptions import curvature_range, low_noise_constant, margins
from sparsecert.theory.bounds import (
    Bound,
    complexity,
    excess_bound_from_kl,
    glm_slope_kl_bound,
    low_noise_excess_rate,
    minimax_lower_rate,
    random_design_excess_rate,
    selection_excess_rate,
    selection_kl_rate,
    slope_kl_bound,
)
from sparsecert.theory.constants import (
    always_empty_up_to,
    paper_alpha,
    paper_c,
    paper_glm_weights,
    paper_weights,
)
from sparsecert.theory.constructions import shattered_set, shattering_coef, vc_bounds, worst_case_design
from sparsecert.theory.restricted_eigenvalue import wre_constant
from sparsecert.theory.risks import excess_risk, gaussian_excess_risk, kl_risk, risk_decomposition
from sparsecert.theory.single_index import direction_error, effective_sparsity, link_constant, sample_size_rate

__all__ = [
    "Bound",
    "always_empty_up_to",
    "complexity",
    "curvature_range",
    "direction_error",
    "effective_sparsity",
    "excess_bound_from_kl",
    "excess_risk",
    "gaussian_excess_risk",
    "glm_slope_kl_bound",
    "kl_risk",
    "link_constant",
    "low_noise_constant",
    "low_noise_excess_rate",
    "margins",
    "minimax_lower_rate",
    "paper_alpha",
    "paper_c",
    "paper_glm_weights",
    "paper_weights",
    "random_design_excess_rate",
    "risk_decomposition",
    "sample_size_rate",
    "selection_excess_rate",
    "selection_kl_rate",
    "shattered_set",
    "shattering_coef",
    "slope_kl_bound",
    "vc_bounds",
    "worst_case_design",
    "wre_constant",
]
