"""Columns by name, and what a table may hold."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype

_NUMBERS = ("empty", "boolean", "integer", "floating", "mixed-integer-float", "decimal")  # To ``infer_dtype``.


def by_column(values: Any, parameter: str, names: Any, d: int, default: float) -> Any:
    """A dict or Series as an entry for each column, matched by name. Anything else is by position already."""
    if isinstance(values, pd.Series):
        is_unlabelled = values.index.equals(pd.RangeIndex(d))
        if is_unlabelled and (names is None or set(names) != set(range(d))):
            return values
    elif not isinstance(values, Mapping):
        return values
    keys, given = [key for key, _ in values.items()], [value for _, value in values.items()]
    filled = np.full(d, default, dtype=object)
    filled[positions(keys, parameter, names, d)] = given
    return filled.tolist()


def positions(keys: Iterable, parameter: str, names: Any, d: int) -> np.ndarray:
    """The columns that ``keys`` name. A whole number is a position, unless the names are numbers too."""
    labels = pd.Index(default_names(d) if names is None else list(names))
    keys, found = list(keys), []
    if labels.has_duplicates:
        raise ValueError(
            f"{parameter} goes by name, but two columns are named {labels[labels.duplicated()][0]!r}."
        )
    for key in keys:
        if key in labels:
            found.append(labels.get_loc(key))
        elif isinstance(key, int | np.integer) and 0 <= key < d and not is_numeric_dtype(labels):
            found.append(key)
        else:
            hint = ", which has no names" if names is None else ""
            raise ValueError(f"{parameter} names the column {key!r}, but there is none such in X{hint}.")
    if (repeated := pd.Index(found).duplicated()).any():
        raise ValueError(f"{parameter} names the column {keys[repeated.argmax()]!r} twice.")
    return np.array(found, dtype=int)


def default_names(d: int) -> np.ndarray:
    return np.strings.add("x", np.arange(d).astype(str))


def unframed(X: Any) -> Any:
    """The array in a table of plain numbers, which scikit-learn would check column by column.

    Text, categories and dates are refused, since they would be converted to quantities that they are not.
    """
    if _is_polars(X, "LazyFrame"):
        raise ValueError("X is a LazyFrame. Call its collect() first.")
    if _is_polars(X):
        for name, dtype in X.schema.items():
            if not (dtype.is_numeric() or dtype.to_python() is bool):
                _refuse(repr(name), str(dtype))
        return X.cast(float).to_numpy()
    if isinstance(X, pd.DataFrame):
        dtypes = set(X.dtypes)
        if all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in dtypes):
            return X.to_numpy()
        for j, dtype in enumerate(X.dtypes):
            if not is_numeric_dtype(dtype) and (kind := infer_dtype(X.iloc[:, j])) not in _NUMBERS:
                _refuse(repr(X.columns[j]), kind)
    elif isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "OSTUMm":
        for j in range(X.shape[1]):
            if X.dtype != object or any(isinstance(value, str) for value in X[:, j]):
                _refuse(str(j), infer_dtype(X[:, j].astype(object) if X.dtype.kind == "T" else X[:, j]))
    return X


def as_pandas(X: Any) -> pd.DataFrame:
    """Any table as pandas holds it, with its names and categories."""
    if not _is_polars(X):
        return pd.DataFrame(X)
    polars = sys.modules["polars"]
    columns = {column.name: column.to_numpy() for column in X}
    categories = [column.name for column in X if column.dtype in (polars.Categorical, polars.Enum)]
    return pd.DataFrame(columns).astype(dict.fromkeys(categories, "category"))


def _is_polars(X: Any, kind: str = "DataFrame") -> bool:
    return "polars" in sys.modules and isinstance(X, getattr(sys.modules["polars"], kind))


def _refuse(column: str, kind: str) -> None:
    raise ValueError(
        f"The column {column} holds {kind.lower()} values, and an estimator takes numbers only. Encode it "
        "first, for example with pandas.get_dummies, or convert it if it is a quantity."
    )
