"""Branch and bound from the full model down: no subset fits better than all the columns allowed.

A node forces some columns in and allows others. It branches on the allowed column with the largest Wald
statistic: a child drops it, and then the node forces it. The child inherits the inverse Hessian by one
elimination. The search is depth first, and all its state is in the stack, so it can pause at any node.
"""

from typing import NamedTuple

import numpy as np

from sparsecert.solvers.kernels.compilation import entry, inlined, kernel
from sparsecert.solvers.kernels.costs import ns_drop
from sparsecert.solvers.selection.kernels.state import AT_ROOT, Fit, Sample, Scratch
from sparsecert.solvers.selection.kernels.subset_fit import bracket, cutoff, try_model
from sparsecert.solvers.selection.kernels.tableau import eliminate, sweep_independent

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
def _drop(parent: Fit, child: Fit, scratch: Scratch, m: int, k: int) -> None:
    """Start ``child`` as ``parent`` without position k, which the last position fills."""
    T, row, last = child.tableau, scratch.by_position, m - 1
    for a in range(m):
        row[a] = 0.0
        for b in range(m):
            T[a, b] = parent.tableau[a, b]
    if parent.swept[k]:
        eliminate(T, m, k, row)
    dropped_coef = parent.coef[parent.columns[k]]
    for a in range(m):
        j, place = parent.columns[a], k if a == last else a
        child.coef[j] = parent.coef[j] - parent.swept[a] * row[a] * dropped_coef
        child.columns[place] = j
        child.swept[place] = parent.swept[a]
        child.diagonal[place] = parent.diagonal[a]
        T[a, k] = T[a, last]
    for b in range(m):
        T[k, b] = T[last, b]
    for i in range(child.curvature.size):
        child.curvature[i] = parent.curvature[i]
    sweep_independent(child, scratch, last)
    scratch.record[0]["work"] += ns_drop(m)


@inlined
def _strongest(node: Fit, forced: np.ndarray, m: int) -> int:
    """The position of the allowed column with the largest Wald statistic."""
    branch, strongest = -1, -1.0
    for k in range(m):
        wald = -(node.coef[node.columns[k]] ** 2) / node.tableau[k, k] if node.swept[k] else 0.0
        if not forced[k] and (wald > strongest or branch < 0):
            branch, strongest = k, wald
    return branch


@inlined
def _copy_forced(node: Fit, forced: np.ndarray, m: int, leaf: Fit) -> None:
    """Start ``leaf`` as the node's forced columns."""
    size = 0
    for k in range(m):
        if forced[k]:
            j = node.columns[k]
            leaf.columns[size] = j
            leaf.coef[j] = node.coef[j]
            size += 1


@entry
def search_drop_tree(
    data: Sample,
    stack: DropStack,
    leaf: Fit,
    scratch: Scratch,
    pen: np.ndarray,
    per_column: float,
    threshold: float,
    depth: int,
    until: float,
) -> int:
    """Go on from ``depth``, or AT_ROOT, until the work reaches ``until``. Returns the depth, or DONE.

    ``pen`` is by the number of columns beyond the fixed ones.
    """
    record, lower = scratch.record[0], stack.lower
    slack = max(record["margin"], SLACK_SHARE * per_column)
    is_new, has_tableau = depth == AT_ROOT, False
    depth = max(depth, 0)
    while depth >= 0 and (is_new or record["work"] < until):
        node, forced, m = _fit_at(stack.fits, depth), stack.forced[depth], data.typical.size - depth
        n_forced = 0
        for k in range(m):
            n_forced += forced[k]
        own_pen, larger_pen = pen[n_forced - data.n_fixed], np.inf
        for size in range(n_forced + 1, m + 1):
            larger_pen = min(larger_pen, pen[size - data.n_fixed])
        limit = cutoff(scratch, threshold)

        if is_new and (depth == 0 or lower[depth] + larger_pen < limit):
            target = np.inf if depth == 0 else limit - min(larger_pen, own_pen)
            lower[depth] = bracket(
                data, node, scratch, m, np.bool_(has_tableau), lower[depth], target, slack, np.bool_(False)
            )[0]
            record["n_nodes"] += 1
        is_new = False
        if lower[depth] + larger_pen >= limit:  # Only the forced columns alone are left.
            _copy_forced(node, forced, m, leaf)
            try_model(data, leaf, scratch, np.int64(n_forced), lower[depth], own_pen, threshold)
            depth -= 1
            continue

        branch = _strongest(node, forced, m)
        depth += 1
        _drop(node, _fit_at(stack.fits, depth), scratch, m, np.int64(branch))
        for k in range(m):
            stack.forced[depth, branch if k == m - 1 else k] = forced[k]
        forced[branch] = True
        lower[depth] = lower[depth - 1]
        is_new = has_tableau = True
    return depth
