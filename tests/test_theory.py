import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit, logit, ndtr
from scipy.stats import entropy

import sparsecert as sc
from sparsecert import theory

logits = st.lists(st.tuples(st.floats(-20, 20), st.floats(-20, 20)), min_size=1, max_size=6)


def test_kl_and_excess_by_hand():
    assert_allclose(theory.kl_risk([logit(0.8)], [logit(0.3)]), entropy([0.8, 0.2], [0.3, 0.7]))
    assert_allclose(theory.excess_risk(logit([0.8, 0.4, 0.9]), [-1, 1, 1]), (0.6 + 0.2) / 3)


@given(logits)
def test_excess_is_bounded_by_kl_for_each_fit(pairs):
    true, fitted = np.transpose(pairs)
    kl, excess = theory.kl_risk(true, fitted) + 1e-15, theory.excess_risk(true, fitted)
    h = np.abs(expit(true) - 0.5).min()
    assert excess <= np.sqrt(2 * kl)
    assert excess * h <= kl
    assert excess <= theory.excess_bound_from_kl(kl, h)


@pytest.mark.parametrize(
    ("signal", "angle", "risk"), [(2, 0.3, 0.0171121), (2, 1, 0.1432611), (1, 2.5, 0.3116993)]
)
def test_gaussian_excess_known_values(signal, angle, risk):
    assert_allclose(theory.gaussian_excess_risk([signal, 0], [np.cos(angle), np.sin(angle)]), risk, atol=1e-7)


def test_gaussian_excess_against_simulation_and_at_the_extremes():
    covariance, beta, coef = np.array([[1, 0.7], [0.7, 3]]), np.array([1, -1.0]), np.array([1, -0.2])
    X = np.random.default_rng(0).multivariate_normal([0, 0], covariance, 400_000)
    for b in coef, 0 * coef, -beta:
        assert_allclose(
            theory.gaussian_excess_risk(beta, b, covariance), theory.excess_risk(X @ beta, X @ b), rtol=0.01
        )
    assert theory.gaussian_excess_risk(beta, 3 * beta) == 0
    small = 1e-6  # The integral tends to S angle² / (4 sqrt(2 pi)).
    assert_allclose(
        theory.gaussian_excess_risk([2, 0], [1, small]), small**2 / (2 * np.sqrt(2 * np.pi)), rtol=1e-6
    )


def test_risk_decomposition_against_a_sweep_of_angles():
    X = np.random.default_rng(0).normal(size=(40, 2))
    true = 2 * X[:, 0] + 3 * X[:, 1] ** 2 - 2
    best = min(theory.excess_risk(true, X @ [np.cos(a), np.sin(a)]) for a in np.linspace(0, 2 * np.pi, 3000))
    parts = theory.risk_decomposition(X, true, [0, 1])
    assert parts.is_proved
    assert_allclose([parts.approximation, parts.estimation], [best, theory.excess_risk(true, X[:, 1]) - best])
    assert theory.risk_decomposition(X, X @ [1, 2], [0, 1]).approximation == 0


def test_bounds_by_hand():
    size = 2 * np.log(50 * np.e) / 1000
    slope = 8 * 2400 * 4 / 0.09 * ((2 * np.pi + 8) / np.log(200) + 4) * 0.002 * np.log(100 * np.e)
    cases = [
        (theory.selection_kl_rate(1000, 100, 2, 0.1), size / 0.09),
        (theory.selection_kl_rate(1000, 100, 2, 0.1, rank=3), 0.003 / 0.09),
        (theory.selection_excess_rate(1000, 100, 2, 0.1), np.sqrt(size / 0.09)),
        (theory.minimax_lower_rate(1000, 100, 2), np.sqrt(size)),
        (theory.minimax_lower_rate(1000, 100, 2, h=0.25), 4 * size),
        (theory.low_noise_excess_rate(1000, 100, 2, 0.3, 0.4), 0.64 / 0.36 * size / 0.3),
        (theory.slope_kl_bound(1000, 100, 2, 0.1, kappa=0.5), slope),
        (theory.glm_slope_kl_bound(1000, 100, 2, L=0.09, U=0.25, kappa=0.5), slope),
        (theory.random_design_excess_rate(1000, 100, 2, 0.1, 0.01), np.sqrt(np.log(1000) * size)),
        (theory.random_design_excess_rate(1000, 100, 2, 0.1, 0.01, alpha=1), (np.log(1000) * size) ** (2 / 3)),
        (theory.random_design_excess_rate(1000, 100, 2, 0.1, 0.01, alpha=np.inf), np.log(1000) * size),
    ]
    for bound, value in cases:
        assert_allclose(bound, value)
        assert bound.is_rate == ("a rate" in repr(bound)) == (bound.source not in ("Theorem 5", "Theorem 8"))
        assert bound.is_derived == (bound.source in ("Theorem 7", "Theorem 8"))


def test_the_papers_constants():
    assert theory.paper_c(0.5) == 16
    assert_allclose(theory.paper_weights(1), 60 * np.sqrt(6 * np.log(2)))
    assert_allclose(theory.paper_glm_weights(9, U=0.25), theory.paper_weights(9))
    assert_allclose(theory.always_empty_up_to(1000, c0=1e9), 15_000, rtol=0.03)


