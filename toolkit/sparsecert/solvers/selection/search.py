"""Exact selection: a greedy start, then two search trees that share the work and what they prove."""

import time

import numpy as np

from sparsecert.model.complexity import Complexity
from sparsecert.model.data import Data
from sparsecert.model.problem import Problem
from sparsecert.model.solution import Solution
from sparsecert.parallel import progress_bar
from sparsecert.solvers.selection import greedy
from sparsecert.solvers.selection.trees import MAX_DROP_COLUMNS, DropTree, SizeTree, Tree
from sparsecert.solvers.selection.workbench import Model, Workbench

METHODS = ("auto", "forward", "stepwise")
DEFAULT_WORK = 36e9  # About 30 s. It is counted and not timed, so that results repeat.
SLICE_WORK = 5e7
RESTART_AFTER = 2e8
LEADER_SHARE = 6.0  # How many times more work the tree with the better bound gets.


class Budget:
    """Limits on the search. A ``time_limit`` or a limit on nodes replaces the default amount of work."""

    def __init__(self, bench: Workbench, max_nodes: int | None, time_limit: float | None) -> None:
        self._record, self._started = bench.record, time.perf_counter()
        self._max_nodes, self._time_limit = max_nodes, time_limit

    def shares(self) -> dict[str, float]:
        """How much of each limit is used, by the status that reaching it gives."""
        shares = {}
        if self._max_nodes is not None:
            shares["iteration_limit"] = self._record["n_nodes"] / self._max_nodes
        if self._time_limit is not None:
            shares["time_limit"] = (time.perf_counter() - self._started + 1e-9) / (self._time_limit + 1e-9)
        return shares or {"work_limit": self._record["work"] / DEFAULT_WORK}

    def used(self) -> float:
        return float(max(self.shares().values()))

    def is_spent(self) -> bool:
        return self.used() >= 1

    def work_left(self) -> float:
        return float(self._record["work"] * (1 / max(self.used(), 1e-12) - 1))


def check_supported(problem: Problem) -> None:
    """Raise ``ValueError`` for what selection cannot do."""
    if not problem.family.is_built_in:
        raise ValueError(f"Selection supports the built-in families only, not {problem.family!r}.")
    if problem.signs.any():
        raise ValueError("Selection does not support sign constraints.")


def maximum_likelihood(data: Data) -> np.ndarray | None:
    """The linear predictor of the unpenalized fit of every column, or None if that is too large to try."""
    problem = Problem.on(data, Complexity(np.ones(data.X.shape[1] + 1)))
    check_supported(problem)
    bench = Workbench(problem)
    if bench.full_model is None:
        return None
    coef, intercept = bench.point(bench.full_model)
    return data.predictor(coef, data.level(coef, intercept))


def select(
    problem: Problem,
    method: str,
    tol: float,
    max_nodes: int | None = None,
    time_limit: float | None = None,
    start: np.ndarray | None = None,
    progress: bool = False,
) -> Solution:
    """Search by ``method``: "auto" (exact), "forward" or "stepwise". ``start`` is a coefficient vector."""
    check_supported(problem)
    bench = Workbench(problem)
    first = bench.fit(())  # Compiling is no part of the time limit.
    budget = Budget(bench, max_nodes, time_limit)
    if method == "forward":
        model = greedy.forward(bench, budget.is_spent if time_limit else lambda: False)
    else:
        model = greedy.forward(bench, lambda: budget.used() > 0.5, greedy.LOOK_AHEAD)
        if start is not None and len(given := bench.candidates_in(start)) < bench.pen.size:
            model = min(model, bench.fit(given, first), key=bench.objective)
        model = greedy.stepwise(bench, model, lambda: budget.used() > 0.5)

    bounds, status = bench.least_loss + bench.pen, "heuristic"
    if method == "auto":
        model = _Search(bench, bounds, model, tol, budget).run(progress)
        status = max(budget.shares(), key=budget.shares().__getitem__) if budget.is_spent() else "inaccurate"

    coef, intercept = bench.point(bench.fit(model.chosen, model, accuracy=1e-15))
    objective = problem.objective(coef, intercept)
    lower = float(min(bounds.min(), bench.least_loss + bench.beyond, bench.record["unresolved"], objective))
    gap = float(problem.data.gap(objective, lower))
    status = "optimal" if method == "auto" and gap <= tol else status
    return Solution(coef, intercept, objective, lower, gap, status, int(bench.record["n_nodes"]))


class _Search:
    """Raises ``bounds``, by size, until they meet the best model or the budget is spent."""

    def __init__(self, bench: Workbench, bounds: np.ndarray, model: Model, tol: float, budget: Budget) -> None:
        self.bench, self.bounds, self.tol, self.budget = bench, bounds, tol, budget
        self._adopt(model)
        full = bench.full_model if bench.width <= MAX_DROP_COLUMNS else None
        self._drop = None if full is None else DropTree(bench, bounds, full)
        self._by_size: dict[int, SizeTree] = {}
        self._unrounded: list[SizeTree] = []

    def run(self, progress: bool) -> Model:
        bench, budget, record = self.bench, self.budget, self.bench.record
        with progress_bar("Searching", 100, progress) as bar:
            while self._is_open().any() and not budget.is_spent():
                if self._unrounded and record["work"] > RESTART_AFTER and budget.used() < 0.3:
                    self._restart_from(self._unrounded.pop().largest_columns())
                    continue
                (tree, share), known = self._next_tree(), float(record["objective"])
                tree.advance(
                    min(SLICE_WORK, record["work"] / 4 + 1e6, budget.work_left()), share * budget.work_left()
                )
                if record["objective"] < known:
                    found = bench.bench.best[: record["n_best"]]
                    self._restart_from(found[found >= bench.n_fixed].tolist())
                bar.set_postfix_str(
                    f"best {record['objective']:.6g}, bound {self.bounds.min():.6g}", refresh=False
                )
                bar.update(min(int(100 * budget.used()), 100) - bar.n)
        return self.model

    def _is_open(self) -> np.ndarray:
        """By size, whether a better model may remain. The margin moves a little with the best objective."""
        return self.bounds < self.bench.cutoff - self.bench.record["margin"]

    def _adopt(self, model: Model) -> None:
        self.model, record = model, self.bench.record
        record["objective"] = min(record["objective"], self.bench.objective(model))
        record["margin"] = max(self.tol / 10, 1e-13) * max(
            abs(record["objective"]), self.bench.problem.data.gap_floor
        )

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
