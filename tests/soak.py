"""Random problems, each judged by an independent oracle.

Ordinary problems are solved by a formulation or by enumeration on well-scaled columns. The solver gets them
in disguise: columns shifted and rescaled. So it does in "rounds", where selection is denied its short cuts.
Awkward problems have outliers, near-collinear columns or raw units, and the solver gets the same doubles
as an oracle in extended precision. Any kind may be sparse.
"""

import argparse
import faulthandler
import sys
import warnings
from collections import Counter, defaultdict
from contextlib import ExitStack, contextmanager, nullcontext
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from joblib import Parallel, delayed
from scipy import sparse

import precise
import sparsecert as sc
import sparsecert_formulations as formulations
from overlap import is_separated
from soak_cases import AWKWARD, SHARES, kind_of, random_case
from sparsecert.solvers.selection import greedy, trees

HANG_SECONDS = 120
# A later round finds what an earlier one missed, so a round's false bound shows only if the search stops there.
NODE_LIMITS = (2, 4, 8, 16, 32, 64, 128, 256)
LEAST_CERTIFIED = 0.995  # Of the ordinary convex problems that have an optimum.
# These three are relative to the objective.
REPORT_TOLERANCE = 1e-7
BOUND_TOLERANCE = 1e-8
OPTIMUM_TOLERANCE = 1e-6


class Verdict(NamedTuple):
    seed: int
    kind: str
    is_convex: bool
    status: str
    faults: dict  # From the name of each fault to its details.
    is_sharp: bool  # Whether the oracle did as well as the solver. If not, a false bound could hide.


def judge(seed, kind=None):
    """Solve the seed's problem, of its own kind or of ``kind``, and say what is wrong with the answer."""
    kind = kind or kind_of(seed)
    case = random_case(seed, kind)
    is_convex = case.penalty != "subset"
    with warnings.catch_warnings(action="ignore"):
        best = precise.best_objective(case) if kind in AWKWARD else ordinary_oracle(case)
        warnings.simplefilter("error", RuntimeWarning)
        try:
            stopped = {limit: solve(case, seed, kind, limit) for limit in NODE_LIMITS if kind == "rounds"}
            answer = solve(case, seed, kind)
        except Exception as error:
            return Verdict(seed, kind, is_convex, "crash", {"crash": repr(error)}, is_sharp=False)
    faults = {}
    for limit, early in stopped.items():
        for fault, details in find_faults(case, early, best).items():
            faults[fault] = f"with max_iter={limit}, {details}"
    faults |= find_faults(case, answer, best)
    is_sharp = bool(np.isfinite(best) and best <= answer.objective + OPTIMUM_TOLERANCE * answer.unit(best))
    return Verdict(seed, kind, is_convex, str(answer.solution.status), faults, is_sharp)


def find_faults(case, answer, best):
    solution, objective, unit = answer.solution, answer.objective, answer.unit(best)
    faults = {}
    is_reported = abs(solution.objective - objective) <= REPORT_TOLERANCE * max(unit, objective)
    if not (np.isfinite(objective) and is_reported):
        faults["wrong objective"] = f"it reports {solution.objective}, but its point has {objective}"
    if not solution.lower_bound <= best + BOUND_TOLERANCE * unit:
        faults["false bound"] = f"{solution.lower_bound} is above the oracle's {best}"
    if solution.status == "optimal" and objective > best + OPTIMUM_TOLERANCE * unit:
        faults["false optimum"] = f"{objective}, against the oracle's {best}"
    if solution.status == "separated" and not is_separated(case, loose := loose_columns(case, answer.coef)):
        faults["false separation"] = f"the data overlap in columns {loose.tolist()}"
    return faults


def loose_columns(case, coef):
    """The columns whose coefficients nothing holds back in this fit."""
    is_loose = case.factor == 0
    if case.penalty == "subset" and case.ridge == 0:
        is_loose |= coef != 0
    return np.flatnonzero(is_loose)


class Answer(NamedTuple):
    """A solution, and its coefficients and true objective in the units of the case."""

    solution: sc.Solution
    coef: np.ndarray
    objective: float
    gap_floor: float

    def unit(self, best):
        """What the tolerances are relative to."""
        return max(abs(min(self.objective, best)), self.gap_floor)


def solve(case, seed, kind, max_iter=None):
    rng, d = np.random.default_rng([seed, 1]), case.X.shape[1]
    scale, shift = np.ones(d), np.zeros(d)
    if kind not in AWKWARD:
        scale = 2.0 ** (rng.integers(-26, 27, d) * (rng.random() < 0.3))
        shift = 2.0 ** rng.integers(12, size=d) * (case.fit_intercept and rng.random() < 0.2)
    layout = [np.asarray, np.asfortranarray, sparse.csr_array][rng.integers(3)]
    options = case.options | {"penalty_factor": case.factor * scale}
    problem = sc.Problem(layout((case.X + shift) * scale), case.y, case.family, penalty_of(case), **options)

    setting = in_rounds(has_head_start=rng.random() < 0.3) if kind == "rounds" else nullcontext()
    with setting:
        solution = sc.solve(problem, max_iter=max_iter)
    coef = solution.coef * scale
    objective = precise.objective(case, coef, solution.intercept + shift @ coef)
    return Answer(solution, coef, objective, problem.data.gap_floor)


