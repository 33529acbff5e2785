"""Naming the columns that keep double precision from proving a fit."""

from collections.abc import Sequence

import numpy as np

from sparsecert.model.compensated import EPS
from sparsecert.model.dependence import find_tangles
from sparsecert.model.design import dense, typical_sizes
from sparsecert.model.problem import Problem

HUGE = 1e6  # Of a column's typical entry, or of its penalty factor.
TANGLED = 1e-4  # A combination of columns this short, relative to its parts, defeats normal equations.
COARSE = 1e-5  # Of the predictor's scale: an intercept that rounds by this much spoils the objective.
MAX_COLUMNS = 2000  # Looking for near dependence is cubic in this.


def diagnose(problem: Problem, coef: np.ndarray, suspects: Sequence[int] = ()) -> str:
    """What is awkward about the columns in use and the ``suspects``, in sentences. Empty if nothing is."""
    data, design = problem.data, problem.data.design
    columns = np.unique([*np.flatnonzero(coef), *problem.free, *suspects]).astype(int)
    columns = columns[problem.useful[columns]][:MAX_COLUMNS]
    if not columns.size:
        return ""
    block = design.take(columns)
    huge = columns[dense(abs(block).max(axis=0)).ravel() > HUGE * typical_sizes(block)]
    tangled = {j for tangle in find_tangles(data, columns) if tangle.distance < TANGLED for j in tangle.columns}
    far = np.flatnonzero(EPS * np.abs(coef * design.shift) > COARSE * data.eta_scale)
    is_large = problem.penalized[columns] & (design.magnitude[columns] > HUGE * problem.penalty_factor[columns])
    large = np.setdiff1d(columns[is_large], huge)

    remarks = []
    if tangled:
        remarks.append(
            f"The {data.describe(tangled)} are nearly dependent: drop one, or use their differences."
        )
    if huge.size:
        remarks.append(f"A few huge entries dwarf the rest of {data.describe(huge)}: are they codes or errors?")
    if large.size and problem.penalty.holds_back:
        remarks.append(f"Rounding can outweigh the penalty unless you rescale {data.describe(large)}.")
    if far.size:
        remarks.append(
            f"The intercept cannot be stored precisely enough unless you centre {data.describe(far)}."
        )
    if suspects and not remarks:
        remarks.append(f"Rounding left a model with {data.describe(suspects)} undecided.")
    return " ".join(remarks)
