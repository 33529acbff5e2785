import itertools
import pickle
import warnings

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import xlogy
from sklearn.exceptions import ConvergenceWarning

import sparsecert as sc
import sparsecert_formulations as formulations
from samples import FAMILIES, simulate
from sparsecert_formulations import attempts, conic
from sparsecert_formulations.sorted_l1 import comparators


def half_deviance(family, y, eta):
    if family == "binomial":
        return np.log1p(np.exp(eta)) - y * eta
    if family == "gaussian":
        return (y - eta) ** 2 / 2
    return np.exp(eta) - y - y * eta + xlogy(y, y)


@pytest.mark.parametrize("d", range(1, 12))
def test_network_sorts_every_binary_input(d):
    wires = np.array(list(itertools.product([0, 1], repeat=d)))
    for pair in comparators(d):
        wires[:, pair] = np.sort(wires[:, pair])[:, ::-1]
    assert (np.diff(wires) <= 0).all()


@pytest.mark.parametrize("form", ["sum_largest", "network"])
@pytest.mark.parametrize("family", FAMILIES)
def test_slope_states_its_equation_and_agrees_with_the_toolkit(family, form):
    X, y = simulate(40, 9, family)
    rng = np.random.default_rng(1)
    lam, factor = np.linspace(3, 1, 8), np.append(0, rng.uniform(0.5, 2, 8))
    options = {
        "sample_weight": rng.uniform(0, 2, 40),
        "offset": rng.normal(size=40) / 3,
        "penalty_factor": factor,
        "signs": np.resize([0, 1, -1], 9),
    }
    model = formulations.slope(X, y, lam, family, form=form, **options)
    assert model.status is None
    coef, intercept = formulations.run(model)
    loss = options["sample_weight"] @ half_deviance(family, y, X @ coef + intercept + options["offset"])
    assert_allclose(model.value, loss + lam @ np.sort(np.abs(factor * coef)[1:])[::-1], rtol=1e-8)
    ours = sc.solve(sc.Problem(X, y, family, sc.SortedL1(lam), **options))
    assert_allclose(ours.objective, model.value, rtol=1e-8)
    assert_allclose(ours.coef, coef, atol=1e-5)


@pytest.mark.parametrize("solver", ["clarabel", "ecos", "scs"])
def test_hand_calculation(solver):
    pytest.importorskip(solver)
    model = formulations.slope(np.eye(4), [8, 6, 4, 2], [4, 3, 2, 1], "gaussian", fit_intercept=False)
    assert_allclose(formulations.run(model, solver)[0], [4, 3, 2, 1], atol=1e-5)


def test_a_model_takes_a_researchers_constraint():
    X, y = simulate()
    model = formulations.lasso(X, y, 1.0)
    free = formulations.run(model)[0]
    extended = cp.Problem(model.objective, [*model.constraints, cp.sum(model.var_dict["coef"]) == 0])
    assert abs(formulations.run(extended)[0].sum()) < 1e-7 < abs(free.sum())


@pytest.mark.parametrize(
    ("formulation", "size"),
    [(formulations.slope, np.linspace(4, 2, 60)), (formulations.lasso, 2.0), (formulations.constrained, 2.0)],
)
def test_working_set_equals_the_whole_model(formulation, size):
    X, y = simulate(40, 60, "gaussian", rho=0.5)
    whole = formulations.run(formulation(X, y, size, "gaussian"))[0]
    assert_allclose(formulations.solve_by_working_set(formulation, X, y, size, "gaussian")[0], whole, atol=1e-5)


def test_plan_vershynin_is_a_normalized_soft_threshold():
    X, y = simulate(200, 20)
    coef = formulations.run(formulations.plan_vershynin(X, 2 * y - 1, 1.6))[0]
    pull = X.T @ (2 * y - 1)
    shrunk = np.sign(pull) * np.maximum(np.abs(pull) - np.linspace(0, np.abs(pull).max(), 20000)[:-1, None], 0)
    shrunk /= np.linalg.norm(shrunk, axis=1, keepdims=True)
    assert_allclose(coef, shrunk[np.argmax(np.abs(shrunk).sum(axis=1) <= 1.6)], atol=1e-3)


def test_frames_state_the_same_model():
    X, y = simulate()
    frames = pd.DataFrame(X), pd.Series(y)
    expected = formulations.run(formulations.lasso(X, y, 2.0))[0]
    assert_allclose(formulations.run(formulations.lasso(*frames, 2.0))[0], expected, atol=1e-6)
    assert_allclose(formulations.solve_by_working_set(formulations.lasso, *frames, 2.0)[0], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("state", "cause"),
    [
        (lambda X, y: formulations.lasso(X, 2 * y - 1, 1.0), "0, 1"),
        (lambda X, y: formulations.enumerate_subsets(X, 2 * y - 1, np.arange(9)), "0, 1"),
        (lambda X, y: formulations.lasso(X, -y, 1.0, "poisson"), "negative"),
        (lambda X, y: formulations.lasso(X, y[:, None], 1.0), "shapes"),
        (lambda X, y: formulations.lasso(X, y, 1.0, "probit"), "family"),
        (lambda X, y: formulations.slope(X, y, np.ones(3)), "length 3"),
        (lambda X, y: formulations.slope(X, y, np.ones(8), form="sorted"), "form"),
        (lambda X, y: formulations.run(formulations.lasso(X, y, 1.0), "mosek"), "solver"),
    ],
)
def test_bad_arguments_are_named(state, cause):
    with pytest.raises(ValueError, match=cause):
        state(*simulate())


