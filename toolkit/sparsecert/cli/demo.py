"""``sparsecert demo``: a certified fit to real data, confirmed by the reference formulation."""

import time
from typing import Any

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from sparsecert.estimators.penalized import SlopeClassifier
from sparsecert.estimators.subset import SubsetClassifier
from sparsecert.model.problem import Problem
from sparsecert.solvers.api import solve


def demo() -> None:
    """Fit the breast-cancer data, and print what was chosen and what was proved."""
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
    products = make_pipeline(StandardScaler(), PolynomialFeatures(include_bias=False))
    wide_train = products.set_output(transform="pandas").fit_transform(X_train)
    print("Breast Cancer Wisconsin (Street, Wolberg and Mangasarian, 1993), with all pairwise products:")
    print(f"{len(X_train)} training rows, {len(X_test)} held out, {wide_train.shape[1]} columns\n")

    model = SlopeClassifier().fit(wide_train, y_train)
    print(f"Logistic Slope chose {model.support_.sum()} features at alpha = {model.alpha_:.4g}:")
    _describe(model, products.transform(X_test), y_test)
    _beside_reference(model.problem(wide_train, y_train))

    subset = SubsetClassifier().fit(X_train, y_train)
    print(f"\nExact selection among all 2^{X.shape[1]} subsets of the original columns,")
    print(f"at c = {subset.c_:g} and ridge = {subset.ridge_:g}, chose {subset.support_.sum()}:")
    _describe(subset, X_test, y_test)


def _describe(model: Any, X_test: Any, y_test: Any) -> None:
    print(model.summary().to_string(index=False, float_format="{:.4f}".format))
    print(f"\nHeld-out error: {1 - model.score(X_test, y_test):.1%}")
    print(f"Status: {model.status_}, proved gap {model.gap_:.1e}")


def _beside_reference(problem: Problem) -> None:
    import sparsecert_formulations  # noqa: F401  Loading CVXPY is no part of the reference's time.

    print(f"\n{'':30}{'objective':>14}{'proved gap':>12}{'seconds':>10}")
    for name, solver in ("sparsecert", "auto"), ("CVXPY reference (Clarabel)", "clarabel"):
        started = time.perf_counter()
        solution = solve(problem, solver)
        print(f"{name:30}{solution.objective:14.8f}{solution.gap:12.1e}{time.perf_counter() - started:10.3f}")
