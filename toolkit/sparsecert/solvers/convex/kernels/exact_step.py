"""Minimizing the quadratic model over the atoms exactly, with a Cholesky factor that follows the pattern."""

import numpy as np

from sparsecert.solvers.convex.kernels.cholesky import backward, drop_from_factor, forward
from sparsecert.solvers.convex.kernels.hessian import LEAST_CURVATURE, hessian_times
from sparsecert.solvers.convex.kernels.pattern import first_zero, is_bounded, list_clusters
from sparsecert.solvers.convex.kernels.scratch import (
    CLUSTER_ENDS,
    COVERED,
    EXCESS,
    NEW_COLUMN,
    PRODUCT,
    ROTATED_ROW,
    SIZE_CHANGE,
    SOLVED_COST,
    SOLVED_EXCESS,
    WEIGHTED_ETA,
    Scratch,
)
from sparsecert.solvers.convex.kernels.state import NO_SLOT, Hessian, Pattern, Task
from sparsecert.solvers.kernels.columns import Columns, cross_products, dot
from sparsecert.solvers.kernels.compilation import kernel
from sparsecert.solvers.kernels.costs import cholesky_work, cross_products_work

DAMPING = 1e-12  # A dependent atom gets a long step, which runs until another atom leaves.
TINY = 1e-300  # Stands in for a divisor of zero.


@kernel
def _read_from_block(pattern: Pattern, R: np.ndarray, new: int, out: np.ndarray) -> float:
    """Sum row ``new`` of the products between clusters into products with atoms. Returns the diagonal's."""
    total = 0.0
    for k in range(new):
        includes_previous = k > 0 and pattern.atoms[k - 1] >= pattern.n_single
        total = R[new, k] + (total if includes_previous else 0.0)
        out[k] = total
    return R[new, new]


@kernel
def _read_from_product(
    pattern: Pattern, part: np.ndarray, product: np.ndarray, new: int, out: np.ndarray
) -> float:
    """Sum ``product`` over each atom before slot ``new``. Returns its sum over the columns of ``part``."""
    square = 0.0
    for j in part:
        square += pattern.sign[j] * product[j]
    for k in range(new):
        p = pattern.atoms[k]
        if p < pattern.n_single:
            out[k] = pattern.sign[p] * product[p]
    total = 0.0
    for p in range(pattern.n_single, first_zero(pattern, new)):
        j = pattern.order[p]
        total += pattern.sign[j] * product[j]
        if 0 <= pattern.slot[p] < new:
            out[pattern.slot[p]] = total
    return square


@kernel
def extend_factor(
    X: Columns, hessian: Hessian, pattern: Pattern, scratch: Scratch, first: int, m: int
) -> float:
    """Add the atoms in slots ``first..m`` to the factor. Returns the work done.

    An atom is an older one, its *parent*, plus a *part* of a few columns. Projecting those alone keeps digits.
    """
    R, n = hessian.factor, hessian.curvature.size
    product, column = scratch.by_column[PRODUCT], scratch.by_column[NEW_COLUMN]
    weighted_eta = scratch.by_row[WEIGHTED_ETA]
    ends = scratch.counts[CLUSTER_ENDS][:m]
    n_covered = list_clusters(pattern, m, scratch.indices[COVERED], ends)
    covered = scratch.indices[COVERED][:n_covered]

    work = cholesky_work(first, m)
    in_one_block = first == 0 and X.dense.size > 0 and hessian.gram.size == 0
    if in_one_block:  # The products wait in the factor's lower triangle.
        cross_products(X.dense, hessian.curvature, covered, pattern.sign, ends, scratch.sums, R)
        work += cross_products_work(n, m) + n * n_covered
    for new in range(first, m):
        start = pattern.atoms[new]
        while start > pattern.n_single and not 0 <= pattern.slot[start - 1] < new:
            start -= 1
        parent = pattern.slot[start - 1] if start > pattern.n_single else NO_SLOT
        if in_one_block:
            square = _read_from_block(pattern, R, new, column)
        else:
            part = pattern.order[start : pattern.atoms[new] + 1]
            n_wanted = ends[new] if first == 0 else n_covered
            work += hessian_times(X, hessian, part, pattern.sign, covered[:n_wanted], weighted_eta, product)
            square = _read_from_product(pattern, part, product, new, column)
        known = column[:new]
        forward(R, known)
        unexplained = max(square - dot(known, known), 0.0)
        R[new, new] = np.sqrt(unexplained + DAMPING * square + LEAST_CURVATURE)
        for k in range(new):
            R[k, new] = column[k] + (R[k, parent] if k <= parent else 0.0)
    return work


@kernel
def _drop_atom(pattern: Pattern, m: int, gone: int) -> None:
    """Take the atom in slot ``gone`` out of the m, and move the later ones up."""
    pattern.slot[pattern.atoms[gone]] = NO_SLOT
    pattern.size[pattern.atoms[gone]] = 0.0
    for k in range(gone, m - 1):
        pattern.atoms[k] = pattern.atoms[k + 1]
        pattern.slot[pattern.atoms[k]] = k


@kernel
def step_exactly(
    task: Task, R: np.ndarray, pattern: Pattern, scratch: Scratch, m: int, multiplier: float, room: float
) -> int:
    """Minimize the model over the atoms, dropping each that reaches zero. Returns how many are left.

    For a ball, ``room`` is how much more cost it allows, and the multiplier moves to respect that.
    """
    atoms, size = pattern.atoms, pattern.size
    excess, cost = scratch.by_column[SOLVED_EXCESS][:m], scratch.by_column[SOLVED_COST][:m]
    change = scratch.by_column[SIZE_CHANGE]
    for k in range(m):
        excess[k] = scratch.by_column[EXCESS, atoms[k]]
        cost[k] = task.cost[atoms[k]] if task.is_ball else 0.0
    forward(R, excess)
    if task.is_ball:
        forward(R, cost)
    while True:
        # The Newton step, at the multiplier that just fills the ball.
        shift = 0.0
        if task.is_ball:
            overflow = dot(cost, excess) - room
            shift = max(-multiplier, overflow / max(dot(cost, cost), TINY))
            multiplier += shift
        for k in range(m):
            excess[k] -= shift * cost[k]
            change[k] = excess[k]
        backward(R, change[:m])

        # Follow it until an atom reaches zero.
        length, gone = 1.0, NO_SLOT
        for k in range(m):
            p = atoms[k]
            if size[p] + length * change[k] < 0 and is_bounded(task, p):
                length, gone = -size[p] / change[k], k
        for k in range(m):
            p = atoms[k]
            least = 0.0 if is_bounded(task, p) else -np.inf
            size[p] = max(size[p] + length * change[k], least)
            room -= length * change[k] * task.cost[p]
            excess[k] *= 1 - length
        if gone == NO_SLOT:
            return m

        drop_from_factor(R, m, np.int64(gone), excess, cost, scratch.by_column[ROTATED_ROW])
        _drop_atom(pattern, m, np.int64(gone))
        m -= 1
        excess, cost = excess[:m], cost[:m]
