"""Solving the quadratic model of one Newton step: how far, by which method, and with how old a Hessian.

The Hessian is that of an earlier point, and is renewed only when slow progress has cost as much as that.
"""

import numpy as np

from sparsecert.solvers.convex.kernels.exact_step import TINY, extend_factor, step_exactly
from sparsecert.solvers.convex.kernels.hessian import (
    curvature_of_column,
    hessian_times,
    new_factor_work,
    renew_hessian,
)
from sparsecert.solvers.convex.kernels.iterative_step import step_iteratively
from sparsecert.solvers.convex.kernels.line_search import way_to_pattern
from sparsecert.solvers.convex.kernels.pattern import atom_pulls, order_slots, split_clusters
from sparsecert.solvers.convex.kernels.scratch import (
    CHANGE,
    CHANGED,
    EVERY_COLUMN,
    EXCESS,
    MODEL_PULL,
    PRODUCT,
    WEIGHTED_ETA,
    Scratch,
)
from sparsecert.solvers.convex.kernels.state import NO_SLOT, Hessian, Iterate, Pattern, Task
from sparsecert.solvers.kernels.columns import Columns, dot
from sparsecert.solvers.kernels.compilation import inlined, kernel
from sparsecert.solvers.kernels.costs import (
    BLOCKED_SPEEDUP,
    MAX_MODEL_WORK,
    cross_products_work,
    exact_step_work,
    newton_step_work,
)
from sparsecert.solvers.kernels.loss import has_constant_curvature

# How far to solve.
MAX_ROUNDS = 50  # By then a fresh gradient is worth more than another round.
MODEL_ACCURACY = 0.02  # A stale model is not worth solving further than this share of the gap,
TOLERANCE_SHARE = 0.3  # nor further than this share of the tolerance.
LEAST_GAIN = 0.5  # Proximal steps go on until their moves have at least halved.

# By which method.
ALWAYS_FACTOR = 200  # Up to this many atoms, a factor beats proximal steps.
TALL = 3  # So it does for a dense Lasso with this many rows for each atom, where atoms seldom leave.
PATIENCE = 10.0  # A method gives way after the work of this many factorizations at one point.
LEAST_SPLITS = 10  # A round may add this many atoms, and half as many as there are.

# With how old a Hessian. The *rate* is the share of the imbalance that a step leaves.
WASTE_PER_RATE = 15  # At a rate of one in this many, the whole of the next step counts as waste.
HOPELESS_RATE = 0.7  # Above this, the Hessian is renewed whatever that costs.


@kernel
def _spread_of_eta(eta: np.ndarray, curvature: np.ndarray) -> float:
    """The length of eta about its mean, both weighted by the curvature."""
    mass = total = square = 0.0
    for i in range(eta.size):
        mass += curvature[i]
        total += curvature[i] * eta[i]
        square += curvature[i] * eta[i] ** 2
    return np.sqrt(max(square - total * total / mass, 0.0))


@kernel
def _estimate_gap(
    X: Columns,
    task: Task,
    hessian: Hessian,
    pattern: Pattern,
    excess: np.ndarray,
    stop: int,
    strength: float,
    loss: float,
    spread: float,
) -> tuple[float, float, float]:
    """Turn each atom's pull into its excess over its price.

    Returns an estimate of the duality gap, how far the atoms in use are from balance, and the multiplier.
    """
    cost = gain = strongest = 0.0
    for p in range(task.n_free, stop):
        cost += pattern.size[p] * task.cost[p]
        gain += pattern.size[p] * excess[p]
        if excess[p] > strongest * task.cost[p]:
            strongest = excess[p] / task.cost[p]
    if task.is_ball:
        gap = min(strength * strongest - gain, loss)
        multiplier = max(gain, 0.0) / strength
    else:
        shrink = strength / max(strongest, strength)  # Makes the residual a feasible dual point.
        gap = abs(strength * cost - shrink * gain) + (1 - shrink) ** 2 * loss
        multiplier = strength
    imbalance = 0.0
    for p in range(stop):
        excess[p] -= multiplier * task.cost[p]
        imbalance += abs(pattern.size[p] * excess[p])
    # The certificate first refits the unpenalized columns, which moves the other pulls.
    refit = 0.0
    for p in range(task.n_free):
        if pattern.slot[p] != NO_SLOT or excess[p] > 0:
            refit += excess[p] ** 2 / curvature_of_column(X, hessian, np.uint64(p))
    return gap + refit + spread * np.sqrt(refit), imbalance, multiplier


@kernel
def _is_worth_renewing(X: Columns, hessian: Hessian, state: np.void, imbalance: float) -> bool:
    """Charge the Hessian for the imbalance that the last step left. Returns whether a new one would pay."""
    n, w = hessian.curvature.size, hessian.diagonal.size
    rate = imbalance / state["imbalance"]
    state["waste"] += newton_step_work(n, w, X.dense.size, X.values.size) * min(1.0, WASTE_PER_RATE * rate)
    renewal = new_factor_work(X, hessian, state["n_factored"]) + cross_products_work(n, hessian.gram.shape[0])
    return state["waste"] > renewal or rate > HOPELESS_RATE


