"""Sparse classification with readable models, fast solvers and a certificate on every answer."""

from importlib import import_module
from types import ModuleType

from sparsecert.crosscheck import battery, crosscheck
from sparsecert.estimators.comparison import compare
from sparsecert.estimators.path_cv import PathCV
from sparsecert.estimators.penalized import LassoClassifier, LassoRegressor, SlopeClassifier, SlopeRegressor
from sparsecert.estimators.single_index import SingleIndexClassifier
from sparsecert.estimators.subset import SubsetClassifier, SubsetRegressor
from sparsecert.model.complexity import Complexity, size_penalties
from sparsecert.model.families import Family
from sparsecert.model.penalties import L1, L1Ball, Penalty, SortedL1
from sparsecert.model.problem import Problem
from sparsecert.model.sequences import lam_sequence
from sparsecert.model.solution import Certificate, HeuristicWarning, Path, Solution
from sparsecert.solvers.api import certify, solve, solve_path

__all__ = [
    "L1",
    "Certificate",
    "Complexity",
    "Family",
    "HeuristicWarning",
    "L1Ball",
    "LassoClassifier",
    "LassoRegressor",
    "Path",
    "PathCV",
    "Penalty",
    "Problem",
    "SingleIndexClassifier",
    "SlopeClassifier",
    "SlopeRegressor",
    "Solution",
    "SortedL1",
    "SubsetClassifier",
    "SubsetRegressor",
    "battery",
    "certify",
    "compare",
    "crosscheck",
    "lam_sequence",
    "size_penalties",
    "solve",
    "solve_path",
]


def __getattr__(name: str) -> ModuleType:
    """Load ``plots``, ``studies`` and ``theory`` on first use, since they bring slow imports."""
    if name in ("plots", "studies", "theory"):
        return import_module(f"sparsecert.{name}")
    raise AttributeError(f"module 'sparsecert' has no attribute {name!r}")
