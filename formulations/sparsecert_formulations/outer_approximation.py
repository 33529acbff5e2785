"""Solving the big-M model with HiGHS, by adding tangents until the linear model's bound meets a true fit."""

import time
from typing import Any

import numpy as np
import pyomo.environ as pyo

from sparsecert_formulations.additions import constraints_on_subsets
from sparsecert_formulations.big_m import derive_ranges, require_bounded, why_unbounded
from sparsecert_formulations.incumbent import first_incumbent
from sparsecert_formulations.relaxation import Relaxation
from sparsecert_formulations.selected import Selected, Status, judge, warn_if_unproved
from sparsecert_formulations.selection import chosen_columns, load, restore, values_of

MAX_ROUNDS = 300


def solve_selection(
    model: pyo.ConcreteModel, *, box: Any = None, tol: float = 1e-7, time_limit: float = np.inf
) -> Selected:
    """Solve a :func:`selection` model, with any linear constraints that were added on ``model.z``.

    ``M`` is derived from the data, and is no more than ``box``. A box is part of the problem: the answer is
    the best with ``|b_j| <= box_j``. After ``time_limit`` seconds, the best model so far comes with its bound.
    The status is "optimal" if their relative gap is within ``tol``, and any other comes with a warning.
    Constraints may also use ``has_size`` and variables of your own. Any other change is a ``ValueError``.
    """
    found = solve_quietly(model, box=box, tol=tol, time_limit=time_limit)
    warn_if_unproved(found)
    return found


def solve_quietly(
    model: pyo.ConcreteModel, *, box: Any = None, tol: float = 1e-7, time_limit: float = np.inf
) -> Selected:
    """:func:`solve_selection` without its warning, for a caller that reads the status."""
    search = _Search(model, _as_box(box, len(model.z)), time.perf_counter() + time_limit)
    try:
        stopped_by = search.run(tol)
    except TimeoutError:
        stopped_by = "time_limit"
    except FloatingPointError:  # Then no earlier bound can be trusted either.
        stopped_by, search.bound = "inaccurate", -np.inf
    search.leave_answer_in_model()
    return judge(search.best, search.bound, stopped_by, tol)


def _as_box(box: Any, d: int) -> np.ndarray | None:
    if box is None:
        return None
    box = np.asarray(box, dtype=float)
    if box.shape not in ((), (1,), (d,)) or not np.all(np.isfinite(box) & (box >= 0)):
        raise ValueError(f"box must be a finite, non-negative number, or one for each of the {d} columns.")
    return np.broadcast_to(box, d)


class _Search:
    """Each round, HiGHS proposes a subset and bounds the rest. The subset is refitted, and then excluded.

    So the proof needs HiGHS's bound only to pass the best objective, and never to meet it to seven digits.
    """

    def __init__(self, model: pyo.ConcreteModel, box: np.ndarray | None, deadline: float) -> None:
        self.model, self.data, self.box, self.deadline = model, model.subsets, box, deadline
        self.constraints = constraints_on_subsets(model)
        if box is None:
            require_bounded(self.data)
        limits = self.data.units.limits(box)
        self.ranges = np.array([-limits, limits])
        self.can_derive_m = box is None or not why_unbounded(self.data.smooth)

        self.full = self.data.minimum(list(model.z), box)
        self.best = first_incumbent(model, self.constraints, box, deadline)
        self.best_values = values_of(model)
        self.tried = [self.best]
        least_price = min(self.data.pen[k] for k in model.has_size)
        self.bound = self.full.value + least_price if self.full.has_converged else -np.inf

    def run(self, tol: float) -> Status:
        """Raise the bound until it is within ``tol``. Returns why it stopped."""
        relaxation = None
        for _ in range(MAX_ROUNDS):
            status = judge(self.best, self.bound, "iteration_limit", tol).status
            if status != "iteration_limit":  # The bound is close enough, or not credible.
                return status
            if relaxation is None or self.best.objective < relaxation.incumbent:
                relaxation = self._relax()
            outcome = relaxation.solve(self.deadline)
            # The optimum is the best of the subsets tried, or among the others, which HiGHS bounds.
            self.bound = max(self.bound, min(outcome.bound, self.best.objective))
            if outcome.has_solution:
                fit = self._refit(outcome.bound)
                relaxation.add_tangents(relaxation.solution())
                relaxation.add_tangents(self.data.units.from_user(fit.coef, fit.intercept))
                relaxation.exclude(fit.support)
            if outcome.ending != "solved":
                return "time_limit" if outcome.ending == "time_limit" else "inaccurate"
        return "iteration_limit"

    def leave_answer_in_model(self) -> None:
        restore(self.best_values)
        load(self.model, self.best, self.data.units.coef(np.abs(self.ranges).max(axis=0)))

    def _relax(self) -> Relaxation:
        """The linear model for a new incumbent, with its smaller M, and all that earlier rounds have learnt."""
        if self.can_derive_m:
            ranges = derive_ranges(self.data, self.best.objective, self.deadline)
            self.ranges = np.clip(ranges, *self.ranges)
        relaxation = Relaxation(self.model, self.constraints, self.full.point, self.best.objective, self.ranges)
        for fit in reversed(self.tried):
            relaxation.add_tangents(self.data.units.from_user(fit.coef, fit.intercept))
        # "Nothing is left" proves the incumbent best only if HiGHS can find the incumbent itself.
        self._check(relaxation.solve_for(self.best.support, self.deadline).bound, self.best)
        for fit in self.tried:
            relaxation.exclude(fit.support)
        return relaxation

    def _refit(self, bound: float) -> Selected:
        """Fit the subset that HiGHS proposes with this bound, and keep it if it is the best."""
        fit = self.data.fit(chosen_columns(self.model), self.box)
        self.tried.append(fit)
        if fit.objective < self.best.objective:
            self.best, self.best_values = fit, values_of(self.model)
        self._check(bound, fit)
        return fit

    def _check(self, bound: float, fit: Selected) -> None:
        if fit.status == "iteration_limit" or bound > fit.objective:
            raise FloatingPointError("A fit has not converged, or is below what should bound it.")
