"""Refusing arguments that would silently state another model than the one meant."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from sparsecert_formulations.losses import LOSSES, Loss


def as_arrays(X: Any, y: Any, family: str | Loss) -> tuple[Any, np.ndarray]:
    """``X`` as a float array or CSC matrix, and ``y`` as a vector that suits the family."""
    X = sparse.csc_array(X, dtype=float) if sparse.issparse(X) else np.asarray(X, dtype=float)
    y = np.asarray(y, dtype=float)
    if X.ndim != 2 or y.shape != X.shape[:1]:
        raise ValueError(
            f"X must be a matrix with one row for each y, but the shapes are {X.shape} and {y.shape}."
        )
    if isinstance(family, str):
        choose(LOSSES, family, "family")
    if family == "binomial" and not np.isin(y, (0, 1)).all():
        raise ValueError("The binomial family needs y in {0, 1}.")
    if family == "poisson" and y.min() < 0:
        raise ValueError("The Poisson family needs counts, but y holds a negative value.")
    return X, y


def choose(options: Mapping[str, Any], name: str, what: str) -> Any:
    """The option of that name."""
    if name not in options:
        raise ValueError(f"{what} must be one of {list(options)}, not {name!r}.")
    return options[name]
