"""Penalties. Each sees the penalized coefficients only, already multiplied by their penalty factors."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np


class Penalty(ABC):
    """A convex penalty. Subclass it in plain NumPy to add your own.

    Write ``value`` and ``prox``; for certificates, ``dual_norm`` if it is a norm and ``conjugate``
    otherwise; and for the reference solvers, ``expression``. Each takes one vector.
    """

    @abstractmethod
    def value(self, coef: np.ndarray) -> Any:
        """The penalty, or ``inf`` outside its domain."""

    def prox(self, point: np.ndarray, step: float) -> np.ndarray:
        """The minimizer of ``||b - point||² / 2 + step * value(b)``."""
        raise NotImplementedError(f"{type(self).__name__} needs a prox(point, step) method.")

    def dual_norm(self, pull: np.ndarray) -> Any:
        """The least ``s`` such that the conjugate is finite at ``pull / s``: for a norm, its dual norm."""
        return 0.0

    def conjugate(self, pull: np.ndarray) -> Any:
        """``sup over b of pull'b - value(b)``, where ``dual_norm(pull) <= 1``. For a norm it is zero."""
        if type(self).dual_norm is Penalty.dual_norm:
            raise NotImplementedError(f"{type(self).__name__} needs a dual_norm or a conjugate method.")
        return 0.0

    def expression(self, coef: Any) -> Any:
        """The penalty as a CVXPY expression, or as a pair (expression, constraints)."""
        raise NotImplementedError(f"{type(self).__name__} needs an expression(coef) method for CVXPY.")

    def total(self, scaled: np.ndarray, penalized: np.ndarray, useful: np.ndarray) -> float:
        """The penalty of all of a problem's coefficients, given masks of its penalized and useful columns."""
        return self.value(scaled[penalized])

    def check(self, n_penalized: int, n_columns: int) -> None:  # noqa: B027
        """Raise ``ValueError`` if the penalty does not fit a problem of this size."""

    def scaled(self, strength: float) -> "Penalty":
        """This penalty at another point of a path: a norm's multiple, or a ball with its radius multiplied."""
        raise NotImplementedError(f"{type(self).__name__} needs a scaled(strength) method for paths.")

    @property
    def vanishes(self) -> bool:
        """Whether the penalty is zero everywhere, which leaves every column unpenalized."""
        return False

    def __repr__(self) -> str:
        with np.printoptions(threshold=6, edgeitems=2, precision=4):
            fields = ", ".join(f"{name}={value}" for name, value in vars(self).items())
        return f"{type(self).__name__}({fields})"
