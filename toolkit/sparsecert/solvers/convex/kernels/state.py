"""What the Newton kernels work on. ``Restricted`` builds it, and keeps it between calls."""

from typing import NamedTuple

import numpy as np


class Task(NamedTuple):
    """The problem on the working set. Its first ``n_free`` columns are unpenalized."""

    y: np.ndarray
    weight: np.ndarray
    family: int
    n_free: int
    allowed: np.ndarray  # Each column's sign constraint, or 0.
    cost: np.ndarray  # The penalty of a unit of each position's atom, at strength 1.
    is_ball: bool  # Whether strength is a radius that bounds the cost, and not a multiplier.
    gap_floor: float


class Pattern(NamedTuple):
    """The solution of the quadratic model, as atoms."""

    n_single: int
    order: np.ndarray  # By position: the column.
    sign: np.ndarray  # By column.
    slot: np.ndarray  # By position: the atom's place in ``atoms``, or -1.
    size: np.ndarray  # By position.
    atoms: np.ndarray  # By slot: the position. Slots are the rows of the factor.


class Hessian(NamedTuple):
    """The Hessian at an earlier point."""

    curvature: np.ndarray  # By row.
    gram: np.ndarray  # Between columns; empty if products go through X.
    factor: np.ndarray  # Upper Cholesky factor between atoms.
    diagonal: np.ndarray  # By column; computed when first needed, and negative until then.


class Iterate(NamedTuple):
    """The current point. After a shortened step it lies between the last one and the pattern's."""

    coef: np.ndarray
    eta: np.ndarray
    residual: np.ndarray  # Minus the loss's derivative in eta.
    curvature: np.ndarray
    pull: np.ndarray  # Minus the loss's gradient.
    solved: np.ndarray  # (2, w): the path's last two points.


class Scratch(NamedTuple):
    """Working memory. Rows are shared only by functions that never run inside one another."""

    by_row: np.ndarray  # (3, n)
    by_column: np.ndarray  # (12, w)
    indices: np.ndarray  # (3, w): 0..w-1, then two to work in.
    counts: np.ndarray  # (2, w)
    sums: np.ndarray  # For cross products: (clusters + 4, CHUNK_ROWS).


# What survives between calls besides arrays, as one record.
_FIELDS = {
    np.int64: "point n_atoms n_factored n_idle",
    np.float64: "loss cost slack best_gap work waste trial_work trial_limit step solved_at stride",
    np.bool_: "has_gradient has_hessian prefer_factor on_pattern",
}
PROGRESS = np.dtype([(name, kind) for kind, names in _FIELDS.items() for name in names.split()], align=True)
