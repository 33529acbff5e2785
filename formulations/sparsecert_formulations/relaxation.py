"""The big-M model as HiGHS gets it: tangents for the curves, in variables that are all of size about one.

HiGHS's tolerances are absolute, so in the user's units its bounds can be false. Here the coefficients are
``centre + basis @ step``: the centre is the fit with every column, and the basis makes the loss round.
A row's ``excess`` is its loss above the tangent at the centre, so no large numbers cancel.
"""

from typing import Any

import numpy as np
import pyomo.environ as pyo
from scipy.linalg import solve_triangular

from sparsecert_formulations.highs import Outcome, solve_linear
from sparsecert_formulations.selection import subset_model
from sparsecert_formulations.smooth import FLAT

ROOM = 10.0  # The objective's unit puts the incumbent about this far above the simplest bound.
LEAST_ROOM = 1e-4  # As a share of the incumbent's objective.
DOUBT = 1e-4  # Taken off each of HiGHS's bounds: a thousand times its tolerances.
LEAK = 1e-5  # As a share of M. It keeps true models strictly inside, although rows are nearly parallel.
WIDEST_RANGE = 1e3  # The scale of an entry that has no M, in multiples of its size at the centre.
SLOPES = 1e-6, 1e3  # Flatter and steeper tangents are left out, which can only lower the bound.
LEAST_GAIN = 1e-3  # A tangent is added if it lifts its row by this share of the room for one row.
FIRST_MOVE = 0.9  # Where the first tangents touch, in typical moves of a row. More of them only slow HiGHS.


