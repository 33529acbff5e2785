"""The pattern of signs, clusters and their order, written as atoms.

Columns stand in an ``order``. A coefficient vector is a sum of *atoms*, each named by a position in that
order. Before ``n_single`` an atom is one signed column: the unpenalized ones, and all of them when the
weights are tied. From there on, atom p is the signed sum of the columns at positions ``n_single..p``, and
its size is the drop in magnitude after p. The penalty is linear in the sizes, so a Newton step is a
non-negative least-squares problem, in which splitting a cluster adds an atom and merging two removes one.
"""

import numpy as np

from sparsecert.solvers.convex.kernels.state import Pattern, Scratch, Task
from sparsecert.solvers.kernels.compilation import kernel

SPLIT_SHARE = 0.25  # Split only where the violation is at least this share of the worst.


@kernel
def is_bounded(task: Task, p: int) -> bool:
    return p >= task.n_free or task.allowed[p] != 0


@kernel
def first_zero(P: Pattern, m: int) -> int:
    """The first position of the zero cluster."""
    top = P.n_single
    for k in range(m):
        top = max(top, P.atoms[k] + 1)
    return top


@kernel
def list_clusters(P: Pattern, m: int, members: np.ndarray, ends: np.ndarray) -> int:
    """List the columns that the atoms cover and, if the slots are in order, where each cluster ends."""
    count = 0
    for k in range(m):
        if P.atoms[k] < P.n_single:
            members[count] = P.atoms[k]
            count += 1
        ends[k] = count + max(P.atoms[k] + 1 - P.n_single, 0)
    for p in range(P.n_single, first_zero(P, m)):
        members[count] = P.order[p]
        count += 1
    return count


@kernel
def order_slots(P: Pattern) -> int:
    """Number the atoms by position, which voids the factor. Returns how many there are."""
    m = 0
    for p in range(P.slot.size):
        if P.slot[p] >= 0:
            P.slot[p], P.atoms[m] = m, p
            m += 1
    return m


@kernel
def write_coefficients(P: Pattern, out: np.ndarray) -> None:
    for p in range(P.n_single):
        out[p] = P.sign[p] * P.size[p]
    magnitude = 0.0
    for p in range(out.size - 1, P.n_single - 1, -1):
        magnitude += P.size[p]
        out[P.order[p]] = P.sign[P.order[p]] * magnitude


@kernel
def sort_falling(keys: np.ndarray, order: np.ndarray, start: int, stop: int) -> None:
    # Shell's sort: in place, quick on nearly sorted keys, and far quicker to compile than argsort.
    stride = 1
    while stride < (stop - start) // 9:
        stride = 3 * stride + 1
    while stride > 0:
        for p in range(start + stride, stop):
            key, column, hole = keys[p], order[p], p
            while hole - stride >= start and keys[hole - stride] < key:
                keys[hole], order[hole] = keys[hole - stride], order[hole - stride]
                hole -= stride
            keys[hole], order[hole] = key, column
        stride //= 3


@kernel
def atom_pulls(task: Task, P: Pattern, m: int, pull: np.ndarray, strength: float, out: np.ndarray) -> int:
    """Sort each cluster by its pull, and give each position the pull on its atom.

    Returns the position past which no atom can be worth its cost.
    """
    w, top, order, sign, allowed, cost = pull.size, first_zero(P, m), P.order, P.sign, task.allowed, task.cost
    for p in range(w):
        j = order[p]
        if p >= top or (task.n_free <= p < P.n_single and P.slot[p] < 0):
            sign[j] = allowed[j] if allowed[j] else 1.0 if pull[j] > 0 else -1.0
        out[p] = sign[j] * pull[j]
    stop = w
    while stop > top:  # Only zeros that beat the weight of the last candidate's rank need sorting.
        weight = strength * (cost[stop - 1] - (cost[stop - 2] if stop - 1 > P.n_single else 0.0))
        kept = top
        for p in range(top, stop):
            if out[p] > weight:
                out[p], out[kept], order[p], order[kept] = out[kept], out[p], order[kept], order[p]
                kept += 1
        if kept == stop:
            break
        stop = kept
    start = P.n_single
    for p in range(P.n_single, stop):
        if P.slot[p] >= 0 or p == stop - 1:
            if p > start:
                sort_falling(out, order, start, p + 1)
            start = p + 1
    for p in range(P.n_single + 1, stop):
        out[p] += out[p - 1]
    return stop


@kernel
def split_clusters(P: Pattern, S: Scratch, m: int, excess: np.ndarray, stop: int, most: int) -> int:
    """Add at most ``most`` atoms, at the worst violation in each cluster. Returns the new count."""
    violation, position = S.by_column[3], S.indices[2]
    found, start, worst = 0, P.n_single, 0.0
    for p in range(stop):
        best, where = 0.0, p
        if p < P.n_single:
            best = excess[p] if P.slot[p] < 0 else 0.0
        elif P.slot[p] >= 0 or p == stop - 1:
            # What moving the cluster as a whole would cure is no reason to split it.
            before = excess[start - 1] if start > P.n_single else 0.0
            slope = (excess[p] - before) / (p + 1 - start) if P.slot[p] >= 0 else 0.0
            for inner in range(start, p + (P.slot[p] < 0)):
                above = excess[inner] - before - slope * (inner + 1 - start)
                if above > best:
                    best, where = above, inner
            start = p + 1
        if best > 0:
            violation[found], position[found] = best, where
            worst = max(worst, best)
            found += 1
    if found > most:
        sort_falling(violation, position, np.int64(0), np.int64(found))
    for k in range(min(found, most)):
        if violation[k] >= SPLIT_SHARE * worst:
            P.atoms[m], P.slot[position[k]] = position[k], m
            m += 1
    return m
