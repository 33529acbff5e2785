"""Validating the response."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import type_of_target


def as_target(y: Any) -> np.ndarray:
    """``y`` as a vector without missing values."""
    # scikit-learn would turn pandas' nullable integers and booleans into floats.
    y = y.to_numpy() if isinstance(y, pd.Series) else y
    if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind != "c"):
        y = column_or_1d(y, warn=True)
    if y.dtype == object:
        if pd.isna(y).any():
            raise ValueError("y contains missing values (NaN or None).")
        return pd.Series(y, dtype=object).infer_objects().to_numpy()
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        assert_all_finite(y, input_name="y")
    return y


def two_classes(y: np.ndarray) -> np.ndarray:
    """The two labels in ``y``, sorted."""
    try:
        classes = np.unique(y)
    except TypeError as error:
        raise ValueError("The labels in y mix types, such as text and numbers. Use one type.") from error
    if classes.size > 2 and type_of_target(classes, "y", raise_unknown=True) == "continuous":
        raise ValueError("Unknown label type: y is continuous. Use a regressor, or give two classes.")
    if classes.size > 2:
        raise ValueError(
            f"Only binary classification is supported. y has {classes.size} classes; "
            "wrap the estimator in sklearn.multiclass.OneVsRestClassifier."
        )
    if classes.size < 2:
        raise ValueError(
            f"y holds {'only one class' if classes.size else 'no samples'}; two classes are needed."
        )
    return classes
