import itertools

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression

import sparsecert as sc
import sparsecert_formulations as formulations
from samples import FAMILIES, real, simulate
from sparsecert.model.complexity import CRITERIA
from sparsecert.solvers.api import attempt
from sparsecert.solvers.selection import budget, greedy, schedule, trees, workbench
from sparsecert_formulations.subsets import Subsets

quiet = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture
def no_head_start(monkeypatch):
    """Start from the smallest model, so that the trees must find the optimum themselves."""
    monkeypatch.setattr(greedy, "forward", lambda bench, *_: bench.fit(()))
    monkeypatch.setattr(greedy, "stepwise", lambda bench, model, _: model)


def solve_three_ways(X, y, pen, family, ridge=0.0, include=(), highs=True, **options):
    best = formulations.enumerate_subsets(X, y, pen, family, ridge=ridge, include=include, **options)
    solution = sc.solve(sc.Problem(X, y, family, sc.Complexity(pen, ridge, include), **options))
    assert_allclose(solution.objective, best.objective, rtol=1e-6)
    assert solution.gap <= 1e-6
    assert solution.lower_bound <= best.objective * (1 + 1e-12)
    if highs:
        model = formulations.selection(X, y, pen, family, ridge=ridge, include=include, **options)
        found = formulations.solve_selection(model)
        assert_allclose([found.objective, found.lower_bound], best.objective, rtol=1e-6)
    return solution


@pytest.mark.usefixtures("no_head_start")
@pytest.mark.parametrize(("seed", "case"), list(enumerate(itertools.product(FAMILIES, CRITERIA))), ids=str)
def test_three_solvers_agree(seed, case):
    (family, criterion), rng = case, np.random.default_rng(seed)
    X, y = simulate(70, 6, family, rho=[0, 0.6, 0.95, 0.8][seed % 4], seed=seed)
    options = [
        {},
        {"include": [5]},
        {"sample_weight": rng.integers(0, 4, 70)},
        {"offset": rng.normal(size=70) / 3},
    ]
    options += [{"ridge": 2.0, "fit_intercept": False, "penalty_factor": np.append(rng.uniform(1, 2, 5), 0)}]
    solve_three_ways(X, y, sc.size_penalties(criterion, 70, 6, c=0.8), family, **options[seed % 5])


@quiet
@pytest.mark.usefixtures("no_head_start")
@pytest.mark.parametrize("ridge", [0.0, 1.0])
@pytest.mark.parametrize(
    "kind", ["duplicates", "one-hot", "separated", "quasi-separated", "poisson zeros", "wide"]
)
def test_dependent_columns_and_separated_data(kind, ridge):
    family = "poisson" if kind == "poisson zeros" else "binomial"
    X, y = simulate(7 if kind == "wide" else 50, 7, family, rho=0.5)
    if kind == "duplicates":
        X[:, 5:] = X[:, :2]
    elif kind == "one-hot":
        X[:, 4:] = np.eye(3)[np.digitize(X[:, 0], [-0.5, 0.5])]
    elif kind == "separated":
        y = (X[:, 0] + X[:, 4] > 0).astype(float)
    elif kind != "wide":
        X[:, 6] = (y == 0) & (np.arange(50) % 2 == 0)
    solution = solve_three_ways(X, y, 0.7 * np.arange(8), family, ridge, highs=ridge > 0)
    assert solution.status == ("optimal" if ridge or kind in ("duplicates", "one-hot") else "separated")


@pytest.mark.usefixtures("no_head_start")
@pytest.mark.parametrize("seed", range(6))
def test_any_penalty_monotone_or_not(seed):
    pen = np.random.default_rng(seed).uniform(0, 8, 10)
    pen[1 + seed] = np.inf
    solve_three_ways(
        *simulate(80, 9, FAMILIES[seed % 3], 0.8, seed), pen, FAMILIES[seed % 3], seed % 2, highs=False
    )


