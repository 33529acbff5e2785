"""A fit with no options is as good as a careful user's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression
from sklearn.metrics import log_loss, mean_poisson_deviance

import sparsecert as sc
from samples import Huber, real, simulate

REGRESSORS = pytest.mark.parametrize("model", [sc.SlopeRegressor, sc.LassoRegressor])


@REGRESSORS
def test_an_effect_in_the_difference_of_correlated_columns(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 1)) + 0.02 * rng.normal(size=(1200, 10))
    y = 100 * (X[:, 0] - X[:, 1]) + rng.normal(size=1200)
    best = LinearRegression().fit(X[:200], y[:200]).score(X[200:], y[200:])
    assert model().fit(X[:200], y[:200]).score(X[200:], y[200:]) > best - 0.01 > 0.8
    assert model(alpha="noise").fit(X[:200], y[:200]).score(X[200:], y[200:]) < 0.1


@REGRESSORS
def test_many_strong_effects(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1150, 300))
    y = X[:, :25].sum(axis=1) + 0.3 * rng.normal(size=1150)
    assert model().fit(X[:150], y[:150]).score(X[150:], y[150:]) > 0.95


@REGRESSORS
def test_counts_with_exposures_over_several_magnitudes(model):
    rng = np.random.default_rng(0)
    X, offset = rng.normal(size=(1300, 10)), rng.uniform(0, 9, 1300)
    mean = np.exp(offset + X[:, :2] @ [1.0, -0.1])
    y = rng.poisson(mean)
    predicted = model("poisson").fit(X[:300], y[:300], offset=offset[:300]).predict(X[300:], offset[300:])
    assert mean_poisson_deviance(y[300:], predicted) < 1.2 * mean_poisson_deviance(y[300:], mean[300:])


@pytest.mark.parametrize("tune", [lambda model: model, sc.PathCV], ids=["default", "PathCV"])
@pytest.mark.parametrize("mistyped", [226, 999, 99999999])
def test_one_mistyped_cell_does_not_empty_the_model(tune, mistyped):
    X, y = load_diabetes(return_X_y=True, scaled=False)
    without = np.delete(X, 2, axis=1)
    X[5, 2] = mistyped
    assert (
        tune(sc.LassoRegressor()).fit(X, y).score(X, y)
        > LinearRegression().fit(without, y).score(without, y) - 0.02
    )


def test_rates_weighted_by_exposure_select_as_their_counts_do():
    rng = np.random.default_rng(0)
    X, exposure = rng.normal(size=(200, 8)), rng.uniform(50, 500, 200)
    counts = rng.poisson(exposure * np.exp(0.1 * X[:, :3].sum(axis=1) - 2))
    expected = sc.SubsetRegressor("poisson").fit(X, counts, offset=np.log(exposure)).support_
    assert expected[:3].all()
    assert (
        sc.SubsetRegressor("poisson").fit(X, counts / exposure, exposure).support_.tolist() == expected.tolist()
    )


@pytest.mark.parametrize("n", [2, 3, 5, 12])
def test_a_few_rows_of_noise_are_not_interpolated(n):
    samples = [np.random.default_rng(seed).normal(size=(n, 6)) for seed in range(20)]
    sizes = [sc.SubsetRegressor().fit(rows[:, 1:], rows[:, 0]).support_.sum() for rows in samples]
    assert np.mean(sizes) < 0.5


def test_a_users_family_is_tuned_too():
    X, y = simulate(150, 6, "gaussian")
    model = sc.LassoRegressor(Huber()).fit(X, 5 * y)
    assert_allclose(model.coef_[:3], [7.5, -5, 4], atol=1.2)


@pytest.mark.parametrize("name", ["colon", "leukemia", "prostate", "wdbc"])
def test_the_default_predicts_as_well_as_path_cv(name):
    X, y = real(name)
    losses = np.zeros(2)
    for test in np.arange(y.size) % 4 == np.arange(4)[:, None]:
        for k, model in enumerate([sc.LassoClassifier(), sc.PathCV(sc.LassoClassifier())]):
            losses[k] += log_loss(y[test], model.fit(X[~test], y[~test]).predict_proba(X[test]), labels=[0, 1])
    assert losses[0] < 1.15 * losses[1]


@pytest.mark.parametrize("lam", ["bh", "gaussian"])
def test_weights_for_selection_keep_the_noise_rule(lam):
    X, y = simulate(200, 30, "gaussian")
    assert (
        sc.SlopeRegressor(lam=lam).fit(X, y).alpha_
        == sc.SlopeRegressor(alpha="noise", lam=lam).fit(X, y).alpha_
    )


def test_the_noise_rule_by_hand():
    X, y = simulate(400, 5, "gaussian")
    y = y - LinearRegression().fit(X, y).predict(X)
    assert_allclose(sc.SlopeRegressor(alpha="noise").fit(X, y).alpha_, y.std() / 20)
    assert_allclose(sc.LassoRegressor(alpha="noise").fit(X, y).alpha_, y.std() / 20 * np.sqrt(np.log(10)))


def test_the_default_radius_reaches_an_effect_in_a_difference():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 1)) + 0.05 * rng.normal(size=(1200, 6))
    y = X[:, 0] > X[:, 1]
    assert sc.SingleIndexClassifier().fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.9
    assert sc.SingleIndexClassifier("noise").fit(X[:200], y[:200]).score(X[200:], y[200:]) < 0.6


@pytest.mark.parametrize("seed", range(3))
def test_sigma_on_wide_data_with_strong_effects(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(150, 300))
    noise = rng.normal(size=150)
    gaussian = sc.SubsetRegressor(method="forward").fit(X, 3 * X[:, :15].sum(axis=1) + noise)
    assert_allclose(gaussian.sigma_, noise.std(), rtol=0.2)
    counts = sc.SubsetRegressor("poisson", method="forward").fit(
        X, rng.poisson(np.exp(2 * X[:, :4].sum(axis=1)))
    )
    assert counts.sigma_ < 1.5
    assert counts.support_[:4].all()


# Where raw scales are ten decades apart, some of a path's points are proved to 1e-5 only, and say why.
@pytest.mark.filterwarnings("ignore:.*fits are not proved.*rescale column")
@REGRESSORS
@pytest.mark.parametrize("tune", [lambda model: model, sc.PathCV], ids=["default", "PathCV"])
@pytest.mark.parametrize("case", ["one tiny factor", "one huge factor", "all tiny", "raw scales"])
def test_the_useful_range_is_covered_whatever_the_factors_and_scales(model, tune, case):
    X, y = simulate(200, 8, "gaussian")
    scale = np.array([1e-4, 1, 1e3, 1e6, 1, 1, 1, 1]) if case == "raw scales" else np.ones(8)
    factor = {"one tiny factor": [1] * 7 + [1e-7], "one huge factor": [1] * 7 + [1e7], "all tiny": [1e-5] * 8}
    fit = tune(model(standardize=case != "raw scales", penalty_factor=factor.get(case))).fit(X * scale, y)
    assert_allclose((fit.coef_ * scale)[:3], [1.5, -1, 0.8], atol=0.25)


def test_the_grid_of_radii_covers_columns_of_any_scale():
    X, y = simulate(200, 40)
    X[:, 3] *= 1e-6
    search = sc.PathCV(sc.SingleIndexClassifier(standardize=False)).fit(X, y)
    assert search.support_[:3].all()
    assert search.support_.sum() < 25
