"""The selection references always answer: in any units, with an honest status, under threads and Ctrl-C."""

import _thread
import itertools
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import cvxpy as cp
import highspy
import numpy as np
import pyomo.environ as pyo
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit, xlogy
from sklearn.datasets import load_breast_cancer, load_diabetes, load_linnerud
from sklearn.exceptions import ConvergenceWarning

import sparsecert as sc
import sparsecert_formulations as formulations
from samples import FAMILIES, simulate
from sparsecert_formulations import outer_approximation, relaxation, smooth
from sparsecert_formulations.enumeration import enumerate_quietly
from sparsecert_formulations.selected import Selected, judge
from sparsecert_formulations.subsets import Subsets

PEN = 1.5 * np.arange(5)


def loss_and_slope(family, y, eta):
    if family == "binomial":
        return np.sum(np.logaddexp(0, (1 - 2 * y) * eta)), expit(eta) - y
    if family == "gaussian":
        return np.sum((y - eta) ** 2) / 2, eta - y
    return np.sum(np.exp(eta) - y - y * eta + xlogy(y, y)), np.exp(eta) - y


def least_loss(X, y, family, bounds=None):
    """By SciPy's quasi-Newton method, which is accurate on columns in plain units."""
    A = np.column_stack([np.ones(y.size), X])

    def value_and_gradient(b):
        loss, slope = loss_and_slope(family, y, A @ b)
        return loss, A.T @ slope

    bounds = None if bounds is None else [(None, None), *bounds]
    options = {"ftol": 1e-16, "gtol": 1e-10}
    start = np.zeros(A.shape[1])
    return minimize(value_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).fun


def all_subsets(d):
    return [list(subset) for k in range(d + 1) for subset in itertools.combinations(range(d), k)]


def optimum(X, y, pen, family):
    return min(least_loss(X[:, s], y, family) + pen[len(s)] for s in all_subsets(X.shape[1]))


def by_highs(X, y, pen, family="binomial", box=None, **options):
    return formulations.solve_selection(formulations.selection(X, y, pen, family, **options), box=box)


def assert_both_prove(expected, X, y, pen, family, rtol=1e-8):
    """Enumeration and HiGHS reach ``expected``, and so do their coefficients, in the user's units."""
    for found in formulations.enumerate_subsets(X, y, pen, family), by_highs(X, y, pen, family):
        assert found.status == "optimal"
        assert_allclose(found.objective, expected, rtol=rtol)
        assert_allclose(found.lower_bound, expected, rtol=1e-7)
        eta = X.astype(np.longdouble) @ found.coef + found.intercept
        assert_allclose(loss_and_slope(family, y, eta)[0] + pen[len(found.support)], expected, rtol=1e-7)