@pytest.mark.parametrize("ridge", [0.0, 0.1])
def test_the_drop_at_the_rank_can_win(ridge):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 3)) @ rng.normal(size=(3, 8))
    y = X @ rng.normal(size=8) + rng.normal(size=60)
    pen = sc.size_penalties("fixed_design", 60, 8, c=2.0, rank=3)
    assert pen[3] == 6 < pen[1] < pen[2] < pen[4] == np.inf
    assert np.count_nonzero(solve_three_ways(X, y, pen, "gaussian", ridge, highs=ridge > 0).coef) == 3
    assert sc.SubsetRegressor(criterion="fixed_design").fit(X, y).support_.sum() == 3


@pytest.mark.usefixtures("no_head_start")
@pytest.mark.parametrize("ridge", [0.0, 3.0])
def test_wide_data_use_the_size_tree_alone(ridge, monkeypatch):
    monkeypatch.setattr(schedule, "MAX_DROP_COLUMNS", 0)
    pen = np.where(np.arange(21) <= 3, 2.0 * np.arange(21), np.inf)
    solve_three_ways(*simulate(18, 20, "gaussian", 0.7), pen, "gaussian", ridge, highs=False)


@pytest.mark.usefixtures("no_head_start")
@pytest.mark.parametrize(("ridge", "drop_columns"), [(0.0, 300), (1.0, 300), (1.0, 0)])
@pytest.mark.parametrize("family", FAMILIES)
def test_every_round_of_the_rising_threshold_proves_only_what_is_true(family, ridge, drop_columns, monkeypatch):
    X, y = simulate(60, 9, family, rho=0.8)
    pen, fits = 1.2 * np.arange(10), Subsets(X, y, 1.2 * np.arange(10), family, ridge)
    best_by_size = [min(fits.fit(s).objective for s in itertools.combinations(range(9), k)) for k in range(10)]
    thresholds, prove = [], trees.Tree._prove

    def checked_prove(tree):
        prove(tree)
        thresholds.append(tree._threshold)
        assert np.all(tree.bounds <= np.multiply(best_by_size, 1 + 1e-10))

    monkeypatch.setattr(trees.Tree, "_prove", checked_prove)
    monkeypatch.setattr(trees, "DASH_WORK", 0.0)
    monkeypatch.setattr(trees, "TRIVIAL_WORK", 1.0)
    monkeypatch.setattr(schedule, "MAX_DROP_COLUMNS", drop_columns)
    solution = sc.solve(sc.Problem(X, y, family, sc.Complexity(pen, ridge)))
    assert np.isfinite(thresholds).any()
    assert_allclose([solution.objective, solution.lower_bound], min(best_by_size), rtol=1e-6)


def test_the_bound_covers_the_models_too_large_to_search():
    d = workbench.MAX_MODEL_COLUMNS + 100
    X, y = simulate(20, d, "gaussian")
    pen = np.full(d + 1, np.inf)
    pen[:2], pen[d] = (0, 1), 0.5
    interpolating = np.linalg.lstsq(X, y)[0]
    problem = sc.Problem(X, y, "gaussian", sc.Complexity(pen))
    with pytest.warns(ConvergenceWarning):
        solution = sc.solve(problem)
    assert solution.lower_bound <= problem.objective(interpolating) < solution.objective / 2

    pen[d] = 1e6
    assert sc.solve(problem.with_penalty(sc.Complexity(pen))).status == "optimal"


def test_criteria_by_hand():
    values = [sc.size_penalties(name, 100, 10, c=2, gamma=0.5)[2] for name in CRITERIA]
    minimax = 4 * (1 + np.log(5))
    assert_allclose(values, [minimax, minimax, 2, np.log(100), 2 * np.log(10), np.log(100) + np.log(45) / 2])


def test_too_small_an_m_changes_the_answer_and_the_derived_one_does_not():
    X, y = simulate(80, 5)
    pen = sc.size_penalties("bic", 80, 5)
    best, model = formulations.enumerate_subsets(X, y, pen), formulations.selection(X, y, pen)
    assert formulations.solve_selection(model, box=0.1).support != best.support
    assert formulations.solve_selection(model).support == best.support
    assert np.all(np.abs(best.coef) <= formulations.derive_big_m(model.subsets, best.objective))


