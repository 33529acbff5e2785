"""The smooth part of a selection problem, the loss and the ridge, and Newton's method for it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import lstsq
from scipy.optimize import lsq_linear

from sparsecert_formulations.losses import ROW_LOSSES, RowLosses

MAX_STEPS = 500
MAX_HALVINGS = 100
DEPENDENT = 1e-13  # Unit columns whose singular value is smaller differ by rounding alone.
NO_PROGRESS = 1e-14  # A relative fall of the value that counts as none.
NO_PROMISE = 1e-10  # The same, for the fall that Newton's model predicts.
FLAT = 1e-6  # A row of less curvature is far out on a tail of its loss.
FADING_MOVE = 0.1  # On an exponential tail, Newton's step moves a predictor by 1 for ever.
LEAST_CURVATURE = 1e-10  # As a share of the slope, so that a badly missed row still pulls.


class Minimum(NamedTuple):
    """Where Newton's method stopped."""

    point: np.ndarray
    value: float
    has_converged: bool


@dataclass(frozen=True)
class Smooth:
    """``weight @ loss(y, offset + A b) + ||root_ridge * b||² / 2``.

    ``A`` is in extended precision, since the terms of nearly equal columns cancel in ``A b``.
    """

    A: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    offset: np.ndarray
    root_ridge: np.ndarray
    family: str

    def on_columns(self, columns: np.ndarray) -> "Smooth":
        return replace(self, A=self.A[:, columns], root_ridge=self.root_ridge[columns])

    def on_rows(self, rows: np.ndarray) -> "Smooth":
        return replace(self, A=self.A[rows], y=self.y[rows], weight=self.weight[rows], offset=self.offset[rows])

    def predictor(self, b: np.ndarray) -> np.ndarray:
        return (self.offset + self.A @ b).astype(float)

    def row_losses(self, eta: np.ndarray) -> RowLosses:
        return ROW_LOSSES[self.family](self.y, eta)

    def value(self, b: np.ndarray) -> float:
        loss = self.weight @ self.row_losses(self.predictor(b)).loss
        return float(loss + np.sum((self.root_ridge * b) ** 2) / 2)

    def quadratic_model(self, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """``J`` and ``r`` such that ``||J step - r||² / 2`` is the value at ``b + step``, less a constant."""
        _, slope, curvature = self.row_losses(self.predictor(b))
        root = np.sqrt(np.maximum(curvature, LEAST_CURVATURE * np.abs(slope)))
        residual = -np.divide(slope, root, out=np.zeros_like(root), where=root > 0)
        root_weight = np.sqrt(self.weight)
        J = np.vstack([(root_weight * root)[:, None] * self.A.astype(float), np.diag(self.root_ridge)])
        return J, np.concatenate([root_weight * residual, -self.root_ridge * b])


def minimize(smooth: Smooth, start: np.ndarray, box: np.ndarray | None = None) -> Minimum:
    """Minimize subject to ``|b| <= box``. On separated data this approaches the infimum."""
    point, value = start, smooth.value(start)
    is_quadratic = smooth.family == "gaussian"
    # The other losses can fall towards zero for ever, so a fall must also matter beside a row's weight.
    floor = 0.0 if is_quadratic else float(np.median(smooth.weight))
    for _ in range(MAX_STEPS):
        scale, before = value + floor, value
        step, promise = _newton_step(smooth, point, box)
        length, value = _backtrack(smooth, point, step, value)
        point = point + length * step
        has_progressed = before - value > NO_PROGRESS * scale
        if has_progressed:
            continue
        is_settled = is_quadratic or promise <= NO_PROMISE * scale
        if not is_settled and length > 0:
            continue  # A row with a huge entry is in the way, and the model will see it once it is near.

        # A row with a huge entry can rule the curvature long after its loss has faded. Look past such rows.
        is_flat = smooth.row_losses(smooth.predictor(point)).curvature < FLAT
        is_fading = is_flat & (np.abs(smooth.A @ step) > FADING_MOVE)
        if not is_fading.any():
            return Minimum(point, value, is_settled)
        leap, promise = _newton_step(smooth.on_rows(~is_fading), point, box)
        if promise <= NO_PROMISE * scale:
            return Minimum(point, value, True)
        leap_length, after = _backtrack(smooth, point, leap, value)
        if value - after > NO_PROGRESS * scale:
            point, value = point + leap_length * leap, after
        else:  # Those rows bar the leap, so let them settle, although rounding hides the gain.
            point = point + (1 - length) * step
            value = smooth.value(point)
    return Minimum(point, value, False)


def least_squares(J: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Solve by an SVD of unit columns: normal equations would lose twice the digits."""
    norms = _norms(J)
    return lstsq(J / norms, target, cond=DEPENDENT, check_finite=False)[0] / norms


def _newton_step(smooth: Smooth, point: np.ndarray, box: np.ndarray | None) -> tuple[np.ndarray, float]:
    """The step to the minimum of the quadratic model, and the fall that it promises beyond rounding."""
    J, residual = smooth.quadratic_model(point)
    step = least_squares(J, residual)
    if box is not None and np.any(np.abs(point + step) > box):
        # The solver's tolerance is absolute, so its columns and its target get unit length.
        length = np.linalg.norm(residual)
        unit = length / _norms(J)
        room = (-box - point) / unit, (box - point) / unit
        bounded = lsq_linear(
            J * unit / length, residual / length, room, "bvls", NO_PROGRESS, max_iter=MAX_STEPS
        )
        step = unit * bounded.x
    move = J @ step
    blur = np.abs(J) @ np.spacing(np.abs(point))  # Huge coefficients cannot be placed more finely.
    return step, float(move @ (residual - move / 2) - blur @ blur)


def _backtrack(smooth: Smooth, point: np.ndarray, step: np.ndarray, value: float) -> tuple[float, float]:
    """The longest of the lengths 1, 1/2, 1/4, ... that does not raise the value, and the value there."""
    for halvings in range(MAX_HALVINGS):
        length = 0.5**halvings
        if (after := smooth.value(point + length * step)) <= value:
            return length, after
    return 0.0, value


def _norms(J: np.ndarray) -> np.ndarray:
    norms = np.linalg.norm(J, axis=0)
    return np.where(norms > 0, norms, 1.0)
