"""The soak's oracles, against answers known by hand or in exact arithmetic."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import precise
from overlap import is_separated
from soak_cases import Case

NO_INTERCEPT = {"fit_intercept": False}


def unpenalized(X, y, family, **options):
    X = np.array(X, float).reshape(len(y), -1)
    options["penalty_factor"] = np.zeros(X.shape[1])
    return Case("lasso", X, np.array(y, float), family, options, lam=1.0)


def least_squares(X, y):
    """Half the residual sum of squares beside an intercept, by Gram-Schmidt in fractions."""
    columns = [np.array([Fraction(entry) for entry in column]) for column in (np.ones(len(y)), *X.T, y)]
    while len(columns) > 1:
        first, *rest = columns
        columns = [column - first * (first @ column) / (first @ first) for column in rest]
    return float(columns[0] @ columns[0] / 2)


def close_to(value):
    return pytest.approx(value, rel=1e-12)


def test_the_objective_survives_cancellation():
    case = unpenalized([[1e30, 1, -1e30]], [0], "gaussian")
    assert precise.objective(case, np.array([0.1, 3, 0.1]), 1.0) == 8


def test_a_point_that_breaks_a_constraint_has_no_objective():
    case = Case(
        "ball", np.eye(2), np.zeros(2), "gaussian", NO_INTERCEPT | {"signs": np.array([1, 0])}, radius=2
    )
    assert precise.objective(case, np.array([1.0, -1.0]), 0.0) == 1
    for coef, intercept in ([-1.0, 0.0], 0.0), ([1.0, 1.1], 0.0), ([0.0, 0.0], 1.0):
        assert precise.objective(case, np.array(coef), intercept) == np.inf


def test_five_powers_of_a_year():
    year = np.arange(1950.0, 2025.0)
    X, y = year[:, None] ** np.arange(1, 6), np.sin(year / 8)
    assert precise.best_objective(unpenalized(X, y, "gaussian")) == close_to(least_squares(X, y))


@pytest.mark.parametrize(("apart", "n_used"), [(1e-6, 2), (1e-13, 2), (1e-15, 1), (0, 1)])
def test_a_small_difference_is_used_unless_it_is_rounding(apart, n_used):
    x, z, noise, other = np.random.default_rng(0).normal(size=(4, 50))
    X, y = np.c_[x, x + apart * z, other], 5 * x + z + 0.1 * noise
    case = Case("subset", X, y, "gaussian", pen=np.arange(4.0))
    assert precise.best_objective(case) == close_to(least_squares(X[:, :n_used], y) + n_used)


@pytest.mark.parametrize("huge", [1e6, 1e12, 1e18])
@pytest.mark.parametrize("penalty_factor", [0, 1e-30])
def test_a_huge_entry_on_the_right_side_costs_nothing(huge, penalty_factor):
    case = unpenalized([0, 0, 0, 1, 1, 1, huge], [0, 0, 1, 0, 1, 1, 1], "binomial")
    case.factor[:] = penalty_factor
    assert precise.best_objective(case) == close_to(2 * np.log(27 / 4))


def test_a_huge_entry_on_the_wrong_side_silences_its_column():
    case = unpenalized([0, 0, 0, 1, 1, 1, 1e18], [0, 0, 1, 0, 1, 1, 0], "binomial")
    assert precise.best_objective(case) == close_to(6 * np.log(2))


def test_counts_with_weights_offsets_and_a_huge_entry():
    weight, exposure = np.array([2, 1, 1, 0, 1]), np.array([1, 2, 1, 1, 1])
    case = unpenalized(
        [0, 0, 1, 1, -1e18], [1, 6, 9, 50, 0], "poisson", sample_weight=weight, offset=np.log(exposure)
    )
    # The first two rows share a rate of 2, and the third is fitted exactly.
    assert precise.best_objective(case) == close_to(2 * np.log(1 / 2) + 6 * np.log(6 / 4))


def test_penalties_on_orthonormal_columns():
    y = np.array([5, -4.5, 0.5])
    lasso = Case("lasso", np.eye(3), y, "gaussian", NO_INTERCEPT, lam=1.0)
    expected = [
        (lasso, [4, -3.5, 0], 7.5),
        (replace(lasso, options=NO_INTERCEPT | {"signs": np.ones(3)}), [4, 0, 0], 4),
        (replace(lasso, penalty="slope", lam=np.array([3.0, 1, 1])), [2.75, -2.75, 0], 11),
        (replace(lasso, penalty="ball", radius=1.5), [1, -0.5, 0], 0),
        (replace(lasso, penalty="subset", pen=np.arange(4.0), ridge=1.0), [2.5, -2.25, 0], 2 + 5.65625),
    ]
    for case, coef, penalty in expected:
        assert precise.best_objective(case) == close_to(np.sum((y - coef) ** 2) / 2 + penalty)


def test_duplicates_share_a_sorted_penalty():
    case = Case("slope", np.ones((1, 2)), np.array([5.0]), "gaussian", NO_INTERCEPT, lam=np.array([3.0, 1]))
    assert precise.best_objective(case) == close_to(2 + 6)


@pytest.mark.parametrize(
    ("x", "y", "family", "options", "expected"),
    [
        ([0, 1, 2, 3], [0, 0, 1, 1], "binomial", {}, True),
        ([0, 1, 1, 3], [0, 0, 1, 1], "binomial", {}, True),
        ([0, 1 + 2e-16, 1, 1e18], [0, 0, 1, 1], "binomial", {}, False),
        ([0, 1, 2, 3], [0, 0, 1, 1], "binomial", {"signs": np.array([1])}, True),
        ([0, 1, 2, 3], [0, 0, 1, 1], "binomial", {"signs": np.array([-1])}, False),
        ([0, 1, 2, 3], [0, 0, 1, 1], "binomial", NO_INTERCEPT, False),
        ([0, 1, 2, 3], [0, 1, 0, 1], "binomial", {"sample_weight": np.array([1, 0, 1, 1])}, True),
        ([0, 0, 1], [2, 3, 0], "poisson", {}, True),
        ([0, 1e-300, 1], [2, 3, 0], "poisson", {}, False),
        ([0, 1, 2, 3], [0, 0, 1, 1], "gaussian", {}, False),
    ],
)
def test_separation_is_decided_exactly(x, y, family, options, expected):
    assert is_separated(unpenalized(x, y, family, **options), [0]) == expected
