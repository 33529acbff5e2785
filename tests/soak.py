"""Random problems, each judged by an independent oracle: ``python tests/soak.py [COUNT] [FIRST_SEED]``.

The oracle is the formulation (or enumeration) on well-scaled columns, and its objective is recomputed here.
The solver gets the same problem in disguise: columns shifted and rescaled, and sometimes sparse.
"""

import faulthandler
import sys
import warnings
from collections import Counter

import cvxpy as cp
import numpy as np
from joblib import Parallel, delayed
from scipy import sparse
from scipy.special import expit

import sparsecert as sc
import sparsecert_formulations as formulations

HANG_SECONDS = 120


def random_columns(rng, n, d):
    X, kind = rng.normal(size=(n, d)), rng.integers(8)
    if kind == 1:
        X = rng.normal(size=(n, 1)) + 10 ** rng.uniform(-3, 0) * X
    elif kind == 2:
        X = X[:, rng.integers(max(d // 2, 1), size=d)] * rng.choice([-1, 1], d)
    elif kind == 3:
        X = (rng.random((n, d)) < rng.uniform(0.05, 0.5)).astype(float)
    elif kind == 4:
        X = rng.standard_t(1.5, size=(n, d)).clip(-300, 300)
    elif kind == 5:
        X = X[:, :3] @ rng.normal(size=(min(3, d), d))
    elif kind == 6:
        X[:, : min(3, d)] = np.eye(3)[rng.integers(3, size=n)][:, :d]
    if rng.random() < 0.15:
        X[:, rng.integers(d)] = rng.integers(2)
    return X


def random_response(rng, X, family):
    eta = X[:, :4] @ rng.normal(size=X[:, :4].shape[1])
    eta *= rng.choice([0, 1, 3, 100]) / (eta.std() or 1)
    if family == "gaussian":
        return eta + rng.choice([0, 1e-3, 1, 1]) * rng.normal(size=eta.size) + rng.normal()
    if family == "poisson":
        y = rng.poisson(np.exp(eta.clip(-3, 3) + rng.choice([-2, 0, 2, 12]))).astype(float)
    else:
        y = (rng.random(eta.size) < expit(eta + rng.choice([0, 0, -3]))).astype(float)
    y[:2] = (0, 1) if family == "binomial" else np.maximum(y[:2], (0, 1))
    return y


def random_case(seed):
    """The kind of penalty, X, y, the family, the penalty's size, and the options."""
    rng = np.random.default_rng(seed)
    kind = rng.choice(["slope", "slope", "lasso", "ball", "subset"])
    family = str(rng.choice(["binomial", "gaussian", "poisson"]))
    n, d = int(2 * 100 ** rng.random()), int((9 if kind == "subset" else 400) ** rng.random())
    X = random_columns(rng, n, d)
    y, options = random_response(rng, X, family), {"fit_intercept": rng.random() < 0.8}
    extras = {
        "sample_weight": np.append([1, 1], rng.choice([0, 0.01, 1, 1, 30], n - 2)),
        "offset": rng.normal(size=n),
        "penalty_factor": 10 ** rng.uniform(-1, 1, d) * (rng.random(d) > min(0.3, 2 / d)),
        "signs": rng.integers(-1, 2, d) * (kind != "subset"),
    }
    options |= {name: value for name, value in extras.items() if rng.random() < 0.3}
    if kind == "subset":
        pen = rng.uniform(0.2, 3) * np.arange(d + 1) + (rng.random() < 0.3) * rng.uniform(0, 3, d + 1)
        return kind, X, y, family, (pen, rng.choice([0, 0, 0.01, 1, 30])), options
    if kind == "ball":
        return kind, X, y, family, 10 ** rng.uniform(-2, 1.5), options
    pull = np.abs((options.get("sample_weight", 1) * (y - y.mean())) @ X).max()
    lam = max(pull, 0.1) * 10 ** rng.uniform(-4, 0.2)
    shapes = [
        sc.lam_sequence("minimax", d),
        np.linspace(1, 0.5, d),
        np.sort(rng.integers(3, size=d))[::-1] + np.eye(d)[0],
    ]
    return kind, X, y, family, lam * (shapes[rng.integers(3)] if kind == "slope" else 1), options


def true_objective(case, coef, intercept):
    kind, X, y, family, size, options = case
    factor = options.get("penalty_factor", np.ones(coef.size))
    eta = X.astype(np.longdouble) @ coef + intercept + options.get("offset", 0)
    if family == "binomial":
        loss = np.logaddexp(0, (1 - 2 * y) * eta)
    elif family == "poisson":
        ratio = eta.clip(max=5000) - np.log(np.where(y > 0, y, 1), dtype=np.longdouble)
        loss = np.where(y > 0, y * (np.expm1(ratio) - ratio), np.exp(ratio))
    else:
        loss = (y - eta) ** 2 / 2
    total, scaled = np.sum(options.get("sample_weight", 1) * loss), np.abs(factor * coef)
    if np.any(options.get("signs", 0) * coef < 0) or (kind == "ball" and scaled.sum() > size * (1 + 1e-12)):
        return np.inf
    if kind == "subset":
        return float(total + size[0][np.count_nonzero(scaled)] + size[1] / 2 * scaled @ scaled)
    return float(total + (kind != "ball") * np.sum(size * np.sort(scaled)[::-1]))


def oracle(case):
    """The objective of a feasible point found without the toolkit, or infinity."""
    kind, X, y, family, size, options = case
    if kind == "subset":
        useful = np.ptp(X[options.get("sample_weight", np.ones(y.size)) > 0], axis=0) > 0
        useful |= X[0] != 0 if not options["fit_intercept"] else False
        kept = {name: value for name, value in options.items() if name != "signs"}
        return formulations.enumerate_subsets(
            X, y, size[0], family, ridge=size[1], **kept,
            allowed=lambda s: all(useful[j] or options.get("penalty_factor", useful + 1)[j] == 0 for j in s),
        ).objective  # fmt: skip
    formulation = {"slope": formulations.slope, "lasso": formulations.lasso, "ball": formulations.constrained}[
        kind
    ]
    form = {"form": "network"} if kind == "slope" else {}
    # Dividing the objective by the size of the counts keeps the conic solver on its feet.
    unit = max(y.mean(), 1.0) if family == "poisson" else 1.0
    scaled = options | {"sample_weight": options.get("sample_weight", np.ones(y.size)) / unit}
    for step in 0.8, 0.6, 0.95:
        try:
            coef, intercept = formulations.solve_by_working_set(
                formulation, X, y, size if kind == "ball" else size / unit, family,
                settings={"max_step_fraction": step}, **scaled, **form,
            )  # fmt: skip
        except cp.SolverError:
            continue
        coef = np.where(options.get("signs", 0) * coef < 0, 0, coef)
        factor = options.get("penalty_factor", np.ones(coef.size))
        if kind == "ball":
            coef[factor > 0] *= min(1, size / max(np.abs(coef) @ factor, 1e-300))
        return true_objective(case, coef, intercept)
    return np.inf


def disguise(case, seed):
    """The problem with its columns in other units, and the scale and shift that did it."""
    kind, X, y, family, size, options = case
    rng, d = np.random.default_rng([seed, 1]), X.shape[1]
    scale = 2.0 ** (rng.integers(-26, 27, d) * (rng.random() < 0.3))
    shift = 2.0 ** rng.integers(12, size=d) * (options["fit_intercept"] and rng.random() < 0.2)
    shown = (X + shift) * scale
    shown = [shown, np.asfortranarray(shown), sparse.csr_array(shown)][rng.integers(3)]
    make = {
        "slope": sc.SortedL1,
        "lasso": sc.L1,
        "ball": sc.L1Ball,
        "subset": lambda pair: sc.Complexity(*pair),
    }
    factor = options.get("penalty_factor", 1) * scale
    return sc.Problem(shown, y, family, make[kind](size), **options | {"penalty_factor": factor}), scale, shift


def judge(seed):
    """Whether the problem is convex, the solver's status, and a fault or a remark if there is one."""
    case = random_case(seed)
    with warnings.catch_warnings(action="ignore"):
        best = oracle(case)
        warnings.simplefilter("error", RuntimeWarning)
        try:
            problem, scale, shift = disguise(case, seed)
            solution = sc.solve(problem)
        except Exception as error:
            return case[0] != "subset", "crash", f"FAULT: {error!r}"
    coef = solution.coef * scale
    objective = true_objective(case, coef, solution.intercept + shift @ coef)
    unit, remark = max(abs(min(objective, best)), problem.data.gap_floor), ""
    if not abs(solution.objective - objective) <= 1e-7 * max(unit, objective):
        remark = f"FAULT: it reports {solution.objective}, but its point has {objective}"
    elif solution.lower_bound > best + 1e-8 * unit:
        remark = f"FAULT: its bound {solution.lower_bound} is above the oracle's {best}"
    elif solution.status == "optimal" and objective > best + 1e-6 * unit:
        remark = f"FAULT: a false optimum {objective}, against {best}"
    elif solution.status == "optimal" and best > objective + 1e-6 * unit:
        remark = "the oracle fell short of our answer"
    return case[0] != "subset", solution.status, remark


def _watched(seed):
    faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
    try:
        return judge(seed)
    finally:
        faulthandler.cancel_dump_traceback_later()


def main(count=5000, first=0):
    seeds = range(first, first + count)
    results = Parallel(-1)(delayed(_watched)(seed) for seed in seeds)
    for seed, (_, status, remark) in zip(seeds, results, strict=True):
        if remark.startswith("FAULT") or status not in ("optimal", "separated"):
            print(f"seed {seed}: {status} {remark}")
    for is_convex, name in (True, "Convex"), (False, "Selection"):
        print(f"{name}: {dict(Counter(status for convex, status, _ in results if convex == is_convex))}")
    faults = sum(remark.startswith("FAULT") for *_, remark in results)
    # A separated problem has no optimum to certify, and saying so is the right answer.
    certified = np.mean(
        [status == "optimal" for convex, status, _ in results if convex and status != "separated"]
    )
    short = sum(remark.startswith("the oracle") for *_, remark in results)
    print(f"{faults} faults. Certified: {certified:.2%} of the convex problems that have an optimum.")
    print(f"On {short} problems the oracle fell more than 1e-6 short of our answer, which weakens the check.")
    return int(faults > 0 or certified < 0.995)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