@pytest.mark.parametrize("family", FAMILIES)
class TestAnyUnits:
    def test_scaled_and_shifted_columns(self, family):
        X, y = simulate(60, 4, family, rho=0.6)
        X = np.round(1024 * X) / 1024  # So that the shift is exact.
        raw = X * [1e8, 1e-8, 1, 1e-3] + [0, 0, 1.7e9, 0]
        assert_both_prove(optimum(X, y, PEN, family), raw, y, PEN, family)

    def test_start_and_end_times(self, family):
        X, y = simulate(60, 3, family)
        start = np.random.default_rng(1).integers(0, 3e8, 60)
        duration = np.round(30 * X[:, 0])
        raw = np.c_[1.7e9 + start, 1.7e9 + start + duration, X[:, 1:]]
        plain = np.c_[start / 3e8, (start + duration) / 3e8, X[:, 1:], duration / 30]
        same_span = {tuple(s): [0, 4, *s[2:]] if s[:2] == [0, 1] else s for s in all_subsets(4)}
        objectives = {s: least_loss(plain[:, span], y, family) + PEN[len(s)] for s, span in same_span.items()}
        assert min(objectives, key=objectives.get)[:2] == (0, 1)
        assert_both_prove(min(objectives.values()), raw, y, PEN, family)

    def test_a_box_in_the_users_units(self, family):
        X, y = simulate(60, 4, family, rho=0.6)
        box, unit = np.array([0.3, 0.4, 0.0, 1e6]), np.array([1e8, 1e-8, 1, 1e3])
        expected = min(
            least_loss(X[:, s], y, family, list(zip(-box[s], box[s], strict=True))) + 0.1 * PEN[len(s)]
            for s in all_subsets(4)
        )
        found = by_highs(X * unit, y, 0.1 * PEN, family, box / unit)
        assert found.status == "optimal"
        assert_allclose(found.objective, expected, rtol=1e-8)
        assert_allclose(found.coef[0], 0.3e-8)

    def test_m_is_just_outside_the_level_set(self, family):
        X, y = simulate(60, 3, family, rho=0.6)
        incumbent, unit = optimum(X, y, PEN, family) + 2, np.array([1e8, 1e-8, 1])
        model = formulations.lasso(X, y, 0.0, family)
        coef, inside = model.var_dict["coef"], [model.objective.expr <= incumbent - PEN[1]]
        ends = [
            [formulations.run(cp.Problem(cp.Maximize(sign * coef[j]), inside))[0][j] for j in range(3)]
            for sign in (-1, 1)
        ]
        big_m = formulations.derive_big_m(Subsets(X * unit + [1.7e9, 0, 0], y, PEN, family), incumbent)
        ratio = big_m * unit / np.abs(ends).max(axis=0)
        assert np.all((ratio > 1) & (ratio < 1.1))


@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_a_response_in_any_units(unit):
    X, y = simulate(60, 4, "gaussian", rho=0.6)
    expected = unit**2 * optimum(X, y, PEN, "gaussian")
    assert_both_prove(expected, X, unit * (y + 1e5), unit**2 * PEN, "gaussian")


def test_large_counts():
    X, y = simulate(60, 4, "poisson", rho=0.6)
    assert_both_prove(1e9 * optimum(X, y, PEN, "poisson"), X, 1e9 * y, 1e9 * PEN, "poisson")


@pytest.mark.parametrize("huge", [1e12, -1e12, 1e20])
def test_one_huge_entry(huge):
    """In the limit, its row costs nothing, and rules out one sign of the column's coefficient."""
    X, y = simulate(60, 4)
    row = np.argmax(y)
    others = np.arange(60) != row

    def limit(s):
        if 0 not in s:
            return least_loss(X[:, s], y, "binomial")
        sign = (0, None) if huge > 0 else (None, 0)
        return least_loss(X[others][:, s], y[others], "binomial", [sign, *[(None, None)] * (len(s) - 1)])

    limits = [limit(s) + PEN[len(s)] for s in all_subsets(4)]
    X[row, 0] = huge
    assert_allclose([Subsets(X, y, PEN).fit(s).objective for s in all_subsets(4)], limits, rtol=1e-8)
    assert_both_prove(min(limits), X, y, PEN, "binomial")


def exact_least_squares(X, y):
    """Half the residual sum of squares, by Gram-Schmidt in rational numbers."""
    vectors = [np.array([Fraction(value) for value in column]) for column in (np.ones(y.size), *X.T, y)]
    for k, vector in enumerate(vectors):
        for later in vectors[k + 1 :]:
            later -= vector * (vector @ later / (vector @ vector))
    return float(vectors[-1] @ vectors[-1] / 2)


def test_powers_of_a_calendar_year():
    year = np.arange(1990.0, 2021)
    y = ((year - 2005) / 6) ** 3 + np.random.default_rng(0).normal(size=year.size)
    X = year[:, None] ** np.arange(1, 5)
    exact = [exact_least_squares(X[:, s], y) + PEN[len(s)] for s in all_subsets(4)]
    assert_allclose([Subsets(X, y, PEN, "gaussian").fit(s).objective for s in all_subsets(4)], exact, rtol=1e-9)
    assert_both_prove(min(exact), X, y, PEN, "gaussian")


