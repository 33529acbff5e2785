"""Standard units for a selection problem, in which no column's origin or scale costs any digits."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import logsumexp

from sparsecert_formulations.smooth import Smooth

if TYPE_CHECKING:
    from sparsecert_formulations.subsets import Subsets


@dataclass(frozen=True)
class Units:
    """The way between the user's coefficients and a standard point: the intercept, if any, then the columns."""

    n_intercepts: int
    centre: np.ndarray  # Of each column.
    coef_unit: np.ndarray  # The user's coefficient for a standard one of 1.
    level: float  # The user's predictor at the centre, for a standard intercept of 0.
    eta_unit: float  # The user's predictor for a standard one of 1.

    def to_user(self, point: np.ndarray) -> tuple[np.ndarray, float]:
        coef = self.coef(point)
        at_centre = self.level + self.eta_unit * point[: self.n_intercepts].sum()
        return coef, float(at_centre - self.centre @ coef)

    def from_user(self, coef: np.ndarray, intercept: float) -> np.ndarray:
        at_centre = float(intercept + self.centre @ coef - self.level) / self.eta_unit
        return np.concatenate([np.full(self.n_intercepts, at_centre), coef / self.coef_unit])

    def coef(self, point: np.ndarray) -> np.ndarray:
        return point[self.n_intercepts :] * self.coef_unit

    def entries(self, columns: Any) -> np.ndarray:
        """The mask of the intercept and these columns in a standard point."""
        is_listed = np.isin(np.arange(self.centre.size), columns)
        return np.concatenate([np.ones(self.n_intercepts, dtype=bool), is_listed])

    def limits(self, box: np.ndarray | None) -> np.ndarray:
        """The limits that a box puts on a standard point."""
        on_columns = (np.inf if box is None else box) / self.coef_unit
        return np.concatenate([np.full(self.n_intercepts, np.inf), on_columns])


def standardize(data: "Subsets") -> tuple[Smooth, Units]:
    """The same loss and ridge on the rows that have weight, with centred and scaled columns.

    Centres and scales are medians, because one huge entry would swamp a mean and erase the other rows.
    """
    rows = data.sample_weight > 0
    X, y = data.X[rows].astype(np.longdouble), data.y[rows]
    weight, offset = data.sample_weight[rows].astype(float), data.offset[rows].astype(float)
    n_intercepts = int(data.fit_intercept)
    centre = n_intercepts * np.median(data.X[rows], axis=0).astype(np.longdouble)
    scale = np.array([_typical_size(column) for column in (X - centre).T])

    level, eta_unit = 0.0, 1.0
    if data.family == "gaussian":
        level = n_intercepts * float(np.median(y - offset))
        y = (y.astype(np.longdouble) - level - offset).astype(float)
        eta_unit = _typical_size(y)
        y, weight, offset = y / eta_unit, weight * eta_unit**2, np.zeros(y.size)
    elif data.family == "poisson" and n_intercepts and y.any():
        level = float(np.log(weight @ y) - logsumexp(offset, b=weight))
        offset = offset + level

    units = Units(n_intercepts, centre, eta_unit / scale, level, eta_unit)
    A = np.column_stack([np.ones((y.size, n_intercepts)), (X - centre) / scale])
    root_ridge = np.sqrt(data.ridge) * data.penalty_factor * units.coef_unit
    return Smooth(A, y, weight, offset, np.append(np.zeros(n_intercepts), root_ridge), data.family), units


def _typical_size(values: np.ndarray) -> float:
    """A power of two, so that dividing by it is exact, near the lower median of the non-zero magnitudes."""
    sizes = np.abs(values[values != 0]).astype(float)
    return float(2 ** np.round(np.log2(np.quantile(sizes, 0.5, method="lower")))) if sizes.size else 1.0
