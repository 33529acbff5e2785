"""Branch and bound from the empty model up, over the models of one size.

A node has chosen ``depth`` columns. It forces the one with the largest relaxed coefficient, and drops it
on coming back. With a ridge the perspective bound prunes; without one, this is enumeration.
"""

from typing import NamedTuple

import numpy as np

from sparsecert.solvers.kernels.compilation import entry
from sparsecert.solvers.selection.kernels.perspective import Relaxation, relax
from sparsecert.solvers.selection.kernels.state import Bench, Fit, Sample
from sparsecert.solvers.selection.kernels.subset_fit import cutoff, try_model


class SizeStack(NamedTuple):
    """``columns`` starts with the fixed and chosen ones, and the allowed ones run up to ``stop[depth]``."""

    columns: np.ndarray
    stop: np.ndarray
    coef: np.ndarray  # By depth and column: the relaxation's last point.
    lower: np.ndarray  # By depth.
    entered: np.ndarray  # By depth: the work done before this node.


@entry
def search_size_tree(
    D: Sample, stack: SizeStack, R: Relaxation, leaf: Fit, B: Bench, pen: float, threshold: float, depth: int,
    until: float,
) -> int:  # fmt: skip
    """Go on from ``depth`` until the work reaches ``until``. Returns the depth, which is -1 when done.

    Depth -2 visits the root first, and bounds it well.
    """
    record, columns, size = B.record[0], stack.columns, stack.stop.size - 1
    is_root, depth = depth == -2, max(depth, 0)
    while depth >= 0 and (is_root or record["work"] < until):
        chosen, left, coef = D.n_fixed + depth, size - depth, stack.coef[depth]
        target, spare = cutoff(B, threshold) - pen, stack.stop[depth] - chosen - left
        record["n_nodes"] += 1
        record["work"] += 50
        if left == 0 or spare == 0:
            for k in range(chosen + left):
                leaf.columns[k], leaf.coef[columns[k]] = columns[k], coef[columns[k]]
            try_model(D, leaf, B, chosen + left, stack.lower[depth], pen, threshold)
        elif spare > 0 and stack.lower[depth] < target:
            # With one column left to choose, stop relaxing once fitting them all would have cost no more.
            fitting_all = spare * (1500 + D.y.size * (25 + 3 * chosen))
            if D.ridge > 0 and (left > 1 or record["work"] - stack.entered[depth] < fitting_all):
                allowed = columns[: stack.stop[depth]]
                bound, stack.stop[depth] = relax(D, R, leaf, B, allowed, coef, chosen, left, target, is_root)
                stack.lower[depth], branch = max(stack.lower[depth], bound), chosen
                for k in range(stack.stop[depth]):
                    stack.coef[depth + 1, columns[k]] = coef[columns[k]]
                    if k > chosen and abs(coef[columns[k]]) > abs(coef[columns[branch]]):
                        branch = k
                columns[chosen], columns[branch] = columns[branch], columns[chosen]
            if stack.lower[depth] < target:
                stack.stop[depth + 1], stack.lower[depth + 1] = stack.stop[depth], stack.lower[depth]
                stack.entered[depth + 1] = record["work"]
                depth, is_root = depth + 1, False
                continue
        depth, is_root = depth - 1, False
        if depth >= 0:
            stack.stop[depth] -= 1
            last, gone = stack.stop[depth], columns[chosen - 1]
            columns[chosen - 1], columns[last], stack.coef[depth, gone] = columns[last], gone, 0.0
    return depth
