"""Branch and bound from the empty model up, over the models of one size.

A node has chosen ``depth`` columns. It forces the one with the largest relaxed coefficient, and drops it
on coming back. With a ridge the perspective bound prunes; without one, this is enumeration.
"""

from typing import NamedTuple

import numpy as np

from sparsecert.solvers.kernels.compilation import entry, inlined
from sparsecert.solvers.kernels.costs import NS_SIZE_NODE, ns_leaf
from sparsecert.solvers.selection.kernels.perspective import Relaxation, relax
from sparsecert.solvers.selection.kernels.state import AT_ROOT, Fit, Sample, Scratch
from sparsecert.solvers.selection.kernels.subset_fit import cutoff, try_model


class SizeStack(NamedTuple):
    """The path from the root to the current node."""

    columns: np.ndarray  # The fixed ones, the chosen ones, and then the allowed ones.
    stop: np.ndarray  # By depth: where the allowed ones end.
    coef: np.ndarray  # By depth and column: the relaxation's last point.
    lower: np.ndarray  # By depth: on the loss with the ridge.
    entered: np.ndarray  # By depth: the work done before this node.


@inlined
def _choose_largest(stack: SizeStack, depth: int, n_chosen: int) -> None:
    """Hand the relaxed point down, and put the allowed column with its largest coefficient next."""
    columns, coef, branch = stack.columns, stack.coef[depth], n_chosen
    for k in range(stack.stop[depth]):
        stack.coef[depth + 1, columns[k]] = coef[columns[k]]
        if k > n_chosen and abs(coef[columns[k]]) > abs(coef[columns[branch]]):
            branch = k
    columns[n_chosen], columns[branch] = columns[branch], columns[n_chosen]


@inlined
def _forbid(stack: SizeStack, depth: int, position: int) -> None:
    """Move the column at ``position`` past the allowed ones."""
    stack.stop[depth] -= 1
    last, gone = stack.stop[depth], stack.columns[position]
    stack.columns[position] = stack.columns[last]
    stack.columns[last] = gone
    stack.coef[depth, gone] = 0.0


@entry
def search_size_tree(
    data: Sample,
    stack: SizeStack,
    relaxation: Relaxation,
    leaf: Fit,
    scratch: Scratch,
    pen: float,
    threshold: float,
    depth: int,
    until: float,
) -> int:
    """Go on from ``depth`` until the work reaches ``until``. Returns the depth, or DONE.

    AT_ROOT visits the root first, and bounds it well.
    """
    record, columns, size = scratch.record[0], stack.columns, stack.stop.size - 1
    is_root = depth == AT_ROOT
    depth = max(depth, 0)
    while depth >= 0 and (is_root or record["work"] < until):
        n_chosen, left, coef = data.n_fixed + depth, size - depth, stack.coef[depth]
        spare = stack.stop[depth] - n_chosen - left
        target = cutoff(scratch, threshold) - pen
        record["n_nodes"] += 1
        record["work"] += NS_SIZE_NODE
        if left == 0 or spare == 0:
            for k in range(n_chosen + left):
                leaf.columns[k] = columns[k]
                leaf.coef[columns[k]] = coef[columns[k]]
            try_model(data, leaf, scratch, n_chosen + left, stack.lower[depth], pen, threshold)
        elif spare > 0 and stack.lower[depth] < target:
            # With one column left to choose, stop relaxing once fitting them all would have cost no more.
            fitting_all = spare * ns_leaf(data.y.size, n_chosen)
            if data.ridge > 0 and (left > 1 or record["work"] - stack.entered[depth] < fitting_all):
                allowed = columns[: stack.stop[depth]]
                bound, stack.stop[depth] = relax(
                    data, relaxation, leaf, scratch, allowed, coef, n_chosen, left, target, is_root
                )
                stack.lower[depth] = max(stack.lower[depth], bound)
                _choose_largest(stack, depth, n_chosen)
            if stack.lower[depth] < target:
                stack.stop[depth + 1] = stack.stop[depth]
                stack.lower[depth + 1] = stack.lower[depth]
                stack.entered[depth + 1] = record["work"]
                depth, is_root = depth + 1, False
                continue
        depth, is_root = depth - 1, False
        if depth >= 0:
            _forbid(stack, depth, n_chosen - 1)
    return depth
