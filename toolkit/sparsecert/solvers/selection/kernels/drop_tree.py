"""Branch and bound from the full model down: no subset fits better than all the columns allowed.

A node forces some columns in and allows others. It branches on the allowed column with the largest Wald
statistic: a child drops it, and then the node forces it. The child inherits the inverse Hessian by one
elimination. The search is depth first, and all its state is in the stack, so it can pause at any node.
"""

from typing import NamedTuple

import numpy as np

from sparsecert.solvers.kernels.compilation import entry, kernel
from sparsecert.solvers.selection.kernels.state import Bench, Fit, Sample
from sparsecert.solvers.selection.kernels.subset_fit import (
    bracket,
    cutoff,
    eliminate,
    sweep_independent,
    try_model,
)

SLACK_SHARE = 0.03  # Of one column's penalty: a node's loss need not be known better.


class DropStack(NamedTuple):
    """One row for each depth, which is the number of columns dropped."""

    fits: Fit
    forced: np.ndarray  # By position.
    lower: np.ndarray  # On the loss of the allowed columns.


@kernel
def _fit_at(fits: Fit, depth: int) -> Fit:
    return Fit(
        fits.columns[depth], fits.tableau[depth], fits.swept[depth], fits.diagonal[depth], fits.coef[depth],
        fits.curvature[depth],
    )  # fmt: skip


@kernel
def _drop(parent: Fit, child: Fit, B: Bench, m: int, k: int) -> None:
    """Start ``child`` as ``parent`` without position k, which the last position fills."""
    T, row, last = child.tableau, B.spare, m - 1
    for a in range(m):
        row[a] = 0.0
        for b in range(m):
            T[a, b] = parent.tableau[a, b]
    if parent.swept[k]:
        eliminate(T, m, k, row)
    for a in range(m):
        j, to = parent.columns[a], k if a == last else a
        child.coef[j] = parent.coef[j] - parent.swept[a] * row[a] * parent.coef[parent.columns[k]]
        child.columns[to], child.swept[to], child.diagonal[to] = j, parent.swept[a], parent.diagonal[a]
        T[a, k] = T[a, last]
    for b in range(m):
        T[k, b] = T[last, b]
    for i in range(child.curvature.size):
        child.curvature[i] = parent.curvature[i]
    sweep_independent(child, B, last)
    B.record[0]["work"] += m * (0.2 * m + 20)


@entry
def search_drop_tree(
    D: Sample,
    stack: DropStack,
    leaf: Fit,
    B: Bench,
    pen: np.ndarray,
    per_column: float,
    threshold: float,
    depth: int,
    until: float,
) -> int:
    """Go on from ``depth`` until the work reaches ``until``. Returns the depth, which is -1 when done.

    Depth -2 starts at the root. ``pen`` is by the number of columns beyond the fixed ones.
    """
    record, d = B.record[0], D.norm.size
    slack = max(record["margin"], SLACK_SHARE * per_column)
    is_new, has_tableau, depth = depth == -2, False, max(depth, 0)
    while depth >= 0 and (is_new or record["work"] < until):
        node, forced, m = _fit_at(stack.fits, depth), stack.forced[depth], d - depth
        n_forced, branch, strongest = -D.n_fixed, -1, -1.0
        for k in range(m):
            n_forced += forced[k]
        larger = np.inf
        for size in range(n_forced + 1, m - D.n_fixed + 1):
            larger = min(larger, pen[size])
        if is_new and (depth == 0 or stack.lower[depth] + larger < cutoff(B, threshold)):
            target = np.inf if depth == 0 else cutoff(B, threshold) - min(larger, pen[n_forced])
            stack.lower[depth] = bracket(
                D, node, B, m, np.bool_(has_tableau), stack.lower[depth], target, slack, np.bool_(False)
            )[0]
            record["n_nodes"] += 1
        is_new = False
        if stack.lower[depth] + larger >= cutoff(B, threshold):  # Only the forced columns alone are left.
            size = 0
            for k in range(m):
                if forced[k]:
                    leaf.columns[size], leaf.coef[node.columns[k]] = (
                        node.columns[k],
                        node.coef[node.columns[k]],
                    )
                    size += 1
            try_model(D, leaf, B, np.int64(size), stack.lower[depth], pen[n_forced], threshold)
            depth -= 1
            continue
        for k in range(m):
            wald = -(node.coef[node.columns[k]] ** 2) / node.tableau[k, k] if node.swept[k] else 0.0
            if not forced[k] and (wald > strongest or branch < 0):
                branch, strongest = k, wald
        depth += 1
        _drop(node, _fit_at(stack.fits, depth), B, m, np.int64(branch))
        for k in range(m):
            stack.forced[depth, branch if k == m - 1 else k] = forced[k]
        forced[branch], stack.lower[depth] = True, stack.lower[depth - 1]
        is_new = has_tableau = True
    return depth
