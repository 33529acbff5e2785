"""Tuning an estimator by cross-validation along its path."""

from copy import deepcopy
from dataclasses import replace
from numbers import Integral
from operator import call
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from sparsecert.estimators.base import CertifiedModel
from sparsecert.estimators.folds import Fold, make_folds
from sparsecert.estimators.scoring import apply_scorer
from sparsecert.estimators.training import Training
from sparsecert.model import checks
from sparsecert.model.solution import Path, Solution
from sparsecert.parallel import run_tasks, shared_warning_filters
from sparsecert.solvers.api import warn_unless_optimal

MAX_EXTENSIONS, EXTENSION_POINTS = 4, 32
TIED = 1e-12  # Scores this close, relatively, differ by rounding, which the order of the rows would change.
_FROM_BEST_ESTIMATOR = (
    "classes_", "coef_", "intercept_", "support_", "feature_importances_", "n_features_in_",
    "feature_names_in_", "objective_", "lower_bound_", "gap_", "status_", "alpha_", "radius_", "c_",
    "direction_",
)  # fmt: skip


def _estimator_has(method: str) -> Any:
    return available_if(lambda self: hasattr(self.estimator, method))


class PathCV(MetaEstimatorMixin, BaseEstimator):
    """Choose ``alpha``, ``radius`` or ``c`` by cross-validation, with warm starts along the path.

    Parameters
    ----------
    estimator : any sparsecert estimator. Standardizing and each "auto" rule happen inside each fold.
    grid : the values to try, or None for the estimator's own. The default grid of a convex estimator is
        extended if its last point scores best.
    cv : a number of folds, a scikit-learn splitter, or pairs of training and test rows. A number gives
        folds that are stratified by the response, ignore the order of the rows, and keep ``groups`` or else
        copies of a row together.
    scoring : a scikit-learn scorer or its name. None is minus the held-out deviance: "neg_log_loss",
        "neg_mean_squared_error" (on ±1 labels for the single-index model) or "neg_mean_poisson_deviance".
    rule : "min" for the best score, or "1se" for the sparsest point within a standard error of it.
    n_jobs : the number of threads, or of workers of the backend that ``joblib.parallel_config`` sets.

    Attributes
    ----------
    best_estimator_, best_params_, best_index_, best_score_, cv_results_, n_splits_ : as in ``GridSearchCV``,
        except that each fold counts in a mean by the weight of its test rows.
    indices_ : the grid index that each rule chooses.
    path_ : the path on all the rows.

    The best estimator's ``coef_``, ``support_``, ``gap_`` and so on are attributes here too.
    """

    def __init__(
        self,
        estimator: CertifiedModel,
        grid: ArrayLike | None = None,
        cv: Any = 5,
        scoring: Any = None,
        rule: str = "min",
        n_jobs: int | None = None,
    ) -> None:
        self.estimator, self.grid, self.cv = estimator, grid, cv
        self.scoring, self.rule, self.n_jobs = scoring, rule, n_jobs

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Score the grid on each fold, and refit the chosen point. Weights and offsets split with the rows."""
        self._check_parameters()
        with shared_warning_filters():
            training = self.estimator.prepare(X, y, sample_weight, offset)
            folds = make_folds(training, self.cv, groups)
            path, scores = self._search(training, folds)
            name, indices = self.estimator.path_parameter, self._choose(path.grid, scores)
            best = indices[self.rule]
            best_params = {name: float(path.grid[best])}
            self.best_estimator_ = training.fit(path[best], **best_params)
        self.best_params_, self.indices_, self.best_index_ = best_params, indices, best
        self.path_, self.n_splits_, self.cv_results_ = path, len(folds), _results(name, path, scores)
        self.best_score_ = float(self.cv_results_["mean_test_score"][best])
        return self

    def predict(self, X: Any, offset: ArrayLike | None = None) -> np.ndarray:
        """The best estimator's predictions."""
        return self._best().predict(X, offset)

    @_estimator_has("predict_proba")
    def predict_proba(self, X: Any, offset: ArrayLike | None = None) -> np.ndarray:
        """The best estimator's probabilities."""
        return self._best().predict_proba(X, offset)

    @_estimator_has("predict_log_proba")
    def predict_log_proba(self, X: Any, offset: ArrayLike | None = None) -> np.ndarray:
        """The best estimator's log-probabilities."""
        return self._best().predict_log_proba(X, offset)

    @_estimator_has("decision_function")
    def decision_function(self, X: Any, offset: ArrayLike | None = None) -> np.ndarray:
        """The best estimator's linear predictor."""
        return self._best().decision_function(X, offset)

    def score(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, offset: ArrayLike | None = None
    ) -> float:
        """The score by ``scoring`` or, if that is None, the best estimator's own: accuracy or R²."""
        model = self._best()
        if self.scoring is None:
            return model.score(X, y, sample_weight, offset)
        offset = None if offset is None else checks.vector(offset, "offset", np.shape(X)[0])
        return apply_scorer(self.scoring, model, X, y, sample_weight, offset)

    def summary(self) -> pd.DataFrame:
        """The best estimator's selected features."""
        return self._best().summary()

    def _best(self) -> Any:
        check_is_fitted(self)
        return self.best_estimator_

    def _check_parameters(self) -> None:
        if not isinstance(self.estimator, CertifiedModel):
            raise ValueError(
                f"estimator must be a sparsecert estimator, not {self.estimator!r}. "
                "To use transformers, put PathCV at the end of the pipeline."
            )
        if self.rule not in ("min", "1se"):
            raise ValueError(f"rule must be 'min' or '1se', not {self.rule!r}.")
        if not (self.scoring is None or isinstance(self.scoring, str) or callable(self.scoring)):
            raise ValueError(f"scoring must be one scorer or its name, not {self.scoring!r}.")

    def _search(self, training: Training, folds: list[Fold]) -> tuple[Path, "_Scores"]:
        """The path on all the rows and its scores, on a grid that goes on while its last point is the best."""
        grid = training.grid() if self.grid is None else checks.vector(self.grid, "grid", minimum=0)
        weights = np.array([training.rows.weights.take(*fold.test).unscaled.sum() for fold in folds])
        path, by_fold, unproved = self._score(training, folds, grid)
        is_open = self.grid is None and self.estimator.has_open_grid and grid.size > 1
        for _ in range(MAX_EXTENSIONS if is_open else 0):
            if self._choose(path.grid, _Scores(by_fold, weights))["min"] < len(path) - 1:
                break
            further = path.grid[-1] * (grid[-1] / grid[-2]) ** np.arange(1, EXTENSION_POINTS + 1)
            more_path, more_scores, more_unproved = self._score(training, folds, further)
            path, by_fold = path.join(more_path), np.hstack([by_fold, more_scores])
            unproved += more_unproved
        warn_unless_optimal(unproved, by_fold.size + len(path), stacklevel=4)
        return path, _Scores(by_fold, weights)

    def _score(
        self, training: Training, folds: list[Fold], grid: np.ndarray
    ) -> tuple[Path, np.ndarray, list[Solution]]:
        """The path on all the rows, the scores by fold and point, and the fits that were not proved."""
        tasks: list[tuple] = [(training.path, grid)]
        tasks += [
            (_score_fold, training, fold, grid, self.scoring, isinstance(self.cv, Integral)) for fold in folds
        ]
        path, *scored = run_tasks(call, tasks, self.n_jobs, "Cross-validating")
        unproved = path.unproved() + [solution for _, solutions in scored for solution in solutions]
        return path, np.array([scores for scores, _ in scored]), unproved

    def _choose(self, grid: np.ndarray, scores: "_Scores") -> dict[str, int]:
        """The sparsest point that each rule allows."""
        mean, sd, n_folds = scores.moments()
        mean = np.where(np.isfinite(mean), mean, -np.inf)
        if np.isinf(mean).all():
            raise ValueError("No point of the grid has a finite score on every fold. Check scoring and cv.")
        sparsity = grid if self.estimator.larger_is_sparser else -grid
        best = int(np.argmax(np.where(mean >= mean.max() - TIED * abs(mean.max()), sparsity, -np.inf)))
        error = sd[best] / np.sqrt(max(n_folds - 1, 1))
        return {"min": best, "1se": int(np.argmax(np.where(mean >= mean[best] - error, sparsity, -np.inf)))}

    def __getattr__(self, name: str) -> Any:
        if name in _FROM_BEST_ESTIMATOR:
            return getattr(self._best(), name)
        raise AttributeError(f"'PathCV' object has no attribute {name!r}")

    def __sklearn_tags__(self) -> Tags:
        return deepcopy(get_tags(self.estimator))


