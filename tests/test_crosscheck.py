from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import sparsecert as sc
from samples import Huber, simulate

PROBLEMS = sc.battery("slope", options=[])


def penalized_intercept(problem):
    X, lam = np.column_stack([problem.X, np.ones(len(problem.y))]), problem.penalty.lam
    coef = sc.solve(sc.Problem(X, problem.y, problem.family, sc.SortedL1([*lam, lam[-1]]), False)).coef
    return coef[:-1], coef[-1]


def unsorted_weights(problem):
    return sc.solve(
        sc.Problem(problem.X, problem.y, problem.family, sc.L1(1), penalty_factor=problem.penalty.lam)
    )


def lost_factor_of_n(problem):
    return sc.solve(problem.with_penalty(problem.penalty.scaled(len(problem.y))))


def early_stop(problem):
    solution = sc.solve(problem, "fista", max_iter=10)
    return solution.coef, solution.intercept


def false_optimality(problem):
    return replace(sc.solve(problem, "fista", max_iter=10), status="optimal", gap=0.0)


def false_bound(problem):
    solution = sc.solve(problem)
    return replace(solution, lower_bound=solution.objective * 1.0001)


def scribbles_on_the_data(problem):
    problem.X[:] = 0
    raise ZeroDivisionError("planted")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("solver", "finding"),
    [
        (penalized_intercept, "above the reference"),
        (unsorted_weights, "above the reference"),
        (lost_factor_of_n, "above the reference"),
        (early_stop, "above the reference"),
        (false_optimality, "claims to be optimal"),
        (false_bound, "lower bound"),
        (scribbles_on_the_data, "ZeroDivisionError: planted"),
        (lambda problem: (np.full(problem.X.shape[1], np.nan), 0.0), "NaN"),
    ],
)
def test_planted_bugs_are_found(solver, finding):
    report = sc.crosscheck(solver, PROBLEMS)
    assert not report.passed
    worst = report.failures[0]
    assert finding in worst.reason
    assert worst.name in repr(report)
    assert worst.name in report._repr_html_()
    assert worst.problem is PROBLEMS[worst.name]
    assert worst.problem.X.any()
    assert not sc.crosscheck(solver, [worst.problem]).passed


def test_a_right_solver_passes_the_default_battery():
    assert sc.crosscheck(sc.solve).to_frame()["passed"].all()


class Euclidean(sc.Penalty):
    def __init__(self, lam):
        self.lam = lam

    def value(self, coef):
        return self.lam * np.linalg.norm(coef)

    def prox(self, point, step):
        return point * max(0, 1 - step * self.lam / max(np.linalg.norm(point), 1e-300))

    def dual_norm(self, pull):
        return np.linalg.norm(pull) / self.lam

    def expression(self, coef):
        return self.lam * cp.norm2(coef)


class ElasticNet(sc.Penalty):
    def __init__(self, lam):
        self.lam = lam

    def value(self, coef):
        return self.lam * (np.abs(coef).sum() + coef @ coef / 2)

    def prox(self, point, step):
        return np.sign(point) * np.maximum(np.abs(point) - step * self.lam, 0) / (1 + step * self.lam)

    def conjugate(self, pull):
        return (np.maximum(np.abs(pull) - self.lam, 0) ** 2).sum() / (2 * self.lam)

    def expression(self, coef):
        return self.lam * (cp.norm1(coef) + cp.sum_squares(coef) / 2)


@pytest.mark.parametrize("penalty", [Euclidean, ElasticNet])
def test_a_users_penalty_is_solved_certified_and_crosschecked(penalty):
    report = sc.crosscheck(sc.solve, sc.battery(lambda d, lam: penalty(lam), families=["binomial", "gaussian"]))
    assert report.passed, report
    problem = sc.Problem(*simulate(), penalty=penalty(2.0))
    assert sc.certify(problem, np.zeros(8)).lower_bound < sc.solve(problem, "clarabel").objective


@pytest.mark.parametrize("penalty", [sc.L1(5.0), sc.L1Ball(1.0), sc.SortedL1(np.linspace(8, 1, 8))], ids=repr)
def test_a_users_family(penalty):
    problem = sc.Problem(*simulate(family="gaussian"), Huber(), penalty)
    assert_allclose(sc.solve(problem).objective, sc.solve(problem, "clarabel").objective, rtol=1e-6)


def test_a_users_family_in_an_estimator():
    X, y = simulate(100, family="gaussian")
    y[:3] += 500
    assert sc.SlopeRegressor(Huber()).fit(X, y).support_[:3].all()


def test_a_penalty_without_a_dual_gets_no_certificate():
    class Incomplete(sc.Penalty):
        def value(self, coef):
            return coef @ coef

    with pytest.raises(NotImplementedError, match="dual_norm or a conjugate"):
        sc.certify(sc.Problem(*simulate(), penalty=Incomplete()), np.zeros(8))
