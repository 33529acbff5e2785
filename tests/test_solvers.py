import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_diabetes
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso, lars_path

import sparsecert as sc
import sparsecert_formulations as formulations
from samples import FAMILIES, real, simulate

BATTERY = sc.battery()


@pytest.mark.parametrize("solver", ["auto", "fista", "clarabel"])
def test_solver_proves_the_battery_and_agrees_with_the_reference(solver):
    report = sc.crosscheck(lambda problem: sc.solve(problem, solver), BATTERY)
    assert report.passed, report


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("solver", ["ecos", "scs"])
def test_other_conic_solvers_answer_the_whole_battery(solver):
    pytest.importorskip(solver)
    report = sc.crosscheck(solver, BATTERY)
    assert report.passed, report


def test_hand_calculations():
    problem = sc.Problem(np.eye(4), [8, 6, 4, 2], "gaussian", sc.SortedL1([4, 3, 2, 1]), fit_intercept=False)
    assert_allclose(sc.solve(problem).coef, [4, 3, 2, 1])
    empty = sc.solve(sc.Problem(simulate(10)[0], np.arange(10) < 7, penalty=sc.L1(1e6)))
    assert not empty.coef.any()
    assert_allclose(empty.intercept, np.log(0.7 / 0.3))


def test_lasso_equals_scikit_learn():
    X, y = simulate(50, 200, "gaussian")
    peer = Lasso(alpha=0.1, tol=1e-12, max_iter=10**5).fit(X, y)
    assert_allclose(sc.solve(sc.Problem(X, y, "gaussian", sc.L1(5.0))).coef, peer.coef_, atol=1e-7)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("penalty", [sc.L1(1.0), sc.SortedL1(sc.lam_sequence("minimax", 600) / 2)], ids=repr)
def test_many_clusters_by_proximal_steps_equal_plain_fista(family, penalty):
    X, y = simulate(1500, 600, family)
    X = sparse.csc_array(np.where(np.abs(X) > 1.6, X, 0))
    problem = sc.Problem(X, y, family, penalty, signs=np.resize([0, 0, 0, 1], 600))
    solution = sc.solve(problem)
    assert np.unique(np.abs(solution.coef)).size > 250
    assert_allclose(solution.objective, sc.solve(problem, "fista").objective, rtol=1e-6)


@pytest.mark.parametrize(
    ("n", "d", "radius"), [(60, 8, 0.5), (60, 8, 100), (30, 90, 1), (30, 90, 100), (60, 8, 0)]
)
def test_ball_equals_cvxpy_and_is_feasible(n, d, radius):
    X, y = simulate(n, d)
    problem = sc.Problem(np.column_stack([X, X[:, :2]]), 2 * y - 1, "gaussian", sc.L1Ball(radius))
    solution = sc.solve(problem)
    assert np.abs(solution.coef).sum() <= radius
    assert_allclose(solution.objective, sc.solve(problem, "clarabel").objective, rtol=1e-6, atol=1e-10)


def test_path_keeps_the_order_of_its_grid():
    X, y = simulate(40, 300)
    problem, grid = sc.Problem(X, y, penalty=sc.SortedL1(sc.lam_sequence("bh", 300))), [0.2, 50, 1, 0.05, 1]
    path = sc.solve_path(problem, grid)
    separate = [sc.solve(problem.with_penalty(problem.penalty.scaled(s))).objective for s in grid]
    assert path.grid.tolist() == grid
    assert_allclose(path.objectives, separate, rtol=1e-6)


@pytest.mark.parametrize("solver", ["auto", "fista", "clarabel", "scs"])
def test_iteration_limit_is_reported_with_the_true_gap(solver):
    problem = BATTERY["binomial slope: correlated columns"]
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        stopped = sc.solve(problem, solver, max_iter=1)
    assert stopped.status == "iteration_limit"
    assert stopped.lower_bound <= sc.solve(problem).objective < stopped.objective
    assert_allclose(stopped.objective, problem.objective(stopped.coef, stopped.intercept))