def penalty_of(case):
    if case.penalty == "subset":
        return sc.Complexity(case.pen, case.ridge)
    if case.penalty == "ball":
        return sc.L1Ball(case.radius)
    return sc.SortedL1(case.lam) if case.penalty == "slope" else sc.L1(case.lam)


@contextmanager
def in_rounds(has_head_start):
    """Make the search raise its threshold round by round, as it otherwise does only on large problems."""
    changes = [(trees, "DASH_WORK", 0.0), (trees, "TRIVIAL_WORK", 1.0)]
    if not has_head_start:
        changes.append((greedy, "forward", lambda bench, *_: bench.fit(())))
        changes.append((greedy, "stepwise", lambda bench, model, _: model))
    with ExitStack() as stack:
        for change in changes:
            stack.enter_context(patch.object(*change))
        yield


def ordinary_oracle(case):
    """The objective of a feasible point found without the toolkit, or infinity."""
    return by_enumeration(case) if case.penalty == "subset" else by_formulation(case)


def by_enumeration(case):
    rows = case.X[case.weight > 0]
    is_useful = np.ptp(rows, axis=0) > 0 if case.fit_intercept else rows.any(axis=0)
    is_allowed = is_useful | (case.factor == 0)
    options = {name: value for name, value in case.options.items() if name != "signs"}
    options["allowed"] = lambda chosen: all(is_allowed[j] for j in chosen)
    best = formulations.enumerate_subsets(case.X, case.y, case.pen, case.family, ridge=case.ridge, **options)
    return best.objective


def by_formulation(case):
    # Dividing the objective by the size of the counts keeps the conic solver on its feet.
    unit = max(case.y.mean(), 1.0) if case.family == "poisson" else 1.0
    options = case.options | {"sample_weight": case.weight / unit}
    if case.penalty == "ball":
        formulation, size = formulations.constrained, case.radius
    elif case.penalty == "lasso":
        formulation, size = formulations.lasso, case.lam / unit
    else:
        formulation, size = formulations.slope, case.lam / unit
        options["form"] = "network"
    try:
        coef, intercept = formulations.solve_by_working_set(
            formulation, case.X, case.y, size, case.family, **options
        )
    except formulations.NoSolutionError:
        return np.inf
    coef = np.where(case.signs * coef < 0, 0, coef)
    if case.penalty == "ball":
        coef[case.factor > 0] *= min(1, case.radius / max(np.abs(coef) @ case.factor, 1e-300))
    return precise.objective(case, coef, float(intercept))


def judge_or_die(seed, kind):
    """A hang in compiled code cannot be interrupted, so it ends the process with a traceback."""
    faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
    try:
        return judge(seed, kind)
    finally:
        faulthandler.cancel_dump_traceback_later()


def describe(verdict):
    """Print a problem's faults, or its status if it should have been proved."""
    name = f"seed {verdict.seed} ({verdict.kind}): {verdict.status}"
    for fault, details in verdict.faults.items():
        print(f"{name}, FAULT, {fault}: {details}", flush=True)
    if not (verdict.faults or verdict.kind in AWKWARD or verdict.status in ("optimal", "separated")):
        print(name, flush=True)


def summarize(verdicts):
    """Print the counts, and return whether the run passes."""
    groups = defaultdict(list)
    for verdict in verdicts:
        groups[f"{verdict.kind}, {'convex' if verdict.is_convex else 'selection'}"].append(verdict)
    for name, group in sorted(groups.items()):
        statuses = Counter(verdict.status for verdict in group)
        short = sum(not verdict.is_sharp for verdict in group)
        faulty = sum(bool(verdict.faults) for verdict in group)
        print(f"{name}: {dict(statuses.most_common())}; {faulty} faulty; the oracle fell short on {short}")
    faults = Counter(fault for verdict in verdicts for fault in verdict.faults)
    print(f"{faults.total()} faults in {len(verdicts)} problems.", dict(faults) or "")

    # A separated problem has no optimum to certify, and saying so is the right answer.
    statuses = [verdict.status for verdict in groups["ordinary, convex"] if verdict.status != "separated"]
    certified = statuses.count("optimal") / len(statuses) if statuses else 1.0
    if statuses:
        print(f"Certified: {certified:.2%} of the ordinary convex problems that have an optimum.")
    return not faults and certified >= LEAST_CERTIFIED


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=10_000)
    parser.add_argument("first_seed", type=int, nargs="?", default=0)
    parser.add_argument("--kind", choices=[*SHARES, "awkward"], help="make every problem of this kind")
    parser.add_argument("--jobs", type=int, default=-1, help="processes; by default one for each core")
    arguments = parser.parse_args()
    kinds = {None: tuple(SHARES), "awkward": AWKWARD}.get(arguments.kind, (arguments.kind,))
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.count)
    tasks = (delayed(judge_or_die)(seed, kind_of(seed, kinds)) for seed in seeds)
    verdicts = []
    for verdict in Parallel(arguments.jobs, return_as="generator")(tasks):
        describe(verdict)
        verdicts.append(verdict)
    return 0 if summarize(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
