import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer, mean_absolute_error, mean_poisson_deviance
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold
from sklearn.utils.estimator_checks import check_estimator

import sparsecert as sc
from samples import real, simulate

ALPHAS = [0.02, 0.3, 0.005, 0.08]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("model", "family", "grid", "scoring", "name"),
    [
        (sc.SlopeClassifier(), "binomial", ALPHAS, None, "neg_log_loss"),
        (sc.LassoClassifier(relax=0.5), "binomial", ALPHAS, "accuracy", "accuracy"),
        (sc.LassoClassifier(), "binomial", ALPHAS, "roc_auc", "roc_auc"),
        (sc.SlopeRegressor(), "gaussian", ALPHAS, None, "neg_mean_squared_error"),
        (sc.LassoRegressor(), "gaussian", ALPHAS, "r2", "r2"),
        (sc.LassoRegressor("poisson"), "poisson", ALPHAS, None, "neg_mean_poisson_deviance"),
        (sc.LassoRegressor("poisson"), "poisson", ALPHAS, "neg_mean_squared_error", "neg_mean_squared_error"),
        (sc.SingleIndexClassifier(), "binomial", [0.1, 0.6, 2], "accuracy", "accuracy"),
        (sc.SubsetClassifier(), "binomial", [0.3, 3, 1], "neg_brier_score", "neg_brier_score"),
        (sc.SubsetRegressor(method="forward"), "gaussian", [9, 1], None, "neg_mean_squared_error"),
    ],
    ids=str,
)
def test_scores_equal_a_plain_loop(model, family, grid, scoring, name, weighted):
    X, y = simulate(120, 10, family)
    X, weight = X * np.arange(1, 11), np.random.default_rng(0).integers(0, 4, 120) if weighted else np.ones(120)
    splitter = (StratifiedKFold if family == "binomial" else KFold)(3)
    search = sc.PathCV(model, grid, splitter, scoring).fit(X, y, weight if weighted else None)
    for k, (train, test) in enumerate(splitter.split(X, y)):
        fits = [
            clone(model).set_params(**p).fit(X[train], y[train], weight[train])
            for p in search.cv_results_["params"]
        ]
        expected = [get_scorer(name)(fit, X[test], y[test], sample_weight=weight[test]) for fit in fits]
        assert_allclose(search.cv_results_[f"split{k}_test_score"], expected, rtol=1e-5)
    assert search.best_score_ == search.cv_results_["mean_test_score"].max()
    assert_allclose(search.coef_, clone(model).set_params(**search.best_params_).fit(X, y, weight).coef_)


@pytest.mark.parametrize(
    ("scoring", "metric"), [(None, mean_poisson_deviance), ("neg_mean_absolute_error", mean_absolute_error)]
)
def test_offsets_and_groups_are_split_with_the_rows(scoring, metric):
    X, y = simulate(90, 5, "poisson")
    offset, groups, model = np.linspace(-1, 1, 90), np.arange(90) % 9, sc.LassoRegressor("poisson", 0.05)
    search = sc.PathCV(model, [0.05], 3, scoring).fit(X, y, offset=offset, groups=groups)
    scores = [
        -metric(y[test], model.fit(X[train], y[train], offset=offset[train]).predict(X[test], offset[test]))
        for train, test in GroupKFold(3).split(X, y, groups)
    ]
    assert_allclose(search.best_score_, np.mean(scores), rtol=1e-6)
    assert np.isfinite(search.score(X, y, offset=offset))


@pytest.mark.parametrize("model", [sc.SlopeClassifier(), sc.SingleIndexClassifier()], ids=repr)
def test_one_standard_error_rule_takes_the_sparsest_point_within_reach(model):
    search = sc.PathCV(model, scoring="roc_auc", rule="1se", cv=4).fit(*simulate(100, 30))
    mean, sd = search.cv_results_["mean_test_score"], search.cv_results_["std_test_score"]
    assert search.indices_["min"] == mean.argmax()
    assert search.best_index_ == np.argmax(mean >= mean.max() - sd[mean.argmax()] / np.sqrt(3)) < mean.argmax()


def test_a_point_without_a_score_is_never_chosen_and_scorers_get_the_frame():
    def size_or_nan(model, X, y):
        assert list(X) == list("abcdefgh")
        return np.nan if model.support_.all() else model.support_.sum()

    X, y = simulate()
    search = sc.PathCV(sc.LassoClassifier(), [1, 0.1, 1e-5], scoring=size_or_nan)
    assert search.fit(pd.DataFrame(X, columns=list("abcdefgh")), y).best_params_ == {"alpha": 0.1}


@pytest.mark.parametrize("name", ["colon", "leukemia", "prostate", "wdbc", "saheart"])
def test_default_grid_reaches_past_the_best_point(name):
    search = sc.PathCV(sc.SlopeClassifier()).fit(*real(name))
    assert 0 < search.best_index_ < len(search.path_) - 1


def test_default_grid_is_extended_while_the_score_improves():
    X = simulate(60, 100)[0]
    y = X[:, 0] + 1e-5 * X[::-1, 1]
    assert sc.PathCV(sc.LassoRegressor()).fit(X, y).alpha_ < sc.LassoRegressor().path(X, y).alphas[-1] / 10


def test_rare_classes_and_sorted_rows():
    X = simulate(30)[0]
    with pytest.warns(UserWarning, match="3 stratified folds"):
        search = sc.PathCV(sc.LassoClassifier(), ALPHAS, scoring="roc_auc").fit(X, np.arange(30) < 3)
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    with pytest.raises(ValueError, match="class True has only 1 member"):
        sc.PathCV(sc.LassoClassifier()).fit(X, np.arange(30) < 1)
    with pytest.raises(ValueError, match="fold 1 holds only one class"):
        sc.PathCV(sc.LassoClassifier(), cv=KFold(3)).fit(X, np.arange(30) < 3)


def test_unproved_points_are_reported():
    with pytest.warns(ConvergenceWarning) as caught:
        sc.PathCV(sc.SlopeClassifier(max_iter=1), ALPHAS, n_jobs=2).fit(*simulate())
    assert "of 24 fits are not proved" in str(caught[0].message)


def test_serial_threads_and_dask_agree():
    distributed = pytest.importorskip("distributed")

    def scores(n_jobs):
        return (
            sc.PathCV(sc.SlopeClassifier(), n_jobs=n_jobs)
            .fit(*simulate(60, 200))
            .cv_results_["mean_test_score"]
        )

    serial = scores(None)
    assert_allclose(scores(2), serial, rtol=1e-9)
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with (
        cluster,
        distributed.Client(cluster) as client,
        distributed.get_task_stream(client) as stream,
        joblib.parallel_config("dask"),
    ):
        assert_allclose(scores(None), serial, rtol=1e-9)
    assert stream.data


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("model", [sc.SlopeClassifier(), sc.LassoRegressor()], ids=repr)
def test_scikit_learn_checks(model):
    results = check_estimator(sc.PathCV(model), on_fail=None)
    assert [result for result in results if result["status"] not in ("passed", "skipped")] == []
