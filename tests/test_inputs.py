"""Ordinary inputs that break other tools, through every estimator's fit, path and PathCV."""

import _thread
import signal
import threading
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.metrics import log_loss, mean_tweedie_deviance
from sklearn.multiclass import OneVsRestClassifier

import sparsecert as sc
import sparsecert_formulations as formulations
from samples import simulate

CLASSIFIERS = [sc.SlopeClassifier(), sc.LassoClassifier(), sc.SingleIndexClassifier(), sc.SubsetClassifier()]
GAUSSIAN = [sc.SlopeRegressor(), sc.LassoRegressor(), sc.SubsetRegressor()]
POISSON = [clone(model).set_params(family="poisson") for model in GAUSSIAN]
MODELS = CLASSIFIERS + GAUSSIAN + POISSON
PENALIZED = [model for model in MODELS if hasattr(model, "alpha")]
GRIDS = {"alpha": [0.1, 0.02], "radius": [0.3, 0.8], "c": [2, 1]}
each = partial(pytest.mark.parametrize, "model", ids=repr)


def data_for(model, n=60, d=6):
    return simulate(n, d, getattr(model, "family", "binomial"))


def entry_points(model):
    grid = GRIDS[model.path_parameter]
    return clone(model).fit, partial(model.path, alphas=grid), sc.PathCV(model, grid, cv=2).fit


def all_fits(model, X, y):
    """The coefficients from every entry point, one row each."""
    fit, path, search = (call(X, y) for call in entry_points(model))
    return np.vstack([fit.coef_, path.coefs, search.coef_])


@each(CLASSIFIERS)
def test_any_labels_give_the_same_fit_and_come_back_whole(model):
    X, y = data_for(model)
    expected, y = all_fits(model, X, y), y.astype(int)
    kinds = [
        np.array(pair)[y] for pair in (["no", "yes, at length"], [False, True], [1, 2], [-1, 1], [0.5, 1.5])
    ]
    kinds += [
        pd.Series(kinds[0], dtype="category"),
        pd.Series(y == 1, dtype="boolean"),
        pd.Series(y, dtype=object),
    ]
    is_right = clone(model).fit(X, y).predict(X) == y
    for labels in kinds:
        assert_allclose(all_fits(model, X, labels), expected)
        assert ((clone(model).fit(X, labels).predict(X) == np.asarray(labels)) == is_right).all()


