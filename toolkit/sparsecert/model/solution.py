"""Answers, and what is proved about them."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

STATUSES = {
    "optimal": "the gap is proved to be within the tolerance",
    "iteration_limit": "the solver reached max_iter",
    "time_limit": "the search reached time_limit",
    "work_limit": "the search used its default amount of work; set time_limit to search for longer",
    "heuristic": "greedy search may miss the best model",
    "inaccurate": "the solver stopped at a point that could not be proved optimal",
    "infeasible": "the point breaks a constraint",
    "separated": "columns without a penalty or ridge separate the data, so no finite optimum (MLE) exists",
}


class HeuristicWarning(UserWarning):
    """A greedy method was asked for, so the answer is not proved optimal."""


@dataclass(frozen=True)
class Certificate:
    """The optimum lies between ``lower_bound`` and ``objective``; ``gap`` is their relative distance.

    An infeasible point has an infinite objective and gap, and still a valid lower bound.
    """

    objective: float
    lower_bound: float
    gap: float
    feasible: bool


@dataclass(frozen=True, eq=False)
class Solution:
    """A point and its certificate. ``status`` is "optimal" only if ``gap`` was proved within tolerance.

    ``remark`` names the columns that kept it from being proved, if any did.
    """

    coef: np.ndarray
    intercept: float
    objective: float
    lower_bound: float
    gap: float
    status: str
    n_iter: int = 0
    remark: str = ""

    def __repr__(self) -> str:
        return (
            f"Solution({self.status}: objective {self.objective:.10g}, lower bound {self.lower_bound:.10g}, "
            f"gap {self.gap:.1e}, {np.count_nonzero(self.coef)} of {np.size(self.coef)} non-zero)"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Path:
    """Certified solutions along a ``grid`` of values of one ``parameter``. ``path[k]`` is a ``Solution``.

    ``coefs`` has one row for each point, and the other arrays one entry.
    """

    grid: np.ndarray
    coefs: np.ndarray
    intercepts: np.ndarray
    objectives: np.ndarray
    lower_bounds: np.ndarray
    gaps: np.ndarray
    statuses: np.ndarray
    n_iters: np.ndarray
    parameter: str = "strength"
    feature_names: np.ndarray | None = None
    column_sd: np.ndarray | None = None
    remarks: np.ndarray = field(default_factory=lambda: np.empty(0))

    def __post_init__(self) -> None:
        if not self.remarks.size:
            object.__setattr__(self, "remarks", np.full(len(self.grid), "", dtype=object))

    @classmethod
    def empty(cls, grid: np.ndarray, d: int) -> Self:
        """A path to be filled in."""
        k = grid.size
        unproved = np.full(k, np.inf), np.full(k, -np.inf), np.full(k, np.inf)
        statuses = np.full(k, "", dtype=object)
        return cls(grid, np.zeros((k, d)), np.zeros(k), *unproved, statuses, np.zeros(k, dtype=int))

    @property
    def alphas(self) -> np.ndarray:
        """The grid, under scikit-learn's name."""
        return self.grid

    def take(self, points: np.ndarray) -> Self:
        """The path at some of its points, in the order given."""
        return replace(self, grid=self.grid[points], **{name: getattr(self, name)[points] for name in _COLUMNS})

    def join(self, further: Self) -> Self:
        """This path followed by another."""
        names = "grid", *_COLUMNS
        joined: dict = {name: np.concatenate([getattr(self, name), getattr(further, name)]) for name in names}
        return replace(self, **joined)

    def unproved(self) -> list[Solution]:
        """The solutions whose status is not "optimal"."""
        return [self[k] for k in np.flatnonzero(self.statuses != "optimal").tolist()]

    def __len__(self) -> int:
        return self.grid.size

    def __getitem__(self, k: int) -> Solution:
        return Solution(**{single: getattr(self, name)[k] for name, single in _COLUMNS.items()})

    def __setitem__(self, k: int, solution: Solution) -> None:
        for name, single in _COLUMNS.items():
            getattr(self, name)[k] = getattr(solution, single)

    def __repr__(self) -> str:
        return (
            f"Path({len(self)} points, {self.parameter} from {self.grid[0]:.4g} to {self.grid[-1]:.4g}, "
            f"{np.count_nonzero(self.statuses == 'optimal')} optimal, largest gap {self.gaps.max():.1e})"
        )


_COLUMNS = {
    "coefs": "coef",
    "intercepts": "intercept",
    "objectives": "objective",
    "lower_bounds": "lower_bound",
    "gaps": "gap",
    "statuses": "status",
    "n_iters": "n_iter",
    "remarks": "remark",
}
