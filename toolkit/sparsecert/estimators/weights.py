"""What sample weights mean: copies of a row, or its importance relative to the others."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sparsecert.model.data import row_weights

WEIGHTINGS = ("auto", "counts", "relative")
MAX_PLAIN_COUNT = 5.0  # Of sum(w²) / sum(w). Larger whole numbers may be survey weights or days of exposure.


class Weights(NamedTuple):
    """Each row stands for ``counts`` identical rows, each of which has the importance ``relative``."""

    counts: np.ndarray
    relative: np.ndarray
    is_ambiguous: bool = False  # Whether the counts might be relative weights after all.

    @property
    def unscaled(self) -> np.ndarray:
        return self.counts * self.relative

    @property
    def scaled(self) -> np.ndarray:
        """Weights that sum to Kish's effective sample size, which for counts alone is their total."""
        weight = self.unscaled
        return weight * (weight.sum() / (weight @ self.relative)) if weight.any() else weight

    def times(self, importance: np.ndarray) -> "Weights":
        """With each row's importance multiplied."""
        relative = self.relative * importance
        return self._replace(counts=self.counts * (relative > 0), relative=relative / (relative.max() or 1.0))

    def take(self, rows: np.ndarray, share: Any = 1.0) -> "Weights":
        """The weights of some rows, with a ``share`` of each one's copies."""
        return self._replace(counts=self.counts[rows] * share, relative=self.relative[rows])

    def require_meaning(self) -> None:
        if self.is_ambiguous:
            raise ValueError(
                f"sample_weight holds whole numbers up to {self.counts.max():,.0f}, and this rule depends "
                "on the sample size. Set weighting='counts' if each is a number of identical rows, or "
                "weighting='relative' if they are survey weights or the like. An exposure is best given as "
                "offset=log(exposure), with the counts as y."
            )


def read_weights(sample_weight: ArrayLike | None, n: int, weighting: str) -> Weights:
    """The weights of ``n`` rows, read as ``weighting`` says."""
    if not isinstance(weighting, str) or weighting not in WEIGHTINGS:
        raise ValueError(f"weighting must be one of {WEIGHTINGS}, not {weighting!r}.")
    weight, ones = row_weights(sample_weight, n), np.ones(n)
    if sample_weight is None or weighting == "counts":
        return Weights(weight, ones)
    if weighting == "relative" or np.any(weight != np.round(weight)):
        return Weights(ones, ones).times(weight)
    return Weights(weight, ones, is_ambiguous=(weight / weight.sum()) @ weight > MAX_PLAIN_COUNT)


def class_importance(class_weight: Any, classes: np.ndarray, y: np.ndarray, weights: Weights) -> np.ndarray:
    """Each row's factor under scikit-learn's ``class_weight``."""
    from sklearn.utils.class_weight import compute_class_weight

    if isinstance(class_weight, dict):
        if unknown := [label for label in class_weight if label not in classes.tolist()]:
            raise ValueError(f"class_weight names the class {unknown[0]!r}, but y holds {classes.tolist()}.")
    elif not (isinstance(class_weight, str) and class_weight == "balanced"):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict by label, not {class_weight!r}.")
    with np.errstate(divide="ignore"):  # A class without weight is reported when the rows are checked.
        by_class = compute_class_weight(class_weight, classes=classes, y=y, sample_weight=weights.unscaled)
    if isinstance(class_weight, dict) and not np.all(np.isfinite(by_class) & (by_class > 0)):
        raise ValueError(f"class_weight must hold positive numbers, not {class_weight!r}.")
    return np.nan_to_num(by_class, posinf=0.0)[np.searchsorted(classes, y)]
