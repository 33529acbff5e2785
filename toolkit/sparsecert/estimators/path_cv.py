"""Tuning an estimator by cross-validation along its path."""

from copy import copy, deepcopy
from dataclasses import replace
from operator import call
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_classifier
from sklearn.metrics import check_scoring
from sklearn.utils import Tags, _safe_indexing, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from sparsecert.estimators.base import CertifiedModel, as_target
from sparsecert.estimators.folds import Fold, make_folds
from sparsecert.estimators.scoring import score_path
from sparsecert.model import checks
from sparsecert.model.data import row_weights
from sparsecert.model.solution import Path, Solution
from sparsecert.parallel import run_tasks
from sparsecert.solvers.api import warn_unless_optimal

MAX_EXTENSIONS = 2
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
    cv : a number of folds, a scikit-learn splitter, or pairs of training and test rows. A number is
        stratified for a classifier, and keeps ``groups`` whole.
    scoring : a scikit-learn scorer or its name. None is minus the held-out deviance: "neg_log_loss",
        "neg_mean_squared_error" (on ±1 labels for the single-index model) or "neg_mean_poisson_deviance".
    rule : "min" for the best score, or "1se" for the sparsest point within a standard error of it.
    n_jobs : the number of threads, or of workers of the backend that ``joblib.parallel_config`` sets.

    Attributes
    ----------
    best_estimator_, best_params_, best_index_, best_score_, cv_results_, n_splits_ : as in ``GridSearchCV``.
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
        whole = self.estimator._blank()
        data = whole._prepare(X, y, sample_weight, offset)
        X, labels = X if isinstance(X, pd.DataFrame) else data.X, as_target(y)
        weight = None if sample_weight is None else row_weights(sample_weight, labels.size)
        offset = None if offset is None else data.given_offset
        folds = make_folds(self.cv, X, labels, is_classifier(self), groups)
        # Only a scorer of the user's own can need the frame, and slicing one is slow.
        rows = X if callable(self.scoring) or not whole._takes_bare_array() else data.X, labels, weight, offset

        grid = whole._default_grid(data) if self.grid is None else checks.vector(self.grid, "grid", minimum=0)
        path, scores, unproved = self._score(whole, data, rows, folds, grid)
        for _ in range(MAX_EXTENSIONS if self.grid is None and whole.has_open_grid else 0):
            if self._choose(path.grid, scores)["min"] < len(path) - 1:
                break
            further = path.grid[-1] * (grid[-1] / grid[-2]) ** np.arange(1, grid.size // 3)
            more = self._score(whole, data, rows, folds, further)
            path, scores, unproved = path.join(more[0]), np.hstack([scores, more[1]]), unproved + more[2]
        warn_unless_optimal(unproved, scores.size + len(path))

        name, indices = whole.path_parameter, self._choose(path.grid, scores)
        best = indices[self.rule]
        best_params = {name: float(path.grid[best])}
        self.best_estimator_ = whole.set_params(**best_params)._fit_prepared(data, path[best])
        self.best_params_, self.indices_, self.best_index_ = best_params, indices, best
        self.path_, self.n_splits_, self.cv_results_ = path, len(folds), _results(name, path, scores)
        self.best_score_ = float(self.cv_results_["mean_test_score"][self.best_index_])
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
        model = copy(model)
        model._known_predictor = X, model._linear_predictor(X, offset)
        weight = {} if sample_weight is None else {"sample_weight": sample_weight}
        return check_scoring(model, self.scoring)(model, X, y, **weight)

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

    def _score(
        self, whole: CertifiedModel, data: Any, rows: tuple, folds: list[Fold], grid: np.ndarray
    ) -> tuple[Path, np.ndarray, list[Solution]]:
        """The path on all the rows, the scores by fold and point, and the fits that were not proved."""
        tasks: list[tuple] = [(whole._named_path, data, grid)]
        tasks += [(_score_fold, self.estimator, self.scoring, rows, fold, grid) for fold in folds]
        path, *scored = run_tasks(call, tasks, self.n_jobs, "Cross-validating")
        unproved = path.unproved() + [solution for _, solutions in scored for solution in solutions]
        return path, np.array([scores for scores, _ in scored]), unproved

    def _choose(self, grid: np.ndarray, scores: np.ndarray) -> dict[str, int]:
        """The sparsest point that each rule allows."""
        scores = _scored_folds(scores)
        mean = np.where(np.isfinite(scores).all(axis=0), scores.mean(axis=0), -np.inf)
        if np.isinf(mean).all():
            raise ValueError("No point of the grid has a finite score on every fold. Check scoring and cv.")
        sparsity = grid if self.estimator.larger_is_sparser else -grid
        best = int(np.argmax(np.where(mean == mean.max(), sparsity, -np.inf)))
        error = scores[:, best].std(ddof=1) / np.sqrt(len(scores)) if len(scores) > 1 else 0.0
        return {"min": best, "1se": int(np.argmax(np.where(mean >= mean[best] - error, sparsity, -np.inf)))}

    def __getattr__(self, name: str) -> Any:
        if name in _FROM_BEST_ESTIMATOR:
            return getattr(self._best(), name)
        raise AttributeError(f"'PathCV' object has no attribute {name!r}")

    def __sklearn_tags__(self) -> Tags:
        return deepcopy(get_tags(self.estimator))


def _score_fold(
    estimator: CertifiedModel, scoring: Any, rows: tuple, fold: Fold, grid: np.ndarray
) -> tuple[np.ndarray, list[Solution]]:
    """A fold's scores and its unproved fits, which are returned because a worker's warnings get lost."""
    train, test = (_take_rows(rows, side) for side in fold)
    model = estimator._blank()
    path = model._path(model._prepare(*train), grid)
    return score_path(model, path, scoring, *test), [replace(fit, coef=np.empty(0)) for fit in path.unproved()]


def _take_rows(parts: tuple, rows: np.ndarray) -> list:
    return [None if part is None else _safe_indexing(part, rows) for part in parts]


def _scored_folds(scores: np.ndarray) -> np.ndarray:
    """Leave out folds on which the score is never defined, such as AUC with one class."""
    is_scored = ~np.isnan(scores).all(axis=1)
    return scores[is_scored] if is_scored.any() else scores


def _results(name: str, path: Path, scores: np.ndarray) -> dict[str, Any]:
    with np.errstate(invalid="ignore"):
        mean, sd = _scored_folds(scores).mean(axis=0), _scored_folds(scores).std(axis=0)
    return {
        "params": [{name: value} for value in path.grid.tolist()],
        f"param_{name}": path.grid,
        **{f"split{k}_test_score": row for k, row in enumerate(scores)},
        "mean_test_score": mean,
        "std_test_score": sd,
        "rank_test_score": rankdata(np.where(np.isnan(mean), np.inf, -mean), "min").astype(np.int32),
        "n_selected": np.count_nonzero(path.coefs, axis=1),
    }
