"""What all the estimators share: preparing data, recording a certified fit, and predicting from it."""

from abc import ABC, abstractmethod
from contextlib import suppress
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from sparsecert.estimators.rows import Given, Rows
from sparsecert.estimators.targets import as_target, two_classes
from sparsecert.estimators.training import Training
from sparsecert.estimators.weights import WEIGHTINGS, class_importance, read_weights
from sparsecert.model import checks
from sparsecert.model.columns import default_names, unframed
from sparsecert.model.data import as_matrix
from sparsecert.model.families import FAMILIES, Family, as_family
from sparsecert.model.problem import Problem
from sparsecert.model.solution import Path, Solution
from sparsecert.solvers.api import warn_unless_optimal


class CertifiedModel(BaseEstimator, ABC):
    """A sparse linear model whose fit carries a certificate.

    Attributes
    ----------
    coef_, intercept_ : in the user's units, with scikit-learn's shapes.
    support_ : boolean mask of the selected columns.
    feature_importances_ : ``|coef|`` on standardized columns.
    objective_, lower_bound_, gap_ : the objective, a proved bound on the optimum, and their relative gap.
    status_ : "optimal" only if the gap was proved within tolerance.
    n_iter_ : the solver's iterations, or the nodes of a search.
    """

    # The parameter that a path runs along, and whether raising it gives sparser models.
    path_parameter: ClassVar[str]
    larger_is_sparser: ClassVar[bool] = True
    has_open_grid: ClassVar[bool] = True  # Whether it makes sense to go on past the default grid's end.
    fit_intercept: bool
    weighting: str
    _default_offset: Any  # What a prediction without an offset takes. None if it needs one.
    coef_: np.ndarray
    intercept_: Any

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, offset: ArrayLike | None = None
    ) -> Self:
        """Fit and certify the model. If there is an ``offset``, predictions need one too."""
        # A twin is fitted, so that a fit that fails or is interrupted leaves this model as it was.
        fitted = self.prepare(X, y, sample_weight, offset).fit()
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update(fitted.__dict__)
        return self

    def problem(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, offset: ArrayLike | None = None
    ) -> Problem:
        """The ``Problem`` that ``fit`` solves on these data, in the user's units and on the sum scale."""
        return self.prepare(X, y, sample_weight, offset).problem()

    def path(
        self,
        X: Any,
        y: ArrayLike,
        alphas: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> Path:
        """Certified fits along ``alphas``: values of ``alpha``, ``radius`` or ``c``, whichever this model has.

        A given grid is fitted whole, and keeps its order. The estimator itself is not changed.
        """
        training = self.prepare(X, y, sample_weight, offset)
        path = training.path(None if alphas is None else checks.vector(alphas, "The grid", minimum=0))
        warn_unless_optimal(path.unproved(), len(path))
        return path

    def prepare(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, offset: ArrayLike | None = None
    ) -> Training:
        # The one interface through which PathCV and compare work.
        model = type(self)(**{name: getattr(self, name) for name in _parameter_names(type(self))})
        if type(X) is not np.ndarray or y is None:  # An array has no names to record.
            validate_data(model, _header(X), y, skip_check_array=True)
        matrix, y, names = as_matrix(X), as_target(y), getattr(X, "columns", None)
        n, model.n_features_in_ = matrix.shape
        if y.size != n:
            raise ValueError(f"X has {n} rows, but y has length {y.size}.")
        offset = None if offset is None else checks.vector(offset, "offset", n)
        weights = read_weights(sample_weight, n, model._weighting())
        given = Given(matrix if names is None else X, y, names)
        return Training(model, model._encode(Rows(matrix, y, offset, weights, np.arange(n), given)))

    def summary(self) -> pd.DataFrame:
        """The selected features, most important first: name, coefficient and cluster, indexed by column."""
        check_is_fitted(self)
        chosen = np.flatnonzero(self.support_)
        columns = {
            "feature": self._feature_names()[chosen],
            "coefficient": self.coef_.ravel()[chosen],
            "cluster": self._clusters()[chosen],
        }
        return pd.DataFrame(columns, index=chosen).sort_values("cluster", kind="stable")

    @property
    def support_(self) -> np.ndarray:
        return self.coef_.ravel() != 0

    @property
    def feature_importances_(self) -> np.ndarray:
        return np.abs(self.coef_.ravel()) * self._column_sd

    @abstractmethod
    def _problem(self, training: Training) -> Problem:
        """State the problem, and record the value of each "auto" parameter."""

    @abstractmethod
    def _solve(self, training: Training, start: Solution | None) -> Solution:
        """Solve the problem, and report on the estimator's own scale."""

    @abstractmethod
    def _default_grid(self, training: Training) -> np.ndarray:
        """Values of the path's parameter, from the sparse end."""

    @abstractmethod
    def _path(self, training: Training, grid: np.ndarray) -> Path: ...

    @abstractmethod
    def _encode(self, rows: Rows) -> Rows:
        """The rows with their response as the family takes it. It records what predictions need of ``y``."""

    @abstractmethod
    def _family(self) -> Family: ...

    def _weighting(self) -> str:
        return self.weighting

    def _fit(self, training: Training, start: Solution | None) -> Self:
        solution = self._solve(training, start)
        self._adopt(training, solution.coef, solution.intercept)
        self.objective_, self.lower_bound_ = float(solution.objective), float(solution.lower_bound)
        self.gap_, self.status_ = float(solution.gap), solution.status
        self.n_iter_ = max(int(solution.n_iter), 1)
        warn_unless_optimal([solution], stacklevel=5)
        return self

    def _adopt(self, training: Training, coef: np.ndarray, intercept: float) -> Self:
        """Become able to predict with this point."""
        self._set_coefficients(coef, intercept)
        self._column_sd = training.data.design.sd
        self._default_offset = 0.0 if training.rows.offset is None else None
        return self

    def _twin(self) -> Self:
        """A copy that can be fitted without changing this one."""
        twin = object.__new__(type(self))
        twin.__dict__ = dict(vars(self))
        return twin

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments untouched, as scikit-learn asks."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _set_coefficients(self, coef: np.ndarray, intercept: float) -> None:
        self.coef_, self.intercept_ = coef, float(intercept)

    def _checked(self, X: Any) -> Any:
        array = check_array(
            unframed(X), ["csr", "csc"], dtype=[np.float64, np.float32], input_name="X", estimator=self
        )
        validate_data(self, _header(X), reset=False, skip_check_array=True)
        return array

    def _linear_predictor(self, X: Any, offset: ArrayLike | None) -> np.ndarray:
        check_is_fitted(self)
        X = self._checked(X)
        offset = self._default_offset if offset is None else checks.vector(offset, "offset", X.shape[0])
        if offset is None:
            raise ValueError("This model was fitted with an offset, so predictions need offset= too.")
        coef = self.coef_.ravel()
        chosen = (
            np.flatnonzero(coef) if isinstance(X, np.ndarray) and self.support_.mean() < 0.1 else slice(None)
        )
        return X[:, chosen] @ coef[chosen] + self.intercept_ + offset

    def _feature_names(self) -> np.ndarray:
        return (
            self.feature_names_in_ if hasattr(self, "feature_names_in_") else default_names(self.n_features_in_)
        )

    def _clusters(self) -> np.ndarray:
        """For each column, its cluster's rank from 1, or 0 if it is not selected."""
        ranks = np.empty(self.n_features_in_, dtype=int)
        ranks[np.argsort(-self.feature_importances_, kind="stable")] = np.arange(1, ranks.size + 1)
        return ranks * self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class BinaryClassifier(ClassifierMixin, CertifiedModel):
    """A classifier of two labels by the sign of the linear predictor. A tie goes to the first label."""

    class_weight: Any
    _first_code: ClassVar[float] = 0.0  # The response of the first class. That of the second is 1.

    def decision_function(self, X: Any, offset: ArrayLike | None = None) -> np.ndarray:
        """The linear predictor, which is positive for ``classes_[1]``."""
        return self._linear_predictor(X, offset)

    def predict(self, X: Any, offset: ArrayLike | None = None) -> np.ndarray:
        """The predicted labels."""
        is_second = self.decision_function(X, offset) > 0
        return self.classes_[is_second.astype(int)]

    def score(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, offset: ArrayLike | None = None
    ) -> float:
        """Accuracy."""
        from sklearn.metrics import accuracy_score  # Loading it would slow every import.

        return accuracy_score(y, self.predict(X, offset), sample_weight=sample_weight)

    def _encode(self, rows: Rows) -> Rows:
        y, weights = rows.given.y, rows.weights
        self.classes_ = two_classes(y)
        if self.class_weight is not None:
            weights = weights.times(class_importance(self.class_weight, self.classes_, y, weights))
        return rows._replace(response=np.where(y == self.classes_[1], 1.0, self._first_code), weights=weights)

    def _set_coefficients(self, coef: np.ndarray, intercept: float) -> None:
        self.coef_, self.intercept_ = coef[None, :], np.array([intercept], dtype=float)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class LogisticClassifier(BinaryClassifier):
    """A classifier whose linear predictor is the log-odds of ``classes_[1]``."""

    def predict_proba(self, X: Any, offset: ArrayLike | None = None) -> np.ndarray:
        """The probability of each class, of shape (n, 2)."""
        return np.exp(self.predict_log_proba(X, offset))

    def predict_log_proba(self, X: Any, offset: ArrayLike | None = None) -> np.ndarray:
        """The logarithm of ``predict_proba``."""
        return -np.logaddexp(0.0, self.decision_function(X, offset)[:, None] * [1.0, -1.0])

    def _family(self) -> Family:
        return FAMILIES["binomial"]


class Regressor(RegressorMixin, CertifiedModel):
    """A generalized linear model of a numeric response."""

    family: str | Family

    def predict(self, X: Any, offset: ArrayLike | None = None) -> np.ndarray:
        """The predicted mean."""
        eta = self._linear_predictor(X, offset)
        return self._family().mean(eta)

    def score(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, offset: ArrayLike | None = None
    ) -> float:
        """The coefficient of determination, R²."""
        from sklearn.metrics import r2_score

        return r2_score(y, self.predict(X, offset), sample_weight=sample_weight)

    def _encode(self, rows: Rows) -> Rows:
        rows = rows._replace(response=checks.vector(rows.given.y, "y"))
        return rows.as_trials() if self._family().is_for_labels else rows

    def _weighting(self) -> str:
        is_trials = self._family().is_for_labels and self.weighting in WEIGHTINGS
        return "counts" if is_trials else self.weighting

    def _family(self) -> Family:
        return as_family(self.family)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        with suppress(ValueError):  # A wrong name is for fit to report.
            tags.target_tags.positive_only = self._family().is_for_counts
        return tags


@cache
def _parameter_names(cls: Any) -> list[str]:
    return cls._get_param_names()  # Reading a signature takes a tenth of a small fit.


def _header(X: Any) -> Any:
    """What scikit-learn needs to check feature names. It walks them, which is slow in pandas' string type."""
    if not isinstance(X, pd.DataFrame):
        return X
    return pd.DataFrame(np.empty((1, X.shape[1])), columns=X.columns.astype(object))
