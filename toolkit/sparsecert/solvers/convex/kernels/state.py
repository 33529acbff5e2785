"""What the Newton kernels work on and keep between calls, and how it is built.

The working set has n rows and w columns. ``pattern.py`` explains atoms, positions and slots.
"""

from typing import NamedTuple

import numpy as np

from sparsecert.solvers.convex.kernels.scratch import Scratch, new_scratch
from sparsecert.solvers.kernels.columns import Columns
from sparsecert.solvers.kernels.costs import MAX_GRAM_WORK

NO_SLOT = -1  # The slot of a position that has no atom.
UNNUMBERED = 0  # The slot of an atom that waits for ``order_slots``.
NOT_COMPUTED = -1.0  # In the Hessian's diagonal.
TIED = 1e-14  # Undoing the penalty factors leaves the members of a cluster this far apart, relatively.
MAX_FACTOR_ATOMS = 3000  # Keeps the factor to 72 MB. A ball has no other method, so it has no limit.
SPARE_ATOMS = 16  # A solution needs about n atoms at most. On the way there it may hold 2n, and these.


class Task(NamedTuple):
    """The problem on the working set."""

    y: np.ndarray  # By row: the response.
    weight: np.ndarray  # By row.
    family: int  # One of ``FAMILY_CODES``.
    n_free: int  # This many columns come first, and are unpenalized.
    allowed: np.ndarray  # By column: its sign constraint, or 0.
    cost: np.ndarray  # By position: the penalty of a unit of its atom, at strength 1.
    is_ordered: bool  # Whether the penalty's weights differ, so that columns form clusters.
    is_ball: bool  # Whether strength is a radius that bounds the cost, and not a multiplier.
    gap_floor: float  # The gap is relative to the objective, or to this if it is larger.


def new_task(
    y: np.ndarray,
    weight: np.ndarray,
    family: int,
    allowed: np.ndarray,
    lam: np.ndarray,
    is_ball: bool,
    gap_floor: float,
) -> Task:
    """The task whose last ``lam.size`` columns are penalized, with those falling weights at strength 1."""
    n_free = allowed.size - lam.size
    is_ordered = bool(lam.size and lam[0] != lam[-1])
    cost = np.concatenate([np.zeros(n_free), np.cumsum(lam) if is_ordered else lam])
    return Task(y, weight, family, n_free, allowed, cost, is_ordered, is_ball, gap_floor)


class Pattern(NamedTuple):
    """The solution of the quadratic model, as atoms."""

    n_single: int  # Before this position, an atom is the one column of the same number.
    order: np.ndarray  # By position: the column.
    sign: np.ndarray  # By column: that of its coefficient, or the one with which it would enter.
    slot: np.ndarray  # By position: the atom's place in ``atoms``, or NO_SLOT.
    size: np.ndarray  # By position: how much of the atom there is.
    atoms: np.ndarray  # By slot: the position. Slots are the rows of the factor.


def new_pattern(task: Task, coef: np.ndarray) -> Pattern:
    """Write coefficients as atoms."""
    n_single = task.n_free if task.is_ordered else coef.size
    sign = np.where(task.allowed != 0, task.allowed, np.where(coef < 0, -1.0, 1.0))
    order = np.arange(coef.size)
    order[n_single:] = n_single + np.argsort(-np.abs(coef[n_single:]))
    size = np.abs(coef)[order]
    drops = size[n_single:-1] - size[n_single + 1 :]
    size[n_single:-1] = np.where(drops > TIED * size[n_single:-1], drops, 0.0)
    is_atom = size > 0
    is_atom[: task.n_free] |= task.allowed[: task.n_free] == 0
    atoms = np.zeros(coef.size, np.int64)
    atoms[: np.count_nonzero(is_atom)] = np.flatnonzero(is_atom)
    slot = np.where(is_atom, np.cumsum(is_atom) - 1, NO_SLOT)
    return Pattern(n_single, order.astype(np.uint64), sign, slot, size, atoms)


class Hessian(NamedTuple):
    """The Hessian at an earlier point."""

    curvature: np.ndarray  # By row.
    gram: np.ndarray  # Between columns; empty if products go through X.
    factor: np.ndarray  # Upper Cholesky factor between atoms.
    diagonal: np.ndarray  # By column; NOT_COMPUTED until it is first needed.


