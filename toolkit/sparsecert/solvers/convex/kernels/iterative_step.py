"""Improving the quadratic model by accelerated proximal steps, when there are too many atoms to factor.

Many clusters lie close together and change places at each point of a path. A factor follows them one at a
time, and a proximal step sorts them all at once.
"""

import numpy as np

from sparsecert.solvers.convex.kernels.hessian import curvature_of_column, hessian_times
from sparsecert.solvers.convex.kernels.pattern import is_bounded, sort_falling, write_coefficients
from sparsecert.solvers.convex.kernels.state import Hessian, Pattern, Scratch, Task
from sparsecert.solvers.kernels.columns import Columns
from sparsecert.solvers.kernels.compilation import kernel

MAX_STEPS = 100
MAX_WORK = 3e9  # So that Ctrl-C is answered on large data too.


@kernel
def _shrink(
    task: Task, P: Pattern, S: Scratch, members: np.ndarray, aim: np.ndarray, metric: np.ndarray, price: float
) -> None:
    """Set the pattern to the prox of ``aim``, which holds a magnitude for each of ``members``.

    The ordered members are the first ones in the pattern's order. The slots are left to be numbered.
    """
    keys, stops, first, stop = S.by_column[3], S.counts[1], P.n_single, P.n_single
    for j in members:
        if j < first:
            size = aim[j] - price * task.cost[j] / metric[j]
            P.size[j] = max(size, 0.0) if is_bounded(task, np.int64(j)) else size
            P.slot[j] = 0 if size > 0 or not is_bounded(task, np.int64(j)) else -1
        else:
            keys[stop] = aim[P.order[stop]]
            stop += 1
    sort_falling(keys, P.order, first, stop)
    pools = first  # Neighbours that the weights put out of order are averaged, in place.
    for p in range(first, stop):
        weight = task.cost[p] - (task.cost[p - 1] if p > first else 0.0)
        total, start = keys[p] - price * weight / metric[P.order[p]], p
        P.size[p], P.slot[p] = 0.0, -1
        while pools > first and keys[pools - 1] * (p + 1 - start) <= total:
            pools -= 1
            earlier = stops[pools - 1] if pools > first else first
            total, start = total + keys[pools] * (start - earlier), earlier
        keys[pools], stops[pools] = total / (p + 1 - start), p + 1
        pools += 1
    for k in range(first, pools):
        if keys[k] > 0:
            below = max(keys[k + 1], 0.0) if k + 1 < pools else 0.0
            P.size[stops[k] - 1], P.slot[stops[k] - 1] = keys[k] - below, 0


@kernel
def extrapolate(task: Task, P: Pattern, S: Scratch, coef: np.ndarray, before: np.ndarray) -> None:
    """Set the pattern to where the non-zeros would be if they repeated their move from ``before``."""
    aim, ones = S.by_column[9], S.by_column[10]
    for j in range(coef.size):
        aim[j], ones[j] = P.sign[j] * (2 * coef[j] - before[j]) * (coef[j] != 0), 1.0
    _shrink(task, P, S, S.indices[0], aim, ones, 0.0)


@kernel
def step_iteratively(
    X: Columns,
    task: Task,
    H: Hessian,
    P: Pattern,
    S: Scratch,
    state: np.void,
    stop: int,
    price: float,
    share: float,
) -> float:
    """Run FISTA on the columns that are in or want to enter, until its moves shrink to ``share`` of the first.

    Returns the work done.
    """
    excess, product, pull, rows = S.by_column[2], S.by_column[4], S.by_column[11], S.by_column
    point, trial, ahead, pull_ahead, move, metric = rows[5], rows[6], rows[7], rows[8], rows[9], rows[10]
    count, typical = 0, 0.0
    for p in range(stop):
        if p >= P.n_single or P.slot[p] >= 0 or excess[p] > 0:
            j = S.indices[2][count] = P.order[p]
            metric[j] = curvature_of_column(X, H, j)
            count, typical = count + 1, typical + metric[j] * (p >= P.n_single)
    members = S.indices[2][:count]
    write_coefficients(P, point)
    for j in members:
        if j >= P.n_single:  # Sorting is the prox only if these columns share one step.
            metric[j] = typical / (stop - P.n_single)
        ahead[j], pull_ahead[j] = point[j], pull[j]

    step, momentum, first, work = state["step"], 1.0, 0.0, 0.0
    for _ in range(MAX_STEPS):
        for j in members:
            move[j] = P.sign[j] * (ahead[j] + step * pull_ahead[j] / metric[j])
        _shrink(task, P, S, members, move, metric, step * price)
        write_coefficients(P, trial)
        for j in members:
            move[j] = trial[j] - ahead[j]
        work += hessian_times(X, H, members, move, members, S.by_row[0], product) + 200 * count
        length = bend = onward = 0.0
        for j in members:
            length, bend = length + metric[j] * move[j] ** 2, bend + move[j] * product[j]
            onward += metric[j] * move[j] * (trial[j] - point[j])
        if step * bend > length:  # Too long for the curvature along this move.
            step = min(0.7 * step, length / bend)
            continue
        first = first or length / step**2
        if length / step**2 <= share**2 * first or work > MAX_WORK:
            break
        momentum = momentum if onward > 0 else 1.0
        following = (1 + np.sqrt(1 + 4 * momentum**2)) / 2
        carried, momentum, step = (momentum - 1) / following, following, 1.05 * step
        for j in members:
            new_pull = pull_ahead[j] - product[j]
            ahead[j] = trial[j] + carried * (trial[j] - point[j])
            pull_ahead[j] = new_pull + carried * (new_pull - pull[j])
            point[j], pull[j] = trial[j], new_pull
    state["step"] = step
    return work