@pytest.mark.parametrize(
    ("load", "family"),
    [(load_breast_cancer, "binomial"), (load_diabetes, "gaussian"), (load_linnerud, "poisson")],
)
def test_raw_real_columns_agree_with_the_search(load, family):
    X, y = load(return_X_y=True, **({"scaled": False} if load is load_diabetes else {}))
    X, y = X[:200, :7], y[:200].reshape(len(y[:200]), -1)[:, 0]
    pen = sc.size_penalties("bic", *X.shape) * (np.var(y) / 2 if family == "gaussian" else 1)
    assert_both_prove(sc.solve(sc.Problem(X, y, family, sc.Complexity(pen))).objective, X, y, pen, family, 1e-7)


def test_highs_finds_the_optimum_from_a_poor_start(monkeypatch):
    monkeypatch.setattr("sparsecert_formulations.incumbent._worths", lambda *_: np.zeros(4))
    for family in FAMILIES:
        X, y = simulate(60, 4, family, rho=0.9)
        assert_allclose(by_highs(X, y, PEN, family).objective, optimum(X, y, PEN, family), rtol=1e-8)


def test_the_answer_is_a_feasible_point_of_the_stated_model():
    X, y = simulate(60, 4, rho=0.6)
    model = formulations.selection(X * [100, 1, 0.01, 1] + 5, y, PEN, ridge=0.01)
    found = formulations.solve_selection(model)
    assert_allclose(pyo.value(model.objective), found.objective)
    assert_allclose([model.coef[j].value for j in range(4)], found.coef)
    assert min(rule.slack() for rule in model.component_data_objects(pyo.Constraint)) > -1e-9
    assert_allclose(
        [model.M[j].value for j in range(4)], formulations.derive_big_m(model.subsets, found.objective)
    )


class TestStatus:
    @pytest.mark.parametrize(
        ("bound", "expected"),
        [
            (10 - 1e-7, (10 - 1e-7, "optimal")),
            (10 + 1e-12, (10, "optimal")),
            (9, (9, "time_limit")),
            (10 + 1e-7, (-np.inf, "inaccurate")),
            (np.nan, (-np.inf, "inaccurate")),
        ],
    )
    def test_the_judge(self, bound, expected):
        assert judge(Selected((), np.zeros(1), 0.0, 10.0), bound, "time_limit", tol=1e-7)[-2:] == expected

    def test_a_time_limit_warns_unless_the_call_is_quiet(self):
        X, y = simulate(60, 4)
        model = formulations.selection(X, y, PEN)
        with pytest.warns(ConvergenceWarning, match="time_limit") as caught:
            found = [
                formulations.solve_selection(model, time_limit=0),
                formulations.enumerate_subsets(X, y, PEN, time_limit=0),
                outer_approximation.solve_quietly(model, time_limit=0),
                enumerate_quietly(model.subsets, time_limit=0),
            ]
        assert [warning.filename for warning in caught] == [__file__] * 2
        assert {answer.status for answer in found} == {"time_limit"}
        assert max(answer.lower_bound for answer in found) < optimum(X, y, PEN, "binomial")

    def test_running_out_of_rounds(self, monkeypatch):
        monkeypatch.setattr(outer_approximation, "MAX_ROUNDS", 1)
        X, y = simulate(60, 2)
        with pytest.warns(ConvergenceWarning, match="rounds"):
            found = by_highs(X[:, [0, 0, 0, 1]], y, PEN, box=5)  # Three subsets tie.
        assert found.status == "iteration_limit"
        assert found.lower_bound < optimum(X, y, PEN, "binomial")

    def test_an_m_that_cuts_off_the_optimum_proves_nothing(self, monkeypatch):
        derive = outer_approximation.derive_ranges
        monkeypatch.setattr(outer_approximation, "derive_ranges", lambda *given: 0.1 * derive(*given))
        with pytest.warns(ConvergenceWarning, match="not accurate"):
            assert by_highs(*simulate(60, 4), PEN)[-2:] == (-np.inf, "inaccurate")

    def test_a_failure_of_highs_proves_nothing(self, monkeypatch):
        monkeypatch.setattr(relaxation, "solve_linear", lambda *_: relaxation.Outcome("failed", -np.inf, False))
        with pytest.warns(ConvergenceWarning, match="not accurate"):
            assert by_highs(*simulate(60, 4), PEN).status == "inaccurate"

    @pytest.mark.parametrize("solve", [by_highs, formulations.enumerate_subsets])
    def test_unconverged_fits_prove_nothing(self, solve, monkeypatch):
        monkeypatch.setattr(smooth, "MAX_STEPS", 1)
        with pytest.warns(ConvergenceWarning):
            assert solve(*simulate(60, 4), PEN)[-2:] == (-np.inf, "inaccurate")