def new_hessian(X: Columns, task: Task, n_atoms: int) -> Hessian:
    """Room for a Hessian, which the first step fills."""
    n, w = task.y.size, task.cost.size
    likely_atoms = max(2 * n + task.n_free + SPARE_ATOMS, n_atoms)
    capacity = min(w, likely_atoms, w if task.is_ball else MAX_FACTOR_ATOMS) + 1
    # Clusters split and merge all the time, and on tall data a Gram matrix makes that cheap.
    is_tall_and_dense = X.dense.size > 0 and w <= n
    uses_gram = task.is_ordered and is_tall_and_dense and n * w * w <= MAX_GRAM_WORK
    gram = np.empty((w, w) if uses_gram else (0, 0))
    return Hessian(np.empty(n), gram, np.empty((capacity, capacity)), np.empty(w))


class Iterate(NamedTuple):
    """The current point. After a shortened step it lies between the last one and the pattern's."""

    coef: np.ndarray  # By column.
    eta: np.ndarray  # By row: the linear predictor, with its offset.
    residual: np.ndarray  # By row: minus the loss's derivative in eta.
    curvature: np.ndarray  # By row: its second derivative.
    pull: np.ndarray  # By column: minus the loss's gradient.
    last_solved: np.ndarray  # By column: the solution at the last strength.
    solved_before: np.ndarray  # By column: the solution at the strength before that.


def new_iterate(coef: np.ndarray, eta: np.ndarray) -> Iterate:
    """Start at ``coef`` and its ``eta``, which the kernels then move in place."""
    n, w = eta.size, coef.size
    return Iterate(coef, eta, np.empty(n), np.empty(n), np.empty(w), np.zeros(w), np.zeros(w))


# The numbers that change. A tuple cannot be written to, so they are one record, which kernels call ``state``.
PROGRESS = np.dtype(
    [
        # The path.
        ("n_solved", np.int64),  # How many of the strengths are done.
        ("last_strength", np.float64),  # The one solved last.
        ("last_stride", np.float64),  # The relative change in strength that led to it.
        ("work", np.float64),  # Done in this call, in the units of ``costs.py``.
        # The current point.
        ("loss", np.float64),  # A cheap underestimate.
        ("cost", np.float64),  # Its penalty at strength 1; off the pattern, an upper bound.
        ("on_pattern", np.bool_),  # Whether it is the pattern's point.
        ("has_gradient", np.bool_),  # Whether ``Iterate.pull`` is up to date.
        ("best_gap", np.float64),  # The least estimate of the gap at this strength.
        ("n_idle", np.int64),  # Steps in a row that improved neither the objective nor the gap.
        # The quadratic model.
        ("n_atoms", np.int64),  # Slots in use.
        ("has_overflowed", np.bool_),  # Then the pattern is useless, and the point stays where it was.
        ("n_factored", np.int64),  # How many of them the factor covers.
        ("has_hessian", np.bool_),  # False asks for a new one.
        ("imbalance", np.float64),  # Before the last step: the atoms' imbalance, or the gap if larger.
        ("waste", np.float64),  # Work put down to the Hessian being stale.
        # The choice between the exact step and the iterative one.
        ("prefer_factor", np.bool_),  # Whose turn it is, where neither is plainly cheaper.
        ("trial_work", np.float64),  # Spent in this turn, at this strength.
        ("trial_limit", np.float64),  # The least that a turn may spend.
        ("prox_step", np.float64),  # The length of a proximal step, in units of each column's curvature.
    ],
    align=True,
)


def new_progress(task: Task, pattern: Pattern) -> np.ndarray:
    """One PROGRESS record, for a start at the pattern's point."""
    progress = np.zeros(1, PROGRESS)
    progress["n_atoms"] = np.count_nonzero(pattern.slot != NO_SLOT)
    progress["cost"] = pattern.size @ task.cost
    progress["on_pattern"] = True
    progress["prox_step"] = 1.0
    return progress


def begin_stretch(progress: np.ndarray) -> None:
    """Get ready for a new list of strengths, keeping the point, the pattern and the Hessian."""
    progress["n_solved"] = 0
    progress["best_gap"] = np.inf
    progress["imbalance"] = np.inf


class Memory(NamedTuple):
    """All that ``advance`` writes to, in the order of its arguments."""

    hessian: Hessian
    pattern: Pattern
    scratch: Scratch
    now: Iterate
    progress: np.ndarray


def new_memory(X: Columns, task: Task, coef: np.ndarray, eta: np.ndarray) -> Memory:
    """Memory for a start at ``coef`` and its ``eta``, which the kernels then move in place."""
    pattern = new_pattern(task, coef)
    progress = new_progress(task, pattern)
    hessian = new_hessian(X, task, int(progress["n_atoms"][0]))
    scratch = new_scratch(eta.size, coef.size, max(len(hessian.factor), len(hessian.gram)))
    return Memory(hessian, pattern, scratch, new_iterate(coef, eta), progress)
