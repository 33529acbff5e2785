"""Newton's method on the cluster pattern, for the columns of one working set.

The Hessian is that of an earlier point, and is renewed only when slow progress has cost as much as that.
Nothing here proves anything: the gap is an estimate that says when to stop, and the caller certifies.
"""

import numpy as np

from sparsecert.solvers.convex.kernels.exact_step import extend_factor, step_exactly
from sparsecert.solvers.convex.kernels.hessian import (
    curvature_of_column,
    factor_cost,
    hessian_times,
    renew_hessian,
)
from sparsecert.solvers.convex.kernels.iterative_step import extrapolate, step_iteratively
from sparsecert.solvers.convex.kernels.pattern import (
    atom_pulls,
    order_slots,
    split_clusters,
    write_coefficients,
)
from sparsecert.solvers.convex.kernels.state import Hessian, Iterate, Pattern, Scratch, Task
from sparsecert.solvers.kernels.columns import BLOCKED_SPEEDUP, Columns, combine, correlate, dot
from sparsecert.solvers.kernels.compilation import entry, inlined, kernel
from sparsecert.solvers.kernels.loss import GAUSSIAN, derivatives

WORK_PER_CALL = 1e9  # Multiply-adds before returning to Python, which answers Ctrl-C.
ALWAYS_FACTOR = 200  # Up to this many atoms, a factor beats proximal steps.
PATIENCE = 10.0  # A method gives way after the work of this many factorizations at one point.
MODEL_ACCURACY = 0.02  # A stale model is not worth solving further than this share of the gap.
POLISH = 1e-4  # Of the tolerance.
MAX_ROUNDS = 50
MAX_IDLE = 10  # Steps that improve neither the objective nor the gap: rounding is all that is left.


@kernel
def _judge(
    X: Columns,
    task: Task,
    H: Hessian,
    P: Pattern,
    excess: np.ndarray,
    stop: int,
    strength: float,
    loss: float,
    swing: float,
) -> tuple[float, float, float]:
    """Turn each atom's pull into its excess over its price.

    Returns an estimate of the duality gap, how far the atoms in use are from balance, and the multiplier.
    """
    cost = gain = strongest = 0.0
    for p in range(task.n_free, stop):
        cost += P.size[p] * task.cost[p]
        gain += P.size[p] * excess[p]
        if excess[p] > strongest * task.cost[p]:
            strongest = excess[p] / task.cost[p]
    if task.is_ball:
        gap, multiplier = min(strength * strongest - gain, loss), max(gain, 0.0) / strength
    else:
        shrink = strength / max(strongest, strength)
        gap, multiplier = abs(strength * cost - shrink * gain) + (1 - shrink) ** 2 * loss, strength
    slack = refit = 0.0
    for p in range(stop):
        excess[p] -= multiplier * task.cost[p]
        slack += abs(P.size[p] * excess[p])
    for p in range(task.n_free):
        if P.slot[p] >= 0 or excess[p] > 0:
            refit += excess[p] ** 2 / curvature_of_column(X, H, np.uint64(p))
    # The certificate first refits the unpenalized columns, which moves the other pulls.
    return gap + refit + swing * np.sqrt(refit), slack, multiplier


