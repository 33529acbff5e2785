"""The soak's random problems. A kind and a seed fix each one."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import expit

import sparsecert as sc

AWKWARD = ("outliers", "collinear", "units", "mixture")
SHARES = {"ordinary": 0.65, "rounds": 0.05} | dict.fromkeys(AWKWARD, 0.075)
FAMILIES = ("binomial", "gaussian", "poisson")
MAX_AWKWARD_COLUMNS = 6  # The precise oracle enumerates them.


@dataclass(frozen=True)
class Case:
    """A problem, stated without the toolkit."""

    penalty: str  # "slope" or "lasso", with lam; "ball", with a radius; or "subset", with pen and a ridge.
    X: np.ndarray
    y: np.ndarray
    family: str
    options: dict = field(default_factory=dict)  # Keywords of a Problem.
    lam: np.ndarray | float | None = None
    radius: float | None = None
    pen: np.ndarray | None = None
    ridge: float = 0.0

    @property
    def fit_intercept(self):
        return self.options.get("fit_intercept", True)

    @property
    def weight(self):
        return self.options.get("sample_weight", np.ones(self.y.size))

    @property
    def offset(self):
        return self.options.get("offset", np.zeros(self.y.size))

    @property
    def factor(self):
        return self.options.get("penalty_factor", np.ones(self.X.shape[1]))

    @property
    def signs(self):
        return self.options.get("signs", np.zeros(self.X.shape[1]))


def kind_of(seed, kinds=tuple(SHARES)):
    """One of ``kinds``, drawn apart from the problem, so that new kinds leave old problems as they were."""
    shares = np.array([SHARES[kind] for kind in kinds])
    return str(np.random.default_rng([seed, 2]).choice(kinds, p=shares / shares.sum()))


def random_case(seed, kind):
    if kind == "ordinary":
        return ordinary_case(np.random.default_rng(seed))
    rng = np.random.default_rng([seed, 3, list(SHARES).index(kind)])
    return rounds_case(rng) if kind == "rounds" else awkward_case(rng, kind)


def ordinary_case(rng):
    penalty = str(rng.choice(["slope", "slope", "lasso", "ball", "subset"]))
    family = str(rng.choice(FAMILIES))
    n = int(2 * 100 ** rng.random())
    d = int((9 if penalty == "subset" else 400) ** rng.random())
    X = random_columns(rng, n, d)
    y = random_response(rng, X[:, :4], family)
    case = Case(penalty, X, y, family, random_options(rng, n, d, penalty))
    if penalty == "subset":
        return with_size_penalty(rng, case)
    if penalty == "ball":
        return replace(case, radius=10 ** rng.uniform(-2, 1.5))
    return with_lam(rng, case, X, exponents=(-4, 0.2))


def rounds_case(rng):
    """Selection with enough columns, and weak enough effects, that a tree has some searching to do."""
    family = str(rng.choice(FAMILIES))
    n = int(rng.integers(15, 80))
    d = int(rng.choice([7, 8, 9, 10, 11], p=[0.3, 0.3, 0.25, 0.1, 0.05]))
    X = random_columns(rng, n, d)
    y = random_response(rng, X, family, strengths=(0.5, 1, 2))
    return with_size_penalty(rng, Case("subset", X, y, family, random_options(rng, n, d, "subset")))


def awkward_case(rng, kind):
    penalty = str(rng.choice(["slope", "lasso", "ball", "subset"], p=[0.2, 0.2, 0.1, 0.5]))
    family = str(rng.choice(FAMILIES))
    n = int(15 * 8 ** rng.random())
    X, signal = awkward_columns(rng, n, kind)
    d = X.shape[1]
    y = random_response(rng, signal, family, strengths=(0, 1, 1, 2, 3), noises=(1e-3, 1, 1))
    options = random_options(rng, n, d, penalty)
    factor = options.get("penalty_factor", np.ones(d))
    if rng.random() < 0.6:  # As the estimators do.
        factor = factor * np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1)
    if penalty != "subset" and rng.random() < 0.3:  # No penalty then hides the fine directions.
        factor = factor * (rng.random(d) < rng.choice([0, 0.4]))
    case = Case(penalty, X, y, family, options | {"penalty_factor": factor})
    if penalty == "subset":
        pen = rng.uniform(0.2, 3) * np.arange(d + 1)
        return replace(case, pen=pen, ridge=rng.choice([0, 0, 0, 0, 1e-12, 0.01, 1]))
    is_weak = rng.random() < 0.25
    if penalty == "ball":
        return replace(case, radius=10 ** (rng.uniform(2, 12) if is_weak else rng.uniform(-2, 1.5)))
    seen = (X - X.mean(axis=0)) / np.where(factor > 0, factor, np.inf)
    return with_lam(rng, case, seen, exponents=(-14, -4) if is_weak else (-4, 0.2))


def random_columns(rng, n, d):
    X, shape = rng.normal(size=(n, d)), rng.integers(8)
    if shape == 1:
        X = rng.normal(size=(n, 1)) + 10 ** rng.uniform(-3, 0) * X
    elif shape == 2:
        X = X[:, rng.integers(max(d // 2, 1), size=d)] * rng.choice([-1, 1], d)
    elif shape == 3:
        X = (rng.random((n, d)) < rng.uniform(0.05, 0.5)).astype(float)
    elif shape == 4:
        X = rng.standard_t(1.5, size=(n, d)).clip(-300, 300)
    elif shape == 5:
        X = X[:, :3] @ rng.normal(size=(min(3, d), d))
    elif shape == 6:
        X[:, : min(3, d)] = np.eye(3)[rng.integers(3, size=n)][:, :d]
    if rng.random() < 0.15:
        X[:, rng.integers(d)] = rng.integers(2)
    return X


def random_response(rng, signal, family, strengths=(0, 1, 3, 100), noises=(0, 1e-3, 1, 1)):
    eta = signal @ rng.normal(size=signal.shape[1])
    eta *= rng.choice(strengths) / (eta.std() or 1)
    if family == "gaussian":
        return eta + rng.choice(noises) * rng.normal(size=eta.size) + rng.normal()
    if family == "poisson":
        y = rng.poisson(np.exp(eta.clip(-3, 3) + rng.choice([-2, 0, 2, 12]))).astype(float)
    else:
        y = (rng.random(eta.size) < expit(eta + rng.choice([0, 0, -3]))).astype(float)
    y[:2] = (0, 1) if family == "binomial" else np.maximum(y[:2], (0, 1))
    return y


def random_options(rng, n, d, penalty):
    options = {"fit_intercept": rng.random() < 0.8}
    extras = {
        "sample_weight": np.append([1, 1], rng.choice([0, 0.01, 1, 1, 30], n - 2)),
        "offset": rng.normal(size=n),
        "penalty_factor": 10 ** rng.uniform(-1, 1, d) * (rng.random(d) > min(0.3, 2 / d)),
        "signs": rng.integers(-1, 2, d) * (penalty != "subset"),
    }
    return options | {name: value for name, value in extras.items() if rng.random() < 0.3}


def with_size_penalty(rng, case):
    sizes = np.arange(case.X.shape[1] + 1)
    rising = rng.uniform(0.2, 3) * sizes
    bumps = (rng.random() < 0.3) * rng.uniform(0, 3, sizes.size)
    return replace(case, pen=rising + bumps, ridge=rng.choice([0, 0, 0.01, 1, 30]))


def with_lam(rng, case, columns, exponents):
    """``lam`` is a power of ten times about what would keep all of ``columns`` out."""
    d = columns.shape[1]
    pull = np.abs((case.weight * (case.y - case.y.mean())) @ columns).max()
    lam = max(pull, 0.1) * 10 ** rng.uniform(*exponents)
    shapes = [
        sc.lam_sequence("minimax", d),
        np.linspace(1, 0.5, d),
        np.sort(rng.integers(3, size=d))[::-1] + np.eye(d)[0],
    ]
    return replace(case, lam=lam * (shapes[rng.integers(3)] if case.penalty == "slope" else 1))


# Each maker of awkward columns returns them, and the well-scaled signal that the response may depend on.


def awkward_columns(rng, n, kind):
    raw_units = [timestamps, start_and_end, powers_of_a_year, rescaled]
    makers = {"outliers": [plain], "collinear": [near_copies], "units": raw_units}
    choices = makers.get(kind, [near_copies, near_copies, *raw_units])
    blocks = [rng.choice(choices)(rng, n)]
    companions = [plain, exactly_dependent, *(choices if kind == "mixture" else [])]
    if rng.random() < 0.8:
        blocks.append(rng.choice(companions)(rng, n))
    X, signal = (np.column_stack(parts) for parts in zip(*blocks, strict=True))
    X = X[:, :MAX_AWKWARD_COLUMNS]
    if kind == "outliers" or (kind == "mixture" and rng.random() < 0.6):
        rng.choice([add_huge_entries, add_sentinels])(rng, X)
    return X[:, rng.permutation(X.shape[1])], signal


def plain(rng, n):
    X = rng.normal(size=(n, rng.integers(1, 4)))
    if rng.random() < 0.3:
        X *= rng.random(X.shape) < 0.4
    return X, X


def exactly_dependent(rng, n):
    """Duplicates, or indicators that add up to the intercept."""
    X = rng.normal(size=(n, 1)) * [1, rng.choice([1, -1, 2])]
    if rng.random() < 0.5:
        levels = rng.integers(2, 4)
        X = np.eye(levels)[rng.integers(levels, size=n)]
    return X, X


def near_copies(rng, n):
    """Some columns, and one or two that nearly equal a combination of them."""
    base = rng.normal(size=(n, rng.choice([1, 1, 2, 3])))
    differences = rng.normal(size=(n, rng.choice([1, 1, 1, 2])))
    m, k = base.shape[1], differences.shape[1]
    shares = np.ones((m, k)) if rng.random() < 0.5 else rng.normal(size=(m, k))
    combined = base @ shares
    copies = combined + 10 ** rng.uniform(-13, -5, k) * combined.std(axis=0) * differences
    signal = np.column_stack([base, differences]) if rng.random() < 0.7 else base
    return np.column_stack([base, copies]), signal


def timestamps(rng, n):
    """Seconds or microseconds since 1970, over a span from very short to years."""
    share = rng.random((n, 1))
    return (rng.choice([1.7e9, 1.7e15]) + share * 10 ** rng.uniform(2, 9)).round(), 3 * share


def start_and_end(rng, n):
    per_second = rng.choice([1, 1e3, 1e6])
    when, length = rng.random((2, n))
    start = (per_second * (1.7e9 + when * 10 ** rng.uniform(4, 8.5))).round()
    duration = (per_second * length * 10 ** rng.uniform(0.5, 4)).round()
    columns = [start, start + duration, duration][: rng.choice([2, 2, 3])]
    return np.column_stack(columns), 3 * np.column_stack([when, length])


def powers_of_a_year(rng, n):
    year = rng.integers(rng.choice([1900, 1960, 1990]), 2025, (n, 1)).astype(float)
    powers = np.arange(1, rng.integers(2, 6) + 1)
    return year**powers, ((year - year.mean()) / year.std()) ** powers


def rescaled(rng, n):
    signal = plain(rng, n)[0]
    d = signal.shape[1]
    shift = 10 ** rng.uniform(0, 10, d) * (rng.random(d) < 0.3)
    return (signal + shift) * 10 ** rng.uniform(-30, 30, d), signal


def add_huge_entries(rng, X):
    for _ in range(rng.choice([1, 1, 2, 4])):
        row, column = rng.integers(X.shape)
        X[row, column] = rng.choice([-1, 1]) * 10 ** rng.uniform(6, 18)


def add_sentinels(rng, X):
    """A code for "missing" in some columns, in the same rows or each in its own."""
    n, d = X.shape
    columns = rng.permutation(d)[: rng.integers(1, 4)]
    is_missing = rng.random((n, rng.choice([1, columns.size]))) < rng.uniform(0.02, 0.3)
    sentinel = rng.choice([99999999, 99999999, -9999999, 2**31 - 1, 999999999999])
    X[:, columns] = np.where(is_missing, sentinel, X[:, columns])
