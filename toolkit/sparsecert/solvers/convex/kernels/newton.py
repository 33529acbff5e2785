"""Newton's method on the cluster pattern, for the columns of one working set.

Each step solves a quadratic model (``quadratic.py``) and moves towards its solution (``line_search.py``).
Nothing here proves anything: the gap is an estimate that says when to stop, and the caller certifies.
"""

import numpy as np

from sparsecert.solvers.convex.kernels.iterative_step import extrapolate
from sparsecert.solvers.convex.kernels.line_search import move_to_pattern
from sparsecert.solvers.convex.kernels.pattern import order_slots
from sparsecert.solvers.convex.kernels.quadratic import ALWAYS_FACTOR, solve_model
from sparsecert.solvers.convex.kernels.scratch import EVERY_COLUMN, Scratch
from sparsecert.solvers.convex.kernels.state import Hessian, Iterate, Pattern, Task
from sparsecert.solvers.kernels.columns import Columns, correlate
from sparsecert.solvers.kernels.compilation import entry, kernel
from sparsecert.solvers.kernels.costs import STEP_OVERHEAD, STEP_PER_ROW, WORK_PER_CALL
from sparsecert.solvers.kernels.loss import derivatives

POLISH = 1e-4  # The share of the tolerance that is asked of a starting point, and of a single fit.
ROUNDING = 1e-13  # Of the objective: a smaller change is noise.
GAP_PROGRESS = 0.9  # A gap counts as improved when it falls below this share of the best.
MAX_IDLE = 10  # Steps that improve neither the objective nor the gap: rounding is all that is left.
EVEN_STRIDES = 0.25  # Strides that differ by less than this share move the solution alike.


@kernel
def _should_extrapolate(state: np.void, stride: float) -> bool:
    """Whether proximal steps come next, and the last move along the path foretells this one."""
    has_no_factor = state["n_factored"] == 0 and state["n_atoms"] > ALWAYS_FACTOR
    is_evenly_spaced = abs(stride - state["last_stride"]) < EVEN_STRIDES * abs(stride)
    return has_no_factor and is_evenly_spaced


@kernel
def _finish_strength(now: Iterate, state: np.void, strength: float, stride: float, out: np.ndarray) -> None:
    """Write the current point to ``out`` as this strength's solution, and get ready for the next."""
    for j in range(out.size):
        now.solved_before[j] = now.last_solved[j]
        now.last_solved[j] = out[j] = now.coef[j]
    state["n_solved"] += 1
    state["last_strength"] = strength
    state["last_stride"] = stride
    state["n_idle"] = 0
    state["trial_work"] = 0.0
    state["best_gap"] = np.inf
    state["imbalance"] = np.inf


@kernel
def _count_idle(state: np.void, slope: float, gap: float, noise: float) -> None:
    has_progressed = slope < -noise or gap < GAP_PROGRESS * state["best_gap"]
    state["n_idle"] = 0 if has_progressed else state["n_idle"] + 1
    state["best_gap"] = min(state["best_gap"], gap)


@entry
def advance(
    X: Columns,
    task: Task,
    hessian: Hessian,
    pattern: Pattern,
    scratch: Scratch,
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
    state["work"] = 0.0
    state["loss"] = derivatives(task.family, task.y, task.weight, now.eta, now.residual, now.curvature)
    while state["n_solved"] < strengths.size and state["work"] < WORK_PER_CALL:
        index = state["n_solved"]
        strength = strengths[index]
        stride = state["last_strength"] / strength - 1
        is_first_step = n_iter[index] == 0
        if not state["has_gradient"]:
            work = correlate(X, scratch.indices[EVERY_COLUMN], now.residual, now.pull)
            state["work"] += work + STEP_PER_ROW * now.eta.size + STEP_OVERHEAD
            state["has_gradient"] = True

        price = 0.0 if task.is_ball else strength
        scale = max(state["loss"] + price * state["cost"], task.gap_floor)
        # A first step keeps a path from moving in stairs, and last ones make single fits repeat.
        enough = tol * scale * (POLISH if is_first_step or is_single else 1.0)

        if n_iter[index] >= max_iter or state["n_idle"] >= MAX_IDLE or state["has_overflowed"]:
            # Give up on this strength. The caller's certificate shows how far it got.
            gap = enough = 0.0
        elif is_first_step and max_iter > 1 and _should_extrapolate(state, stride):
            extrapolate(task, pattern, scratch, now)
            state["n_atoms"] = order_slots(pattern)
            gap = np.inf
        else:
            gap = solve_model(X, task, hessian, pattern, scratch, now, state, strength, enough)

        if gap <= enough:
            _finish_strength(now, state, strength, stride, coefs[index])
        else:
            n_iter[index] += 1
            noise = ROUNDING * scale
            slope = move_to_pattern(X, task, pattern, scratch, now, state, price, noise)
            _count_idle(state, slope, gap, noise)
