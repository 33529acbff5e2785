"""The Newton kernels' working memory: four tables, in which each row has one name and one meaning.

Rows stand in for separate arrays because numba passes a tuple by value, seven words for each array, and that
is slow to compile. For a new row, add its name to its table's list below, and raise that table's count.
"""

from typing import NamedTuple

import numpy as np

from sparsecert.solvers.kernels.columns import new_sums


class Scratch(NamedTuple):
    """For n rows and w columns. Only the rows marked constant mean anything from one step to the next."""

    by_row: np.ndarray  # Floats, n to a row.
    by_column: np.ndarray  # Floats, w to a row: one for each column, position or slot.
    indices: np.ndarray  # Unsigned, w to a row. numba tests a signed index for being negative.
    counts: np.ndarray  # Signed, w to a row. numba makes a float of unsigned minus signed.
    sums: np.ndarray  # For ``cross_products``.


# Rows of ``by_row``.
WEIGHTED_ETA = 0  # Halfway through a product with the Hessian: the curvature times X times the vector.
ETA_CHANGE = 1  # What a full step to the pattern adds to eta.
TRIAL_ETA = 2  # eta at the length that the line search is trying.
TRIAL_RESIDUAL = 3  # The residual there.
N_BY_ROW = 4

# Rows of ``by_column``, indexed by column unless they say otherwise.
ONES = 0  # Constant.
TARGET = 1  # The pattern's coefficients.
CHANGE = 2  # Those less the current ones.
MODEL_PULL = 3  # Minus the quadratic model's gradient, at the pattern's coefficients.
EXCESS = 4  # By position: the pull on an atom, less its price.
VIOLATION = 5  # By candidate for a new atom: how much it wants to enter.
PRODUCT = 6  # The Hessian times a vector.
# The exact step.
NEW_COLUMN = 7  # By slot: the column that is joining the factor.
SOLVED_EXCESS = 8  # By slot: the atoms' excess, after the forward solve.
SOLVED_COST = 9  # By slot: their cost, likewise. Zero unless the penalty is a ball.
SIZE_CHANGE = 10  # By slot: the Newton step in their sizes.
ROTATED_ROW = 11  # By slot: the row of the factor that is being rotated.
# The iterative step.
METRIC = 12  # The curvature that scales each column's step.
LAST_POINT = 13  # The last accepted point.
AHEAD = 14  # That point, carried on by momentum.
PULL_AHEAD = 15  # The model's pull there.
AIM = 16  # The magnitudes that go into the prox.
TRIAL_POINT = 17  # The coefficients that come out of it.
TRIAL_MOVE = 18  # Those less the point ahead.
POOL_MEANS = 19  # By position: the sorted aims, which the means of their pools then overwrite.
N_BY_COLUMN = 20

# Rows of ``indices``. Each is a list, whose length goes beside it.
EVERY_COLUMN = 0  # Constant: 0, 1, 2, ...
CHANGED = 1  # The columns whose CHANGE is not zero.
CANDIDATES = 2  # The position that goes with each VIOLATION.
COVERED = 3  # The columns that the atoms cover.
MOVING = 4  # The columns that proximal steps may move.
N_INDICES = 5

# Rows of ``counts``.
SINGLE_ENDS = 0  # Constant: 1, 2, 3, ..., where clusters of one column each would end.
CLUSTER_ENDS = 1  # By slot: where an atom's cluster ends in COVERED.
POOL_ENDS = 2  # The position after each pool of POOL_MEANS.
N_COUNTS = 3


def new_scratch(n: int, w: int, most_sums: int) -> Scratch:
    """Memory for n rows and w columns, and for cross products between up to ``most_sums`` clusters."""
    scratch = Scratch(
        by_row=np.empty((N_BY_ROW, n)),
        by_column=np.empty((N_BY_COLUMN, w)),
        indices=np.empty((N_INDICES, w), np.uint64),
        counts=np.empty((N_COUNTS, w), np.int64),
        sums=new_sums(most_sums),
    )
    scratch.by_column[ONES] = 1.0
    scratch.indices[EVERY_COLUMN] = np.arange(w)
    scratch.counts[SINGLE_ENDS] = np.arange(1, w + 1)
    return scratch
