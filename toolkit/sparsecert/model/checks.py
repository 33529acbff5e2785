"""Argument checks whose messages name the argument."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array


def vector(values: ArrayLike, name: str, length: int | None = None, *, minimum: float = -np.inf) -> np.ndarray:
    """Return ``values`` as a finite one-dimensional float array."""
    array = np.asarray(values)
    if array.ndim != 1:
        raise ValueError(f"{name} must be one-dimensional, but has shape {array.shape}.")
    if not (array.size and array.dtype.kind in "biuf" and np.isfinite(array).all()):
        # It takes as long as a small fit, so it sees only what needs converting or explaining.
        array = check_array(values, dtype=np.float64, ensure_2d=False, input_name=name)
    array = np.require(array, np.float64, ["C", "W"])  # numba would compile anew for a read-only array.
    if length is not None and array.size != length:
        raise ValueError(f"{name} has length {array.size}, but {length} values are needed.")
    if array.min() < minimum:
        raise ValueError(f"{name} must not be {_below(minimum)}, but holds {array.min():g}.")
    return array


def number(value: Any, name: str, *, minimum: float = 0.0, maximum: float = np.inf) -> float:
    """Return ``value`` as a finite float within the limits."""
    if not isinstance(value, Real) or not np.isfinite(float(value)):
        raise ValueError(f"{name} must be a finite number, not {value!r}.")
    if float(value) < minimum:
        raise ValueError(f"{name} must not be {_below(minimum)}, but is {value}.")
    if float(value) > maximum:
        raise ValueError(f"{name} must not be above {maximum:g}, but is {value}.")
    return float(value)


def count(value: Any, name: str, *, minimum: int = 0) -> int:
    """Return ``value`` as an integer of at least ``minimum``."""
    if not isinstance(value, int | np.integer) or value < minimum:
        raise ValueError(f"{name} must be an integer of at least {minimum}, not {value!r}.")
    return int(value)


def flag(value: Any, name: str) -> bool:
    """Return ``value`` as a bool. Text such as "no" would count as true, so it is refused."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def is_auto(value: Any) -> bool:
    """Whether a parameter is left to its default rule."""
    return isinstance(value, str) and value == "auto"


def _below(minimum: float) -> str:
    return "negative" if minimum == 0 else f"below {minimum:g}"
