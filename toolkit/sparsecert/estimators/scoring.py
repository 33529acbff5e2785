"""Scoring every point of a path on held-out rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring

from sparsecert.estimators.base import CertifiedModel
from sparsecert.model.solution import Path

_LOG_LOSS_CAP = -np.log(np.finfo(float).eps)  # scikit-learn clips probabilities.

# A scorer's checks cost more than solving a point. These common scores are means over rows of something that
# the model's own family gives, so they take the whole path at once. Each maps (loss, y, eta) to that.
_ROW_SCORES: dict[tuple[str, Any], Callable] = {
    ("binomial", None): lambda loss, y, eta: -np.minimum(loss(y, eta), _LOG_LOSS_CAP),
    ("binomial", "neg_log_loss"): lambda loss, y, eta: -np.minimum(loss(y, eta), _LOG_LOSS_CAP),
    ("classifier", "accuracy"): lambda loss, y, eta: (eta > 0) == (y > 0),
    ("gaussian", "neg_mean_squared_error"): lambda loss, y, eta: -2 * loss(y, eta),
    ("poisson", "neg_mean_poisson_deviance"): lambda loss, y, eta: -2 * loss(y, eta),
    ("any", None): lambda loss, y, eta: -2 * loss(y, eta),
}


def score_path(
    model: CertifiedModel, path: Path, scoring: Any, X: Any, y: np.ndarray, weight: Any, offset: Any
) -> np.ndarray:
    """The score of each point. ``model`` is the throwaway estimator that was prepared on the training rows."""
    if weight is not None and not weight.any():
        return np.full(len(path), np.nan)
    used = np.flatnonzero(path.coefs.any(axis=0))
    eta = path.coefs[:, used] @ model._checked(X)[:, used].T + path.intercepts[:, None]
    eta += 0.0 if offset is None else offset
    family, is_classifier = model._family(), hasattr(model, "classes_")
    kinds = (
        ["classifier"] * is_classifier
        + [family.name] * (is_classifier == (family.name == "binomial"))
        + ["any"]
    )
    for kind in kinds if scoring is None or isinstance(scoring, str) else ():
        if row_score := _ROW_SCORES.get((kind, scoring)):
            return np.average(row_score(family.loss, model._response(y), eta), axis=1, weights=weight)

    scorer, scores = check_scoring(model, scoring), np.empty(len(path))
    for k in range(len(path)):
        model._set_coefficients(path.coefs[k], path.intercepts[k])
        model._known_predictor = X, eta[k]
        scores[k] = scorer(model, X, y, **({} if weight is None else {"sample_weight": weight}))
    return scores
