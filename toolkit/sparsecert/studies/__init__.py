"""Simulated data, a Monte-Carlo runner, and the papers' claims as named experiments."""

from sparsecert.studies.experiments import STUDIES, Study
from sparsecert.studies.generators import (
    Sample,
    gaussian_sample,
    margin_sample,
    single_index_sample,
    worst_case_sample,
)
from sparsecert.studies.metrics import METRICS
from sparsecert.studies.runner import monte_carlo, plot_study

__all__ = [
    "METRICS",
    "STUDIES",
    "Sample",
    "Study",
    "gaussian_sample",
    "margin_sample",
    "monte_carlo",
    "plot_study",
    "single_index_sample",
    "worst_case_sample",
]