@inlined
def _improve_model(
    X: Columns,
    task: Task,
    H: Hessian,
    P: Pattern,
    S: Scratch,
    state: np.void,
    stop: int,
    multiplier: float,
    room: float,
    share: float,
) -> None:
    """One round on the quadratic model: with a factor if that is cheap, and else by proximal steps."""
    m, capacity, excess = state["n_atoms"], H.factor.shape[0], S.by_column[2]
    is_tall_lasso = P.n_single == excess.size and X.dense.size > 0 and 3 * m <= task.y.size
    is_cheap = m <= ALWAYS_FACTOR or task.is_ball or is_tall_lasso
    is_exact = m < capacity and (is_cheap or state["prefer_factor"])
    if is_exact:
        m = split_clusters(P, S, m, excess, stop, min(10 + m // 2, capacity - m))
        if X.dense.size and not H.gram.size and (m - state["n_factored"]) * BLOCKED_SPEEDUP > m:
            state["n_factored"] = 0
        if state["n_factored"] == 0:
            order_slots(P)
        work = extend_factor(X, H, P, S, state["n_factored"], m)
        left = step_exactly(task, H.factor, P, S, m, excess, multiplier, room)
        work += (1 + m - left) * m * m * (2 + m / 300)  # A large factor falls out of the cache.
        state["n_factored"] = m = left
    else:
        work = step_iteratively(X, task, H, P, S, state, stop, multiplier, share)
        state["n_factored"], m = 0, order_slots(P)
    state["n_atoms"], state["work"], state["trial_work"] = m, state["work"] + work, state["trial_work"] + work
    # Which method is quicker depends on the conditioning, so each gives way once it has done worse.
    if not is_cheap and state["trial_work"] > max(state["trial_limit"], PATIENCE * factor_cost(X, H, m)):
        state["prefer_factor"] = not is_exact
        state["trial_limit"], state["trial_work"] = 2 * state["trial_work"], 0.0


@kernel
def _way_to_pattern(P: Pattern, S: Scratch, coef: np.ndarray) -> int:
    """Put the pattern's point, the way there, and the columns that change in ``S``. Returns their count."""
    target, change, changed, count = S.by_column[0], S.by_column[1], S.indices[1], 0
    write_coefficients(P, target)
    for j in range(coef.size):
        change[j] = target[j] - coef[j]
        if change[j] != 0:
            changed[count] = j
            count += 1
    return count


@inlined
def _solve_model(
    X: Columns,
    task: Task,
    H: Hessian,
    P: Pattern,
    S: Scratch,
    now: Iterate,
    state: np.void,
    strength: float,
    enough: float,
) -> float:
    """Move the pattern towards the model's minimum, unless the gap is ``enough``. Returns that gap."""
    n, w = now.eta.size, now.coef.size
    excess, pull = S.by_column[2], S.by_column[11]
    mass = centre = square = first_gap = 0.0
    for i in range(n):
        mass, centre = mass + now.curvature[i], centre + now.curvature[i] * now.eta[i]
        square += now.curvature[i] * now.eta[i] ** 2
    swing = np.sqrt(max(square - centre * centre / mass, 0.0))
    for turn in range(MAX_ROUNDS):
        if not state["has_hessian"]:
            renew_hessian(X, H, S, now, state, task.family)
        changed = S.indices[1][: _way_to_pattern(P, S, now.coef) if turn or not state["on_pattern"] else 0]
        if changed.size:
            state["work"] += hessian_times(X, H, changed, S.by_column[1], S.indices[0], S.by_row[0], pull)
        for j in range(w):
            pull[j] = now.pull[j] - (pull[j] if changed.size else 0.0)
        stop = atom_pulls(task, P, state["n_atoms"], pull, strength, excess)
        gap, slack, multiplier = _judge(X, task, H, P, excess, stop, strength, state["loss"], swing)
        if turn == 0:
            first_gap = gap if state["on_pattern"] else np.inf
            if first_gap <= enough:
                break
            if task.family != GAUSSIAN and state["on_pattern"]:
                # What is left of the last step's imbalance shows how stale the Hessian is.
                rate = slack / state["slack"]
                state["waste"] += (X.dense.size + 6 * X.values.size + 30 * n + 100 * w) * min(1.0, 15 * rate)
                renewal = factor_cost(X, H, state["n_factored"]) + n * H.gram.size / (2 * BLOCKED_SPEEDUP)
                if state["waste"] > renewal or rate > 0.7:
                    renew_hessian(X, H, S, now, state, task.family)
            state["slack"] = max(slack, gap)
        elif gap <= max(0.3 * enough, MODEL_ACCURACY * state["slack"]):
            break
        share = min(max(0.3 * enough / (gap + 1e-300), MODEL_ACCURACY), 0.5)
        _improve_model(X, task, H, P, S, state, stop, multiplier, strength - dot(P.size, task.cost), share)
        if state["on_pattern"] and not H.gram.size:
            break  # The model's gradient would cost as much as the true one.
        if state["work"] > 3 * WORK_PER_CALL:
            break
    return first_gap


@kernel
def _move_to_pattern(
    X: Columns, task: Task, P: Pattern, S: Scratch, now: Iterate, state: np.void, price: float, noise: float
) -> float:
    """Step towards the pattern's point as far as the objective falls. Returns its slope at the start.

    The search uses derivatives only: they need no logarithm, and do not cancel near the optimum.
    """
    move, eta, residual = S.by_row[0], S.by_row[1], S.by_row[2]
    target, change, n = S.by_column[0], S.by_column[1], move.size
    state["work"] += combine(X, S.indices[1][: _way_to_pattern(P, S, now.coef)], change, move)
    cost = dot(P.size, task.cost)
    slope, length = price * (cost - state["cost"]) - dot(now.residual, move), 1.0
    for _ in range(60):
        for i in range(n):
            eta[i] = now.eta[i] + length * move[i]
        state["loss"], rise, n_far = (
            derivatives(task.family, task.y, task.weight, eta, residual, now.curvature),
            0.0,
            0,
        )
        for i in range(n):
            rise += (now.residual[i] - residual[i]) * move[i]
            n_far += abs(length * move[i]) > 1
        # Within a unit of eta the curvature changes so little that a step may overshoot by half.
        if rise <= -slope * (1.0 if n_far and task.family != GAUSSIAN else 1.5) + noise:
            break
        length = length * min(max(-slope / rise, 0.2), 0.9) if slope < 0 else 0.0
        if length == 0:
            slope = 0.0
    for i in range(n):
        now.eta[i], now.residual[i] = eta[i], residual[i]
    for j in range(change.size):
        now.coef[j] = target[j] if length == 1 else now.coef[j] + length * change[j]
    state["cost"] = cost if length == 1 else state["cost"] + length * (cost - state["cost"])
    state["on_pattern"], state["has_gradient"] = length == 1, False
    if length < 0.7:
        state["has_hessian"] = False
    return slope


@entry
def advance(
    X: Columns,
    task: Task,
    H: Hessian,
    P: Pattern,
    S: Scratch,
    now: Iterate,
    progress: np.ndarray,
    strengths: np.ndarray,
    tol: float,
    is_single: bool,
    max_iter: int,
    coefs: np.ndarray,
    n_iter: np.ndarray,
) -> None:
    """Solve at each of ``strengths`` in turn, into ``coefs``, until done or a share of work is spent.

    Call it again to go on.
    """
    state = progress[0]
    state["work"], state["loss"] = (
        0.0,
        derivatives(task.family, task.y, task.weight, now.eta, now.residual, now.curvature),
    )
    while state["point"] < strengths.size and state["work"] < WORK_PER_CALL:
        point, strength = state["point"], strengths[state["point"]]
        if not state["has_gradient"]:
            state["work"] += correlate(X, S.indices[0], now.residual, now.pull) + 30 * now.eta.size + 5000
            state["has_gradient"] = True
        price = 0.0 if task.is_ball else strength
        scale = max(state["loss"] + price * state["cost"], task.gap_floor)
        # A first step keeps a path from moving in stairs, and last ones make single fits repeat.
        gap, enough = 0.0, tol * scale * (POLISH if n_iter[point] == 0 or is_single else 1.0)
        stride = state["solved_at"] / strength - 1
        is_evenly_spaced = abs(stride - state["stride"]) < 0.25 * abs(stride)
        has_no_factor = state["n_factored"] == 0 and state["n_atoms"] > ALWAYS_FACTOR
        if n_iter[point] == 0 and max_iter > 1 and is_evenly_spaced and has_no_factor:
            extrapolate(task, P, S, now.coef, now.solved[0])
            state["n_atoms"], gap = order_slots(P), np.inf
        elif n_iter[point] < max_iter and state["n_idle"] < MAX_IDLE:
            gap = _solve_model(X, task, H, P, S, now, state, strength, enough)
        if gap <= enough:
            for j in range(now.coef.size):
                now.solved[0, j] = now.solved[1, j]
                now.solved[1, j] = coefs[point, j] = now.coef[j]
            state["solved_at"], state["stride"] = strength, stride
            state["point"], state["n_idle"], state["trial_work"] = point + 1, 0, 0.0
            state["best_gap"] = state["slack"] = np.inf
            continue
        n_iter[point] += 1
        slope = _move_to_pattern(X, task, P, S, now, state, price, 1e-13 * scale)
        is_idle = not (slope < -1e-13 * scale or gap < 0.9 * state["best_gap"])
        state["n_idle"], state["best_gap"] = (state["n_idle"] + 1) * is_idle, min(state["best_gap"], gap)
