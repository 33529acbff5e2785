"""Sparse classification with readable models, fast solvers and a certificate on every answer."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sparsecert.crosscheck import battery, crosscheck
from sparsecert.estimators.penalized import LassoClassifier, LassoRegressor, SlopeClassifier, SlopeRegressor
from sparsecert.estimators.single_index import SingleIndexClassifier
from sparsecert.estimators.subset import SubsetClassifier, SubsetRegressor
from sparsecert.model.complexity import Complexity, size_penalties
from sparsecert.model.families import Family
from sparsecert.model.penalties import L1, L1Ball, SortedL1
from sparsecert.model.penalty import Penalty
from sparsecert.model.problem import Problem
from sparsecert.model.sequences import lam_sequence
from sparsecert.model.solution import Certificate, HeuristicWarning, Path, Solution
from sparsecert.solvers.api import certify, solve, solve_path

if TYPE_CHECKING:
    from sparsecert.estimators.path_cv import PathCV
    from sparsecert.tables.comparison import compare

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


def __getattr__(name: str) -> Any:
    """Load on first use what brings slow imports that a plain fit does not need."""
    if name in ("plots", "studies", "theory"):
        return import_module(f"sparsecert.{name}")
    if module := {"PathCV": "estimators.path_cv", "compare": "tables.comparison"}.get(name):
        return getattr(import_module(f"sparsecert.{module}"), name)
    raise AttributeError(f"module 'sparsecert' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "plots", "studies", "theory"]
