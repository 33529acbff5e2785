import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar

import sparsecert as sc
from samples import FAMILIES, simulate
from sparsecert.model import families

BATTERY = sc.battery()
seeds = st.integers(0, 2**31)


@given(st.sampled_from(list(BATTERY)), seeds)
def test_no_lower_bound_passes_the_optimum(name, seed):
    problem, rng = BATTERY[name], np.random.default_rng(seed)
    best = sc.solve(problem, "clarabel")
    for distance in 0, 1e-8, 1e-4, 1e-2, 1, 1e3:
        coef = best.coef + distance * rng.normal(size=best.coef.size)
        proof = sc.certify(problem, coef, best.intercept + distance * rng.normal() * problem.fit_intercept)
        assert -np.inf < proof.lower_bound <= best.objective * (1 + 1e-12)
        assert proof.objective >= best.lower_bound * (1 - 1e-12)


def test_a_point_that_ignores_an_unpenalized_column_is_not_certified():
    X, y = simulate()
    without = sc.solve(sc.Problem(X[:, 1:], y, penalty=sc.L1(3.0)))
    problem = sc.Problem(X, y, penalty=sc.L1(3.0), penalty_factor=np.arange(8) > 0)
    proof = sc.certify(problem, np.append(0, without.coef), without.intercept)
    assert proof.lower_bound <= sc.solve(problem, "clarabel").objective < 0.95 * proof.objective


def test_nearly_dependent_unpenalized_columns_give_no_false_bound():
    X, y = simulate(family="gaussian")
    twins = np.column_stack([X[:, 5], X[:, 5] + 1e-9 * X[:, 0]])
    optimum = sc.solve(sc.Problem(X[:, [5, 0]], y, "gaussian")).objective
    assert sc.certify(sc.Problem(twins, y, "gaussian"), [0, 0], y.mean()).lower_bound <= optimum * (1 + 1e-6)


@pytest.mark.parametrize(
    ("options", "intercept"),
    [({"penalty": sc.L1Ball(1.0)}, 0), ({"signs": -np.ones(8)}, 0), ({"fit_intercept": False}, 1)],
)
def test_infeasible_points_are_named(options, intercept):
    proof = sc.certify(sc.Problem(*simulate(), **options), np.full(8, 0.126), intercept)
    assert (proof.feasible, proof.gap) == (False, np.inf)


@pytest.mark.parametrize("name", FAMILIES)
def test_family_derivatives_and_conjugate_match_its_loss(name):
    family, y = families.FAMILIES[name], simulate(12, family=name)[1]
    eta, h = np.linspace(-2, 2, 12), 1e-4
    below, at, above = (family.loss(y, eta + step) for step in (-h, 0, h))
    first, second = family.derivatives(y, eta)
    assert_allclose(first, (above - below) / (2 * h), atol=1e-6)
    assert_allclose(second, (above - 2 * at + below) / h**2, atol=1e-5)
    for row, value in enumerate(family.conjugate(y, first)):
        best = minimize_scalar(lambda e, i: family.loss(y[i], e) - first[i] * e, args=(row,))
        assert_allclose(value, -best.fun, atol=1e-9)


@given(seeds, st.sampled_from([5, 700]))
def test_sorted_l1_dual_norm_is_its_definition(seed, d):
    rng = np.random.default_rng(seed)
    lam, pulls = np.sort(rng.exponential(size=d) + rng.integers(3))[::-1], rng.standard_t(4, size=(3, d))
    expected = [max(np.cumsum(np.sort(np.abs(pull))[::-1]) / np.cumsum(lam)) for pull in pulls]
    assert_allclose(sc.SortedL1(lam).dual_norm(pulls), expected)


@given(seeds, st.sampled_from([sc.L1(0.7), sc.L1Ball(1.5), sc.SortedL1([2, 1, 1, 0.2, 0])]))
def test_prox_beats_its_neighbours(seed, penalty):
    rng = np.random.default_rng(seed)
    point = 2 * rng.normal(size=5)
    trials = penalty.prox(point, 0.8) + np.vstack([np.zeros(5), 1e-3 * rng.normal(size=(200, 5))])
    assert np.argmin(((trials - point) ** 2).sum(axis=1) / 2 + 0.8 * penalty.value(trials)) == 0


def test_weight_sequences_by_hand():
    assert_allclose(sc.lam_sequence("minimax", 2), np.sqrt(np.log([4, 2])))
    assert_allclose(sc.lam_sequence("bh", 2, q=0.1), [1.959964, 1.644854], rtol=1e-6)
    assert_allclose(sc.lam_sequence("oscar", 3, q=0.5), [2, 1.5, 1])
    assert_allclose(
        sc.lam_sequence("gaussian", 2, n=50)[1], 1.644854 * np.sqrt(1 + 1.959964**2 / 48), rtol=1e-6
    )
    assert np.ptp(sc.lam_sequence("gaussian", 100, n=5)) == 0
