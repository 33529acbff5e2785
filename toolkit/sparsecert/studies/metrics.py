"""What a study measures. A metric maps a fitted model and its sample to a number."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit, logit

from sparsecert import theory
from sparsecert.studies.generators import Sample

Metric = Callable[[Any, Sample], float]


def excess(model: Any, sample: Sample) -> float:
    """Excess risk: exact for a linear rule through the origin on Gaussian rows, and else over the test rows."""
    is_linear = hasattr(model, "coef_") and not np.any(getattr(model, "intercept_", 1))
    if is_linear and sample.correlation is not None and sample.link is expit:
        return theory.gaussian_excess_risk(sample.beta, model.coef_, sample.covariance)
    X = sample.test_rows()
    return theory.excess_risk(_finite_logit(sample.link(X @ sample.beta)), model.predict(X) - 0.5)


def kl(model: Any, sample: Sample) -> float:
    """Kullback–Leibler risk on the training design, as in the paper."""
    true, fitted = sample.link(sample.X @ sample.beta), model.predict_proba(sample.X)[:, 1]
    return theory.kl_risk(_finite_logit(true), _finite_logit(fitted))


def _finite_logit(probability: np.ndarray) -> np.ndarray:
    return logit(np.clip(np.asarray(probability, dtype=float), 1e-15, 1 - 1e-15))


METRICS: dict[str, Metric] = {
    "excess": excess,
    "kl": kl,
    "size": lambda model, sample: float(np.count_nonzero(model.coef_)),
    "direction_error": lambda model, sample: theory.direction_error(sample.beta, model.coef_),
    "raw_error": lambda model, sample: float(np.linalg.norm(np.ravel(model.coef_) - sample.beta)),
}