class TestFallingBack:
    LAM = np.linspace(3, 1, 8)

    def optimum(self):
        return sc.solve(sc.Problem(*simulate(), "binomial", sc.SortedL1(self.LAM)), tol=1e-10)

    def fail_first(self, n_failures, monkeypatch):
        """Make the first solves break down. Returns the list to which each attempt is added."""
        solve, tried = conic._solve, []

        def failing_solve(model, attempt):
            tried.append(attempt)
            if len(tried) <= n_failures:
                raise formulations.NoSolutionError("it broke down")
            solve(model, attempt)

        monkeypatch.setattr(conic, "_solve", failing_solve)
        return tried

    @pytest.mark.parametrize("form", ["sum_largest", "network"])
    @pytest.mark.parametrize(
        ("n_failures", "is_clarabel", "in_other_form"), [(1, True, False), (4, True, True), (5, False, False)]
    )
    def test_settings_then_the_form_then_the_solver(
        self, form, n_failures, is_clarabel, in_other_form, monkeypatch
    ):
        tried = self.fail_first(n_failures, monkeypatch)
        model = pickle.loads(pickle.dumps(formulations.slope(*simulate(), self.LAM, form=form)))
        coef, _ = formulations.run(model)
        assert (tried[-1].solver == "clarabel", tried[-1].in_other_form) == (is_clarabel, in_other_form)
        assert_allclose(coef, self.optimum().coef, atol=1e-4)
        assert_allclose(model.value, self.optimum().objective, rtol=1e-7)
        assert model.solver_stats.num_iters > 0

    def test_the_working_set_falls_back_unless_it_is_given_one_attempt(self, monkeypatch):
        self.fail_first(5, monkeypatch)
        arguments = formulations.slope, *simulate(), self.LAM
        with pytest.raises(formulations.NoSolutionError, match="^it broke down$"):
            formulations.solve_by_working_set(*arguments, solver=attempts.Attempt("clarabel", {}))
        assert_allclose(formulations.solve_by_working_set(*arguments)[0], self.optimum().coef, atol=1e-4)

    def test_a_limit_stops_the_solve_and_holds_for_the_other_solvers(self, monkeypatch):
        tried = self.fail_first(4, monkeypatch)
        model = formulations.lasso(*simulate(), 1.0)
        formulations.run(model, max_iter=2)
        assert (len(tried), model.solver_stats.num_iters) == (5, 2)

    def test_a_stalled_solver_is_passed_over_and_is_the_last_resort(self, monkeypatch):
        model = formulations.slope(*simulate(), self.LAM)
        monkeypatch.setitem(attempts.SETTINGS["clarabel"], "max_iter", 2)
        assert_allclose(formulations.run(model)[0], self.optimum().coef, atol=1e-4)
        monkeypatch.setitem(attempts.SETTINGS["ecos"], "max_iters", 3)
        monkeypatch.setitem(attempts.SETTINGS["scs"], "max_iters", 3)
        with pytest.warns(ConvergenceWarning, match="where clarabel stopped"):
            formulations.run(model)
        assert model.solver_stats.num_iters == 2

    @pytest.mark.parametrize("verdict", ["infeasible", "unbounded"])
    def test_the_error_says_what_was_tried(self, verdict):
        coef = cp.Variable(2, name="coef")
        constraints = [coef >= 1, coef <= 0] if verdict == "infeasible" else [coef <= 0]
        with pytest.raises(formulations.NoSolutionError, match=f"(?s)clarabel: .*{verdict}.*scs: ") as caught:
            formulations.run(cp.Problem(cp.Minimize(cp.sum(coef)), constraints))
        assert isinstance(caught.value, cp.SolverError)
        assert isinstance(caught.value, RuntimeError)

    def test_ecos_on_wide_counts(self):
        pytest.importorskip("ecos")
        problem = sc.battery("slope", "poisson")["poisson slope: d far above n"]
        assert_allclose(sc.solve(problem, "ecos").objective, sc.solve(problem).objective, rtol=1e-6)

    def test_a_stopped_solve_neither_warns_nor_touches_the_filters(self, monkeypatch, recwarn):
        model = formulations.lasso(*simulate(), 1.0)
        formulations.run(model)  # Imports that come late may add filters of their own.
        with monkeypatch.context() as patch:
            patch.delattr(warnings, "catch_warnings")
            filters = list(warnings.filters)
            formulations.run(model, max_iter=2)
            assert warnings.filters == filters
        assert model.status == cp.USER_LIMIT
        assert not recwarn.list
