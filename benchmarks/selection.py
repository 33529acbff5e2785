"""Exact selection: sizes proved, the exact peers, and how often heuristics miss the optimum."""

import time
import warnings

import numpy as np

import datasets
import sparsecert as sc
import sparsecert_formulations as formulations

PEER_LIMIT = 30  # Seconds. A peer that has not finished by then is credited with this time.


def timed(function, *arguments, **options):
    started = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - started


def instance(n, d, seed, rho=0.5):
    return datasets.simulate(n, d, rho=rho, true=5, size=1.0, seed=seed)


def sizes():
    """Ten instances each, with 5 true features and neighbour correlation 0.5, at the default budget."""
    warnings.simplefilter("ignore")
    sc.SubsetClassifier(ridge=1.0).fit(*instance(100, 20, 0))
    settings = [
        (400, 61, {"c": 2}),
        (400, 61, {"criterion": "bic"}),
        (400, 100, {"c": 2}),
        (200, 1000, {"ridge": 10}),
        (200, 1000, {"ridge": 10, "criterion": "ric"}),
    ]
    for n, d, options in settings:
        fits = [timed(sc.SubsetClassifier(**options).fit, *instance(n, d, seed)) for seed in range(10)]
        seconds = [seconds for _, seconds in fits]
        yield {
            "size": f"{n} × {d}",
            "options": ", ".join(f"{name}={value}" for name, value in options.items()),
            "proved of 10": sum(model.status_ == "optimal" for model, _ in fits),
            "median s": np.median(seconds),
            "slowest s": max(seconds),
            "largest gap": max(model.gap_ for model, _ in fits),
        }


def exact_peers():
    """HiGHS on our big-M model, and el0ps on what it can state: BIC, a ridge, and no intercept."""
    from el0ps.datafit import Logistic
    from el0ps.penalty import L2norm
    from el0ps.solver import BnbSolver

    warnings.simplefilter("ignore")
    sc.SubsetClassifier(ridge=1.0).fit(*instance(100, 20, 0))
    for seed in range(3):
        X, y = instance(200, 16, seed)
        model, ours = timed(sc.SubsetClassifier().fit, X, y)
        pen = sc.size_penalties("minimax", *X.shape)
        found, theirs = timed(
            lambda *data: formulations.solve_selection(formulations.selection(*data)), X, y, pen
        )
        assert np.isclose(found.objective, model.objective_)
        yield _row(f"200x16 seed={seed}", "HiGHS", ours, model, theirs, found.lower_bound, found.objective)

    class KeepsItsBound(BnbSolver):
        def package_results(self, problem, results):
            self.lower_bound = results.bound
            return super().package_results(problem, results)

    def el0ps(X, y, ridge, limit):
        solver = KeepsItsBound(time_limit=limit, relative_gap=1e-6)
        result = solver.solve(Logistic(2 * y - 1), L2norm(ridge / 2), X, np.log(y.size) / 2)
        return solver.lower_bound, result.objective_value

    el0ps(np.asfortranarray(X), y, 1.0, 1)  # Compiles.
    simulated = [
        (f"{shape} rho=0.5 true=5 size=1", ridge)
        for shape, ridge in (("200x30", 1), ("400x61", 1), ("200x200", 10))
    ]
    for name, ridge in [("saheart", 1), ("wdbc", 1), ("ionosphere", 1), *simulated, ("sonar", 1)]:
        if data := datasets.load(name):
            X, y, limit = datasets.standardize(data[0]), data[1], 10 if name == "sonar" else PEER_LIMIT
            model = sc.SubsetClassifier("bic", ridge=ridge, fit_intercept=False, time_limit=limit)
            ours = timed(model.fit, X, y)[1]
            bounds, theirs = timed(el0ps, X, y, ridge, limit)
            yield _row(f"{name.split()[0]} ridge={ridge}", "el0ps", ours, model, theirs, *bounds)


def _row(data, peer, ours, model, theirs, their_bound, their_best):
    """Where our search is stopped too, only the bounds compare."""
    return {
        "job": f"Exact selection, against {peer}",
        "data": data,
        "ours ms": 1e3 * ours,
        "peer ms": 1e3 * theirs,
        "ratio": theirs / ours if model.status_ == "optimal" else np.nan,
        "our bound": model.lower_bound_,
        "peer bound": their_bound,
        "peer best": their_best,
    }


def heuristics():
    """Misses of the BIC optimum in 40 instances of 200 × 30. abess runs at every size up to 12, refitted."""
    import abess

    warnings.simplefilter("ignore")
    for rho in 0.5, 0.9:
        misses = dict.fromkeys(["forward", "stepwise", "abess"], 0)
        for seed in range(40):
            X, y = instance(200, 30, seed, rho)
            problem = sc.SubsetClassifier("bic", ridge=0).problem(X, y)
            optimum = sc.solve(problem).objective * (1 + 1e-6)
            for name in "forward", "stepwise":
                misses[name] += sc.solve(problem, name).objective > optimum
            supports = [abess.LogisticRegression(support_size=[k]).fit(X, y).coef_ != 0 for k in range(1, 13)]
            losses = [
                sc.solve(sc.Problem(X[:, s], y)).objective + problem.penalty.pen[s.sum()] for s in supports
            ]
            misses["abess"] += (
                min(*losses, problem.objective(np.zeros(30), problem.data.null_intercept)) > optimum
            )
        yield {"correlation": rho} | {f"{name} misses of 40": int(count) for name, count in misses.items()}
