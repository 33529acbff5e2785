import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone

import soak
import sparsecert as sc
from samples import simulate

MODELS = [
    sc.SlopeClassifier(),
    sc.SlopeClassifier(lam="bh", relax=0.5),
    sc.LassoClassifier(fit_intercept=False),
    sc.SingleIndexClassifier(),
    sc.SubsetClassifier(max_size=3),
    sc.SlopeRegressor("poisson"),
    sc.LassoRegressor(),
    sc.SubsetRegressor(max_size=3),
]


@st.composite
def cases(draw, models=MODELS):
    model, seed = clone(draw(st.sampled_from(models))), draw(st.integers(0, 10**6))
    X, y = simulate(
        draw(st.integers(30, 80)), draw(st.integers(1, 120)), getattr(model, "family", "binomial"), 0.5, seed
    )
    return model, X, y, np.random.default_rng(seed)


def assert_same(model, expected, *data, restore=lambda coef: coef):
    assert_allclose(
        restore(clone(model).fit(*data).coef_.ravel()), expected.coef_.ravel(), atol=1e-6, rtol=1e-5
    )


@given(cases())
def test_order_of_rows_and_columns(case):
    model, X, y, rng = case
    rows, columns = rng.permutation(len(X)), rng.permutation(X.shape[1])
    assert_same(model, model.fit(X, y), X[rows][:, columns], y[rows], restore=lambda b: b[np.argsort(columns)])


@given(cases())
def test_units(case):
    model, X, y, rng = case
    scale = rng.choice([-1, 1], X.shape[1]) * 10 ** rng.uniform(-6, 6, X.shape[1])
    assert_same(model, model.fit(X, y), (X + 100 * model.fit_intercept) * scale, y, restore=lambda b: b * scale)


@given(cases(MODELS[:5]))
def test_swapping_the_labels(case):
    model, X, y, _ = case
    assert_same(model, model.fit(X, y), X, 1 - y, restore=np.negative)


@given(cases())
def test_weights_equal_repeated_rows(case):
    model, X, y, rng = case
    repeats = np.append([1, 1], rng.integers(0, 4, len(X) - 2))
    assert_same(model, model.fit(X.repeat(repeats, axis=0), y.repeat(repeats)), X, y, repeats)
    assert_same(model, model.fit(X, y), X, y, np.full(len(X), 1 / len(X)))


@given(cases())
def test_dense_equals_sparse(case):
    model, X, y, rng = case
    X *= rng.random(X.shape) < 0.5
    assert_same(model, model.fit(X, y), sparse.csr_array(X), y)


@given(cases())
def test_a_path_equals_separate_fits(case):
    model, X, y, rng = case
    path = model.path(X, y)
    k = rng.integers(len(path))
    assert_allclose(
        model.set_params(**{path.parameter: path.grid[k]}).fit(X, y).objective_,
        path.objectives[k],
        rtol=2e-6,
        atol=1e-14,
    )


@pytest.mark.parametrize(
    ("kind", "count"),
    [("ordinary", 30), ("rounds", 8), ("outliers", 40), ("collinear", 40), ("units", 40), ("mixture", 40)],
)
def test_a_lower_bound_never_passes_an_independent_optimum(kind, count):
    verdicts = [soak.judge(seed, kind) for seed in range(count)]
    assert not [verdict for verdict in verdicts if verdict.faults]
    # An oracle that fails, or falls short of the solver, would let any bound pass.
    assert np.mean([verdict.is_sharp for verdict in verdicts]) >= 0.85


@pytest.mark.parametrize("seed", [228, 373, 387, 897, 4371, 7506])
def test_problems_that_the_soak_run_once_failed(seed):
    verdict = soak.judge(seed, "ordinary")
    assert verdict.status in ("optimal", "separated")
    assert not verdict.faults
