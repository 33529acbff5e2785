"""Moving the current point towards the pattern's, as far as the true objective falls."""

import numpy as np

from sparsecert.solvers.convex.kernels.pattern import write_coefficients
from sparsecert.solvers.convex.kernels.scratch import (
    CHANGE,
    CHANGED,
    ETA_CHANGE,
    TARGET,
    TRIAL_ETA,
    TRIAL_RESIDUAL,
    Scratch,
)
from sparsecert.solvers.convex.kernels.state import Iterate, Pattern, Task
from sparsecert.solvers.kernels.columns import Columns, combine, dot
from sparsecert.solvers.kernels.compilation import kernel
from sparsecert.solvers.kernels.loss import derivatives, has_constant_curvature

MAX_TRIALS = 60  # Enough cuts to undo any overshoot that double precision can hold.
NEAR = 1.0  # While no eta moves further than this, the curvature changes little,
OVERSHOOT = 1.5  # so a step that passes the minimum by half still lowers the objective.
DEEPEST_CUT, SLIGHTEST_CUT = 0.2, 0.9  # Limits on the secant's guess, as shares of the last length.
TRUSTED_LENGTH = 0.7  # A shorter step shows that the Hessian is far off.


@kernel
def way_to_pattern(pattern: Pattern, scratch: Scratch, coef: np.ndarray) -> int:
    """Fill in TARGET, CHANGE and CHANGED, for the way from ``coef``. Returns how many columns change."""
    target, change, changed = scratch.by_column[TARGET], scratch.by_column[CHANGE], scratch.indices[CHANGED]
    write_coefficients(pattern, target)
    count = 0
    for j in range(coef.size):
        change[j] = target[j] - coef[j]
        if change[j] != 0:
            changed[count] = j
            count += 1
    return count


@kernel
def move_to_pattern(
    X: Columns,
    task: Task,
    pattern: Pattern,
    scratch: Scratch,
    now: Iterate,
    state: np.void,
    price: float,
    noise: float,
) -> float:
    """Step towards the pattern's point as far as the objective falls. Returns its slope at the start.

    The search uses derivatives only: they need no logarithm, and do not cancel near the optimum.
    """
    target, change = scratch.by_column[TARGET], scratch.by_column[CHANGE]
    move, eta, residual = scratch.by_row[ETA_CHANGE], scratch.by_row[TRIAL_ETA], scratch.by_row[TRIAL_RESIDUAL]
    n_changed = way_to_pattern(pattern, scratch, now.coef)
    state["work"] += combine(X, scratch.indices[CHANGED][:n_changed], change, move)
    cost = dot(pattern.size, task.cost)
    slope = price * (cost - state["cost"]) - dot(now.residual, move)
    if not abs(slope) < np.inf:  # A factor of many dependent atoms can blow up.
        state["has_overflowed"] = True
        return 0.0

    # Shorten the step until the slope has not risen too far past zero.
    length = 1.0
    for _ in range(MAX_TRIALS):
        for i in range(move.size):
            eta[i] = now.eta[i] + length * move[i]
        state["loss"] = derivatives(task.family, task.y, task.weight, eta, residual, now.curvature)
        rise, n_far = 0.0, 0
        for i in range(move.size):
            rise += (now.residual[i] - residual[i]) * move[i]
            n_far += abs(length * move[i]) > NEAR
        may_overshoot = n_far == 0 or has_constant_curvature(task.family)
        if rise <= -slope * (OVERSHOOT if may_overshoot else 1.0) + noise:
            break
        cut = min(max(-slope / rise, DEEPEST_CUT), SLIGHTEST_CUT) if slope < 0 else 0.0
        length *= cut
        if length == 0:
            slope = 0.0

    # Take it. A full step copies the pattern's point, so that its zeros and ties stay exact.
    is_full = length == 1
    for i in range(move.size):
        now.eta[i], now.residual[i] = eta[i], residual[i]
    for j in range(change.size):
        now.coef[j] = target[j] if is_full else now.coef[j] + length * change[j]
    state["cost"] = cost if is_full else state["cost"] + length * (cost - state["cost"])
    state["on_pattern"] = is_full
    state["has_gradient"] = False
    if length < TRUSTED_LENGTH:
        state["has_hessian"] = False
    return slope