@each(MODELS)
def test_bad_data_is_named(model):
    X, y = data_for(model)
    cases = [
        ((np.where(X > 2, np.nan, X), y), {}, "NaN"),
        ((sparse.csr_array(np.where(X > 2, np.inf, X)), y), {}, "infinity"),
        ((X, np.append(y[1:], np.nan)), {}, "NaN"),
        ((X, y[1:]), {}, "length 59"),
        ((X, y), {"sample_weight": -np.ones(60)}, "sample_weight must not be negative"),
        ((X, y), {"sample_weight": np.zeros(60)}, "zero"),
        ((X, y), {"offset": np.ones(3)}, "offset has length 3"),
    ]
    if is_classifier(model):
        cases += [((X, 0 * y), {}, "one class"), ((X, np.arange(60) % 3), {}, "OneVsRestClassifier")]
        cases += [((X, y), {"sample_weight": y}, "one class"), ((X, ["a", None] * 30), {}, "missing")]
    elif model.family == "poisson":
        cases += [((X, y - 1), {}, "negative"), ((X, 0 * y), {}, "zero")]
    for arguments, options, cause in cases:
        for call in entry_points(model):
            with pytest.raises(ValueError, match=cause):
                call(*arguments, **options)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (sc.SlopeClassifier(alpha=-1), "alpha must not be negative"),
        (sc.SlopeClassifier(alpha="best"), "alpha"),
        (sc.SlopeClassifier(lam=np.arange(6)), "non-increasing"),
        (sc.SlopeClassifier(lam=[2, 1]), "lam has length 2"),
        (sc.SlopeClassifier(lam="bh", q=1.5), "q must"),
        (sc.LassoClassifier(penalty_factor=[1, 1]), "penalty_factor has length"),
        (sc.LassoClassifier(signs=[2] * 6), "signs"),
        (sc.LassoClassifier(relax=2), "relax"),
        (sc.LassoClassifier(solver="highs"), "solver"),
        (sc.LassoClassifier(max_iter=0), "max_iter"),
        (sc.LassoClassifier(fit_intercept="no"), "fit_intercept"),
        (sc.LassoClassifier(standardize="no"), "standardize"),
        (sc.LassoRegressor("gamma"), "family"),
        (sc.SingleIndexClassifier(-1), "radius"),
        (sc.SubsetClassifier("cp"), "criterion"),
        (sc.SubsetClassifier(include=[6]), "include"),
        (sc.SubsetClassifier(time_limit=-1), "time_limit"),
        (sc.SubsetRegressor(sigma=0), "sigma"),
    ],
    ids=repr,
)
def test_bad_parameters_are_named(model, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(*simulate(60, 6))
    assert not hasattr(model, "n_features_in_")


@each(CLASSIFIERS)
def test_one_versus_rest_handles_three_classes(model):
    X = simulate(150, 5)[0]
    assert OneVsRestClassifier(model).fit(X, X[:, :3].argmax(axis=1)).score(X, X[:, :3].argmax(axis=1)) > 0.85


@pytest.mark.parametrize("store", [np.asarray, sparse.csc_array])
@each(MODELS)
def test_constant_columns_get_zero(model, store):
    X, y = data_for(model)
    X[:, 3:] = 0, 0.1, 1e9
    X[1:, 2] = 0  # Constant within one training fold.
    assert not all_fits(model, store(X), y)[:, 3:].any()
    assert not all_fits(model, store(X[:, 3:]), y).any()
    empty = clone(model).fit(store(X[:, 3:]), y)
    if not isinstance(model, sc.SingleIndexClassifier):
        assert_allclose(
            empty.predict_proba(X[:, 3:])[:, 1] if is_classifier(model) else empty.predict(X[:, 3:]), y.mean()
        )


@each(MODELS)
def test_duplicate_and_one_hot_columns(model):
    X, y = data_for(model)
    coefs = all_fits(model, np.column_stack([X[:, 0], X, np.eye(3)[np.digitize(X[:, 1], [-1, 0])]]), y)
    assert coefs[:, :2].any(axis=1).all()
    if hasattr(model, "lam"):
        assert_allclose(coefs[:, 0], coefs[:, 1], rtol=1e-12)


@each(MODELS)
def test_one_column_and_two_rows(model):
    X, y = data_for(model)
    assert all_fits(model, X[:, :1], y).shape == (4, 1)
    for columns in 1, 6:
        fit = clone(model).fit(X[:2, :columns], [0, 1])
        assert (fit.coef_.shape[-1], fit.predict(X[:5, :columns]).shape, fit.status_) == (
            columns,
            (5,),
            "optimal",
        )
        assert model.path(X[:2, :columns], [0, 1]).coefs.shape[1] == columns


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@each(MODELS)
def test_units_of_columns_do_not_matter(model, store):
    X, y = data_for(model)
    scale, shift = np.array([1e-8, 1, 1e8, 1, 1e3, 1]), np.array([0, 1e9, 0, -1e9, 0, 1e4])
    expected, disguised = all_fits(model, X, y), store(X * scale + shift)
    assert_allclose(all_fits(model, disguised, y) * scale, expected, atol=1e-5)
    fit, plain = clone(model).fit(disguised, y), clone(model).fit(X, y)
    assert_allclose(fit.predict(disguised), plain.predict(X), rtol=1e-5, atol=1e-5)
    assert sc.certify(model.problem(disguised, y), fit.coef_, fit.intercept_).gap <= 1e-6
    selector = SelectFromModel(model, threshold=1e-12, importance_getter="feature_importances_")
    assert (selector.fit(disguised, y).get_support() == plain.support_).all()


@pytest.mark.parametrize("alpha", [1e-6, 1e-10])
@each(CLASSIFIERS[:2])
def test_separable_data_with_a_tiny_penalty(model, alpha):
    X = simulate(80, 20)[0]
    fit = clone(model).set_params(alpha=alpha).fit(X, X[:, 0] + X[:, 1] > 0)
    assert (fit.status_, fit.score(X, X[:, 0] + X[:, 1] > 0)) == ("optimal", 1)


@each([model for model in PENALIZED if getattr(model, "family", "") != "gaussian"])
def test_no_penalty_gives_the_mle_or_says_that_none_exists(model):
    X, y = data_for(model)
    tight = {"solver": "newton-cholesky", "tol": 1e-12}
    mle = LogisticRegression(C=1e14, **tight) if is_classifier(model) else PoissonRegressor(alpha=0, **tight)
    for unpenalized in clone(model).set_params(alpha=0), clone(model).set_params(penalty_factor=np.zeros(6)):
        assert_allclose(unpenalized.fit(X, y).coef_, mle.fit(X, y).coef_, atol=1e-6)
        for labels in [0, 0, 0, 1, 1, 1], [0, 0, 1, 0, 1, 1]:  # Apart, and overlapping at one value.
            column = np.array([-2, -1, 0, 0, 1, 2]) if is_classifier(model) else np.array([1, 1, 0, 0, 0, 0])
            with pytest.warns(ConvergenceWarning, match="MLE"):
                assert unpenalized.fit(np.outer(column, np.ones(6)), labels).status_ == "separated"
    assert_allclose(model.path(X, y, [0.1, 0]).coefs[1], mle.coef_.ravel(), atol=1e-6)


@each(GAUSSIAN + POISSON)
def test_a_constant_response_converges_at_once(model):
    X = data_for(model)[0]
    assert not all_fits(model, X, np.full(60, 3.3)).any()
    assert_allclose(clone(model).fit(X, np.full(60, 3.3)).predict(X), 3.3)


@each([*GAUSSIAN, sc.LassoRegressor(alpha=0)])
def test_an_exactly_fitted_response(model):
    X = data_for(model)[0]
    fit = clone(model).fit(X, X[:, 0] - 2 * X[:, 3])
    assert_allclose(fit.coef_, [1, 0, 0, -2, 0, 0], atol=2e-3)
    assert fit.n_iter_ < 100


@each(POISSON)
def test_counts_in_the_millions(model):
    X, rng = data_for(model)[0], np.random.default_rng(0)
    y = rng.poisson(np.exp(15 + X[:, 0] / 2))
    fit = clone(model).fit(X, y)
    assert_allclose(fit.coef_[0], 0.5, rtol=1e-2)
    assert sc.certify(model.problem(X, y), fit.coef_ * 1.01, fit.intercept_).gap > 1e-3
    assert np.isfinite(all_fits(model, X, y * (X[:, 1] > 0))).all()


@pytest.mark.parametrize("d", [6, 200])
@each(GAUSSIAN)
def test_units_of_a_gaussian_response_do_not_matter(model, d):
    X, y = data_for(model, d=d)
    expected = clone(model).fit(X, y).coef_
    for scale, shift in (1e6, 1e9), (1e-9, 0), (1, 1e9):
        assert_allclose(clone(model).fit(X, y * scale + shift).coef_ / scale, expected, rtol=1e-4)


@pytest.mark.parametrize(("n", "d"), [(200, 1000), (1000, 25)])
@each(MODELS)
def test_pure_noise_predicts_like_the_empty_model(model, n, d):
    rng, family = np.random.default_rng(1), getattr(model, "family", "binomial")
    X = rng.normal(size=(n + 2000, d))
    draw = {
        "binomial": partial(rng.integers, 2),
        "gaussian": rng.normal,
        "poisson": partial(rng.negative_binomial, 1, 0.1),
    }
    y = draw[family](size=len(X))
    if hasattr(model, "criterion"):
        with warnings.catch_warnings(action="ignore"):  # No method can prove the wide case, so it is cut short.
            fit = clone(model).set_params(max_iter=5000).fit(X[:n], y[:n])
        assert fit.support_.sum() <= 2
    else:
        fit = clone(model).fit(X[:n], y[:n])
    if isinstance(model, sc.SingleIndexClassifier):
        assert np.std(fit.decision_function(X)) < 0.2
        return
    loss = log_loss if is_classifier(model) else partial(mean_tweedie_deviance, power=int(family == "poisson"))
    predicted = fit.predict_proba(X[n:])[:, 1] if is_classifier(model) else fit.predict(X[n:])
    assert loss(y[n:], predicted) < 1.03 * loss(y[n:], np.full(2000, y[:n].mean()))


@each(PENALIZED)
def test_columns_with_a_zero_factor_are_unpenalized(model):
    X, y = data_for(model)
    fit = clone(model).set_params(alpha=10, penalty_factor=[1, 1, 1, 1, 0, 0]).fit(X, y)
    assert_allclose(
        fit.coef_.ravel(), [0, 0, 0, 0, *clone(model).set_params(alpha=0).fit(X[:, 4:], y).coef_.ravel()]
    )


@each(MODELS)
def test_every_container_gives_the_same_fit_and_is_left_unchanged(model, tmp_path):
    X, y = data_for(model)
    X = np.round(2 * X) * (np.abs(X) > 0.5)
    np.save(tmp_path / "X.npy", X)
    coo, csc = sparse.coo_array(X), sparse.csc_array(X)
    halves = sparse.coo_array((np.tile(coo.data / 2, 2), (np.tile(coo.row, 2), np.tile(coo.col, 2))), X.shape)
    backwards = sparse.csc_array(X[::-1])
    messy = sparse.csc_array(
        (np.repeat(backwards.data / 2, 2), np.repeat(59 - backwards.indices, 2), 2 * backwards.indptr), X.shape
    )
    wide_index = sparse.csc_array(
        (csc.data, csc.indices.astype(np.int64), csc.indptr.astype(np.int64)), X.shape
    )
    containers = [
        X.astype(np.float32),
        X.astype(np.int8),
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
    ]
    containers += [np.load(tmp_path / "X.npy", mmap_mode="r"), pd.DataFrame(X).astype("Float64"), X.tolist()]
    containers += [sparse.csr_matrix(X), halves, messy, wide_index]
    expected, stored = all_fits(model, X, y), messy.indices.copy()
    y.flags.writeable = False
    for container in containers:
        assert_allclose(all_fits(model, container, y), expected, atol=1e-5)
        assert (
            container.toarray() if sparse.issparse(container) else np.asarray(container)
        ).tolist() == X.tolist()
    assert (messy.indices == stored).all()


@each([*CLASSIFIERS[:3], sc.SubsetClassifier(method="forward"), sc.LassoClassifier(relax=1.0)])
def test_sparse_input_is_never_made_dense(model):
    rng = np.random.default_rng(0)
    cause = rng.random((20_000, 1)) < 0.3  # A dense copy would take 80 GB.
    X = sparse.hstack([cause, sparse.random_array((20_000, 500_000), density=2e-5, rng=rng)], format="csr")
    assert clone(model).fit(X, cause[:, 0] ^ (rng.random(20_000) < 0.1)).support_[0]


@pytest.mark.parametrize(
    ("model", "shape"),
    [(sc.SubsetClassifier("aic", time_limit=60), (400, 150)), (sc.SlopeClassifier(1e-4, tol=0), (3000, 2000))],
)
def test_ctrl_c_interrupts_a_long_fit(model, shape):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with Ctrl-C ignored.
    X, y = simulate(*shape)
    with warnings.catch_warnings(action="ignore"):
        clone(model).fit(X[:, :5], y)  # Compiles.
    timer = threading.Timer(0.3, _thread.interrupt_main)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert not hasattr(model, "coef_")


@pytest.mark.parametrize(
    ("call", "alternative"),
    [
        (lambda: formulations.slope(np.ones((5, 3000)), np.ones(5), np.linspace(2, 1, 3000)), "network"),
        (
            lambda: formulations.slope(np.ones((5, 9000)), np.ones(5), np.ones(9000), form="network"),
            "working_set",
        ),
        (lambda: formulations.selection(np.ones((5, 3000)), np.ones(5), np.ones(3001)), "branch and bound"),
        (
            lambda: formulations.enumerate_subsets(np.ones((5, 3000)), np.ones(5), np.ones(3001)),
            "branch and bound",
        ),
        (lambda: formulations.enumerate_subsets(sparse.eye_array(10**6), [], []), "branch and bound"),
        (lambda: sc.LassoClassifier(0.1, solver="clarabel").fit(*simulate(100_001, 3)), "solver='auto'"),
        (lambda: sc.LassoRegressor(alpha=0).fit(*simulate(3, 10_001)), "small positive penalty"),
        (lambda: sc.theory.shattered_set(10**12, 10**11), "vc_bounds"),
        (lambda: sc.theory.worst_case_design(10**9, 100, 5), "vc_bounds"),
        (lambda: sc.theory.wre_constant(np.broadcast_to(1.0, (10**5, 10**5)), 5), "Sample"),
        (lambda: sc.theory.risk_decomposition(np.ones((5000, 1)), np.ones(5000), [1]), "sample"),
    ],
)
def test_what_is_too_large_is_refused_with_the_size_and_the_alternative(call, alternative):
    with pytest.raises(ValueError, match=rf"\d,\d\d\d.*past the limit.*{alternative}"):
        call()
