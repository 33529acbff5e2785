"""The range of strengths in which a penalty's models lie."""

import numpy as np

from sparsecert.model.problem import Problem
from sparsecert.solvers.api import zeroing_strength

PATH_POINTS, MAX_PATH_POINTS = 100, 400
KEPT_BITS = 36
TALL_DEPTH, WIDE_DEPTH = 1e-4, 1e-3  # Where a path ends, if all columns are penalized alike.


def strength_grid(unit: Problem) -> np.ndarray:
    """Multiples of a norm, from the one that empties the model to one at which little is held back.

    Columns that are penalized unequally enter at different strengths, so the grid grows to reach the last.
    """
    depth = path_depth(unit)
    n_points = min(round(PATH_POINTS * np.log(depth) / np.log(depth / evenness(unit))), MAX_PATH_POINTS)
    return (emptying_strength(unit) or 1.0) * np.geomspace(1, depth, n_points)


def emptying_strength(unit: Problem) -> float:
    """``zeroing_strength``, rounded up past the digits that the order of the rows changes."""
    mantissa, exponent = np.frexp(zeroing_strength(unit))
    return float(np.ldexp(np.ceil(np.ldexp(mantissa, KEPT_BITS) + 0.5 * (mantissa > 0)), exponent - KEPT_BITS))


def path_depth(unit: Problem) -> float:
    """Where that grid ends, as a share of its start."""
    return (TALL_DEPTH if _sample_size(unit) > unit.n_columns else WIDE_DEPTH) * evenness(unit)


def evenness(unit: Problem) -> float:
    """The pull scale of the last column to matter, as a share of the first one's."""
    scales = pull_scales(unit)
    return float(scales.min() / scales.max()) if scales.size else 1.0


def pull_scales(unit: Problem) -> np.ndarray:
    """Each penalized column's spread over its factor, which its pull is proportional to.

    Only the largest count, as many as there are rows: those fill the model before any other enters.
    """
    counts = unit.penalized & unit.useful
    scales = unit.data.design.spread[counts] / unit.penalty_factor[counts]
    n = max(int(_sample_size(unit)), 1)
    return np.partition(scales, -n)[-n:] if scales.size > n else scales


def _sample_size(unit: Problem) -> float:
    return float(unit.data.weight.sum())
