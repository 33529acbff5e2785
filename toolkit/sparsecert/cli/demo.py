"""``sparsecert demo``: a certified fit to real data, confirmed by the reference formulation."""

import time
from collections.abc import Callable
from typing import Any

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from sparsecert.estimators.penalized import SlopeClassifier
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
    print(model.summary().to_string(index=False, float_format="{:.4f}".format))
    print(f"\nHeld-out error: {1 - model.score(products.transform(X_test), y_test):.1%}")
    print(f"Status: {model.status_}, proved gap {model.gap_:.1e}\n")
    _beside(model.problem(wide_train, y_train), "clarabel", "CVXPY reference (Clarabel)")


def _beside(problem: Any, reference: str, title: str) -> None:
    """Solve one problem with our solver and with a reference, and print both."""
    import sparsecert_formulations  # noqa: F401  Loading CVXPY is no part of the reference's time.

    print(f"{'':30}{'objective':>14}{'proved gap':>12}{'seconds':>10}")
    for name, solver in ("sparsecert", "auto"), (title, reference):
        solution, seconds = _timed(solve, problem, solver)
        print(f"{name:30}{solution.objective:14.8f}{solution.gap:12.1e}{seconds:10.3f}")


def _timed(function: Callable, *arguments: Any) -> tuple[Any, float]:
    started = time.perf_counter()
    return function(*arguments), time.perf_counter() - started