def test_slope_is_empty_up_to_the_stated_n_even_on_the_most_favourable_data():
    edge = theory.always_empty_up_to(4, A=1)
    for n, is_empty in (2 * int(edge / 2), True), (2 * int(edge / 2) + 2, False):
        y = np.arange(n) % 2
        model = sc.SlopeClassifier(theory.paper_alpha(n, A=1), fit_intercept=False).fit(
            np.tile(2 * y - 1, (4, 1)).T, y
        )
        assert model.support_.any() != is_empty


@pytest.mark.parametrize(("d", "d0"), [(1, 1), (3, 2), (5, 5), (7, 1), (8, 2), (12, 2), (13, 3)])
def test_the_set_is_shattered(d, d0):
    points = theory.shattered_set(d, d0)
    assert points.shape == (theory.vc_bounds(d, d0).lower, d)
    labellings = set()
    for support in itertools.combinations(range(d), d0):
        for signs in itertools.product([-1, 1], repeat=d0):
            labellings.add(tuple(points[:, support] @ signs))
    for signs in itertools.product([-1, 1], repeat=len(points)):
        coef = theory.shattering_coef(d, d0, signs)
        assert signs in labellings
        assert (tuple(points @ coef), np.count_nonzero(coef)) == (signs, d0)


def test_vc_bounds():
    assert [theory.vc_bounds(*size).lower for size in [(8, 2), (12, 2), (100, 5), (1000, 10)]] == [6, 7, 26, 75]
    assert theory.vc_bounds(3, 2).printed_lower > theory.vc_bounds(3, 2).upper == 3
    assert theory.vc_bounds(1000, 10).upper == int(20 * np.log2(100 * np.e))


def test_minimax_risk_against_enumerating_every_label_vector():
    design = theory.worst_case_design(11, 4, 1, h=0.12)
    assert design.repeats.tolist() == [3, 3, 5]
    true, point = design.X @ design.beta([1, -1, 1]), np.repeat(np.arange(3), design.repeats)
    assert_allclose(np.abs(expit(true) - 0.5), 0.12)
    risk = 0
    for y in map(np.array, itertools.product([0, 1], repeat=11)):
        risk += expit((2 * y - 1) * true).prod() * theory.excess_risk(true, np.bincount(point, y - 0.5)[point])
    assert_allclose(design.minimax_risk, risk)


@given(st.integers(60, 3000), st.floats(0, 1 / 6))
def test_the_proofs_bound_is_below_the_exact_risk(n, h):
    design = theory.worst_case_design(n, 100, 5, h)
    assert design.X.shape == (n, 100)
    assert design.proved_lower_bound <= design.minimax_risk


def test_assumptions_by_hand():
    X = logit([[0.6], [0.3], [0.95]])
    assert_allclose(theory.margins(X, [1]), [0.1, 0.45, 0.05])
    assert_allclose(theory.low_noise_constant(X, [1], alpha=2), 1 / 3 / 0.01)
    assert_allclose(theory.curvature_range(X, [1]), [0.0475, 0.24])
    assert_allclose(theory.curvature_range(X, [1], "poisson"), [3 / 7, 19])


def test_wre_is_the_least_singular_value_when_the_cone_is_everything():
    X = np.random.default_rng(0).normal(size=(30, 8))
    interval = theory.wre_constant(X, 3)
    assert_allclose(interval[:2], np.linalg.svd(X / np.linalg.norm(X, axis=0))[1][-1])
    assert interval.holds


@pytest.mark.parametrize(
    ("n", "d", "d0", "c0", "holds"), [(200, 1000, 5, 2.0, False), (150, 200, 1, 1.1, None)]
)
def test_wre_witness_is_in_the_cone_and_attains_the_upper_end(n, d, d0, c0, holds):
    X = np.random.default_rng(0).normal(size=(n, d))
    interval, w = theory.wre_constant(X, d0, c0, n_starts=2), np.sqrt(np.log(2 * d / np.arange(1, d + 1)))
    assert w @ np.sort(np.abs(interval.witness))[::-1] <= (1 + c0) * np.linalg.norm(w[:d0])
    assert_allclose(np.linalg.norm(interval.witness), 1)
    assert_allclose(
        np.linalg.norm(X / np.linalg.norm(X, axis=0) @ interval.witness), interval.upper, atol=1e-12
    )
    assert (interval.lower, interval.holds) == (0, holds)


def test_single_index_quantities():
    constants = [theory.link_constant(link) for link in ("logistic", "probit", "sign", lambda t: ndtr(-t))]
    assert_allclose(constants, [0.41324, 0.56419, 0.79788, -0.56419], atol=1e-5)
    assert_allclose(np.sqrt(10) - theory.link_constant("logistic", np.sqrt(10)), 2.465, atol=1e-3)
    assert_allclose(theory.effective_sparsity([3, -4, 0]), 49 / 25)
    assert_allclose(theory.sample_size_rate(1200, 10, "sign"), 10 * np.log(120 / np.pi))
    assert_allclose(theory.direction_error([2, 0], [0, 5]), np.sqrt(2))


@pytest.mark.parametrize(
    ("function", "arguments", "cause"),
    [
        (theory.worst_case_design, (500, 100, 5, 0.3), "h must not be above"),
        (theory.worst_case_design, (20, 100, 5), "n >= 2"),
        (theory.vc_bounds, (3, 5), "d must"),
        (theory.selection_kl_rate, (10, 5, 1, 0.7), "delta"),
        (theory.slope_kl_bound, (10, 5, 1, 0.1, 1.0, 2.0, 0.5), "A must not be below"),
        (theory.link_constant, ("cauchy",), "link"),
    ],
)
def test_statements_outside_their_range_are_refused(function, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        function(*arguments)
