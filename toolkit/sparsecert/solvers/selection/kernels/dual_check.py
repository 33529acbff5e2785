"""What a dual point proves. Every bound of the search passes through here.

A column with a ridge pays for its pull. One without must have none, since nothing limits its coefficient.
Rounding always leaves some, so three things are checked:

1. The pull is rounding entry by entry. Against the column's length, one huge entry would excuse any pull.
2. Each unswept column is a combination of the swept ones up to rounding. If it only nearly were, a tiny pull
   could be worth a great deal.
3. Then the best coefficients are near the step's, and what the leftover pull earns there is charged.
"""

import numpy as np

from sparsecert.solvers.kernels.columns import combine, correlate, dot
from sparsecert.solvers.kernels.compilation import inlined, kernel
from sparsecert.solvers.kernels.costs import NS_DUAL_PER_ROW, NS_PER_PRODUCT
from sparsecert.solvers.kernels.loss import dual_loss
from sparsecert.solvers.selection.kernels.state import Fit, Sample, Scratch

ORTHOGONAL = 1e-11  # A pull is rounding if changing each entry by this share would remove it.
DEPENDENT = 64 * float(np.finfo(float).eps)  # A combination is zero if it is this share of its terms.
NEGLIGIBLE = 1e-18  # Of the empty model's loss.
REFINEMENTS = 4  # Of a combination, since the tableau may have only a few digits.
GOLDEN = 0.6180339887  # Its multiples never repeat, so the columns mixed by them cannot cancel by design.


@kernel
def dual_bound(
    data: Sample, fit: Fit, scratch: Scratch, m: int, columns: np.ndarray, coef: np.ndarray
) -> float:
    """What the dual point proves about any model within ``columns``. Leaves its pull on them.

    It comes from a Newton step at ``coef`` on the first m, which are those of ``fit``. The rest have a ridge.
    """
    dual, pull = scratch.dual, scratch.pull
    bound = dual_loss(data.family, data.y, data.weight, data.offset, dual)
    work = correlate(data.X, columns, dual, pull)
    scratch.record[0]["work"] += NS_PER_PRODUCT * work + NS_DUAL_PER_ROW * dual.size
    negligible = NEGLIGIBLE * data.null_loss
    total_size = 0.0
    for i in range(dual.size):
        total_size += abs(dual[i])
    for j in columns[m:]:
        bound -= pull[j] ** 2 / (2 * data.ridge)
    for k in range(m):
        j = columns[k]
        ridge = data.ridge * (j >= data.n_free)
        best = coef[j] + scratch.step[j]
        leftover = abs(pull[j] - ridge * best)
        bound -= ridge * best**2 / 2 + leftover * abs(best)
        if ridge > 0 and leftover**2 <= 2 * ridge * negligible:
            bound -= negligible
            continue
        # A ridge can pay for the rest too. Under a very weak one that price is high, and rounding is excused.
        price = leftover**2 / (2 * ridge) if ridge > 0 else np.inf
        may_excuse = ridge == 0 or fit.swept[k]
        if not (may_excuse and _is_rounding(data, scratch, columns[k : k + 1], leftover, total_size)):
            bound -= price
            if not bound > -np.inf:
                return -np.inf
    return bound if bound > -np.inf and _unswept_are_dependent(data, fit, scratch, m) else -np.inf


@inlined
def _is_rounding(data: Sample, scratch: Scratch, column: np.ndarray, pull: float, total_size: float) -> bool:
    """Whether a pull is rounding of the column's typical entries or, failing that, of each entry."""
    unexplained = pull - ORTHOGONAL * data.typical[column[0]] * total_size
    if unexplained <= 0:
        return True
    work = combine(data.X, column, scratch.ones, scratch.combination)
    scratch.record[0]["work"] += 2 * NS_PER_PRODUCT * work
    terms = 0.0
    for i in range(scratch.dual.size):
        terms += abs(scratch.dual[i] * scratch.combination[i])
    return unexplained <= ORTHOGONAL * terms


@inlined
def _unswept_are_dependent(data: Sample, fit: Fit, scratch: Scratch, m: int) -> bool:
    """Whether a mix of the unswept columns, less its regression on the swept ones, is zero where rows pull."""
    columns, recipe, left = fit.columns[:m], scratch.trial, scratch.combination
    if not _mix_unswept(data, fit, m, recipe):
        return True
    for _ in range(REFINEMENTS):
        work = combine(data.X, columns, recipe, left)
        scratch.record[0]["work"] += NS_PER_PRODUCT * work
        terms = 0.0
        for j in columns:
            terms += abs(recipe[j]) * data.magnitude[j]
        n_above = 0
        for i in range(left.size):
            n_above += (scratch.dual[i] != 0) & (abs(left[i]) > DEPENDENT * terms * data.row_size[i])
            left[i] *= fit.curvature[i]
        if n_above == 0:
            return terms < np.inf
        scratch.record[0]["work"] += NS_PER_PRODUCT * correlate(data.X, columns, left, scratch.products)
        for k in range(m):
            scratch.by_position[k] = scratch.products[columns[k]] * fit.swept[k]
        for k in range(m):
            recipe[columns[k]] += dot(scratch.by_position[:m], fit.tableau[k]) * fit.swept[k]
    return False


@kernel
def _mix_unswept(data: Sample, fit: Fit, m: int, recipe: np.ndarray) -> bool:
    """Write that mix as coefficients, by the tableau. Returns whether there is anything to mix."""
    found = False
    for k in range(m):
        j = fit.columns[k]
        if not fit.swept[k] and (data.ridge == 0 or j < data.n_free):
            for a in range(0 if found else m):
                recipe[fit.columns[a]] = 0.0
            found = True
            share = (1 + k * GOLDEN - np.floor(k * GOLDEN)) / data.magnitude[j]
            recipe[j] = share
            for a in range(m):
                recipe[fit.columns[a]] -= share * fit.tableau[k, a] * fit.swept[a]
    return found