@kernel
def _count_trial(state: np.void, work: float, factor_work: float, is_cheap: bool, is_exact: bool) -> None:
    """Which method is quicker depends on the conditioning, so each gives way once it has done worse."""
    state["trial_work"] += work
    if not is_cheap and state["trial_work"] > max(state["trial_limit"], PATIENCE * factor_work):
        state["prefer_factor"] = not is_exact
        state["trial_limit"] = 2 * state["trial_work"]  # Doubling bounds what all the lost turns cost.
        state["trial_work"] = 0.0


@inlined
def _improve_model(
    X: Columns,
    task: Task,
    hessian: Hessian,
    pattern: Pattern,
    scratch: Scratch,
    state: np.void,
    stop: int,
    multiplier: float,
    room: float,
    share: float,
) -> None:
    """One round on the quadratic model: with a factor if that is cheap, and else by proximal steps."""
    m, capacity = state["n_atoms"], hessian.factor.shape[0]
    is_dense = X.dense.size > 0
    is_tall_lasso = is_dense and not task.is_ordered and TALL * m <= task.y.size
    is_cheap = m <= ALWAYS_FACTOR or task.is_ball or is_tall_lasso
    is_exact = m < capacity and (is_cheap or state["prefer_factor"])
    if is_exact:
        most = min(LEAST_SPLITS + m // 2, capacity - m)
        m = split_clusters(pattern, scratch, m, stop, most)
        first = state["n_factored"]
        if is_dense and not hessian.gram.size and (m - first) * BLOCKED_SPEEDUP > m:
            first = 0  # All the atoms in one block cost less than the new ones singly.
        if first == 0:
            order_slots(pattern)
        work = extend_factor(X, hessian, pattern, scratch, first, m)
        n_atoms = step_exactly(task, hessian.factor, pattern, scratch, m, multiplier, room)
        work += exact_step_work(m, m - n_atoms)
    else:
        work = step_iteratively(X, task, hessian, pattern, scratch, state, stop, multiplier, share)
        n_atoms = order_slots(pattern)
    state["n_atoms"] = n_atoms
    state["n_factored"] = n_atoms if is_exact else 0
    state["work"] += work
    _count_trial(state, work, new_factor_work(X, hessian, n_atoms), is_cheap, is_exact)


@inlined
def _fill_model_pull(
    X: Columns, hessian: Hessian, pattern: Pattern, scratch: Scratch, now: Iterate, has_moved: bool
) -> float:
    """Carry the pull from the current point to the pattern's, into MODEL_PULL. Returns the work done."""
    pull, product = scratch.by_column[MODEL_PULL], scratch.by_column[PRODUCT]
    n_changed = way_to_pattern(pattern, scratch, now.coef) if has_moved else 0
    work = 0.0
    if n_changed:
        changed, change = scratch.indices[CHANGED][:n_changed], scratch.by_column[CHANGE]
        wanted, weighted_eta = scratch.indices[EVERY_COLUMN], scratch.by_row[WEIGHTED_ETA]
        work = hessian_times(X, hessian, changed, change, wanted, weighted_eta, product)
    for j in range(pull.size):
        pull[j] = now.pull[j] - (product[j] if n_changed else 0.0)
    return work


@inlined
def solve_model(
    X: Columns,
    task: Task,
    hessian: Hessian,
    pattern: Pattern,
    scratch: Scratch,
    now: Iterate,
    state: np.void,
    strength: float,
    enough: float,
) -> float:
    """Move the pattern towards the model's minimum, unless the current point's gap is ``enough``.

    Returns that gap, which is infinite off the pattern.
    """
    excess, pull = scratch.by_column[EXCESS], scratch.by_column[MODEL_PULL]
    on_pattern = state["on_pattern"]
    spread = _spread_of_eta(now.eta, now.curvature)
    current_gap = np.inf
    for turn in range(MAX_ROUNDS):
        if not state["has_hessian"]:
            renew_hessian(X, hessian, scratch, now, state, task.family)
        state["work"] += _fill_model_pull(X, hessian, pattern, scratch, now, turn > 0 or not on_pattern)
        stop = atom_pulls(task, pattern, state["n_atoms"], pull, strength, excess)
        gap, imbalance, multiplier = _estimate_gap(
            X, task, hessian, pattern, excess, stop, strength, state["loss"], spread
        )
        if turn == 0:
            if on_pattern:  # The model's pull is then the true one.
                current_gap = gap
                if gap <= enough:
                    break
                if not has_constant_curvature(task.family) and _is_worth_renewing(X, hessian, state, imbalance):
                    renew_hessian(X, hessian, scratch, now, state, task.family)
            state["imbalance"] = max(imbalance, gap)
        elif gap <= max(TOLERANCE_SHARE * enough, MODEL_ACCURACY * state["imbalance"]):
            break

        share = min(max(TOLERANCE_SHARE * enough / (gap + TINY), MODEL_ACCURACY), LEAST_GAIN)
        room = strength - dot(pattern.size, task.cost)
        _improve_model(X, task, hessian, pattern, scratch, state, stop, multiplier, room, share)
        if on_pattern and not hessian.gram.size:
            break  # The model's gradient would cost as much as the true one.
        if state["work"] > MAX_MODEL_WORK:
            break
    return current_gap