class _Scores(NamedTuple):
    by_fold: np.ndarray  # By fold and point.
    weights: np.ndarray  # Of each fold's test rows.

    def moments(self) -> tuple[np.ndarray, np.ndarray, int]:
        """Each point's weighted mean and standard deviation over the folds, and how many folds count.

        One on which the score is never defined does not, such as AUC with one class.
        """
        counts = ~np.isnan(self.by_fold).all(axis=1)
        scores, shares = self.by_fold[counts], self.weights[counts] / (self.weights[counts].sum() or 1.0)
        with np.errstate(invalid="ignore"):
            mean = shares @ scores if counts.any() else self.by_fold[0]
            return mean, np.sqrt(shares @ (scores - mean) ** 2), len(scores)


def _score_fold(
    training: Training, fold: Fold, grid: np.ndarray, scoring: Any, tame: bool
) -> tuple[np.ndarray, list[Solution]]:
    """A fold's scores and its unproved fits, which get one warning together."""
    part = training.take(fold.train)
    path = part.path(grid)
    unproved = [replace(fit, coef=np.empty(0)) for fit in path.unproved()]
    return part.score(path, training.rows.take(fold.test), scoring, tame), unproved


def _results(name: str, path: Path, scores: _Scores) -> dict[str, Any]:
    mean, sd, _ = scores.moments()
    return {
        "params": [{name: value} for value in path.grid.tolist()],
        f"param_{name}": path.grid,
        **{f"split{k}_test_score": row for k, row in enumerate(scores.by_fold)},
        "mean_test_score": mean,
        "std_test_score": sd,
        "rank_test_score": rankdata(np.where(np.isnan(mean), np.inf, -mean), "min").astype(np.int32),
        "n_selected": np.count_nonzero(path.coefs, axis=1),
    }
