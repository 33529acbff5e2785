"""The one place that says "optimal".

A solver hands in a point in the user's units, why it stopped and, unless the problem is convex, a lower bound.
The judge scores that very point on the user's data, and believes nothing else.
"""

from collections.abc import Iterable
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sparsecert.model.certificate import Certifier
from sparsecert.model.diagnosis import diagnose
from sparsecert.model.points import Points
from sparsecert.model.problem import Problem
from sparsecert.model.separation import chases_infimum
from sparsecert.model.solution import Certificate, Path, Solution

BOUND_ROUNDING = 1e-7  # How far a true bound may lie above the objective, on the scale of the gap.


class Stop(StrEnum):
    """Why a solver stopped. Each value is the status of a point that is not proved."""

    SETTLED = "inaccurate"
    ITERATIONS = "iteration_limit"
    TIME = "time_limit"
    WORK = "work_limit"
    GREEDY = "heuristic"


_UNEXPLAINED = (Stop.SETTLED, Stop.ITERATIONS)  # Statuses for which the data may be to blame.


class Limits(NamedTuple):
    """What a user allows a solver. None leaves a limit to the solver."""

    max_iter: int | None = None
    time_limit: float | None = None
    progress: bool = False


class Answer(NamedTuple):
    """What a solver hands in."""

    coef: np.ndarray
    intercept: float
    stop: Stop = Stop.SETTLED
    n_iter: int = 0
    lower_bound: float | None = None  # None has the judge derive one by duality.
    suspects: tuple[int, ...] = ()  # Columns of a model that rounding left undecided.


class Evidence(NamedTuple):
    """What is proved about each of k points."""

    objectives: np.ndarray
    lower_bounds: np.ndarray
    gaps: np.ndarray
    feasible: np.ndarray
    pulls: np.ndarray  # (k, d): of the dual points, if the judge made any.


class Stretch(NamedTuple):
    """Consecutive points of a path, which the judge has examined. The first ``n_accepted`` are handed in."""

    n_accepted: int
    points: Points
    evidence: Evidence
    stops: list[Stop]
    n_iters: np.ndarray


class Judge:
    """Certifies points of one problem, with its penalty at any strength."""

    def __init__(self, problem: Problem, tol: float = 1e-6) -> None:
        self.problem, self.tol = problem, tol

    @cached_property
    def certifier(self) -> Certifier:
        return Certifier(self.problem)

    def examine(self, points: Points, strengths: np.ndarray, lower: np.ndarray | None = None) -> Evidence:
        """Score ``points``, and bound the optimum by ``lower`` or else by duality."""
        data, pulls, is_by_duality = self.problem.data, np.empty((strengths.size, 0)), lower is None
        eta = data.predictors(points)
        penalties = self.problem.penalties(points, strengths)
        objectives = data.loss(eta) + penalties
        objectives[np.isnan(objectives)] = np.inf
        if lower is None:
            lower, pulls, swamped = self.certifier.bounds(points, eta, strengths)
            if swamped.size and np.any(data.gap(objectives, lower) > self.tol):
                lower = np.fmax(lower, self.certifier.bounds_without(swamped, points, eta, strengths))
        lower = np.where(np.isnan(lower), -np.inf, lower)
        is_false = lower > objectives + BOUND_ROUNDING * np.maximum(np.abs(objectives), data.gap_floor)
        if is_false.any():
            k = int(np.argmax(is_false))
            cause = self._cause_of_false_bound(points.at(k, self.problem.n_columns)[0], is_by_duality)
            raise RuntimeError(
                f"The lower bound {lower[k]:.10g} is above the objective {objectives[k]:.10g} of a feasible "
                f"point, so nothing is proved. {cause}"
            )
        lower = np.minimum(lower, objectives)
        return Evidence(objectives, lower, data.gap(objectives, lower), penalties < np.inf, pulls)

    def certify(self, answer: Answer) -> Certificate:
        """What is proved about one point."""
        lower = None if answer.lower_bound is None else np.array([answer.lower_bound])
        found = self.examine(Points.of(answer.coef, answer.intercept), np.ones(1), lower)
        return Certificate(
            float(found.objectives[0]),
            float(found.lower_bounds[0]),
            float(found.gaps[0]),
            bool(found.feasible[0]),
        )

    def rule(self, answer: Answer) -> Solution:
        """The answer with its certificate and status."""
        coef, intercept, proof = answer.coef, float(answer.intercept), self.certify(answer)
        is_separated = proof.feasible and chases_infimum(self.problem, coef, intercept)
        status = self._status(proof.gap, proof.feasible, is_separated, answer.stop)
        remark = diagnose(self.problem, coef, answer.suspects) if status in _UNEXPLAINED else ""
        return Solution(
            coef, intercept, proof.objective, proof.lower_bound, proof.gap, status, answer.n_iter, remark
        )

    def rule_path(self, grid: np.ndarray, stretches: Iterable[Stretch]) -> Path:
        """The path that ``stretches`` make up, for a penalty under which all points separate or none does."""
        path = Path.empty(grid, self.problem.n_columns)
        feasible: list[bool] = []
        stops: list[Stop] = []
        for count, points, evidence, stretch_stops, n_iters in stretches:
            rows = slice(len(stops), len(stops) + count)
            path.coefs[rows, points.columns] = points.coefs[:count]
            path.intercepts[rows] = points.intercepts[:count]
            path.objectives[rows] = evidence.objectives[:count]
            path.lower_bounds[rows] = evidence.lower_bounds[:count]
            path.gaps[rows] = evidence.gaps[:count]
            path.n_iters[rows] = n_iters[:count]
            feasible += evidence.feasible[:count].tolist()
            stops += stretch_stops[:count]
        is_separated = chases_infimum(self.problem, path.coefs[-1], path.intercepts[-1])
        for k, gap in enumerate(path.gaps.tolist()):
            path.statuses[k] = self._status(gap, feasible[k], is_separated, stops[k])
        worst = int(np.argmax(path.gaps))  # The one that a warning describes.
        if path.statuses[worst] in _UNEXPLAINED:
            path.remarks[worst] = diagnose(self.problem, path.coefs[worst])
        return path

    def _status(self, gap: float, is_feasible: bool, is_separated: bool, stop: Stop) -> str:
        if not is_feasible:
            return "infeasible"
        if is_separated:
            return "separated"
        return "optimal" if gap <= self.tol and stop != Stop.GREEDY else stop.value

    def _cause_of_false_bound(self, coef: np.ndarray, is_by_duality: bool) -> str:
        penalty, family, causes = self.problem.penalty, self.problem.family, []
        if is_by_duality and not penalty.has_kernel:
            causes.append(f"{type(penalty).__name__}'s dual_norm or conjugate does not match its value")
        if not family.is_built_in:
            causes.append(f"{type(family).__name__}'s conjugate does not match its loss")
        if causes:
            return f"Most likely {', or '.join(causes)}."
        return diagnose(self.problem, coef) or "This is a fault in sparsecert; please report it."
