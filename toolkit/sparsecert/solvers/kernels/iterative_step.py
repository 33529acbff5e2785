"""Improving the quadratic model by conjugate gradients, when there are too many atoms to factor."""

import numpy as np

from sparsecert.solvers.kernels.columns import Columns, dot
from sparsecert.solvers.kernels.compilation import kernel
from sparsecert.solvers.kernels.hessian import DAMPING, curvature_of_column, hessian_times
from sparsecert.solvers.kernels.newton_state import Hessian, Pattern, Scratch, Task
from sparsecert.solvers.kernels.pattern import is_bounded, list_clusters


@kernel
def _cluster_product(
    X: Columns,
    H: Hessian,
    S: Scratch,
    sign: np.ndarray,
    members: np.ndarray,
    ends: np.ndarray,
    x: np.ndarray,
    out: np.ndarray,
) -> float:
    """The Hessian between clusters, times ``x``. Returns the work done."""
    coef, product = S.by_column[3], S.by_column[4]
    for k in range(ends.size):
        for entry in range(ends[k - 1] if k else 0, ends[k]):
            coef[members[entry]] = sign[members[entry]] * x[k]
    work = hessian_times(X, H, members, coef, members, S.by_row[0], product)
    for k in range(ends.size):
        out[k] = 0.0
        for entry in range(ends[k - 1] if k else 0, ends[k]):
            out[k] += sign[members[entry]] * product[members[entry]]
    return work


@kernel
def _project(task: Task, P: Pattern, S: Scratch, magnitude: np.ndarray, metric: np.ndarray) -> None:
    """Move the clusters' magnitudes to the nearest that are in order and not negative, by pooling."""
    m = magnitude.size
    mean, mass, stop = S.by_column[3], S.by_column[4], S.counts[1]
    pools = 0
    for k in range(m):
        value, weight = magnitude[k], metric[k]
        while pools and mean[pools - 1] <= value and P.atoms[stop[pools - 1] - 1] >= P.n_single:
            pools -= 1
            value += (mean[pools] - value) * mass[pools] / (weight + mass[pools])
            weight += mass[pools]
        mean[pools], mass[pools], stop[pools] = value, weight, k + 1
        pools += 1
    for pool in range(pools):
        for k in range(stop[pool - 1] if pool else 0, stop[pool]):
            magnitude[k] = max(mean[pool], 0.0) if is_bounded(task, P.atoms[k]) else mean[pool]


@kernel
def step_iteratively(
    X: Columns, task: Task, H: Hessian, P: Pattern, S: Scratch, m: int, excess: np.ndarray
) -> float:
    """Improve the model over the atoms, merging many clusters at once, and keep ``excess`` current.

    The slots are in order. Returns the work done.
    """
    ends, rows = S.counts[0][:m], S.by_column
    members = S.indices[2][: list_clusters(P, m, S.indices[2], ends)]
    magnitude, pull, metric, move = rows[5][:m], rows[6][:m], rows[7][:m], rows[8][:m]
    residual, direction, product, trial = rows[9][:m], rows[10][:m], rows[11][:m], rows[12][:m]
    for k in range(m - 1, -1, -1):
        p, metric[k], move[k], direction[k] = P.atoms[k], 0.0, 0.0, 0.0
        magnitude[k] = P.size[p] + (magnitude[k + 1] if p >= P.n_single and k + 1 < m else 0.0)
        pull[k] = residual[k] = excess[p] - (
            excess[P.atoms[k - 1]] if k and P.atoms[k - 1] >= P.n_single else 0.0
        )
        for entry in range(ends[k - 1] if k else 0, ends[k]):
            metric[k] += curvature_of_column(X, H, members[entry])

    work, first, previous = 0.0, 0.0, 1.0
    for _ in range(100):
        current = 0.0
        for k in range(m):
            current += residual[k] ** 2 / metric[k]
        first = first or current
        if current <= 0.05 * first:
            break
        for k in range(m):
            direction[k] = residual[k] / metric[k] + current / previous * direction[k]
        work += _cluster_product(X, H, S, P.sign, members, ends, direction, product)
        for k in range(m):
            product[k] += DAMPING * metric[k] * direction[k]
        length, previous = current / dot(direction, product), current
        for k in range(m):
            move[k] += length * direction[k]
            residual[k] -= length * product[k]

    # If no projected step helps, the last try is so short that it only merges what blocks the way.
    length = 1.0
    for attempt in range(12):
        for k in range(m):
            trial[k] = magnitude[k] + length * move[k]
        _project(task, P, S, trial, metric)
        for k in range(m):
            direction[k] = trial[k] - magnitude[k]
        work += _cluster_product(X, H, S, P.sign, members, ends, direction, product)
        if dot(pull, direction) >= 0.51 * dot(direction, product):
            break
        length *= 0.5 if attempt < 3 else 0.1

    total = 0.0
    for k in range(m):
        p = P.atoms[k]
        P.size[p] = trial[k] - (trial[k + 1] if p >= P.n_single and k + 1 < m else 0.0)
        total = product[k] + (total if k and P.atoms[k - 1] >= P.n_single else 0.0)
        excess[p] -= total
        if P.size[p] == 0 and is_bounded(task, p):
            P.slot[p] = -1
    return work
