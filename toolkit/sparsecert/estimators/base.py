"""What all the estimators share: preparing data, recording a certified fit, and predicting from it."""

from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, assert_all_finite, check_array, column_or_1d
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from sparsecert.model import checks
from sparsecert.model.data import Data, as_matrix, row_weights, unframed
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
    # Scorers know nothing of offsets, so a model that is being scored is told its predictor on their X.
    _known_predictor: tuple[Any, Any] = (object(), None)
    fit_intercept: bool
    coef_: np.ndarray
    intercept_: Any

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, offset: ArrayLike | None = None
    ) -> Self:
        """Fit and certify the model. If there is an ``offset``, predictions need one too."""
        fitted = self._blank()  # A fit that fails or is interrupted leaves this model as it was.
        fitted._fit_prepared(fitted._prepare(X, y, sample_weight, offset))
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update(fitted.__dict__)
        return self

    def problem(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, offset: ArrayLike | None = None
    ) -> Problem:
        """The ``Problem`` that ``fit`` solves on these data, in the user's units and on the sum scale."""
        model = self._blank()
        return model._problem(model._prepare(X, y, sample_weight, offset))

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
        model = self._blank()
        data = model._prepare(X, y, sample_weight, offset)
        path = model._named_path(data, None if alphas is None else checks.vector(alphas, "The grid", minimum=0))
        warn_unless_optimal(path.unproved(), len(path))
        return path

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
    def _problem(self, data: Data) -> Problem:
        """State the problem, and record the value of each "auto" parameter."""

    @abstractmethod
    def _solve(self, data: Data, start: Solution | None) -> Solution:
        """Solve the problem, and report on the estimator's own scale."""

    @abstractmethod
    def _default_grid(self, data: Data) -> np.ndarray:
        """Values of the path's parameter, from the sparse end."""

    @abstractmethod
    def _path(self, data: Data, grid: np.ndarray | None) -> Path:
        """Solve along ``grid``, or the default one."""

    @abstractmethod
    def _response(self, y: np.ndarray) -> np.ndarray:
        """``y`` as the family takes it."""

    @abstractmethod
    def _family(self) -> Family: ...

    def _fit_prepared(self, data: Data, start: Solution | None = None) -> Self:
        solution = self._solve(data, start)
        self._set_coefficients(solution.coef, solution.intercept)
        self.objective_, self.lower_bound_ = float(solution.objective), float(solution.lower_bound)
        self.gap_, self.status_ = float(solution.gap), solution.status
        self.n_iter_ = max(int(solution.n_iter), 1)
        warn_unless_optimal([solution], stacklevel=4)
        return self

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments untouched, as scikit-learn asks."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _blank(self) -> Self:
        """An unfitted twin. Unlike a clone, it shares the parameters' very objects."""
        return type(self)(**self.get_params(deep=False))

    def _named_path(self, data: Data, grid: np.ndarray | None) -> Path:
        path, names = self._path(data, grid), getattr(self, "feature_names_in_", None)
        return replace(path, parameter=self.path_parameter, feature_names=names, column_sd=data.design.sd)

    def _takes_bare_array(self) -> bool:
        """Whether no parameter refers to columns by name."""
        return getattr(self, "include", None) is None

    def _learn_target(self, y: np.ndarray) -> None:  # noqa: B027
        """Record what predictions need to know about ``y``."""

    def _prepare(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None, offset: ArrayLike | None) -> Data:
        y = validate_data(self, _header(X), y, skip_check_array=True)[1]
        X, y, names = as_matrix(X), as_target(y), getattr(self, "feature_names_in_", None)
        if y.size != X.shape[0]:
            raise ValueError(f"X has {X.shape[0]} rows, but y has length {y.size}.")
        self._learn_target(y)
        weight = row_weights(sample_weight, y.size)
        # Weights that sum to 1 must not make the sample look like a single row.
        weight = weight * max(np.count_nonzero(weight) / weight.sum(), 1.0)
        data = Data(X, self._response(y), self._family(), self.fit_intercept, weight, offset, names)
        self.n_features_in_ = data.X.shape[1]
        self._column_sd, self._needs_offset = data.design.sd, offset is not None
        return data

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
        if X is self._known_predictor[0]:
            return self._known_predictor[1]
        X = self._checked(X)
        if offset is None and self._needs_offset:
            raise ValueError("This model was fitted with an offset, so predictions need offset= too.")
        coef = self.coef_.ravel()
        chosen = (
            np.flatnonzero(coef) if isinstance(X, np.ndarray) and self.support_.mean() < 0.1 else slice(None)
        )
        eta = X[:, chosen] @ coef[chosen] + self.intercept_
        return eta if offset is None else eta + checks.vector(offset, "offset", eta.size)

    def _feature_names(self) -> np.ndarray:
        if hasattr(self, "feature_names_in_"):
            return self.feature_names_in_
        return np.strings.add("x", np.arange(self.n_features_in_).astype(str))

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

    def _learn_target(self, y: np.ndarray) -> None:
        self.classes_ = two_classes(y)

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

    def _response(self, y: np.ndarray) -> np.ndarray:
        return (y == self.classes_[1]).astype(float)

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

    def _response(self, y: np.ndarray) -> np.ndarray:
        return checks.vector(y, "y")

    def _family(self) -> Family:
        return as_family(self.family)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        with suppress(ValueError):  # A wrong name is for fit to report.
            tags.target_tags.positive_only = self._family().is_for_counts
        return tags


def _header(X: Any) -> Any:
    """What scikit-learn needs to check feature names. It walks them, which is slow in pandas' string type."""
    if not isinstance(X, pd.DataFrame):
        return X
    return pd.DataFrame(np.empty((1, X.shape[1])), columns=X.columns.astype(object))


def as_target(y: Any) -> np.ndarray:
    """``y`` as a vector without missing values."""
    # scikit-learn would turn pandas' nullable integers and booleans into floats.
    y = y.to_numpy() if isinstance(y, pd.Series) else y
    if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind != "c"):
        y = column_or_1d(y, warn=True)
    if y.dtype == object:
        if pd.isna(y).any():
            raise ValueError("y contains missing values (NaN or None).")
        return pd.Series(y, dtype=object).infer_objects().to_numpy()
    assert_all_finite(y, input_name="y")
    return y


def two_classes(y: np.ndarray) -> np.ndarray:
    """The two labels in ``y``, sorted."""
    try:
        classes = np.unique(y)
    except TypeError as error:
        raise ValueError("The labels in y mix types, such as text and numbers. Use one type.") from error
    if classes.size > 2 and type_of_target(classes, "y", raise_unknown=True) == "continuous":
        raise ValueError("Unknown label type: y is continuous. Use a regressor, or give two classes.")
    if classes.size > 2:
        raise ValueError(
            f"Only binary classification is supported. y has {classes.size} classes; "
            "wrap the estimator in sklearn.multiclass.OneVsRestClassifier."
        )
    if classes.size < 2:
        raise ValueError(
            f"y holds {'only one class' if classes.size else 'no samples'}; two classes are needed."
        )
    return classes
