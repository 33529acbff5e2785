"""The data of a selection problem, and the best fit of one subset."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from sparsecert_formulations.arguments import as_arrays
from sparsecert_formulations.selected import Selected
from sparsecert_formulations.smooth import Minimum, minimize
from sparsecert_formulations.units import standardize

MAX_ENTRIES = 20_000_000


@dataclass
class Subsets:
    """Minimize ``loss + pen[k] + ridge / 2 * ||penalty_factor * b||²`` over subsets that hold ``include``.

    A column whose penalty factor is zero is always in, and k does not count it.
    """

    X: Any
    y: Any
    pen: Any
    family: str = "binomial"
    ridge: float = 0.0
    fit_intercept: bool = True
    sample_weight: Any = None
    offset: Any = None
    penalty_factor: Any = None
    include: Any = ()

    def __post_init__(self) -> None:
        n, d = np.shape(self.X)
        if n * d > MAX_ENTRIES:
            raise ValueError(
                f"A dense reference on {n:,} × {d:,} data is past the limit of {MAX_ENTRIES:,} entries. "
                "Use sparsecert's branch and bound."
            )
        self.X, self.y = as_arrays(self.X.toarray() if sparse.issparse(self.X) else self.X, self.y, self.family)
        self.pen = np.asarray(self.pen, dtype=float)
        self.sample_weight = np.ones(n) if self.sample_weight is None else np.asarray(self.sample_weight)
        self.offset = np.zeros(n) if self.offset is None else np.asarray(self.offset)
        self.penalty_factor = np.ones(d) if self.penalty_factor is None else np.asarray(self.penalty_factor)
        self.counted = np.flatnonzero(self.penalty_factor).tolist()
        self.forced = sorted({*map(int, self.include), *np.flatnonzero(self.penalty_factor == 0).tolist()})
        for name in "X", "y", "sample_weight", "offset", "penalty_factor":
            if not np.isfinite(getattr(self, name)).all():
                raise ValueError(f"{name} holds NaN or infinity.")
        if self.sample_weight.min() < 0 or not self.sample_weight.any():
            raise ValueError("sample_weight must be non-negative, and positive for some row.")
        prices = self.pen[: len(self.counted) + 1]
        if prices.size <= len(self.counted) or not np.all(prices > -np.inf):
            raise ValueError(f"pen needs a number, or inf, for each size from 0 to {len(self.counted)}.")
        self.smooth, self.units = standardize(self)

    def fit(self, support: Any, box: np.ndarray | None = None) -> Selected:
        """Fit one subset by Newton's method, subject to ``|b| <= box``. It proves nothing about the others.

        On separated data this approaches the infimum. The status is "iteration_limit" if it did not converge.
        """
        support = tuple(sorted(map(int, support)))
        minimum = self.minimum(support, box)
        price = self.pen[np.count_nonzero(self.penalty_factor[list(support)])]
        fit = Selected(support, *self.units.to_user(minimum.point), float(minimum.value + price))
        return fit if minimum.has_converged else fit._replace(status="iteration_limit")

    def minimum(self, support: Any, box: np.ndarray | None = None) -> Minimum:
        """The least loss and ridge of one subset, at a point in standard units."""
        limits = self.units.limits(box)
        is_free = self.units.entries(support) & (limits > 0)
        point = np.zeros(is_free.size)
        minimum = minimize(self.smooth.on_columns(is_free), point[is_free], limits[is_free])
        point[is_free] = minimum.point
        return minimum._replace(point=np.clip(point, -limits, limits))
