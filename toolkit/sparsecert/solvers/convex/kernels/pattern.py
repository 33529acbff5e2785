"""The pattern of signs, clusters and their order, written as atoms.

Columns stand in an ``order``. A coefficient vector is a sum of *atoms*, each named by a position in that
order. Before ``n_single`` an atom is one signed column: the unpenalized ones, and all of them when the
weights are tied. From there on, atom p is the signed sum of the columns at positions ``n_single..p``, and
its size is the drop in magnitude after p. The penalty is linear in the sizes, so a Newton step is a
non-negative least-squares problem, in which splitting a cluster adds an atom and merging two removes one.

The m atoms in use are numbered by *slot*. In all these kernels j is a column, p a position and k a slot.
"""

import numpy as np

from sparsecert.solvers.convex.kernels.scratch import CANDIDATES, EXCESS, VIOLATION, Scratch
from sparsecert.solvers.convex.kernels.state import NO_SLOT, Pattern, Task
from sparsecert.solvers.kernels.compilation import inlined, kernel

SPLIT_SHARE = 0.25  # Split only where the violation is at least this share of the worst.


@kernel
def is_bounded(task: Task, p: int) -> bool:
    """Whether the size of the atom at position p must not be negative."""
    return p >= task.n_free or task.allowed[p] != 0


@kernel
def first_zero(pattern: Pattern, m: int) -> int:
    """The first position of the zero cluster."""
    top = pattern.n_single
    for k in range(m):
        top = max(top, pattern.atoms[k] + 1)
    return top


@kernel
def list_clusters(pattern: Pattern, m: int, covered: np.ndarray, ends: np.ndarray) -> int:
    """List the columns that the atoms cover and, if the slots are in order, where each cluster ends.

    Returns how many columns that is.
    """
    count = 0
    for k in range(m):
        p = pattern.atoms[k]
        if p < pattern.n_single:
            covered[count] = p
            count += 1
        ends[k] = count + max(p + 1 - pattern.n_single, 0)
    for p in range(pattern.n_single, first_zero(pattern, m)):
        covered[count] = pattern.order[p]
        count += 1
    return count


@kernel
def order_slots(pattern: Pattern) -> int:
    """Number the atoms by position, which voids the factor. Returns how many there are."""
    m = 0
    for p in range(pattern.slot.size):
        if pattern.slot[p] != NO_SLOT:
            pattern.slot[p] = m
            pattern.atoms[m] = p
            m += 1
    return m


@kernel
def write_coefficients(pattern: Pattern, out: np.ndarray) -> None:
    """Sum the atoms."""
    for p in range(pattern.n_single):
        out[p] = pattern.sign[p] * pattern.size[p]
    magnitude = 0.0
    for p in range(out.size - 1, pattern.n_single - 1, -1):
        magnitude += pattern.size[p]
        j = pattern.order[p]
        out[j] = pattern.sign[j] * magnitude


@kernel
def sort_falling(keys: np.ndarray, order: np.ndarray, start: int, stop: int) -> None:
    """Sort ``keys[start:stop]``, largest first, and move ``order`` with them."""
    # Shell's sort with Knuth's strides: in place, quick on nearly sorted keys, and far quicker to compile
    # than argsort.
    stride = 1
    while stride < (stop - start) // 9:
        stride = 3 * stride + 1
    while stride > 0:
        for p in range(start + stride, stop):
            key, column = keys[p], order[p]
            hole = p
            while hole - stride >= start and keys[hole - stride] < key:
                keys[hole], order[hole] = keys[hole - stride], order[hole - stride]
                hole -= stride
            keys[hole], order[hole] = key, column
        stride //= 3


@kernel
def atom_pulls(task: Task, pattern: Pattern, m: int, pull: np.ndarray, strength: float, out: np.ndarray) -> int:
    """Sort each cluster by its pull, and give each position the pull on its atom.

    Returns the position past which no atom can be worth its cost.
    """
    n_single, order, sign = pattern.n_single, pattern.order, pattern.sign
    top = first_zero(pattern, m)
    for p in range(pull.size):
        j = order[p]
        is_zero = p >= top or (task.n_free <= p < n_single and pattern.slot[p] == NO_SLOT)
        if is_zero:
            downhill = 1.0 if pull[j] > 0 else -1.0
            sign[j] = task.allowed[j] if task.allowed[j] else downhill
        out[p] = sign[j] * pull[j]
    stop = _gather_contenders(task.cost, n_single, order, top, strength, out)
    start = n_single
    for p in range(n_single, stop):
        ends_cluster = pattern.slot[p] != NO_SLOT or p == stop - 1
        if ends_cluster:
            if p > start:
                sort_falling(out, order, start, p + 1)
            start = p + 1
    for p in range(n_single + 1, stop):
        out[p] += out[p - 1]
    return stop


@kernel
def _gather_contenders(
    cost: np.ndarray, n_single: int, order: np.ndarray, top: int, strength: float, pulls: np.ndarray
) -> int:
    """Move the zeros that might enter to the positions from ``top`` on. Returns where they stop.

    Only those that beat the weight of the last contender's rank need sorting.
    """
    stop = pulls.size
    while stop > top:
        cost_before = cost[stop - 2] if stop - 1 > n_single else 0.0
        weight = strength * (cost[stop - 1] - cost_before)
        kept = top
        for p in range(top, stop):
            if pulls[p] > weight:
                pulls[p], pulls[kept] = pulls[kept], pulls[p]
                order[p], order[kept] = order[kept], order[p]
                kept += 1
        if kept == stop:
            break
        stop = kept
    return stop


@inlined
def _best_split(pattern: Pattern, excess: np.ndarray, start: int, last: int) -> tuple[float, int]:
    """The worst violation in the cluster at positions ``start..last``, or 0, and its position."""
    is_zero = pattern.slot[last] == NO_SLOT
    before = excess[start - 1] if start > pattern.n_single else 0.0
    # What moving the cluster as a whole would cure is no reason to split it.
    slope = 0.0 if is_zero else (excess[last] - before) / (last + 1 - start)
    worst, where = 0.0, last
    for p in range(start, last + 1 if is_zero else last):
        violation = excess[p] - before - slope * (p + 1 - start)
        if violation > worst:
            worst, where = violation, p
    return worst, where


@kernel
def split_clusters(pattern: Pattern, scratch: Scratch, m: int, stop: int, most: int) -> int:
    """Add at most ``most`` atoms, at the worst violation in each cluster. Returns the new count."""
    excess = scratch.by_column[EXCESS]
    violations, candidates = scratch.by_column[VIOLATION], scratch.indices[CANDIDATES]
    found, worst = 0, 0.0
    start = pattern.n_single
    for p in range(stop):
        is_atom = pattern.slot[p] != NO_SLOT
        violation, where = 0.0, p
        if p < pattern.n_single:
            violation = 0.0 if is_atom else excess[p]
        elif is_atom or p == stop - 1:
            violation, where = _best_split(pattern, excess, start, p)
            start = p + 1
        if violation > 0:
            violations[found], candidates[found] = violation, where
            worst = max(worst, violation)
            found += 1
    if found > most:
        sort_falling(violations, candidates, np.int64(0), np.int64(found))
    for rank in range(min(found, most)):
        if violations[rank] >= SPLIT_SHARE * worst:
            pattern.atoms[m] = candidates[rank]
            pattern.slot[candidates[rank]] = m
            m += 1
    return m