def test_a_researchers_constraints_give_the_enumerated_answer():
    X, y = simulate(100, 6, rho=0.3)
    pen = sc.size_penalties("aic", 100, 6)
    model = formulations.selection(X, y, pen)
    model.at_most_one = pyo.Constraint(expr=model.z[0] + model.z[1] <= 1)
    model.only_with = pyo.Constraint(expr=model.z[2] <= model.z[5])
    best = formulations.enumerate_subsets(
        X, y, pen, allowed=lambda s: not {0, 1} <= set(s) and (2 in s) <= (5 in s)
    )
    assert best.support != formulations.enumerate_subsets(X, y, pen).support
    assert formulations.solve_selection(model).support == best.support
    model.impossible = pyo.Constraint(expr=model.z[0] + model.z[1] >= 2)
    with pytest.raises(ValueError, match="No subset"):
        formulations.solve_selection(model)


def test_big_m_refuses_where_none_exists_and_a_box_helps():
    X, y = simulate(40, 3)
    with pytest.raises(ValueError, match="dependent.*ridge"):
        sc.SubsetClassifier(solver="highs").fit(X[:, [0, 0, 1]], y)
    with pytest.raises(ValueError, match="separated.*ridge"):
        sc.SubsetClassifier(solver="highs", ridge=0).fit(X, X[:, 0] > 0)
    boxed = formulations.solve_selection(formulations.selection(X, X[:, 0] > 0, 3.0 * np.arange(4)), box=5)
    assert_allclose(boxed.coef, [5, 0, 0], atol=1e-6)


def test_highs_through_the_estimator():
    X, y = simulate(60, 5, "gaussian")
    ours, highs = (sc.SubsetRegressor(solver=solver).fit(X * 50 + 3, y * 1e3) for solver in ("auto", "highs"))
    assert_allclose(highs.coef_, ours.coef_)
    assert highs.status_ == "optimal"


@pytest.mark.parametrize(
    ("name", "criterion", "ridge", "objective", "support"),
    [
        ("saheart", "minimax", 0, 253.72066, [1, 2, 4, 5, 8]),
        ("saheart", "bic", 0, 253.18170, [1, 2, 4, 5, 8]),
        ("wdbc", "minimax", 1, 81.81346, [10, 20, 21, 27]),
        ("wdbc", "bic", 1, 69.99532, [10, 20, 21, 23, 24, 27]),
        ("ionosphere", "minimax", 1, 131.66496, [0, 1, 3, 4, 5, 6, 20, 23, 25, 28, 32]),
    ],
)
def test_known_selection_answers(name, criterion, ridge, objective, support):
    model = sc.SubsetClassifier(criterion).fit(*real(name))
    assert (model.status_, model.ridge_, np.flatnonzero(model.support_).tolist()) == (
        "optimal",
        ridge,
        support,
    )
    assert_allclose(model.objective_, objective, atol=1e-5)


@pytest.mark.parametrize("name", ["colon", "prostate", "leukemia"])
def test_defaults_give_small_moderate_models_on_microarrays(name):
    model = sc.SubsetClassifier().fit(*real(name))
    assert 1 <= model.support_.sum() <= 5
    assert model.feature_importances_.max() < 5


@pytest.mark.parametrize("family", FAMILIES)
def test_forward_selection_equals_the_plain_greedy_loop(family):
    X, y = simulate(90, 40, family, rho=0.8)
    pen = 1.5 * np.arange(41)
    data = Subsets(X, y, pen, family)
    best = data.fit([])
    while True:
        step = min(
            (data.fit([*best.support, j]) for j in range(40) if j not in best.support), key=lambda f: f[3]
        )
        if step.objective >= best.objective:
            break
        best = step
    with pytest.warns(sc.HeuristicWarning):
        solution = sc.solve(sc.Problem(X, y, family, sc.Complexity(pen)), "forward")
    assert (solution.status, tuple(np.flatnonzero(solution.coef))) == ("heuristic", best.support)


