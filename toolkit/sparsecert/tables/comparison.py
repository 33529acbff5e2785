"""The methods side by side on the user's data."""

import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.utils import _safe_indexing, check_consistent_length

from sparsecert.estimators.folds import Fold, make_folds
from sparsecert.estimators.path_cv import PathCV
from sparsecert.estimators.penalized import LassoClassifier, LassoRegressor, SlopeClassifier, SlopeRegressor
from sparsecert.estimators.single_index import SingleIndexClassifier
from sparsecert.estimators.subset import SubsetClassifier, SubsetRegressor
from sparsecert.estimators.targets import as_target, two_classes
from sparsecert.model import checks
from sparsecert.model.families import Family, as_family
from sparsecert.model.solution import HeuristicWarning
from sparsecert.parallel import run_tasks, shared_warning_filters
from sparsecert.solvers.api import attempt
from sparsecert.tables.preparation import Preparation

METHODS = ("slope", "lasso", "forward", "exact", "single-index")
TUNED_SEARCH_WORK, SINGLE_SEARCH_WORK = 2e8, 6e9  # What one exact search may cost, in about nanoseconds.


def make_estimator(method: str, family: Family) -> Any:
    """The estimator of a method and family, at its defaults."""
    options: dict[str, Any] = {"method": method} if method in ("forward", "exact") else {}
    classifier, regressor = {
        "slope": (SlopeClassifier, SlopeRegressor),
        "lasso": (LassoClassifier, LassoRegressor),
        "forward": (SubsetClassifier, SubsetRegressor),
        "exact": (SubsetClassifier, SubsetRegressor),
        "single-index": (SingleIndexClassifier, None),
    }[method]
    if family.is_for_labels:
        return classifier(**options)
    if regressor is None:
        raise ValueError(f"The {method} method is for two classes, not for the {family.name} family.")
    return regressor(family, **options)


