"""Whether some columns separate the data, so that their maximum-likelihood estimate does not exist."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from sparsecert.model.data import Data
from sparsecert.model.dependence import untangled_copy
from sparsecert.model.design import (
    Matrix,
    dense,
    row_sizes,
    scaled_spectrum,
    subtract,
    typical_sizes,
    weighted_gram,
)
from sparsecert.model.problem import Problem

LEAST_GAIN = 1e-6  # Of a direction in the unit box, on rows of about unit size.
ROUNDING = 1e-11  # Of a direction's entries, and of its products with a row.
CROWDED = 1e-15, 1e-6  # Of their median: entries further apart than rounding, and too close for the program.
CLEAR_CURVATURE = 1e-8  # Of the largest. The other rows' pulls could hide in rounding.
REGULAR = 1e-10  # An eigenvalue above this share of the largest pins its direction down.


def chases_infimum(problem: Problem, coef: np.ndarray, intercept: float) -> bool:
    """Whether the columns that nothing holds back in this fit separate the data.

    A small gap does not make an optimum exist.
    """
    data, loose = problem.data, problem.loose(coef)
    if not loose.size or not (escape := data.family.escape(data.response)).any():
        return False
    eta = data.predictor(coef, intercept)
    if not np.delete(coef, loose).any() and np.all(escape * (eta - data.offset) > 0):
        return True  # The fit is a separating direction itself.
    return separates(data, loose, problem.signs[loose], eta)


def separates(
    data: Data, columns: np.ndarray, signs: np.ndarray | None = None, eta: np.ndarray | None = None
) -> bool:
    """Whether some direction in ``columns`` and the intercept lowers a row's loss for ever, and raises none.

    That includes classes that overlap at a single value, and Poisson zeros that a column singles out.
    ``signs`` restricts the direction, one entry for each of ``columns``. ``eta``, the linear predictor of a
    fit in which these columns are unpenalized, usually shows that they do not, and saves a linear program.
    """
    escape, is_useful = data.family.escape(data.response), data.design.spread[columns] > 0
    if not (escape.any() and is_useful.any()):
        return False
    signs = (np.zeros(columns.size) if signs is None else signs)[is_useful]
    copy, found = untangled_copy(data, columns[is_useful], signs)
    signs = copy.padded(signs)
    kept = np.union1d(found.basis, np.flatnonzero(signs))
    block = copy.block if kept.size == signs.size else copy.block[:, kept]
    if eta is not None and _is_balanced(data, block, eta, escape):
        return False
    return _has_direction(_uncrowded(block) if data.fit_intercept else block, escape, signs[kept])


def _is_balanced(data: Data, block: Matrix, eta: np.ndarray, escape: np.ndarray) -> bool:
    """Whether rows that pin down every direction balance exactly, each pulling its own way.

    By Stiemke's lemma no direction can then improve one of them without harming another.
    """
    first, second = data.derivatives(eta)
    clear = second > CLEAR_CURVATURE * second.max()
    first, second = first * clear, second * clear
    values, vectors = scaled_spectrum(weighted_gram(block, second))
    if not values[0] > REGULAR * values[-1]:
        return False
    step = vectors @ (first @ block @ vectors / values)
    return bool(np.all((np.abs(second * (block @ step)) <= np.abs(first) / 2)[escape != 0]))


def _uncrowded(block: Matrix) -> Matrix:
    """Move a column to its median where most entries crowd there, so that their differences count."""
    n, medians = block.shape[0], np.zeros(block.shape[1])
    for j in np.flatnonzero((block != 0).sum(axis=0) > n / 2):
        column = dense(block[:, [j]]).ravel()
        median = np.median(column)
        if CROWDED[0] * abs(median) < np.median(np.abs(column - median)) < CROWDED[1] * abs(median):
            medians[j] = median
    return subtract(block, medians) if medians.any() else block


def _has_direction(block: Matrix, escape: np.ndarray, signs: np.ndarray) -> bool:
    """Seek a separating direction by a linear program, and check it."""
    # Scaling a row changes no sign, and keeps one huge entry from hiding all the others.
    typical = typical_sizes(block)
    by_row = np.where(escape == 0, 1.0, escape) / row_sizes(block, typical)
    rows = sparse.diags_array(by_row) @ sparse.csr_array(block) @ sparse.diags_array(1 / typical)
    gains, pinned = rows[escape != 0], rows[escape == 0]
    result = linprog(
        -gains.sum(axis=0),
        A_ub=-gains,
        b_ub=np.zeros(gains.shape[0]),
        A_eq=pinned,
        b_eq=np.zeros(pinned.shape[0]),
        bounds=np.column_stack([np.where(signs > 0, 0, -1), np.where(signs < 0, 0, 1)]),
        options={"primal_feasibility_tolerance": 1e-9},
    )
    if result.status != 0 or -result.fun <= LEAST_GAIN:
        return False
    # The program's tolerance is absolute, so it overlooks classes that overlap in small entries only.
    direction = np.where(np.abs(result.x) > ROUNDING, result.x, 0.0)
    moves = rows @ direction
    harm = np.where(escape == 0, np.abs(moves), -moves)
    return bool(np.all(harm <= ROUNDING * (abs(rows) @ np.abs(direction))))
