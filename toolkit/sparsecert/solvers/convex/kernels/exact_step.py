"""Minimizing the quadratic model over the atoms exactly, with a Cholesky factor that follows the pattern."""

import numpy as np

from sparsecert.solvers.convex.kernels.cholesky import backward, drop_from_factor, forward
from sparsecert.solvers.convex.kernels.hessian import hessian_times
from sparsecert.solvers.convex.kernels.pattern import first_zero, is_bounded, list_clusters
from sparsecert.solvers.convex.kernels.state import Hessian, Pattern, Scratch, Task
from sparsecert.solvers.kernels.columns import BLOCKED_SPEEDUP, Columns, cross_products, dot
from sparsecert.solvers.kernels.compilation import kernel

DAMPING = 1e-12  # A dependent atom gets a long step, which runs until another atom leaves.


@kernel
def extend_factor(X: Columns, H: Hessian, P: Pattern, S: Scratch, first: int, m: int) -> float:
    """Add the atoms in slots ``first..m`` to the factor. Returns the work done."""
    R, n_single = H.factor, P.n_single
    ends = S.counts[0][:m]
    members = S.indices[2][: list_clusters(P, m, S.indices[2], ends)]
    at_once = first == 0 and X.dense.size > 0 and H.gram.size == 0
    work = (m**3 - first**3) / 6
    if at_once:
        cross_products(X.dense, H.curvature, members, P.sign, ends, S.sums, R)
        work += H.curvature.size * (m * m / (2 * BLOCKED_SPEEDUP) + members.size)
    product, column = S.by_column[3], S.by_column[4]
    for new in range(first, m):
        # The atom is an older one, its parent, plus a few columns. Projecting those alone keeps digits.
        p = start = P.atoms[new]
        while start > n_single and not 0 <= P.slot[start - 1] < new:
            start -= 1
        parent = P.slot[start - 1] if start > n_single else -1
        square = total = 0.0
        if at_once:
            for k in range(new):
                total = R[new, k] + (total if k > 0 and P.atoms[k - 1] >= n_single else 0.0)
                column[k] = total
            square = R[new, new]
        else:
            part = P.order[start : p + 1]
            wanted = members[: ends[new] if first == 0 else members.size]
            work += hessian_times(X, H, part, P.sign, wanted, S.by_row[0], product)
            for j in part:
                square += P.sign[j] * product[j]
            for k in range(new):
                if P.atoms[k] < n_single:
                    column[k] = P.sign[P.atoms[k]] * product[P.atoms[k]]
            for position in range(n_single, first_zero(P, new)):
                total += P.sign[P.order[position]] * product[P.order[position]]
                if 0 <= P.slot[position] < new:
                    column[P.slot[position]] = total
        known = column[:new]
        forward(R, known)
        R[new, new] = np.sqrt(max(square - dot(known, known), 0.0) + DAMPING * square + 1e-200)
        for k in range(new):
            R[k, new] = column[k] + (R[k, parent] if k <= parent else 0.0)
    return work


@kernel
def step_exactly(
    task: Task,
    R: np.ndarray,
    P: Pattern,
    S: Scratch,
    m: int,
    excess: np.ndarray,
    multiplier: float,
    room: float,
) -> int:
    """Minimize the model over the atoms, dropping each that reaches zero. Returns how many are left.

    For a ball, ``room`` is how much more cost it allows, and the multiplier moves to respect that.
    """
    pull, cost, move = S.by_column[3], S.by_column[4], S.by_column[5]
    for k in range(m):
        pull[k], cost[k] = excess[P.atoms[k]], task.cost[P.atoms[k]] if task.is_ball else 0.0
    forward(R, pull[:m])
    if task.is_ball:
        forward(R, cost[:m])
    while True:
        pull, cost = pull[:m], cost[:m]
        shift = 0.0
        if task.is_ball:
            shift = max(-multiplier, (dot(cost, pull) - room) / max(dot(cost, cost), 1e-300))
            multiplier += shift
        for k in range(m):
            pull[k] -= shift * cost[k]
            move[k] = pull[k]
        backward(R, move[:m])
        length, gone = 1.0, -1
        for k in range(m):
            if P.size[P.atoms[k]] + length * move[k] < 0 and is_bounded(task, P.atoms[k]):
                length, gone = -P.size[P.atoms[k]] / move[k], k
        for k in range(m):
            p = P.atoms[k]
            P.size[p] = max(P.size[p] + length * move[k], 0.0 if is_bounded(task, p) else -np.inf)
            room -= length * move[k] * task.cost[p]
            pull[k] *= 1 - length
        if gone < 0:
            return m
        drop_from_factor(R, m, np.int64(gone), pull, cost, move)
        P.slot[P.atoms[gone]], P.size[P.atoms[gone]] = -1, 0.0
        m -= 1
        for k in range(gone, m):
            P.atoms[k] = P.atoms[k + 1]
            P.slot[P.atoms[k]] = k
