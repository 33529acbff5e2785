"""Scoring every point of a path on held-out rows."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring

from sparsecert.estimators.base import CertifiedModel
from sparsecert.model.solution import Path


def score_path(
    model: CertifiedModel, path: Path, scoring: Any, X: Any, y: np.ndarray, weight: Any, offset: Any
) -> np.ndarray:
    """The score of each point. ``model`` is the throwaway estimator that was prepared on the training rows."""
    if weight is not None and not weight.any():
        return np.full(len(path), np.nan)
    used = np.flatnonzero(path.coefs.any(axis=0))
    eta = path.coefs[:, used] @ model._checked(X)[:, used].T + path.intercepts[:, None]
    eta += 0.0 if offset is None else offset
    # A scorer's checks cost more than solving a point, so the commonest scores take the whole path at once.
    family = model._family()
    if scoring is None or (scoring == family.scorer and family.is_for_labels == is_classifier(model)):
        return np.average(family.row_scores(model._response(y), eta), axis=1, weights=weight)
    if scoring == "accuracy" and is_classifier(model):
        return np.average((eta > 0) == (model._response(y) > 0), axis=1, weights=weight)

    scorer, scores = check_scoring(model, scoring), np.empty(len(path))
    for k in range(len(path)):
        model._set_coefficients(path.coefs[k], path.intercepts[k])
        model._known_predictor = X, eta[k]
        scores[k] = scorer(model, X, y, **({} if weight is None else {"sample_weight": weight}))
    return scores
