"""Huge entries, nearly dependent columns and raw units. Each is judged by the same problem in kinder terms."""

from fractions import Fraction
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import sparsecert as sc
import sparsecert_formulations as formulations
from samples import FAMILIES, simulate
from sparsecert.model.compensated import exact_product
from sparsecert.model.separation import separates

stores = pytest.mark.parametrize("store", [np.asarray, sparse.csc_array])


def least_squares_loss(X, y):
    """Of the fit with an intercept, in exact arithmetic."""
    vectors = [np.array([*map(Fraction, column)]) for column in np.column_stack([np.ones(y.size), X, y]).T]
    while len(vectors) > 1:
        pivot, *later = vectors
        vectors = [vector - pivot * (vector @ pivot / (pivot @ pivot)) for vector in later]
    return float(vectors[-1] @ vectors[-1] / 2)


@stores
def test_exact_products_survive_cancellation(store):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20, 1)) + 1e-12 * rng.normal(size=(20, 3))
    coef = np.array([1e12, -3e12, 2e12]) / 7
    expected = [float(sum(Fraction(x) * Fraction(b) for x, b in zip(row, coef, strict=True))) for row in X]
    assert_allclose(exact_product(store(X), coef[:, None])[:, 0], expected, rtol=1e-14)
    assert not np.allclose(X @ coef, expected, rtol=1e-8)


@stores
@pytest.mark.parametrize("huge", [1e8, 1e12, 1e18])
def test_a_huge_entry_on_the_right_side_costs_only_its_row(huge, store):
    X, y = simulate(150, 5)
    pen = sc.size_penalties("bic", 150, 5)
    without = formulations.enumerate_subsets(np.delete(X, 1, axis=0), np.delete(y, 1), pen)
    X[1, 0] = huge
    solution = sc.solve(sc.Problem(store(X), y, penalty=sc.Complexity(pen)))
    assert (solution.status, tuple(np.flatnonzero(solution.coef))) == ("optimal", without.support)
    assert_allclose([solution.objective, solution.lower_bound], without.objective, rtol=1e-6)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("rows", [[0], [1], [0, 1], range(0, 150, 3)], ids=str)
@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_huge_entries_never_make_overlapping_data_separated(family, rows):
    X, y = simulate(150, 3, family)
    y[:2] = 1 - y[2] if family == "binomial" else 1, 1
    X[list(rows), :2] = 1e13
    assert sc.solve(sc.Problem(X, y, family)).status != "separated"
    assert sc.SubsetRegressor(family).fit(X, y).ridge_ == 0


@stores
def test_overlap_counts_where_a_code_makes_a_column_crowd(store):
    times = 1.7e15 + np.array([-1.7e15, 0, 40, 80, 120, 160, 200])
    problem = sc.Problem(store(times[:, None]), [0, 1, 0, 3, 2, 0, 1], "poisson")
    assert not separates(problem.data, np.arange(1))


def test_separation_is_still_found_beside_a_huge_entry():
    X, y = simulate(150, 3)
    X[:, 2] = (y == 1) & (np.arange(150) % 10 == 0)
    X[4, 0] = 1e13
    with pytest.warns(ConvergenceWarning, match="separate"):
        assert sc.solve(sc.Problem(X, y)).status == "separated"


@stores
@pytest.mark.parametrize("distance", [2.0**-20, 2.0**-30, 2.0**-38])
@pytest.mark.parametrize("family", FAMILIES)
def test_an_effect_that_lies_in_a_tiny_difference_is_found_and_proved(family, distance, store):
    X, y = simulate(120, 6, family)
    X = np.round(X * 64) / 64  # So that the sum below is exact.
    kind = sc.solve(sc.Problem(X[:, [0, 1, 2, 5]], y, family)).objective
    X[:, 0] = X[:, 5] + distance * X[:, 0]

    unpenalized = sc.solve(sc.Problem(store(X[:, [0, 1, 2, 5]]), y, family))
    assert_allclose([unpenalized.objective, unpenalized.lower_bound], kind, rtol=1e-6)
    selected = sc.solve(sc.Problem(store(X), y, family, sc.Complexity(3.0 * np.arange(7))))
    assert np.flatnonzero(selected.coef).tolist() == [0, 1, 2, 5]
    assert_allclose([selected.objective, selected.lower_bound], kind + 12, rtol=1e-6)


def test_a_tiny_difference_is_found_among_more_columns_than_rows():
    X, y = simulate(30, 320, "gaussian")
    y = 5 * X[:, 0] + y / 10
    X[:, 0] = X[:, 200] + 1e-10 * X[:, 0]
    pen = np.where(np.arange(321) <= 2, np.arange(321), np.inf)
    assert np.flatnonzero(sc.solve(sc.Problem(X, y, "gaussian", sc.Complexity(pen))).coef).tolist() == [0, 200]