@pytest.mark.parametrize("ridge", [0.0, 1.0])
def test_a_stopped_search_repeats_and_keeps_a_useful_valid_bound(ridge, monkeypatch):
    def stopped_after(work):
        with monkeypatch.context() as patch:
            patch.setattr(budget, "DEFAULT_WORK", work)
            return attempt(problem)

    problem = sc.Problem(*simulate(300, 45, rho=0.5), penalty=sc.Complexity(1.8 * np.arange(46), ridge))
    first, again, longer = map(stopped_after, (2e7, 2e7, 6e7))
    assert (first.status, first.lower_bound, first.n_iter) == ("work_limit", again.lower_bound, again.n_iter)
    assert 0.85 * first.objective < first.lower_bound < longer.lower_bound <= sc.solve(problem).objective


@pytest.mark.parametrize(
    ("limit", "status"), [({"time_limit": 0.05}, "time_limit"), ({"max_iter": 50}, "iteration_limit")]
)
def test_limits_are_reported(limit, status, capsys):
    problem = sc.Problem(*simulate(400, 120), penalty=sc.Complexity(np.arange(121)))
    with pytest.warns(ConvergenceWarning):
        solution = sc.solve(problem, progress=True, **limit)
    assert solution.status == status
    assert "Searching" in capsys.readouterr().err


@pytest.mark.parametrize("solver", ["highs", "enumeration"])
def test_a_reference_that_runs_out_of_time_says_so(solver):
    problem = sc.Problem(*simulate(100, 12), penalty=sc.Complexity(np.arange(13)))
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        stopped = sc.solve(problem, solver, time_limit=0)
    assert stopped.lower_bound <= sc.solve(problem).objective < stopped.objective


def test_certify_and_crosscheck_take_complexity():
    problems = sc.battery("subset", options=["sample_weight", "sparse"])
    assert sc.crosscheck("auto", problems).passed
    assert not sc.crosscheck("forward", problems).passed
    problem = problems["binomial subset: plain"]
    proof = sc.certify(problem, np.zeros(12))
    assert_allclose(proof.lower_bound, sc.solve(problem, "enumeration").objective, rtol=1e-6)
    assert proof.gap > 0.1


def test_estimator_options():
    X, y = simulate(200, 6)
    frame = pd.DataFrame(X, columns=list("abcdef"))
    for include in [5], ["f"], np.arange(6) == 5:
        model = sc.SubsetClassifier(include=include, max_size=2).fit(frame, y)
        assert model.summary()["feature"].tolist() == ["a", "f"]
    assert sc.certify(model.problem(frame, y), model.coef_, model.intercept_).gap <= 1e-6
    assert not sc.SubsetClassifier(lambda k: 100 * k).fit(X, y).support_.any()
    with pytest.raises(ValueError, match="max_size"):
        sc.SubsetClassifier(include=[0, 1], max_size=1).fit(X, y)


def test_sigma_is_the_full_models_residual_sd_and_divides_the_response():
    X, y = simulate(100, 6, "gaussian")
    model = sc.SubsetRegressor(criterion="bic", ridge=2.0).fit(X, 7 * y)
    assert_allclose(model.sigma_, 7 * np.linalg.norm(y - LinearRegression().fit(X, y).predict(X)) / np.sqrt(93))
    pen = sc.size_penalties("bic", 100, 6)
    best = formulations.enumerate_subsets(X / X.std(axis=0), 7 * y / model.sigma_, pen, "gaussian", ridge=2.0)
    assert_allclose(model.objective_, best.objective)


def test_defaults_never_separate_and_no_ridge_says_so():
    X = simulate(60, 5)[0]
    model = sc.SubsetClassifier().fit(X, X[:, 0] > 0)
    assert (model.ridge_, model.status_) == (1, "optimal")
    assert model.feature_importances_.max() < 5
    with pytest.warns(ConvergenceWarning, match="separate the data"):
        assert sc.SubsetClassifier(ridge=0).fit(X, X[:, 0] > 0).status_ == "separated"
