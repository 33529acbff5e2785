"""Points in the user's units."""

from typing import NamedTuple, Self

import numpy as np


class Points(NamedTuple):
    """k points whose coefficients are zero outside ``columns``."""

    columns: np.ndarray  # (m,)
    coefs: np.ndarray  # (k, m)
    intercepts: np.ndarray  # (k,)

    @classmethod
    def of(cls, coef: np.ndarray, intercept: float) -> Self:
        """One point, with a coefficient for every column."""
        return cls(np.arange(coef.size), coef[None], np.array([intercept], dtype=float))

    def trimmed(self) -> "Points":
        """The same points, without the columns that are zero in all of them."""
        used = self.coefs.any(axis=0)
        return Points(self.columns[used], self.coefs[:, used], self.intercepts)

    def at(self, k: int, d: int) -> tuple[np.ndarray, float]:
        """Point k, with a coefficient for each of ``d`` columns."""
        coef = np.zeros(d)
        coef[self.columns] = self.coefs[k]
        return coef, float(self.intercepts[k])