def compare(
    X: Any,
    y: ArrayLike,
    *,
    family: str | Family = "binomial",
    estimators: Mapping[str, Any] | None = None,
    cv: Any = 5,
    groups: ArrayLike | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Cross-validate the methods on shared folds, beside the empty model. Returns one row for each.

    Each method is tuned by a ``PathCV`` inside each training fold, and text columns and missing values are
    prepared there too, so the errors are honest. Exact selection takes part where it can be proved in
    seconds, and is tuned where that is quicker still. ``attrs["notes"]`` says which, and ``attrs["columns"]``
    what was done to each column.

    The columns are ``error`` (the share misclassified, or the mean deviance for another ``family``) and its
    standard error ``error_se``; ``auc`` and ``log_loss`` where they are defined; and the mean ``size`` and
    ``seconds`` of a fit. ``estimators`` maps names to your own, which then replace the methods.
    """
    family = as_family(family)
    is_classification = family.is_for_labels
    y = as_target(y)
    if is_classification and (n_values := pd.unique(y).size) > 2:
        raise ValueError(
            f"y has {n_values:,} values, not two classes. For a quantity, give a family such as 'gaussian'."
        )
    y = (y == two_classes(y)[1]).astype(int) if is_classification else checks.vector(y, "y")
    check_consistent_length(X, y)
    preparation = Preparation(X)
    notes: list[str] = []
    with _expected_warnings_ignored():
        folds = _outer_folds(preparation, y, family, cv, groups, random_state)
        parts = [_prepare(preparation, y, fold, groups) for fold in folds]
        if estimators is None:
            estimators, notes = _tuned_methods(family, *parts[0][0])
        empty = DummyClassifier() if is_classification else DummyRegressor()
        named = {**estimators, "empty": empty}
        tasks = [(model, family, *part) for model in named.values() for part in parts]
        results = run_tasks(_evaluate, tasks, n_jobs, "Comparing")
    rows = [_summarize(results[k : k + len(folds)]) for k in range(0, len(results), len(folds))]
    table = pd.DataFrame(rows, pd.Index(named, name="method"))
    table.attrs = {"notes": notes, "columns": preparation.notes}
    return table


@contextmanager
def _expected_warnings_ignored() -> Iterator[None]:
    with shared_warning_filters():
        warnings.simplefilter("ignore", HeuristicWarning)
        warnings.filterwarnings("ignore", "Found unknown categories")
        yield


def _outer_folds(
    preparation: Preparation, y: np.ndarray, family: Family, cv: Any, groups: Any, seed: int
) -> list[Fold]:
    """Folds that are dealt by the numbers of the whole table, which no model gets to see."""
    whole = make_estimator("lasso", family).prepare(preparation.transformer().fit_transform(preparation.X), y)
    whole.rows = whole.rows._replace(given=whole.rows.given._replace(X=preparation.X))  # For a splitter.
    return make_folds(whole, cv, groups, seed)


def _prepare(preparation: Preparation, y: np.ndarray, fold: Fold, groups: Any) -> tuple:
    """A fold's training and test data as numbers, and the training rows' groups."""
    train, test = fold.train.rows, fold.test.rows
    transformer = preparation.transformer()
    X_train = transformer.fit_transform(_safe_indexing(preparation.X, train))
    X_test = transformer.transform(_safe_indexing(preparation.X, test))
    return (X_train, y[train]), (X_test, y[test]), None if groups is None else np.asarray(groups)[train]


def _tuned_methods(family: Family, X: Any, y: np.ndarray) -> tuple[dict[str, Any], list[str]]:
    """The methods, and what there is to say about exact selection after trying it on one training fold."""
    names = [name for name in METHODS if family.is_for_labels or name != "single-index"]
    if not family.is_built_in:
        methods = {name: PathCV(make_estimator(name, family)) for name in ("slope", "lasso")}
        return methods, ["Selection is left out: it supports the built-in families only."]
    methods = {name: PathCV(make_estimator(name, family)) for name in names}
    node_work = X.shape[0] * (2 * min(X.shape[1], 100) + X.shape[1] / 20) + 2e4

    def is_proved(work: float, c: Any) -> bool:
        model = make_estimator("exact", family).set_params(c=c)
        return attempt(model.problem(X, y), max_iter=int(work / node_work) + 1).status == "optimal"

    if is_proved(TUNED_SEARCH_WORK, 1.0):
        return methods, []
    if is_proved(SINGLE_SEARCH_WORK, "auto"):
        return methods | {"exact": make_estimator("exact", family)}, ["Exact selection ran at its default c."]
    del methods["exact"]
    return methods, ["Exact selection is left out: it could not be proved in a few seconds."]


def _evaluate(estimator: Any, family: Family, train: tuple, test: tuple, groups: Any) -> dict[str, Any]:
    model, (X, y) = clone(estimator), test
    started = time.perf_counter()
    model.fit(*train, **({"groups": groups} if isinstance(model, PathCV) else {}))
    result: dict[str, Any] = {"seconds": time.perf_counter() - started}
    is_empty = isinstance(model, DummyClassifier | DummyRegressor)
    result["size"] = 0 if is_empty else np.count_nonzero(model.coef_) if hasattr(model, "coef_") else np.nan
    if not family.is_for_labels:
        return result | {"losses": 2 * family.loss(y, family.predictor(model.predict(X)))}
    probability = model.predict_proba(X)[:, 1] if hasattr(model, "predict_proba") else None
    ranking = model.decision_function(X) if hasattr(model, "decision_function") else probability
    result["auc"] = roc_auc_score(y, ranking) if np.ptp(y) and ranking is not None else np.nan
    result["log_loss"] = np.nan if probability is None else log_loss(y, probability, labels=[0, 1])
    return result | {"losses": model.predict(X) != y}


def _summarize(by_fold: list[dict[str, Any]]) -> dict[str, float]:
    losses = np.concatenate([fold["losses"] for fold in by_fold])
    means = pd.DataFrame(by_fold).filter(["auc", "log_loss", "size", "seconds"]).mean()
    return {"error": losses.mean(), "error_se": losses.std(ddof=1) / np.sqrt(losses.size), **means}
