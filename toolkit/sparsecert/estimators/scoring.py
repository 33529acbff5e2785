"""Scoring every point of a path on held-out rows."""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import _safe_indexing

from sparsecert.estimators.rows import Rows
from sparsecert.model.data import Data
from sparsecert.model.families import Family
from sparsecert.model.solution import Path

EXTRAPOLATION = 0.5  # Of the training predictors' range: how far beyond it a held-out one may lie.


def score_path(path: Path, rows: Rows, scoring: Any, family: Family, model_at: Callable) -> np.ndarray:
    """The score of each point. ``model_at(coef, intercept)`` makes a fitted estimator, for a scorer."""
    weight = rows.weights.unscaled
    if not weight.size:
        return np.full(len(path), np.nan)
    # A scorer's checks cost more than solving a point, so the commonest scores take the whole path at once.
    if scoring is None:
        return mean_scores(path, rows, family)
    # A scorer that has a name sees only predictions, so it gets a model whose one column is the predictor.
    of_predictor = model_at(np.ones(1), 0.0)
    if scoring == family.scorer and family.is_for_labels == is_classifier(of_predictor):
        return mean_scores(path, rows, family)
    if scoring == "accuracy" and is_classifier(of_predictor):
        return ((predictors(path, rows) > 0) == (rows.response > 0)) @ weight / weight.sum()

    source, first, place = np.unique(rows.source, return_index=True, return_inverse=True)
    y, merged = rows.given.y[source], np.bincount(place, weight)
    if rows.given.has_proportions:
        y = np.bincount(place, weight * rows.response) / merged
    score = partial(apply_scorer, scoring, y=y, weight=merged if np.ptp(merged) else None)
    if isinstance(scoring, str):
        of_predictor.n_features_in_ = 1
        vars(of_predictor).pop("feature_names_in_", None)
        return np.array([score(of_predictor, eta[first, None], offset=0.0) for eta in predictors(path, rows)])
    X, offset = _safe_indexing(rows.given.X, source), 0.0 if rows.offset is None else rows.offset[first]
    return np.array(
        [score(model_at(*point), X, offset=offset) for point in zip(path.coefs, path.intercepts, strict=True)]
    )


def mean_scores(path: Path, rows: Rows, family: Family) -> np.ndarray:
    """The family's own score at each point, averaged over the rows by their weights."""
    weight = rows.weights.unscaled
    return family.row_scores(rows.response, predictors(path, rows)) @ weight / weight.sum()


def predictors(path: Path, rows: Rows) -> np.ndarray:
    """The linear predictors of the rows, by point."""
    used = np.flatnonzero(path.coefs.any(axis=0))
    eta = path.coefs[:, used] @ rows.X[:, used].T + path.intercepts[:, None]
    return eta if rows.offset is None else eta + rows.offset


def tamed_scores(path: Path, rows: Rows, trained_on: Data) -> np.ndarray:
    """The family's own score by point and row, with each predictor held near those of the training rows.

    Otherwise one mistyped cell, when it is held out, would outweigh all the other rows and empty the model.
    """
    used = np.flatnonzero(path.coefs.any(axis=0))
    coefs, design = path.coefs[:, used], trained_on.design
    seen, shifts = design.dot(coefs, used), coefs @ design.shift[used, None]
    lowest, highest = seen.min(axis=1, keepdims=True) + shifts, seen.max(axis=1, keepdims=True) + shifts
    margin = EXTRAPOLATION * (highest - lowest)
    eta = np.clip(coefs @ rows.X[:, used].T, lowest - margin, highest + margin) + path.intercepts[:, None]
    with np.errstate(over="ignore", invalid="ignore"):
        return trained_on.family.row_scores(rows.response, eta if rows.offset is None else eta + rows.offset)


def apply_scorer(scoring: Any, model: Any, X: Any, y: Any, weight: Any, offset: Any) -> float:
    """A scikit-learn scorer's value. It knows nothing of offsets, so it gets a model that holds this one."""
    from sklearn.metrics import check_scoring  # Loading it would slow every import.

    model = copy(model)
    model._default_offset = model._default_offset if offset is None else offset
    return check_scoring(model, scoring)(model, X, y, **({} if weight is None else {"sample_weight": weight}))