@pytest.mark.parametrize("degree", [2, 3, 4])
def test_powers_of_a_year_give_the_model_of_exact_arithmetic(degree):
    rng = np.random.default_rng(degree)
    year = rng.integers(1990, 2021, 60).astype(float)
    X, y = year[:, None] ** np.arange(1, 5), 4 * ((year - 2005) / 12) ** degree + rng.normal(size=60)
    subsets = [list(subset) for k in range(5) for subset in combinations(range(4), k)]
    best = min(least_squares_loss(X[:, subset], y) + 2 * len(subset) for subset in subsets)
    solution = sc.solve(sc.Problem(X, y, "gaussian", sc.Complexity(2.0 * np.arange(5))))
    assert_allclose(solution.objective, best, rtol=1e-6)
    assert solution.lower_bound <= best


@pytest.mark.parametrize("model", [sc.SubsetRegressor(), sc.LassoRegressor(alpha=0)], ids=repr)
def test_what_double_precision_cannot_tell_apart_is_named(model):
    X, y = simulate(200, 4, "gaussian")
    X[:, 0] = X[:, 3] + 2e-15 * X[:, 0]
    with pytest.warns(ConvergenceWarning, match="'end' and 'start' are nearly dependent"):
        model.fit(pd.DataFrame(X, columns=["end", "a", "b", "start"]), y)
    assert model.status_ == "inaccurate"


@pytest.mark.parametrize("model", [sc.SubsetRegressor(criterion="aic"), sc.LassoRegressor(alpha=0)], ids=repr)
@pytest.mark.parametrize("seed", range(8))
def test_a_total_saved_with_fifteen_digits_is_just_a_total(model, seed):
    X, y = simulate(100, 3, "gaussian", seed=seed)
    saved = np.char.mod("%.15g", np.column_stack([X + 10, X[:, 0] + X[:, 1] + 20])).astype(float)
    assert model.fit(saved, y).status_ == "optimal"
    assert np.abs(model.coef_).max() < 5


@pytest.mark.parametrize("solver", ["auto", "fista", "clarabel"])
def test_the_objective_is_that_of_the_returned_point_however_far_a_column_lies(solver):
    X, y = simulate(40, 3, "gaussian")
    X[:, 0] += 3e15
    with pytest.warns(ConvergenceWarning, match="centre column 0"):
        solution = sc.solve(sc.Problem(X, y, "gaussian", sc.L1(0.1)), solver, max_iter=500)
    coef = np.array([*map(Fraction, solution.coef)])
    residuals = [Fraction(value) - Fraction(solution.intercept) for value in y] - np.vectorize(Fraction)(
        X
    ) @ coef
    assert_allclose(solution.objective, float(residuals @ residuals / 2 + abs(coef).sum() / 10), rtol=1e-12)


def test_an_offset_survives_beside_a_response_far_from_zero():
    offset = np.random.default_rng(0).normal(size=30)
    problem = sc.Problem(np.ones((30, 1)), np.full(30, 4e15), "gaussian", offset=offset)
    assert_allclose(problem.objective([0.0], 4e15), offset @ offset / 2)


def test_a_penalty_below_the_rounding_of_the_pull_proves_nothing_false():
    rng = np.random.default_rng(0)
    start, duration = rng.integers(2**52, size=50).astype(float), rng.integers(8, size=50)
    problem = sc.Problem(np.column_stack([start, start + duration]), duration, "gaussian", sc.L1(0.5))
    for stray in np.linspace(-1e-17, 1e-17, 9):
        assert sc.certify(problem, [stray, 0], duration.mean()).lower_bound <= problem.objective([-1, 1])


@pytest.mark.parametrize("penalty", [sc.L1(3.0), sc.SortedL1(np.linspace(5, 2, 4)), sc.L1Ball(1.0)], ids=repr)
def test_a_column_on_which_the_penalty_is_below_rounding_is_as_good_as_unpenalized(penalty):
    X, y = simulate(80, 4)
    solution = sc.solve(sc.Problem(X * [1e13, 1, 1, 1], y, penalty=penalty))
    expected = sc.solve(sc.Problem(X, y, penalty=penalty, penalty_factor=[0, 1, 1, 1]), "clarabel").objective
    assert_allclose([solution.objective, solution.lower_bound], expected, rtol=1e-6)


@stores
def test_columns_too_small_to_square_are_refused(store):
    X, y = simulate()
    X[:, 3] *= 1e-170
    with pytest.raises(ValueError, match="column 3"):
        sc.LassoClassifier(0.01).fit(store(X), y)
