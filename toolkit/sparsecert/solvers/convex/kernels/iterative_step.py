"""Improving the quadratic model by accelerated proximal steps, when there are too many atoms to factor.

Many clusters lie close together and change places at each point of a path. A factor follows them one at a
time, and a proximal step sorts them all at once.
"""

import numpy as np

from sparsecert.solvers.convex.kernels.hessian import curvature_of_column, hessian_times
from sparsecert.solvers.convex.kernels.pattern import is_bounded, sort_falling, write_coefficients
from sparsecert.solvers.convex.kernels.scratch import (
    AHEAD,
    AIM,
    EVERY_COLUMN,
    EXCESS,
    LAST_POINT,
    METRIC,
    MODEL_PULL,
    MOVING,
    ONES,
    POOL_ENDS,
    POOL_MEANS,
    PRODUCT,
    PULL_AHEAD,
    TRIAL_MOVE,
    TRIAL_POINT,
    WEIGHTED_ETA,
    Scratch,
)
from sparsecert.solvers.convex.kernels.state import NO_SLOT, UNNUMBERED, Hessian, Iterate, Pattern, Task
from sparsecert.solvers.kernels.columns import Columns
from sparsecert.solvers.kernels.compilation import inlined, kernel
from sparsecert.solvers.kernels.costs import MAX_MODEL_WORK, PROX_PER_MEMBER

MAX_STEPS = 100  # By then, other columns may want to enter.
STEP_CUT = 0.7  # A step that proved too long shrinks at least by this.
STEP_GROWTH = 1.05  # Others grow a little, since the curvature differs from one move to the next.


@inlined
def _pool(
    task: Task,
    pattern: Pattern,
    means: np.ndarray,
    ends: np.ndarray,
    stop: int,
    metric: np.ndarray,
    price: float,
) -> int:
    """Take the weights off the sorted ``means``, and average neighbours that this puts out of order.

    Pools are numbered from ``n_single``, so that they can overwrite the positions. Returns where they stop.
    """
    first = pattern.n_single
    top = first
    for p in range(first, stop):
        weight = task.cost[p] - (task.cost[p - 1] if p > first else 0.0)
        total = means[p] - price * weight / metric[pattern.order[p]]
        start = p
        while top > first and means[top - 1] * (p + 1 - start) <= total:
            top -= 1
            earlier = ends[top - 1] if top > first else first
            total += means[top] * (start - earlier)
            start = earlier
        means[top] = total / (p + 1 - start)
        ends[top] = p + 1
        top += 1
        pattern.size[p], pattern.slot[p] = 0.0, NO_SLOT
    return top


@kernel
def _shrink(
    task: Task, pattern: Pattern, scratch: Scratch, members: np.ndarray, metric: np.ndarray, price: float
) -> None:
    """Set the pattern to the prox of AIM, which holds a magnitude for each of ``members``.

    The ordered members are the first ones in the pattern's order. The slots are left to be numbered.
    """
    aim, means, ends = scratch.by_column[AIM], scratch.by_column[POOL_MEANS], scratch.counts[POOL_ENDS]
    first = stop = pattern.n_single
    for j in members:
        if j < first:
            size = aim[j] - price * task.cost[j] / metric[j]
            is_atom = size > 0 or not is_bounded(task, np.int64(j))
            pattern.size[j] = size if is_atom else 0.0
            pattern.slot[j] = UNNUMBERED if is_atom else NO_SLOT
        else:
            means[stop] = aim[pattern.order[stop]]
            stop += 1
    sort_falling(means, pattern.order, first, stop)
    top = _pool(task, pattern, means, ends, stop, metric, price)
    for pool in range(first, top):
        if means[pool] > 0:
            below = max(means[pool + 1], 0.0) if pool + 1 < top else 0.0
            pattern.size[ends[pool] - 1] = means[pool] - below
            pattern.slot[ends[pool] - 1] = UNNUMBERED


