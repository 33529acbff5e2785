import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import ndtr
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, RepeatedStratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import sparsecert as sc
from samples import real, simulate

CONVEX = [
    (sc.SlopeClassifier(), "binomial"),
    (sc.LassoClassifier(), "binomial"),
    (sc.SlopeRegressor(), "gaussian"),
    (sc.LassoRegressor("poisson"), "poisson"),
    (sc.SingleIndexClassifier(), "binomial"),
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "model",
    [*(model for model, _ in CONVEX), sc.LassoRegressor(), sc.SubsetClassifier(), sc.SubsetRegressor()],
    ids=repr,
)
def test_scikit_learn_checks(model):
    results = check_estimator(model, on_fail=None)
    assert [result for result in results if result["status"] not in ("passed", "skipped")] == []


@pytest.mark.parametrize(("model", "family"), CONVEX, ids=repr)
def test_anyone_can_audit_a_fit(model, family):
    X, y = simulate(50, 120, family)
    X, weight = X * np.geomspace(0.01, 100, 120) + 7, np.arange(50) % 3
    model.fit(X, y, weight)
    proof = sc.certify(model.problem(X, y, weight), model.coef_, model.intercept_)
    assert proof.gap <= model.tol
    assert_allclose(proof.objective / weight.sum(), model.objective_)
    reference = sc.solve(model.problem(X, y, weight), "clarabel").objective / weight.sum()
    assert reference * (1 - 2 * model.tol) <= model.lower_bound_ <= reference * (1 + 1e-12)


@pytest.mark.parametrize(("model", "family"), CONVEX, ids=repr)
def test_pipeline_and_grid_search(model, family):
    X, y = simulate(90, family=family)
    good, bad = (0.01, 100.0) if model.larger_is_sparser else (1.0, 1e-9)
    name = f"{type(model).__name__.lower()}__{model.path_parameter}"
    search = GridSearchCV(make_pipeline(StandardScaler(), model), {name: [bad, good]}, cv=3).fit(X, y)
    assert search.best_params_ == {name: good}


def test_standardizing_equals_fitting_standardized_columns():
    X, y = simulate()
    X = X * np.arange(1, 9) + 5
    model = sc.SlopeClassifier(0.02).fit(X, y)
    plain = sc.SlopeClassifier(0.02, standardize=False).fit((X - X.mean(0)) / X.std(0), y)
    assert_allclose(model.feature_importances_, np.abs(plain.coef_[0]), atol=1e-8)
    assert_allclose(model.objective_, plain.objective_)


def test_summary_and_probabilities():
    X, y = simulate(200, 4)
    frame = pd.DataFrame(np.column_stack([X, X[:, 0]]), columns=list("abcde"))
    model = sc.SlopeClassifier().fit(frame, y)
    summary = model.summary()
    assert list(summary) == ["feature", "coefficient", "cluster"]
    assert summary.groupby("cluster")["feature"].sum().str.contains("ae").any()
    model.coef_[:], model.intercept_[:] = 0, 1
    assert_allclose(model.predict_proba(frame)[0], [0.2689, 0.7311], atol=1e-4)


@pytest.mark.parametrize("lam", ["minimax", "bh", "gaussian", "oscar", np.linspace(9, 1, 30)], ids=str)
def test_default_alpha_suits_every_sequence(lam):
    model = sc.SlopeRegressor(lam=lam).fit(*simulate(200, 30, "gaussian"))
    assert model.support_[:3].all()
    assert model.support_.sum() <= 15


def test_default_path_starts_at_the_last_empty_model():
    X, y = simulate()
    model = sc.SlopeClassifier(penalty_factor=np.arange(8) > 0)
    path = model.path(X, y)
    assert np.abs(path.coefs[0, 1:]).max() < 1e-9 < np.abs(path.coefs[1, 1:]).max()
    assert not hasattr(model, "n_features_in_")


def test_an_offset_is_needed_again_to_predict():
    X, y = simulate(family="poisson")
    model = sc.LassoRegressor("poisson", 0.05).fit(X, y, offset=np.full(60, 2.0))
    plain = sc.LassoRegressor("poisson", 0.05).fit(X, y)
    assert_allclose(model.predict(X, offset=np.full(60, 2.0)), plain.predict(X), rtol=1e-7)
    with pytest.raises(ValueError, match="offset"):
        model.predict(X)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("colon", 0.452), ("leukemia", 0.226), ("prostate", 0.256), ("gravier", 0.494), ("wdbc", 0.103)],
)
def test_the_noise_rules_held_out_log_loss(name, expected):
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=0)
    loss = -cross_val_score(sc.SlopeClassifier("noise"), *real(name), cv=folds, scoring="neg_log_loss").mean()
    assert loss < expected + 0.04


def test_relaxed_lasso_blends_in_the_least_squares_refit():
    X, y = simulate(family="gaussian")
    penalized = sc.LassoRegressor(alpha=0.4).fit(X, y)
    refit = LinearRegression().fit(X[:, penalized.support_], y).predict(X[:, penalized.support_])
    relaxed = sc.LassoRegressor(alpha=0.4, relax=0.25).fit(X, y)
    assert_allclose(relaxed.predict(X), 0.75 * penalized.predict(X) + 0.25 * refit, atol=1e-8)
    assert relaxed.objective_ == penalized.objective_
    assert_allclose(relaxed.path(X, y, [0.4]).coefs[0], relaxed.coef_, atol=1e-8)


def test_relaxed_slope_refits_one_magnitude_for_each_cluster():
    X, y = simulate(150, 12, rho=0.8)
    penalized = sc.SlopeClassifier(0.03, lam="oscar", q=0.2).fit(X, y)
    clusters = penalized.summary().groupby("cluster")
    assert clusters.size().max() > 1
    sums = np.column_stack([X[:, part.index] @ part["coefficient"] for _, part in clusters])
    refit = LogisticRegression(C=1e12, tol=1e-12, solver="newton-cholesky").fit(sums, y)
    relaxed = penalized.set_params(relax=1.0).fit(X, y)
    assert_allclose(relaxed.predict_proba(X), refit.predict_proba(sums), atol=1e-6)


@pytest.mark.parametrize("model", [sc.SlopeClassifier, sc.LassoClassifier])
def test_relax_stays_finite_on_separable_data(model):
    X = simulate(40, 100)[0]
    y = X[:, 0] > 0
    penalized, relaxed = model("noise").fit(X, y), model("noise", relax=1.0).fit(X, y)
    assert np.abs(relaxed.coef_).max() < 100
    assert log_loss(y, relaxed.predict_proba(X)) < log_loss(y, penalized.predict_proba(X))


@pytest.mark.parametrize("link", [lambda t: 1 / (1 + np.exp(-t)), ndtr, lambda t: t > 0])
def test_single_index_recovers_the_direction_under_any_link(link):
    rng = np.random.default_rng(0)
    X, beta = rng.normal(size=(3000, 200)), np.pad([1.0, -1, 1, -1], (0, 196))
    y = rng.random(3000) < link(X @ beta)
    for model in sc.SingleIndexClassifier(), sc.SingleIndexClassifier(sparsity=4):
        assert np.linalg.norm(model.fit(X, y).direction_ - beta / 2) < 0.25
    assert model.radius_ == 2


def test_single_index_has_no_probabilities_until_calibrated():
    X, y = simulate(300)
    assert not hasattr(sc.SingleIndexClassifier(), "predict_proba")
    assert log_loss(y, CalibratedClassifierCV(sc.SingleIndexClassifier()).fit(X, y).predict_proba(X)) < 0.55
