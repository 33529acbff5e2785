"""What the judge does with pieces that are wrong, and what a subclass may inherit."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, xlogy
from sklearn.exceptions import ConvergenceWarning

import sparsecert as sc
from samples import simulate
from sparsecert.model.certificate import Certifier
from sparsecert.model.families import Gaussian
from sparsecert.model.points import Points
from sparsecert.solvers.judge import Answer, Judge
from sparsecert.solvers.selection import search


class Absolute(sc.Penalty):
    """``20 ||b||_1``, whose dual norm is multiplied by ``error``."""

    def __init__(self, error=1.0):
        self.error = error

    def value(self, coef):
        return 20 * np.abs(coef).sum()

    def prox(self, point, step):
        return sc.L1(20).prox(point, step)

    def dual_norm(self, pull):
        return self.error * np.abs(pull).max() / 20


class Logistic(sc.Family):
    """With neither ``mean`` nor ``escape``."""

    def loss(self, y, eta):
        return np.logaddexp(0, eta) - y * eta

    def derivatives(self, y, eta):
        return expit(eta) - y, expit(eta) * expit(-eta)

    def conjugate(self, y, dual):
        p = y + dual
        return np.where((p >= 0) & (p <= 1), xlogy(p, np.abs(p)) + xlogy(1 - p, np.abs(1 - p)), np.inf)


def test_a_dual_norm_that_is_too_small_is_named():
    X, y = simulate(family="gaussian")
    coef = sc.solve(sc.Problem(X, y, "gaussian", Absolute())).coef
    with pytest.raises(RuntimeError, match="above the objective.*Absolute's dual_norm"):
        sc.certify(sc.Problem(X, y, "gaussian", Absolute(0.1)), coef / 2, y.mean())


def test_a_wrong_conjugate_is_named():
    class Optimist(Logistic):
        def conjugate(self, y, dual):
            return 2 * super().conjugate(y, dual)

    with pytest.raises(RuntimeError, match="Optimist's conjugate"):
        sc.solve(sc.Problem(*simulate(), Optimist(), sc.L1(2.0)))


def test_a_false_bound_of_our_own_search_is_not_clipped(monkeypatch):
    exact = search.exact
    monkeypatch.setattr(search, "exact", lambda *given: exact(*given)._replace(lower_bound=1e3))
    with pytest.raises(RuntimeError, match="above the objective"):
        sc.SubsetClassifier().fit(*simulate())


def test_nan_gives_no_bound():
    X, y = simulate(family="gaussian")
    with pytest.warns(ConvergenceWarning):
        assert sc.solve(sc.Problem(X, y, "gaussian", Absolute(np.nan)), max_iter=50).lower_bound <= 0
    ruled = Judge(sc.Problem(X, y, "gaussian")).rule(Answer(np.zeros(8), 0.0, lower_bound=np.nan))
    assert (ruled.status, ruled.lower_bound, ruled.gap) == ("inaccurate", -np.inf, np.inf)


def test_nan_at_one_point_of_a_path_does_not_lift_the_others_bounds():
    problem = sc.Problem(*simulate(30, 600, "gaussian"), "gaussian", sc.SortedL1(np.linspace(4, 2, 600)))
    points = Points(np.arange(0), np.zeros((2, 0)), np.zeros(2))
    lower = Certifier(problem).bounds(points, np.outer([np.nan, 1], np.zeros(30)), np.ones(2)).lower
    assert lower.max() <= sc.solve(problem).objective


def test_a_subclass_that_changes_a_penalty_is_refused_or_solved_as_what_it_is():
    class Halved(sc.L1):
        def value(self, coef):
            return super().value(coef) / 2

    class Complete(Halved):
        def prox(self, point, step):
            return sc.L1(self.lam / 2).prox(point, step)

        def dual_norm(self, pull):
            return sc.L1(self.lam / 2).dual_norm(pull)

    class Renamed(sc.L1):
        pass

    problem = sc.Problem(*simulate(), penalty=sc.L1(2.0))
    with pytest.raises(NotImplementedError, match="Halved needs"):
        sc.certify(problem.with_penalty(Halved(4.0)), np.zeros(8))
    for penalty in Complete(4.0), Renamed(2.0):
        path = sc.solve_path(problem.with_penalty(penalty), [1.0, 2.0])
        assert_allclose(path.objectives, sc.solve_path(problem, [1.0, 2.0]).objectives, rtol=1e-6)


def test_a_subclass_cannot_change_a_loss_or_a_complexity_behind_the_solvers_back():
    class Quartic(Gaussian):
        def loss(self, y, eta):
            return (y - eta) ** 4

    with pytest.raises(TypeError, match="conjugate"):
        Quartic()
    with pytest.raises(TypeError, match="cannot change the value"):
        type("Free", (sc.Complexity,), {"value": lambda self, coef: 0.0})


def test_a_users_family_without_escape_or_mean():
    X, y = simulate()
    with pytest.warns(ConvergenceWarning, match="separate"):
        assert sc.solve(sc.Problem(X[:, :2], X[:, 0] > 0, Logistic()), max_iter=200).status == "separated"
    model = sc.LassoRegressor(Logistic(), 0.05).fit(X, y)
    assert_allclose(model.coef_, sc.LassoClassifier(0.05).fit(X, y).coef_[0], atol=1e-3)
    with pytest.raises(NotImplementedError, match=r"mean\(eta\)"):
        model.predict(X)


def test_a_reference_that_fails_costs_crosscheck_one_problem_only():
    X, y = simulate(family="gaussian")
    problems = {
        "no expression": sc.Problem(X, y, "gaussian", Absolute()),
        "plain": sc.Problem(X, y, "gaussian"),
    }
    report = sc.crosscheck("auto", problems)
    assert report.to_frame()["passed"].tolist() == [False, True]
    assert "expression" in report.failures[0].reason


@pytest.mark.parametrize("penalty", [sc.L1(3.0), sc.L1Ball(1.0), sc.SortedL1(np.linspace(5, 1, 8))], ids=repr)
def test_a_built_in_expression_states_its_penalty(penalty):
    class Borrowed(sc.Penalty):
        value, prox, expression = penalty.value, penalty.prox, penalty.expression
        dual_norm, conjugate = penalty.dual_norm, penalty.conjugate

    problem = sc.Problem(*simulate(), penalty=penalty)
    borrowed = sc.solve(problem.with_penalty(Borrowed()), "clarabel")
    assert_allclose(borrowed.objective, sc.solve(problem).objective, rtol=1e-6)
