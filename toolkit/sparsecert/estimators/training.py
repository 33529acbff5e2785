"""An estimator together with validated rows: all that fitting, tuning and comparing need of it."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from sparsecert.estimators.rows import Rows, Side
from sparsecert.estimators.scoring import score_path, tamed_scores
from sparsecert.model.problem import Problem
from sparsecert.model.solution import Path, Solution

if TYPE_CHECKING:
    from sparsecert.estimators.base import CertifiedModel


class Training:
    """What an estimator's ``prepare`` returns. ``model`` is a twin that knows the columns and labels."""

    def __init__(self, model: "CertifiedModel", rows: Rows) -> None:
        self.model, self.rows = model, rows
        self.data = rows.as_data(model._family(), model.fit_intercept)  # Its weights sum to the sample size.

    @property
    def n(self) -> float:
        """The sample size, for a rule that depends on it."""
        self.rows.weights.require_meaning()
        return float(self.data.weight.sum())

    def take(self, side: Side) -> "Training":
        """The same estimator on one side of a fold."""
        return Training(self.model._twin(), self.rows.take(side))

    def problem(self) -> Problem:
        """The problem that ``fit`` solves."""
        return self.model._problem(self)

    def grid(self) -> np.ndarray:
        """The default values of the path's parameter, from the sparse end."""
        return self.model._default_grid(self)

    def path(self, grid: np.ndarray | None = None) -> Path:
        """Fits along ``grid`` or the default one, without a warning for those that are not proved."""
        path = self.model._path(self, self.grid() if grid is None else grid)
        names = getattr(self.model, "feature_names_in_", None)
        return replace(
            path, parameter=self.model.path_parameter, feature_names=names, column_sd=self.data.design.sd
        )

    def score(self, path: Path, held_out: Rows, scoring: Any = None, tame: bool = False) -> np.ndarray:
        """The score of each of the path's points. ``tame`` keeps a wild row from deciding the default one."""
        if scoring is None and tame:
            return np.average(
                tamed_scores(path, held_out, self.data), axis=1, weights=held_out.weights.unscaled
            )

        def model_at(coef: np.ndarray, intercept: float) -> "CertifiedModel":
            return self.model._twin()._adopt(self, coef, intercept)

        return score_path(path, held_out, scoring, self.model._family(), model_at)

    def fit(self, start: Solution | None = None, **parameters: Any) -> "CertifiedModel":
        """The fitted estimator, with these ``parameters`` changed."""
        return (self.model.set_params(**parameters) if parameters else self.model)._fit(self, start)
