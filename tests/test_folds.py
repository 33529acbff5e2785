"""Folds depend on the data, and not on the file."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.metrics import mean_squared_error

import sparsecert as sc
from samples import simulate
from sparsecert.estimators.folds import make_folds

TUNED = pytest.mark.parametrize("tune", [lambda model: model, sc.PathCV], ids=["default", "PathCV"])
LEVEL_EFFECTS = np.array([-1.0, -0.5, 0.0, 0.5, 1.0])


@TUNED
@pytest.mark.parametrize("columns", ["continuous", "binary", "one factor"])
@pytest.mark.parametrize("family", ["binomial", "gaussian", "poisson"])
def test_the_order_of_the_rows_changes_nothing(family, columns, tune):
    X, y = simulate(120, 12, family)
    X = {"continuous": X, "binary": 1.0 * (X > 0), "one factor": np.eye(4)[np.digitize(X[:, 0], [-1, 0, 1])]}[
        columns
    ]
    model = tune(sc.SlopeRegressor(family))
    for store in np.asarray, np.asfortranarray, sparse.csr_array:
        expected = clone(model).fit(store(X), y)
        for order in np.argsort(y), np.random.default_rng(0).permutation(120):
            assert model.fit(store(X[order]), y[order]).alpha_ == expected.alpha_


def test_copies_of_a_row_stay_in_one_fold_and_classes_are_spread():
    X, y = simulate(40, 6)
    source = np.random.default_rng(0).integers(40, size=200)
    folds = make_folds(sc.LassoClassifier().prepare(X[source], y[source]), 5)
    assert sorted(np.concatenate([fold.test.rows for fold in folds])) == list(range(200))
    for fold in folds:
        assert not set(source[fold.train.rows]) & set(source[fold.test.rows])
    assert np.ptp([y[np.unique(source[fold.test.rows])].sum() for fold in folds]) <= 1


@TUNED
@pytest.mark.parametrize("seed", range(3))
def test_noise_with_a_class_oversampled(tune, seed):
    X = simulate(420, 30, seed=seed)[0]
    rows = np.concatenate([np.arange(400), np.repeat(np.arange(400, 420), 20)])
    fit = tune(sc.LassoClassifier()).fit(X[rows], rows >= 400)
    assert np.std(fit.decision_function(X)) < 0.25


@TUNED
def test_one_factor_as_rows_as_counts_and_as_proportions(tune):
    rng = np.random.default_rng(0)
    level = rng.integers(5, size=10_000)
    y = rng.random(10_000) < expit(LEVEL_EFFECTS[level])
    rows = tune(sc.LassoClassifier()).fit(np.eye(5)[level], y)
    assert_allclose(rows.decision_function(np.eye(5)), LEVEL_EFFECTS, atol=0.15)

    counts = np.bincount(2 * level + y)
    table = np.eye(5).repeat(2, axis=0), np.arange(10) % 2, counts
    assert_allclose(tune(sc.LassoClassifier(weighting="counts")).fit(*table).alpha_, rows.alpha_)
    trials = counts[::2] + counts[1::2]
    proportions = tune(sc.LassoRegressor("binomial")).fit(np.eye(5), counts[1::2] / trials, trials)
    assert_allclose(proportions.predict(np.eye(5)), rows.predict_proba(np.eye(5))[:, 1], atol=1e-6)
    assert_allclose(
        sc.PathCV(sc.LassoClassifier()).fit(*table).decision_function(np.eye(5)), LEVEL_EFFECTS, atol=0.15
    )


@TUNED
def test_a_factor_that_decides_the_class_and_one_that_is_noise(tune):
    rng = np.random.default_rng(0)
    level = rng.integers(20, size=2000)
    assert (
        tune(sc.LassoClassifier()).fit(np.eye(20)[level], level < 8).score(np.eye(20), np.arange(20) < 8) == 1
    )
    noise = tune(sc.LassoClassifier()).fit(np.eye(20)[level], rng.integers(2, size=2000))
    assert np.std(noise.decision_function(np.eye(20))) < 0.05


def test_totals_with_one_row_for_each_level_keep_their_effects():
    exposure = np.array([1e4, 2e4, 5e3, 1e4, 3e4])
    y = np.random.default_rng(0).poisson(exposure * np.exp(LEVEL_EFFECTS))
    fit = sc.LassoRegressor("poisson").fit(np.eye(5), y, offset=np.log(exposure))
    assert_allclose(np.log(fit.predict(np.eye(5), np.zeros(5))), LEVEL_EFFECTS, atol=0.1)


def test_each_row_counts_by_its_weight_however_unequal_the_folds():
    X, y = simulate(60, 5, "gaussian")
    weight, model = np.random.default_rng(0).uniform(0.1, 2, 60), sc.LassoRegressor(alpha=0.1)
    pairs = [(np.arange(3, 60), np.arange(3)), (np.arange(20), np.arange(20, 60))]
    predicted = np.concatenate([model.fit(X[a], y[a], weight[a]).predict(X[b]) for a, b in pairs])
    tested = np.concatenate([test for _, test in pairs])
    expected = -mean_squared_error(y[tested], predicted, sample_weight=weight[tested])
    assert_allclose(sc.PathCV(model, [0.1], pairs).fit(X, y, weight).best_score_, expected)


@TUNED
def test_rows_of_weight_zero_are_as_good_as_absent(tune):
    X, y = simulate(80, 5, "poisson")
    expected = tune(sc.LassoRegressor("poisson")).fit(X[3:], y[3:]).coef_
    X[:3], y[:3] = 1e4, 1e9
    assert_allclose(tune(sc.LassoRegressor("poisson")).fit(X, y, np.arange(80) >= 3).coef_, expected, atol=1e-9)


def test_few_groups_and_a_rare_class():
    X, y = simulate(90, 4)
    assert sc.PathCV(sc.LassoClassifier()).fit(X, y, groups=np.arange(90) % 3).n_splits_ == 3
    with pytest.raises(ValueError, match="only 1 member, counting groups"):
        sc.PathCV(sc.LassoClassifier()).fit(X, y, groups=np.zeros(90))
    for members in 1, 2, 3:
        assert sc.LassoClassifier().fit(X, np.arange(90) < members).status_ == "optimal"
    methods = {"tuned": sc.PathCV(sc.LassoClassifier())}
    assert sc.compare(X, y, estimators=methods, groups=np.arange(90) % 3).loc["tuned", "auc"] > 0.7


def test_compare_ignores_the_order_of_the_rows_and_is_not_fooled_by_copies():
    X, y, methods = (
        simulate(40, 100)[0].repeat(3, axis=0),
        np.arange(120) // 3 % 2,
        {"fixed": sc.LassoClassifier(0.01)},
    )
    order = np.random.default_rng(0).permutation(120)
    result, shuffled = (sc.compare(X[rows], y[rows], estimators=methods) for rows in (slice(None), order))
    assert result.loc["fixed", "error"] == shuffled.loc["fixed", "error"] > 0.3
