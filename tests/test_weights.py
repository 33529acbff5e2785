"""Weights mean what the user means."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

import sparsecert as sc
from samples import simulate

CLASSIFIERS = pytest.mark.parametrize(
    "model",
    [
        sc.SlopeClassifier(),
        sc.SlopeClassifier(lam="bh"),
        sc.SingleIndexClassifier(),
        sc.SubsetClassifier("bic"),
    ],
    ids=repr,
)


@CLASSIFIERS
def test_the_unit_of_relative_weights_never_matters(model):
    X, y = simulate(200, 10)
    whole = np.random.default_rng(0).integers(1000, 4000, 200)
    expected = clone(model).fit(X, y, whole / 7777).coef_
    assert_allclose(clone(model).fit(X, y, whole * np.pi).coef_, expected, atol=1e-7)
    assert_allclose(clone(model).set_params(weighting="relative").fit(X, y, whole).coef_, expected, atol=1e-7)


@CLASSIFIERS
def test_large_whole_weights_are_asked_about_and_counts_equal_copies(model):
    X, y = simulate(40, 4)
    counts = np.random.default_rng(0).integers(5, 20, 40)
    with pytest.raises(ValueError, match="weighting='counts'.*weighting='relative'"):
        model.fit(X, y, counts)
    copies = clone(model).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(
        clone(model).set_params(weighting="counts").fit(X, y, counts).coef_, copies.coef_, atol=1e-7
    )


def test_a_fixed_alpha_and_path_cv_need_no_sample_size():
    X, y = simulate(100, 6)
    weight = np.random.default_rng(0).integers(1000, 4000, 100)
    for model in sc.SlopeClassifier(0.02), sc.PathCV(sc.SlopeClassifier()):
        assert_allclose(clone(model).fit(X, y, weight).coef_, model.fit(X, y, weight / 0.7).coef_, atol=1e-7)


def test_the_sample_size_of_relative_weights_is_kishs():
    X, y = simulate(4, 2)
    problem = sc.SubsetClassifier("bic").problem(X, y, [0.5, 0.5, 1.5, 1.5])
    assert_allclose([problem.sample_weight.sum(), problem.penalty.pen[1]], [16 / 5, np.log(16 / 5) / 2])


@pytest.mark.parametrize("class_weight", ["balanced", {"rare": 7}])
def test_class_weight_equals_scikit_learns(class_weight):
    X, y = simulate(200, 4)
    y, counts = np.where(y * (X[:, 3] > 0), "rare", "usual"), np.arange(200) % 3
    tight = {"C": 1e14, "solver": "newton-cholesky", "tol": 1e-12}
    peer = LogisticRegression(class_weight=class_weight, **tight).fit(
        X.repeat(counts, axis=0), y.repeat(counts)
    )
    ours = sc.LassoClassifier(0, class_weight=class_weight).fit(X, y, counts)
    assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"class_weight": {"yes": 2}}, "names the class 'yes'"),
        ({"class_weight": {1: -2}}, "positive"),
        ({"class_weight": "even"}, "class_weight"),
        ({"weighting": "survey"}, "weighting"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        sc.LassoClassifier(**options).fit(*simulate())


@pytest.mark.parametrize("case", ["plain", "survey", "rare class"])
def test_bh_holds_its_false_discovery_rate(case):
    shares, found = [], []
    for rng in map(np.random.default_rng, range(60)):
        X = rng.normal(size=(1000, 60))
        signal = X[:, :6].sum(axis=1)
        if case == "rare class":
            model = sc.SlopeClassifier(lam="bh", class_weight={True: 5})
            model.fit(X, rng.random(1000) < expit(0.7 * signal - 3.5))
        else:
            weight = 3000 * rng.lognormal(size=1000) if case == "survey" else None
            model = sc.SlopeRegressor(lam="bh").fit(X, 0.3 * signal + rng.normal(size=1000), weight)
        shares.append(model.support_[6:].sum() / max(model.support_.sum(), 1))
        found.append(model.support_[:6].mean())
    assert np.mean(shares) < 0.1 + 2 * np.std(shares) / np.sqrt(60)
    assert np.mean(found) > 0.8


@pytest.mark.parametrize(
    ("regressor", "classifier"),
    [
        (sc.SlopeRegressor("binomial"), sc.SlopeClassifier()),
        (sc.LassoRegressor("binomial", "noise"), sc.LassoClassifier("noise")),
        (sc.SubsetRegressor("binomial", criterion="bic"), sc.SubsetClassifier("bic")),
    ],
    ids=repr,
)
def test_proportions_equal_their_single_trials(regressor, classifier):
    rng = np.random.default_rng(0)
    X, trials = simulate(50, 6)[0], rng.integers(1, 40, 50)
    successes = rng.binomial(trials, expit(X[:, 0] - X[:, 1]))
    outcomes = np.concatenate([np.arange(total) < won for won, total in zip(successes, trials, strict=True)])
    classifier.fit(X.repeat(trials, axis=0), outcomes)
    regressor.fit(X, successes / trials, trials)
    assert_allclose(regressor.predict(X), classifier.predict_proba(X)[:, 1], atol=1e-7)
    with pytest.raises(ValueError, match="proportion of successes"):
        regressor.fit(X, successes, trials)


def test_overdispersed_proportions_select_no_noise():
    rng = np.random.default_rng(0)
    X = simulate(100, 10)[0]
    y = rng.binomial(500, expit(X[:, 0] + rng.normal(size=100) / 2)) / 500
    model = sc.SubsetRegressor("binomial").fit(X, y, np.full(100, 500))
    assert np.flatnonzero(model.support_).tolist() == [0]
    assert model.sigma_ > 3


def test_a_splitter_and_a_scorer_see_proportions_as_given():
    rng = np.random.default_rng(0)
    X, trials = simulate(40, 3)[0], rng.integers(5, 30, 40)
    y, model = rng.binomial(trials, expit(X[:, 0])) / trials, sc.LassoRegressor("binomial", 0.01)
    search = sc.PathCV(model, [0.01], [(np.arange(25), np.arange(25, 40))], "r2").fit(X, y, trials)
    assert_allclose(
        search.best_score_, model.fit(X[:25], y[:25], trials[:25]).score(X[25:], y[25:], trials[25:])
    )
