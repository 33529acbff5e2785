"""What a penalty must say about itself. Solvers ask it, and never test its type."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from sparsecert.model.inheritance import disinherit


class DualCost(NamedTuple):
    """A penalty's part in the bounds of k dual points."""

    shrink: np.ndarray  # What each dual point must be multiplied by, for the conjugate to be finite.
    cost: np.ndarray  # The conjugate there.
    at_zero: np.ndarray  # The conjugate at zero: minus the penalty's least value.


class Formulation(NamedTuple):
    """A model in ``sparsecert_formulations``, and its arguments besides the data."""

    name: str
    size: Any  # The weights or the radius.
    options: dict[str, Any]


class AnyPenalty(ABC):
    """What a ``Problem`` needs of its penalty, convex or not. Coefficients come times their factors."""

    larger_is_sparser: ClassVar[bool] = True  # Of the strength along a path.

    @abstractmethod
    def value(self, coef: np.ndarray) -> Any:
        """The penalty, or ``inf`` outside its domain."""

    def total(self, scaled: np.ndarray, penalized: np.ndarray, useful: np.ndarray) -> float:
        """The penalty of all of a problem's coefficients, given masks of its penalized and useful columns."""
        return self.value(scaled[penalized])

    def totals(
        self, scaled: np.ndarray, penalized: np.ndarray, useful: np.ndarray, strengths: np.ndarray
    ) -> np.ndarray:
        """``total`` for each row of ``scaled``, at its own strength."""
        rows = zip(scaled, strengths, strict=True)
        return np.array([self._at(strength).total(row, penalized, useful) for row, strength in rows], float)

    def check(self, n_penalized: int, n_columns: int) -> None:  # noqa: B027
        """Raise ``ValueError`` if the penalty does not fit a problem of this size."""

    def scaled(self, strength: float) -> Self:
        """This penalty at another point of a path: a norm's multiple, or a ball with its radius multiplied."""
        raise NotImplementedError(f"{type(self).__name__} needs a scaled(strength) method for paths.")

    @property
    def vanishes(self) -> bool:
        """Whether the penalty is zero everywhere, which leaves every column unpenalized."""
        return False

    @property
    def holds_back(self) -> bool:
        """Whether the penalty keeps a non-zero coefficient from growing without end."""
        return True

    def ties(self, magnitudes: np.ndarray) -> np.ndarray:
        """For falling ``magnitudes``, whether the penalty binds each to the next in one cluster."""
        return np.zeros(magnitudes[1:].shape, dtype=bool)

    def _at(self, strength: float) -> Self:
        return self if strength == 1 else self.scaled(strength)  # A single fit needs no ``scaled``.

    def __repr__(self) -> str:
        with np.printoptions(threshold=6, edgeitems=2, precision=4):
            fields = ", ".join(f"{name}={value}" for name, value in vars(self).items())
        return f"{type(self).__name__}({fields})"


class Penalty(AnyPenalty):
    """A convex penalty. Subclass it in plain NumPy to add your own.

    Write ``value`` and ``prox``; for certificates, ``dual_norm`` if it is a norm and ``conjugate``
    otherwise; and for the reference solvers, ``expression``. Each takes one vector: the penalized
    coefficients, already multiplied by their penalty factors.
    """

    has_kernel: ClassVar[bool] = False  # Whether it is a ``SortedPenalty`` that the Newton solver may take.

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        consequences = "prox", "dual_norm", "conjugate", "expression", "vanishes", "ties"
        disinherit(cls, Penalty, "value", consequences, ("has_kernel", "totals", "dual_cost", "formulation"))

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

    def dual_cost(self, pulls: np.ndarray, strengths: np.ndarray) -> DualCost:
        """The penalty's part in the bound, for each row of ``pulls`` at its own strength."""
        rows = []
        for pull, strength in zip(pulls, strengths, strict=True):
            penalty = self._at(strength)
            shrink = 1 / np.maximum(penalty.dual_norm(pull), 1.0)
            rows.append((shrink, penalty.conjugate(shrink * pull), penalty.conjugate(np.zeros_like(pull))))
        return DualCost(*np.array(rows, float).T)

    def formulation(self, coef_unit: float, loss_unit: float) -> Formulation | None:
        """The ready-made model of ``value(coef_unit * b) / loss_unit``. Without one, ``expression`` serves."""
        return None
