"""A big M that provably cuts off no optimal model, from the profile likelihood."""

import time
from dataclasses import replace

import numpy as np
from scipy.optimize import linprog

from sparsecert_formulations.smooth import FLAT, Minimum, Smooth, least_squares, minimize
from sparsecert_formulations.subsets import Subsets

MARGIN = 1.02  # On the rise of the loss, for the error of Newton's method.
LEAST_RISE = 1e-6  # As a share of the loss, so that the rise is well above rounding.
CLOSE_ENOUGH = 1.1  # A search ends when it is outside by no more than this factor.
MAX_GROWTH = 4.0  # Of a search's distance, so that each fit starts near its answer.
LEAST_DISTANCE = 1e-30  # Where a search starts when an exact fit leaves no rise.
MAX_TRIALS = 100
WILD_ENTRY = 1e3  # In standard units.
NEARLY_DEPENDENT = 1e-12  # A relative singular value at which the profile is lost in rounding.
SEPARATING_GAIN = 1e-6  # The gain of a direction that is more than the linear program's tolerance.


def derive_big_m(data: Subsets, incumbent: float, deadline: float = np.inf) -> np.ndarray:
    """The largest ``|b_j|`` in any model at least as good as one whose objective is ``incumbent``.

    Such a model's loss and ridge are at most ``incumbent`` less the smallest penalty of a model with column
    j, and that is a convex set. Raises ``TimeoutError`` once ``time.perf_counter()`` passes ``deadline``.
    """
    require_bounded(data)
    return data.units.coef(np.abs(derive_ranges(data, incumbent, deadline)).max(axis=0))


def derive_ranges(data: Subsets, incumbent: float, deadline: float) -> np.ndarray:
    """The two ends of that set along each entry of a standard point. An end that is not found is infinite."""
    smooth, full = _without_wild_rows(data.smooth)
    ranges = np.repeat([[-np.inf], [np.inf]], full.point.size, axis=1)
    for j in range(data.X.shape[1]):
        if time.perf_counter() >= deadline:
            raise TimeoutError(f"The time ran out while deriving M for column {j}.")
        level = incumbent - data.pen[int(j in data.counted) :].min()
        rise = MARGIN * max(level - full.value, 0.0) + LEAST_RISE * full.value
        entry = data.units.n_intercepts + j
        ranges[:, entry] = [_profile_end(smooth, full, entry, sign, rise) for sign in (-1, 1)]
    return ranges


def _without_wild_rows(smooth: Smooth) -> tuple[Smooth, Minimum]:
    """Drop the rows that have a huge entry and no loss, and fit the rest.

    They would put cliffs in the profile. No loss is negative, so without them the set can only grow.
    """
    full = minimize(smooth, np.zeros(smooth.root_ridge.size))
    loss, _, curvature = smooth.row_losses(smooth.predictor(full.point))
    is_wild = (np.abs(smooth.A) > WILD_ENTRY).any(axis=1) & (loss < FLAT) & (curvature < FLAT)
    tame = smooth.on_rows(~is_wild)
    if not is_wild.any() or why_unbounded(tame):
        return smooth, full
    return tame, minimize(tame, full.point)


def _profile_end(smooth: Smooth, full: Minimum, entry: int, sign: int, rise: float) -> float:
    """A value of ``b[entry]`` beyond which the value is ``rise`` above its least, whatever the others are.

    The profile is convex, so any point at which it has risen that far will do.
    """
    is_other = np.arange(full.point.size) != entry
    others = smooth.on_columns(is_other)

    # Start where the quadratic model has risen that far.
    J, _ = smooth.quadratic_model(full.point)
    direction = sign * np.insert(-least_squares(J[:, is_other], J[:, entry]), entry, 1.0)
    steepness = np.linalg.norm(J @ direction)
    if not steepness:
        return sign * np.inf
    distance = np.sqrt(2 * rise) / steepness
    if smooth.family == "poisson":  # From far up an exponential, Newton's method comes down one unit a step.
        distance /= max(1.0, distance * float(np.max(smooth.A @ direction)) / MAX_GROWTH)
    distance = max(distance, LEAST_DISTANCE)

    inside, outside = 0.0, np.inf
    for _ in range(MAX_TRIALS):
        start = full.point + distance * direction
        held = replace(others, offset=smooth.offset + smooth.A[:, entry] * start[entry])
        profile = minimize(held, start[is_other])
        if not profile.has_converged:
            break
        risen = profile.value + (smooth.root_ridge[entry] * start[entry]) ** 2 / 2 - full.value
        if risen > rise:
            outside = distance
        else:
            inside = distance
            direction[is_other] = (profile.point - full.point[is_other]) / distance
        if rise < risen <= CLOSE_ENOUGH * rise or outside <= CLOSE_ENOUGH * inside:
            break
        # Aim just outside, as if the profile were a parabola, and bisect if that leaves the bracket.
        aim = rise * (1 + CLOSE_ENOUGH) / 2
        growth = np.sqrt(aim / risen) if risen * MAX_GROWTH**2 > aim else MAX_GROWTH
        distance *= max(growth, 1 / MAX_GROWTH)
        if not inside < distance < outside:
            distance = (inside + outside) / 2
    return full.point[entry] + sign * outside


def require_bounded(data: Subsets) -> None:
    """Refuse data on which the columns without a ridge can grow for ever at no cost."""
    if cause := why_unbounded(data.smooth):
        raise ValueError(
            f"{cause}, so no finite big M exists. Give a ridge, or call solve_selection with a box."
        )


def why_unbounded(smooth: Smooth) -> str | None:
    """What lets the coefficients grow for ever at no cost, if anything does."""
    A, y = smooth.A[:, smooth.root_ridge == 0].astype(float), smooth.y
    if not A.size:
        return None
    # Scaling a row and changing the basis alter neither question, and tame huge entries and near-duplicates.
    A /= np.maximum(np.abs(A).max(axis=1, keepdims=True), 1.0)
    basis, singular, _ = np.linalg.svd(A, full_matrices=False)
    if np.count_nonzero(singular > NEARLY_DEPENDENT * singular[0]) < A.shape[1]:
        return "The columns are linearly dependent, to twelve digits"
    basis *= np.sqrt(y.size)
    escape = {"binomial": 2 * y - 1, "poisson": -1.0 * (y == 0), "gaussian": 0 * y}[smooth.family]
    if not escape.any():
        return None
    gains, pinned = escape[:, None] * basis, basis[escape == 0]
    best = linprog(-gains.sum(axis=0), -gains, np.zeros(y.size), pinned, np.zeros(len(pinned)), (-1, 1))
    return "The data are separated" if best.success and -best.fun > SEPARATING_GAIN else None