class Relaxation:
    """A mixed-integer linear model below the objective of each subset that could beat ``incumbent``.

    ``ranges`` holds the two ends of each entry of a standard point, in such a subset.
    """

    def __init__(
        self,
        model: pyo.ConcreteModel,
        constraints: list[Any],
        centre: np.ndarray,
        incumbent: float,
        ranges: np.ndarray,
    ) -> None:
        data = self.data = model.subsets
        self.z, self.incumbent = model.z, incumbent
        self.centre = centre
        self.eta = data.smooth.predictor(self.centre)
        self.at_centre = data.smooth.row_losses(self.eta)
        self.origin = data.smooth.value(self.centre) + min(data.pen[k] for k in model.has_size)
        self.unit = max(incumbent - self.origin, LEAST_ROOM * abs(incumbent)) / ROOM

        big_m = np.abs(ranges).max(axis=0)
        is_known = (big_m > 0) & np.isfinite(big_m)
        self.basis = self._round_basis(np.where(is_known, big_m, WIDEST_RANGE * (1 + np.abs(centre))))
        rows = (data.smooth.A @ self.basis).astype(float)
        self.reach = np.linalg.norm(rows, axis=1)  # How far a unit step can move each row's predictor.
        self.directions = rows / np.where(self.reach > 0, self.reach, 1.0)[:, None]
        self.m = self._state(model, constraints, ranges)

        self.tangents = [(np.zeros(self.eta.size), np.zeros(self.eta.size))]  # Heights and slopes, by row.
        typical_move = np.sqrt(2 * ROOM / self.centre.size)
        for sign in -1, 1:
            self._add_loss_tangents(np.full(self.eta.size, sign * FIRST_MOVE * typical_move))
        self._add_ridge_tangents(self.centre)

    def _round_basis(self, big_m: np.ndarray) -> np.ndarray:
        """Directions along which a unit step costs half a unit of the objective, or crosses a range."""
        J, _ = self.data.smooth.on_rows(self.at_centre.curvature > FLAT).quadratic_model(self.centre)
        R = np.linalg.qr(np.vstack([J / np.sqrt(self.unit), np.diag(1 / big_m)]), mode="r")
        return solve_triangular(R, np.eye(self.centre.size))

    def _state(self, model: pyo.ConcreteModel, constraints: list[Any], ranges: np.ndarray) -> pyo.ConcreteModel:
        data, smooth, z = self.data, self.data.smooth, model.z
        rows, entries = range(self.eta.size), range(self.centre.size)

        m = subset_model(model, constraints)
        m.step, m.move = pyo.Var(entries), pyo.Var(rows)
        m.excess, m.ridge = pyo.Var(rows, bounds=(0, None)), pyo.Var(z.index_set(), bounds=(0, None))
        m.point = pyo.Expression(entries, rule=lambda m, k: self.centre[k] + _dot(self.basis[k], m.step))
        m.predictor = pyo.Constraint(rows, rule=lambda m, i: m.move[i] == _dot(self.directions[i], m.step))
        m.big_m, m.cuts, m.excluded = pyo.ConstraintList(), pyo.ConstraintList(), pyo.ConstraintList()
        for j in z:
            k = data.units.n_intercepts + j
            low, high = ranges[:, k]
            if np.isfinite(high - low):
                size = max(-low, high, np.linalg.norm(self.basis[k]))
                m.big_m.add(m.point[k] / size <= high / size * z[j] + LEAK)
                m.big_m.add(m.point[k] / size >= low / size * z[j] - LEAK)

        gradient = (smooth.weight * self.at_centre.slope * self.reach) @ self.directions
        constant = smooth.weight @ self.at_centre.loss - self.origin
        m.objective = pyo.Objective(
            expr=_dot(gradient / self.unit, m.step)
            + sum(m.excess.values())
            + sum(m.ridge.values())
            + sum((constant + data.pen[k]) / self.unit * model.has_size[k] for k in model.has_size)
        )
        return m

    def solve(self, deadline: float) -> Outcome:
        """Find the best subset that is not excluded. The bound is in the user's units, and allows for doubt."""
        cutoff = (self.incumbent - self.origin) / self.unit + 2 * DOUBT
        outcome = solve_linear(self.m, deadline, cutoff)
        return outcome._replace(bound=self.origin + self.unit * (outcome.bound - DOUBT))

    def solve_for(self, support: tuple[int, ...], deadline: float) -> Outcome:
        """The same, for one subset alone."""
        self.m.only = pyo.Constraint(expr=self._distance(support) <= 0)
        outcome = self.solve(deadline)
        self.m.del_component("only")
        return outcome

    def solution(self) -> np.ndarray:
        """The standard point of the last solve."""
        return self.centre + self.basis @ [step.value or 0.0 for step in self.m.step.values()]

    def exclude(self, support: tuple[int, ...]) -> None:
        self.m.excluded.add(self._distance(support) >= 1)

    def _distance(self, support: tuple[int, ...]) -> Any:
        return sum(1 - z if j in support else z for j, z in self.z.items())

    def add_tangents(self, point: np.ndarray) -> None:
        change = self.data.smooth.predictor(point) - self.eta
        self._add_loss_tangents(np.divide(change, self.reach, out=np.zeros_like(change), where=self.reach > 0))
        self._add_ridge_tangents(point)

    def _add_loss_tangents(self, move: np.ndarray) -> None:
        smooth, centre, m = self.data.smooth, self.at_centre, self.m
        weight, change = smooth.weight / self.unit, self.reach * move
        there = smooth.row_losses(self.eta + change)
        excess = weight * (there.loss - centre.loss - centre.slope * change)
        slope = weight * (there.slope - centre.slope) * self.reach
        height = excess - slope * move

        known = np.max([old_height + old_slope * move for old_height, old_slope in self.tangents], axis=0)
        is_added = (excess - known > LEAST_GAIN * ROOM / move.size) & _is_moderate(slope)
        self.tangents.append((np.where(is_added, height, 0.0), np.where(is_added, slope, 0.0)))
        for i in np.flatnonzero(is_added).tolist():
            m.cuts.add(m.excess[i] >= float(height[i]) + float(slope[i]) * m.move[i])

    def _add_ridge_tangents(self, point: np.ndarray) -> None:
        """Tangents of the perspective ``b² / (2 z)``, which is the ridge at z = 1 and steeper below."""
        m = self.m
        slope = self.data.smooth.root_ridge**2 * point / self.unit
        is_added = _is_moderate(slope * np.linalg.norm(self.basis, axis=1))
        for j, z in self.z.items():
            k = self.data.units.n_intercepts + j
            if is_added[k]:
                m.cuts.add(m.ridge[j] >= slope[k] * (m.point[k] - point[k] / 2 * z))


def _is_moderate(slope: np.ndarray) -> np.ndarray:
    flattest, steepest = SLOPES
    return (flattest < np.abs(slope)) & (np.abs(slope) < steepest)


def _dot(numbers: np.ndarray, variables: Any) -> Any:
    return sum(number * variables[k] for k, number in enumerate(numbers.tolist()))