def add(name, component):
    return lambda m: m.add_component(name, component(m))


class TestAdditions:
    @pytest.mark.parametrize(
        ("change", "name"),
        [
            (add("sign", lambda m: pyo.Constraint(expr=m.coef[1] >= 0)), "'sign' acts on coef"),
            (add("level", lambda m: pyo.Constraint(expr=m.intercept <= m.z[0])), "'level' acts on intercept"),
            (add("row", lambda m: pyo.Constraint(expr=m.eta[3] == 0)), "'row' acts on eta"),
            (add("both", lambda m: pyo.Constraint(expr=m.z[0] * m.z[1] == 0)), "'both' is not linear"),
            (add("second", lambda m: pyo.Objective(expr=m.z[0])), "'second' was added"),
            (add("one", lambda m: pyo.SOSConstraint(var=m.z, sos=1)), "'one' is not supported"),
            (lambda m: m.cuts.add(m.loss[0] <= 1), "cuts.*acts on loss"),
            (lambda m: m.coef[2].fix(1), r"coef\[2\] was fixed"),
            (lambda m: m.intercept.setlb(0), "intercept were changed"),
            (lambda m: setattr(m.z[0], "domain", pyo.UnitInterval), r"z\[0\] is no longer binary"),
            (lambda m: m.objective.set_value(m.objective.expr + m.z[0]), "'objective' was changed"),
            (lambda m: m.objective.set_sense(pyo.maximize), "sense"),
            (lambda m: m.above.deactivate(), "above.*deactivated"),
        ],
    )
    def test_what_m_does_not_cover_is_refused(self, change, name):
        model = formulations.selection(*simulate(20, 4), PEN)
        change(model)
        with pytest.raises(ValueError, match=name):
            formulations.solve_selection(model)

    def test_constraints_on_subsets_hold_in_a_solved_model_and_its_clone(self):
        X, y = simulate(60, 4)
        solved = formulations.selection(X, y, PEN)
        unconstrained = formulations.solve_selection(solved)
        allowed = [s for s in all_subsets(4) if 3 in s and len(s) != 2 and not {0, 2} <= set(s)]
        expected = min(least_loss(X[:, s], y, "binomial") + PEN[len(s)] for s in allowed)
        assert expected > unconstrained.objective + 1
        for m in solved.clone(), solved:
            m.z[3].fix(1)
            m.has_size[2].fix(0)
            m.mine = pyo.Block()
            m.mine.side = pyo.Var(domain=pyo.Binary)
            m.mine.left = pyo.Constraint(expr=m.z[0] <= m.mine.side)
            m.mine.right = pyo.Constraint(expr=m.z[2] <= 1 - m.mine.side)
            found = formulations.solve_selection(m)
            assert_allclose([found.objective, found.lower_bound], expected, rtol=1e-7)
            assert min(m.mine.left.slack(), m.mine.right.slack()) == 0

    def test_every_column_fixed(self):
        X, y = simulate(60, 4)
        model = formulations.selection(X, y, PEN, include=[0])
        model.z.fix(1)
        assert_allclose(formulations.solve_selection(model).lower_bound, least_loss(X, y, "binomial") + PEN[4])
        model.z[0].fix(0)
        with pytest.raises(ValueError, match="No subset"):
            formulations.solve_selection(model)

    def test_every_column_free_of_the_penalty(self):
        X, y = simulate(60, 4)
        found = by_highs(X, y, PEN, penalty_factor=np.zeros(4))
        assert_allclose(found.lower_bound, least_loss(X, y, "binomial"))