def test_a_callables_claims_are_not_believed():
    problem = BATTERY["binomial slope: plain"]
    with pytest.warns(ConvergenceWarning):
        solution = sc.solve(problem, lambda _: sc.Solution(np.zeros(12), 0.0, 0.0, 0.0, 0.0, "optimal"))
    assert solution.status == "inaccurate"
    assert_allclose(solution.objective, 50 * np.log(2))


@pytest.mark.parametrize(
    ("name", "alpha_max", "objective", "non_zeros", "clusters"),
    [
        ("colon", 0.1055720466, 0.2603094208, 37, 24),
        ("prostate", 0.1275223330, 0.2678292367, 43, 28),
        ("leukemia", 0.1222072584, 0.2096410160, 63, 19),
        ("arcene", 0.0880525849, 0.3385715196, 694, 96),
        ("spambase", 0.0860482288, 0.3947753553, 44, 34),
    ],
)
def test_known_slope_answers(name, alpha_max, objective, non_zeros, clusters):
    X, y = real(name)
    assert_allclose(sc.SlopeClassifier().path(X, y).alphas[0], alpha_max, atol=1e-10)
    model = sc.SlopeClassifier(alpha=alpha_max / 10).fit(X, y)
    assert_allclose(model.objective_, objective, atol=2e-10)
    assert (model.support_.sum(), model.summary()["cluster"].nunique()) == (non_zeros, clusters)
    if name in ("colon", "prostate", "leukemia"):
        assert_allclose(model.set_params(solver="clarabel").fit(X, y).objective_, objective, atol=1e-8)


def test_known_answers_on_diabetes():
    """The order in which Efron, Hastie, Johnstone and Tibshirani's Lasso takes the columns, and LARS's path."""
    X, y = load_diabetes(return_X_y=True)
    model = sc.LassoRegressor(standardize=False)
    entered = np.argmax(model.path(X, y, np.geomspace(2.2, 0.005, 600)).coefs != 0, axis=0)
    assert (np.argsort(entered) + 1).tolist() == [3, 9, 4, 7, 2, 10, 5, 8, 6, 1]
    knots, _, coefs = lars_path(X, y - y.mean(), method="lasso")
    assert_allclose(model.path(X, y, knots).coefs, coefs.T, atol=1e-2)


def test_slope_on_breast_cancer_equals_its_formulation():
    X, y = real("wdbc")
    standardized, lam = (X - X.mean(axis=0)) / X.std(axis=0), sc.lam_sequence("minimax", 30)
    stated = formulations.slope(standardized, y, 0.01 * y.size * lam)
    formulations.run(stated)
    assert_allclose(sc.SlopeClassifier(0.01).fit(X, y).objective_, stated.value / y.size, rtol=1e-8)


@pytest.mark.parametrize(
    "penalty", [sc.L1(1.0), sc.SortedL1(np.linspace(1.5, 0.5, 700))], ids=["lasso", "slope"]
)
@pytest.mark.parametrize("container", [np.asarray, sparse.csc_array])
def test_a_path_with_hundreds_of_clusters_equals_plain_fista(penalty, container):
    X, y = simulate(600, 700, "gaussian")
    options = {"signs": np.resize([1, 0, 0, -1], 700), "penalty_factor": np.arange(700) > 2}
    problem = sc.Problem(container(X * (X > -0.5)), y, "gaussian", penalty, **options)
    path = sc.solve_path(problem, np.geomspace(15, 6, 12))
    assert np.unique(np.abs(path.coefs[6]).round(9)).size > 200
    expected = sc.solve(problem.with_penalty(penalty.scaled(6)), "fista")
    assert_allclose(path.objectives[-1], expected.objective, rtol=1e-6)
    assert_allclose(path.coefs[-1], expected.coef, atol=1e-4)
