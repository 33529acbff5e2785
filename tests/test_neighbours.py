"""The settings of the libraries around us: polars, joblib, threads, and scikit-learn's pandas output."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_info, threadpool_limits

import sparsecert as sc
from samples import simulate
from sparsecert.parallel import run_tasks


def mixed_table():
    X, y = simulate(100, 3)
    codes = np.array(["10", "20", "30"])[np.digitize(X[:, 0], [-0.5, 0.5])].tolist()
    return {"code": codes, "size": [None, *X[1:, 1]], "colour": ["red", "blue"] * 50}, y


def test_compare_reads_polars_as_pandas_and_ignores_pandas_output():
    (columns, y), methods = mixed_table(), {"lasso": sc.PathCV(sc.LassoClassifier())}
    table = pd.DataFrame(columns).astype({"code": "category"})
    expected = sc.compare(table, y, estimators=methods)
    frame = pl.DataFrame(columns, schema_overrides={"code": pl.Categorical})
    with config_context(transform_output="pandas"):
        results = sc.compare(frame, pl.Series(y), estimators=methods), sc.compare(table, y, estimators=methods)
    for result in results:
        assert_allclose(result["log_loss"], expected["log_loss"])
        assert result.attrs["columns"] == expected.attrs["columns"]


def test_a_scorer_gets_the_polars_frame():
    X, y = simulate()
    frame = pl.DataFrame(X, schema=list("abcdefgh"))
    search = sc.PathCV(
        sc.LassoClassifier(), [0.1, 1], scoring=lambda model, X, y: model.score(X.select("*"), y)
    )
    assert search.fit(frame, y).feature_names_in_.tolist() == frame.columns


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # Of fork, where threads are running.
@pytest.mark.parametrize("backend", ["multiprocessing", "threading"])
def test_backends_give_the_same_fit_and_their_warnings_reach_the_caller(backend):
    X, y = simulate()
    expected = sc.PathCV(sc.SlopeClassifier()).fit(X, y).coef_
    with joblib.parallel_config(backend, n_jobs=2):
        assert_allclose(sc.PathCV(sc.SlopeClassifier()).fit(X, y).coef_, expected)
        with pytest.warns(ConvergenceWarning, match="max_iter"):
            sc.PathCV(sc.SlopeClassifier(max_iter=1), [0.001]).fit(X, y)
        with pytest.warns(UserWarning, match="from a worker"):
            run_tasks(warnings.warn, [("from a worker",)] * 2, None, "Warning")


def test_fits_in_the_users_threads_leave_limits_and_filters_as_they_were():
    X, y = simulate(60, 30)

    def fit(k):
        scoring = "roc_auc" if k % 2 else None
        return sc.PathCV(sc.LassoClassifier(), [0.1, 0.03, 0.01], scoring=scoring, n_jobs=2).fit(X, y).alpha_

    expected = [fit(0), fit(1)] * 6
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(3) as pool:
        filters, limits = list(warnings.filters), threadpool_info()
        assert list(pool.map(fit, range(12))) == expected
        assert (warnings.filters, threadpool_info()) == (filters, limits)


def test_compare_takes_a_family_as_it_takes_its_name():
    X, y = simulate(60, 3, "poisson")
    family, methods = sc.Problem(X, y, "poisson").family, {"lasso": sc.LassoRegressor("poisson")}
    by_name, by_object = (sc.compare(X, y, family=given, estimators=methods) for given in ("poisson", family))
    assert_allclose(by_object["error"], by_name["error"])