@pytest.mark.parametrize(
    ("pen", "options", "cause"),
    [
        (PEN[:3], {}, "each size"),
        (PEN + np.inf, {}, "No subset"),
        (PEN, {"box": -1}, "box"),
        (PEN, {"box": [1, 2]}, "box"),
        (PEN, {"offset": np.full(20, np.nan)}, "offset"),
        (PEN, {"sample_weight": np.zeros(20)}, "sample_weight"),
    ],
)
def test_bad_arguments_are_named(pen, options, cause):
    with pytest.raises(ValueError, match=cause):
        by_highs(*simulate(20, 4), pen, **options)


def test_threads_get_the_right_answers_and_lose_no_output(capfd):
    problems = [simulate(60, 4, seed=seed) for seed in range(6)]
    streams, n_printed = (sys.stdout, sys.stderr), 0
    with ThreadPoolExecutor(3) as pool:
        futures = [pool.submit(by_highs, X, y, PEN) for X, y in problems]
        while not all(future.done() for future in futures):
            n_printed += os.write(1, b".")
            threading.Event().wait(0.002)
    expected = [optimum(X, y, PEN, "binomial") for X, y in problems]
    assert_allclose([future.result().lower_bound for future in futures], expected, rtol=1e-7)
    assert (sys.stdout, sys.stderr) == streams
    assert capfd.readouterr() == ("." * n_printed, "")


def test_an_interrupt_stops_highs(monkeypatch):
    run, endings, has_ended = highspy.Highs.run, [], threading.Event()

    def interrupted_run(highs):
        """Interrupt the first search, which is the second large solve."""
        is_search = highs.getNumRow() > 100 and bool(endings)
        if is_search:
            _thread.interrupt_main()
        run(highs)
        if highs.getNumRow() > 100:
            endings.append(highs.getModelStatus())
        if is_search:
            has_ended.set()

    monkeypatch.setattr(highspy.Highs, "run", interrupted_run)
    with pytest.raises(KeyboardInterrupt):
        by_highs(*simulate(100, 30, "gaussian"), 0.7 * np.arange(31), "gaussian")
    has_ended.wait(60)
    assert endings[-1] == highspy.HighsModelStatus.kInterrupt


SIGINT_DURING_A_SEARCH = """
import os, signal, threading
import highspy, numpy as np
import sparsecert_formulations as formulations

signal.signal(signal.SIGINT, signal.default_int_handler)
run, sizes = highspy.Highs.run, []

def interrupted_run(highs):
    sizes.append(highs.getNumRow())
    if sum(size > 100 for size in sizes) == 2:
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    run(highs)

highspy.Highs.run = interrupted_run
rng = np.random.default_rng(0)
X, y = rng.normal(size=(100, 40)), rng.normal(size=100)
model = formulations.selection(X, y, 0.5 * np.arange(41), "gaussian")
try:
    formulations.solve_selection(model)
except KeyboardInterrupt:
    print("interrupted")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="os.kill cannot send Ctrl-C there")
def test_ctrl_c_is_a_keyboard_interrupt():
    child = subprocess.run([sys.executable, "-c", SIGINT_DURING_A_SEARCH], capture_output=True, timeout=120)
    assert (child.returncode, child.stdout, child.stderr) == (0, b"interrupted\n", b"")
