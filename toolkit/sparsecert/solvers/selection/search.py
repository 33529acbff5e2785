"""Exact selection: a greedy start, and then branch and bound.

The kernels refuse to bound a model whose columns are nearly dependent, such as start and end times. The
search then branches here, on one of those columns. Without it the trouble is gone. With it forced in, the
others are replaced by their exact differences from it, which changes no model.
"""

from typing import Any, NamedTuple

import numpy as np

from sparsecert.model.complexity import Complexity
from sparsecert.model.data import Data
from sparsecert.model.dependence import find_tangles
from sparsecert.model.problem import Problem
from sparsecert.parallel import progress_bar
from sparsecert.solvers.judge import Answer, Limits, Stop
from sparsecert.solvers.kernels.costs import NS_BRANCH, ns_hessian
from sparsecert.solvers.selection import greedy
from sparsecert.solvers.selection.budget import Budget
from sparsecert.solvers.selection.schedule import Schedule
from sparsecert.solvers.selection.workbench import Model, Workbench

GREEDY_SHARE = 0.5  # Of the budget, the most that the greedy start may take.
FINAL_ACCURACY = 1e-15


class Branch(NamedTuple):
    """The models that hold the ``forced`` columns of X and none of the ``dropped``, with a bound on them."""

    forced: tuple[int, ...] = ()
    dropped: tuple[int, ...] = ()
    lower: float = -np.inf


def exact(problem: Problem, tol: float, limits: Limits, start: np.ndarray | None = None) -> Answer:
    """The best model that the limits allow finding, and a bound. ``start`` is a coefficient vector."""
    bench, budget = _begin(problem, limits)
    with progress_bar("Searching", 100, limits.progress) as bar:
        return _BranchingSearch(problem, tol, budget, bar).run(bench, start)


def heuristic(problem: Problem, swaps: bool, limits: Limits, start: np.ndarray | None = None) -> Answer:
    """Forward selection, or with ``swaps`` the exact search's own start."""
    bench, budget = _begin(problem, limits)
    if swaps:
        model = _greedy_start(bench, budget, start)
    else:
        model = greedy.forward(bench, budget.is_spent if limits.time_limit else lambda: False)
    lower = bench.least_loss + min(bench.pen.min(), bench.beyond)
    if _tangled_column(bench, bench.take_stalled()) is not None:
        lower = _untangled_bound(bench, Branch())
    return Answer(*_final_point(bench, model), Stop.GREEDY, budget.n_nodes, lower)


def maximum_likelihood(data: Data) -> np.ndarray | None:
    """The linear predictor of the unpenalized fit of every column, or None if that is too large to try."""
    if not Workbench.can_fit(data.weight.size, data.fit_intercept + int(np.count_nonzero(data.design.spread))):
        return None
    bench = Workbench(Problem.on(data, Complexity([1.0]), np.zeros(data.design.shape[1])))
    return data.predictor(*bench.point(bench.fit(())))


class _BranchingSearch:
    """Searches the branches depth first. Most problems have only the first."""

    def __init__(self, problem: Problem, tol: float, budget: Budget, bar: Any) -> None:
        self._problem, self._tol, self._budget, self._bar = problem, tol, budget, bar
        self._open: list[Branch] = []
        self._closed_bound = self._objective = np.inf
        self._point = np.zeros(problem.n_columns), 0.0
        self._suspects = np.empty(0, dtype=int)
        self._split_on: int | None = None

    def run(self, root: Workbench, start: np.ndarray | None) -> Answer:
        budget = self._budget
        self._search(root, Branch(), start)
        while self._open and not budget.is_spent():
            branch = self._open.pop()
            if branch.lower >= self._objective:
                self._closed_bound = min(self._closed_bound, branch.lower)
                continue
            bench = Workbench(self._problem, branch.forced, branch.dropped)
            budget.move_to(bench, NS_BRANCH + ns_hessian(self._problem.data.weight.size, bench.n_fixed))
            if np.isfinite(bench.pen).any():
                self._search(bench, branch, start)
            else:
                self._closed_bound = min(self._closed_bound, max(branch.lower, bench.beyond))
        lower = min([self._closed_bound, *(branch.lower for branch in self._open)])
        return Answer(*self._point, budget.stop(), budget.n_nodes, lower, tuple(self._suspects.tolist()))

    def _search(self, bench: Workbench, branch: Branch, start: np.ndarray | None) -> None:
        """Close a branch, or split it."""
        model = _greedy_start(bench, self._budget, start)
        schedule = Schedule(bench, model, self._objective, self._tol, self._budget)
        self._split_on = None
        schedule.run(self._goes_on)
        # Branches compete by the points that the user would get, which rounding can spoil.
        point = _final_point(bench, schedule.model)
        is_only_branch = branch == Branch() and self._split_on is None
        objective = bench.objective(schedule.model) if is_only_branch else self._problem.objective(*point)
        if objective < self._objective:
            self._objective, self._point = objective, point
        if self._split_on is None:
            self._closed_bound = min(self._closed_bound, max(branch.lower, schedule.lower_bound))
            return
        lower = max(branch.lower, _untangled_bound(bench, branch))
        self._open.append(Branch(branch.forced, (*branch.dropped, self._split_on), lower))
        self._open.append(Branch((*branch.forced, self._split_on), branch.dropped, lower))

    def _goes_on(self, schedule: Schedule) -> bool:
        bench, bar = schedule.bench, self._bar
        bar.set_postfix_str(f"best {bench.record['objective']:.6g}, bound {schedule.bounds.min():.6g}", False)
        bar.update(min(int(100 * self._budget.used()), 100) - bar.n)
        if bench.record["n_stalled"]:
            self._suspects = bench.take_stalled()
            self._split_on = _tangled_column(bench, self._suspects)
        return self._split_on is None


def _begin(problem: Problem, limits: Limits) -> tuple[Workbench, Budget]:
    bench = Workbench(problem)
    if np.isinf(bench.pen).all():
        raise ValueError("No model is allowed: the penalty or max_size rules out every possible size.")
    bench.fit(())  # Compiling is no part of the time limit.
    return bench, Budget(bench, limits)


def _greedy_start(bench: Workbench, budget: Budget, start: np.ndarray | None) -> Model:
    def is_spent() -> bool:
        return budget.used() > GREEDY_SHARE

    model = greedy.forward(bench, is_spent, greedy.LOOK_AHEAD)
    if start is not None and len(given := bench.candidates_in(start)) < bench.pen.size:
        model = min(model, bench.fit(given), key=bench.objective)
    return greedy.stepwise(bench, model, is_spent)


def _final_point(bench: Workbench, model: Model) -> tuple[np.ndarray, float]:
    return bench.point(bench.fit(model.chosen, model, FINAL_ACCURACY))


def _tangled_column(bench: Workbench, columns: np.ndarray) -> int | None:
    """A candidate to branch on, if some of these ``columns`` of X are nearly dependent."""
    if bench.ridge > 0 or not columns.size:  # Under a ridge, a difference is not the same model.
        return None
    for tangle in find_tangles(bench.problem.data, columns):
        undecided = tangle.columns[np.isin(tangle.columns, bench.candidates)]
        if undecided.size:
            return int(undecided[0])
    return None


def _untangled_bound(bench: Workbench, branch: Branch) -> float:
    """A bound on a branch from the fit of all its columns, with their near dependence taken out."""
    least_pen = float(min(bench.pen.min(), bench.beyond))
    if bench.full_model is None:
        return least_pen
    everything = Workbench(bench.problem, (*branch.forced, *bench.candidates), branch.dropped)
    return everything.fit(()).lower + least_pen
