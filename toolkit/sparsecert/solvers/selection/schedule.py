"""Sharing the work of one search between its trees, which share what they prove."""

from collections.abc import Callable

import numpy as np

from sparsecert.solvers.selection import greedy
from sparsecert.solvers.selection.budget import Budget
from sparsecert.solvers.selection.trees import DropTree, SizeTree, Tree
from sparsecert.solvers.selection.workbench import MAX_DROP_COLUMNS, Model, Workbench

SLICE_WORK = 5e7  # The most that one turn of a tree takes.
FIRST_SLICE_WORK, SLICE_SHARE = 1e6, 0.25  # Early turns are shorter: this, plus a share of the work so far.
RESTART_AFTER, RESTART_UNTIL = 2e8, 0.3  # Work, and share of the budget, between which relaxations are rounded.
LEADER_SHARE = 6.0  # How many times more work the tree with the better bound gets.
MARGIN_SHARE, LEAST_MARGIN = 0.1, 1e-13  # Of the tolerance: improvements below it are not sought.


class Schedule:
    """Raises ``bounds``, by size, until they meet the best model or the budget is spent.

    Only models better than ``model``, and than the objective ``known`` from elsewhere, are sought.
    """

    def __init__(self, bench: Workbench, model: Model, known: float, tol: float, budget: Budget) -> None:
        self.bench, self.tol, self.budget = bench, tol, budget
        self.bounds = bench.least_loss + bench.pen
        bench.record["objective"] = known
        self._adopt(model)
        full = bench.full_model if bench.width <= MAX_DROP_COLUMNS else None
        self._drop = None if full is None else DropTree(bench, self.bounds, full)
        self._by_size: dict[int, SizeTree] = {}
        self._unrounded: list[SizeTree] = []

    @property
    def lower_bound(self) -> float:
        """What is proved about all the workbench's models."""
        bench = self.bench
        return float(min(self.bounds.min(), bench.least_loss + bench.beyond, bench.record["unresolved"]))

    def run(self, goes_on: Callable[["Schedule"], bool]) -> None:
        """Search until it is done, or ``goes_on`` says no between two turns."""
        bench, budget, record = self.bench, self.budget, self.bench.record
        while goes_on(self) and self._is_open().any() and not budget.is_spent():
            if self._unrounded and record["work"] > RESTART_AFTER and budget.used() < RESTART_UNTIL:
                self._restart_from(self._unrounded.pop().largest_columns())
                continue
            (tree, share), known = self._next_tree(), float(record["objective"])
            work = min(SLICE_WORK, FIRST_SLICE_WORK + SLICE_SHARE * record["work"], budget.work_left())
            tree.advance(work, share * budget.work_left())
            if record["objective"] < known:
                found = bench.scratch.best[: record["n_best"]]
                self._restart_from(found[found >= bench.n_fixed].tolist())

    def _is_open(self) -> np.ndarray:
        """By size, whether a better model may remain. The margin moves a little with the best objective."""
        return self.bounds < self.bench.cutoff - self.bench.record["margin"]

    def _adopt(self, model: Model) -> None:
        self.model, record = model, self.bench.record
        record["objective"] = min(record["objective"], self.bench.objective(model))
        scale = max(abs(record["objective"]), self.bench.problem.data.gap_floor)
        record["margin"] = max(MARGIN_SHARE * self.tol, LEAST_MARGIN) * scale

    def _restart_from(self, chosen: list[int]) -> None:
        found = greedy.stepwise(self.bench, self.bench.fit(chosen), self.budget.is_spent)
        self._adopt(min(self.model, found, key=self.bench.objective))

    def _next_tree(self) -> tuple[Tree, float]:
        """The tree whose turn it is, and the share of the remaining work that it can expect."""
        if self._drop is not None and self._is_turn_of(self._drop):
            return self._drop, LEADER_SHARE / (LEADER_SHARE + 1)
        is_open, size = self._is_open(), int(np.argmin(self.bounds))
        trees = [tree for tree in self._by_size.values() if is_open[tree.size]]
        tree = next((tree for tree in trees if tree.is_running), self._by_size.get(size))
        if tree is None:
            nearest = min(self._by_size.values(), key=lambda tree: abs(tree.size - size), default=None)
            start = self.model.coef if nearest is None else nearest.root_coef
            tree = self._by_size[size] = SizeTree(self.bench, self.bounds, size, start)
            self._unrounded += [tree] * (self.bench.ridge > 0)
            return tree, 1 / np.count_nonzero(is_open)
        return tree, (tree.last_work + 1) / sum(other.last_work + 1 for other in trees)

    def _is_turn_of(self, drop: DropTree) -> bool:
        """Whether the drop tree has had less than its share of the work. It leads if the bound is its own."""
        if self.bench.ridge == 0 and self.bench.least_loss > 0:
            return True  # Enumeration can only win where the full model fits perfectly.
        share = LEADER_SHARE if drop.proved >= self.bounds.min() else 1 / LEADER_SHARE
        return drop.spent < share * sum(tree.spent for tree in self._by_size.values())