@inlined
def extrapolate(task: Task, pattern: Pattern, scratch: Scratch, now: Iterate) -> None:
    """Set the pattern to where the non-zeros would be if they repeated their last move along the path."""
    aim = scratch.by_column[AIM]
    for j in range(now.coef.size):
        repeated = 2 * now.coef[j] - now.solved_before[j]
        aim[j] = pattern.sign[j] * repeated * (now.coef[j] != 0)
    _shrink(task, pattern, scratch, scratch.indices[EVERY_COLUMN], scratch.by_column[ONES], 0.0)


@inlined
def _list_moving(X: Columns, hessian: Hessian, pattern: Pattern, scratch: Scratch, stop: int) -> int:
    """List the columns that are in or want to enter as MOVING, each with its METRIC. Returns their count."""
    moving, metric = scratch.indices[MOVING], scratch.by_column[METRIC]
    count, ordered_total = 0, 0.0
    for p in range(stop):
        is_ordered = p >= pattern.n_single
        if is_ordered or pattern.slot[p] != NO_SLOT or scratch.by_column[EXCESS, p] > 0:
            j = pattern.order[p]
            metric[j] = curvature_of_column(X, hessian, j)
            ordered_total += metric[j] * is_ordered
            moving[count] = j
            count += 1
    for p in range(pattern.n_single, stop):  # Sorting is the prox only if these columns share one step.
        metric[pattern.order[p]] = ordered_total / (stop - pattern.n_single)
    return count


@kernel
def step_iteratively(
    X: Columns,
    task: Task,
    hessian: Hessian,
    pattern: Pattern,
    scratch: Scratch,
    state: np.void,
    stop: int,
    price: float,
    share: float,
) -> float:
    """Run FISTA on the columns that are in or want to enter, until its moves shrink to ``share`` of the first.

    Returns the work done.
    """
    rows = scratch.by_column
    point, pull = rows[LAST_POINT], rows[MODEL_PULL]
    ahead, pull_ahead = rows[AHEAD], rows[PULL_AHEAD]
    trial, move, product = rows[TRIAL_POINT], rows[TRIAL_MOVE], rows[PRODUCT]
    aim, metric = rows[AIM], rows[METRIC]
    n_moving = _list_moving(X, hessian, pattern, scratch, stop)
    moving = scratch.indices[MOVING][:n_moving]
    write_coefficients(pattern, point)
    for j in moving:
        ahead[j], pull_ahead[j] = point[j], pull[j]

    step, momentum = state["prox_step"], 1.0
    first_speed = work = 0.0
    for _ in range(MAX_STEPS):
        # A proximal step from the point ahead.
        for j in moving:
            aim[j] = pattern.sign[j] * (ahead[j] + step * pull_ahead[j] / metric[j])
        _shrink(task, pattern, scratch, moving, metric, step * price)
        write_coefficients(pattern, trial)
        for j in moving:
            move[j] = trial[j] - ahead[j]
        work += hessian_times(X, hessian, moving, move, moving, scratch.by_row[WEIGHTED_ETA], product)
        work += PROX_PER_MEMBER * n_moving

        # Take it back if it was too long for the curvature along it. Lengths and speeds are squared.
        length = bend = onward = 0.0
        for j in moving:
            length += metric[j] * move[j] ** 2
            bend += move[j] * product[j]
            onward += metric[j] * move[j] * (trial[j] - point[j])
        if step * bend > length:
            step = min(STEP_CUT * step, length / bend)
            continue
        speed = length / step**2
        if first_speed == 0:
            first_speed = speed
        if speed <= share**2 * first_speed or work > MAX_MODEL_WORK:
            break

        # Accept it, and look ahead. Momentum starts again when the step turns against it.
        momentum = momentum if onward > 0 else 1.0
        next_momentum = (1 + np.sqrt(1 + 4 * momentum**2)) / 2
        carried = (momentum - 1) / next_momentum
        momentum = next_momentum
        step *= STEP_GROWTH
        for j in moving:
            new_pull = pull_ahead[j] - product[j]
            ahead[j] = trial[j] + carried * (trial[j] - point[j])
            pull_ahead[j] = new_pull + carried * (new_pull - pull[j])
            point[j], pull[j] = trial[j], new_pull
    state["prox_step"] = step
    return work
