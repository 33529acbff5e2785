"""Exact selection: a greedy start, then two search trees that share the work and what they prove."""

import time
from collections.abc import Sequence

import numpy as np

from sparsecert.model import families
from sparsecert.model.complexity import Complexity
from sparsecert.model.data import Data
from sparsecert.model.problem import Problem
from sparsecert.model.solution import Solution
from sparsecert.progress import progress_bar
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

    def __init__(
        self, bench: Workbench, max_nodes: int | None, time_limit: float | None, work: float
    ) -> None:
        self._record, self._max_nodes, self._time_limit, self._work = (
            bench.record,
            max_nodes,
            time_limit,
            work,
        )
        self._started = time.perf_counter()

    def shares(self) -> dict[str, float]:
        """How much of each limit is used, by the status that reaching it gives."""
        shares = {}
        if self._max_nodes is not None:
            shares["iteration_limit"] = self._record["n_nodes"] / self._max_nodes
        if self._time_limit is not None:
            shares["time_limit"] = (time.perf_counter() - self._started + 1e-9) / (self._time_limit + 1e-9)
        return shares or {"work_limit": self._record["work"] / self._work}

    def used(self) -> float:
        return float(max(self.shares().values()))

    def is_spent(self) -> bool:
        return self.used() >= 1

    def work_left(self) -> float:
        return float(self._record["work"] * (1 / max(self.used(), 1e-12) - 1))


def check_supported(problem: Problem) -> None:
    """Raise ``ValueError`` for what selection cannot do."""
    if not families.is_builtin(problem.family):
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
    work: float = DEFAULT_WORK,
) -> Solution:
    """Search by ``method``: "auto" (exact), "forward" or "stepwise". ``start`` is a coefficient vector."""
    check_supported(problem)
    bench = Workbench(problem)
    first = bench.fit(())  # Compiling is no part of the time limit.
    budget = Budget(bench, max_nodes, time_limit, work)
    if method == "forward":
        model = greedy.forward(bench, budget.is_spent if time_limit else lambda: False)
    else:
        model = greedy.forward(bench, lambda: budget.used() > 0.5, greedy.LOOK_AHEAD)
        if start is not None and len(given := bench.candidates_in(start)) < bench.pen.size:
            model = min(model, bench.fit(given, first), key=bench.objective)
        model = greedy.stepwise(bench, model, lambda: budget.used() > 0.5)

    floor = 0.0 if bench.full_model is None else bench.full_model.lower
    bounds, status = floor + bench.pen, "heuristic"
    if method == "auto":
        model = _branch_and_bound(bench, bounds, model, tol, budget, progress)
        status = max(budget.shares(), key=budget.shares().__getitem__) if budget.is_spent() else "inaccurate"

    coef, intercept = bench.point(bench.fit(model.chosen, model, accuracy=1e-15))
    objective = problem.objective(coef, intercept)
    lower = float(min(bounds.min(), floor + bench.beyond, bench.record["unresolved"], objective))
    gap = float(problem.data.gap(objective, lower))
    status = "optimal" if method == "auto" and gap <= tol else status
    return Solution(coef, intercept, objective, lower, gap, status, int(bench.record["n_nodes"]))


def _branch_and_bound(
    bench: Workbench, bounds: np.ndarray, model: Model, tol: float, budget: Budget, progress: bool
) -> Model:
    """Raise ``bounds`` until they meet the best model or the budget is spent, and return that model."""
    record = bench.record
    drop = DropTree(bench, bounds) if bench.width <= MAX_DROP_COLUMNS and bench.full_model else None
    by_size: dict[int, SizeTree] = {}
    unpolished: list[SizeTree] = []
    record["objective"] = np.inf
    with progress_bar("Searching", 100, progress) as bar:
        while True:
            if record["objective"] < bench.objective(model):
                found = bench.bench.best[: record["n_best"]]
                model = greedy.stepwise(
                    bench, bench.fit(found[found >= bench.n_fixed].tolist()), budget.is_spent
                )
            record["objective"] = bench.objective(model)
            scale = max(abs(record["objective"]), bench.problem.data.gap_floor)
            record["margin"] = max(tol / 10, 1e-13) * scale
            bar.set_postfix_str(f"best {record['objective']:.6g}, bound {bounds.min():.6g}", refresh=False)
            bar.update(min(int(100 * budget.used()), 100) - bar.n)
            if bounds.min() >= record["objective"] - 2 * record["margin"] or budget.is_spent():
                return model
            if unpolished and record["work"] > RESTART_AFTER and budget.used() < 0.3:
                model = min(model, _rounded(bench, unpolished.pop(), budget), key=bench.objective)
                continue

            size = int(np.argmin(bounds))
            is_open = bounds < record["objective"] - 2 * record["margin"]
            running = [tree for tree in by_size.values() if tree.is_running and is_open[tree.size]]
            if not running and size not in by_size:
                nearest = min(by_size.values(), key=lambda tree: abs(tree.size - size), default=None)
                by_size[size] = SizeTree(
                    bench, bounds, size, model.coef if nearest is None else nearest.root_coef
                )
                unpolished += [by_size[size]] * (bench.ridge > 0)
            tree: Tree = running[0] if running else by_size[size]
            share = (tree.last_work + 1) / sum(by_size[k].last_work + 1 for k in by_size if is_open[k])
            if drop is not None and _is_turn_of(drop, list(by_size.values()), float(bounds.min())):
                tree, share = drop, 0.85
            tree.advance(
                min(SLICE_WORK, record["work"] / 4 + 1e5, budget.work_left()), share * budget.work_left()
            )


def _is_turn_of(drop: DropTree, others: Sequence[SizeTree], bound: float) -> bool:
    """Whether the drop tree has had less than its share of the work. It leads if the bound is its own."""
    if drop.bench.ridge == 0 and drop.bench.full_model and drop.bench.full_model.lower > 0:
        return True  # Enumeration can only win where the full model fits perfectly.
    share = LEADER_SHARE if drop.proved >= bound else 1 / LEADER_SHARE
    return drop.spent <= share * sum(tree.spent for tree in others)


def _rounded(bench: Workbench, tree: SizeTree, budget: Budget) -> Model:
    """A local optimum reached from the largest coefficients of a size's relaxation."""
    largest = bench.n_fixed + np.argsort(-np.abs(tree.root_coef[bench.n_fixed :]))[: tree.size]
    return greedy.stepwise(bench, bench.fit(largest.tolist()), budget.is_spent)
