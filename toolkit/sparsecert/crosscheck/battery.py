"""Small, seeded problems of the kinds that break solvers."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from sparsecert.model.complexity import Complexity, size_penalties
from sparsecert.model.families import FAMILIES, Family
from sparsecert.model.penalties import L1, L1Ball, SortedL1
from sparsecert.model.penalty import Penalty
from sparsecert.model.problem import Problem
from sparsecert.model.sequences import lam_sequence
from sparsecert.solvers.api import attempt, zeroing_strength

CONVEX = ("slope", "lasso", "ball")
OPTIONS = ("no_intercept", "sample_weight", "offset", "penalty_factor", "signs", "sparse")
PenaltyMaker = Callable[[int, float], Penalty]


def battery(
    penalties: Iterable[str | PenaltyMaker] = CONVEX,
    families: Iterable[str] = tuple(FAMILIES),
    options: Iterable[str] = OPTIONS,
) -> dict[str, Problem]:
    """Hard problems by name: ties, duplicate columns, separable data, d far above n, bad scaling and more.

    Parameters
    ----------
    penalties : "slope", "lasso", "ball", "subset", or functions ``(d, lam) -> Penalty`` that make your
        own for ``d`` penalized columns, about as strong as ``L1(lam)``.
    families : names of families.
    options : which of "no_intercept", "sample_weight", "offset", "penalty_factor", "signs" and "sparse" the
        problems may use. Leave out those that your solver does not support.
    """
    penalties, families, options = (_listed(given) for given in (penalties, families, options))
    for given, known in (
        (penalties, (*CONVEX, "subset")),
        (families, tuple(FAMILIES)),
        (options, OPTIONS),
    ):
        if unknown := [name for name in given if not callable(name) and name not in known]:
            raise ValueError(f"The battery knows {known}, but not {unknown[0]!r}.")
    problems = {}
    for family in families:
        for case, share, X, y, used in _cases(FAMILIES[family]):
            if set(used) <= set(options):
                arguments = {name: value for name, value in used.items() if value is not None}
                X = sparse.csc_array(X) if "sparse" in used else X
                plain = Problem(X, y, family, L1(1.0), "no_intercept" not in used, **arguments)
                for penalty in penalties:
                    name = f"{family} {getattr(penalty, '__name__', penalty)}: {case}"
                    if penalty != "subset":
                        problems[name] = plain.with_penalty(_penalty(penalty, plain, share, case == "ties"))
                    elif "signs" not in used:
                        problems[name] = plain.with_penalty(_complexity(plain, share))
    return problems


def _cases(family: Family) -> Iterator[tuple[str, float, np.ndarray, np.ndarray, dict[str, Any]]]:
    """A name, the penalty as a share of the one that empties the model, X, y, and the options used."""
    rng = np.random.default_rng(list(FAMILIES).index(family.name))

    def respond(X: np.ndarray) -> np.ndarray:
        signal = (X[:, :4] - X[:, :4].mean(axis=0)) / X[:, :4].std(axis=0) @ [0.9, -0.7, 0.5, 0.3]
        if family.is_for_labels:
            return (rng.random(len(X)) < expit(2 * signal + 1)).astype(float)
        if family.is_for_counts:
            return rng.poisson(np.exp(signal / 2 + 1))
        return 3 + signal + rng.normal(size=len(X))

    n, d = 50, 12
    X = rng.normal(size=(n, d))
    y = respond(X)
    yield "plain", 0.2, X, y, {}
    yield "empty model", 1.5, X, y, {}
    yield "one column", 0.3, X[:, :1], y, {}
    yield "duplicate columns", 0.1, np.column_stack([X, X[:, :2], -X[:, 2], np.ones(n)]), y, {}
    yield "bad scaling", 0.003, (X + 3) * np.geomspace(0.2, 5, d), y, {}
    coarse = rng.choice([-1.0, 1.0], size=(16, d))
    yield "ties", 0.2, coarse, respond(coarse), {}
    correlated = 0.2 * X + rng.normal(size=(n, 1))
    yield "correlated columns", 0.02, correlated, respond(correlated), {}
    wide = rng.normal(size=(20, 300))
    yield "d far above n", 0.1, wide, respond(wide), {}
    if family.is_for_labels:
        yield "separable", 0.002, X, (X[:, 0] - X[:, 1] > 0.3).astype(float), {}
    if family.is_for_counts:
        yield "large counts", 0.01, X, rng.poisson(1e4 * (1 + y)), {}

    choices = {
        "no_intercept": None,
        "sample_weight": rng.choice([0, 0.5, 1, 3], n),
        "offset": rng.normal(size=n) / 2,
        "penalty_factor": np.append(rng.uniform(0.3, 3, d - 2), [0, 0]),
        "signs": np.resize([-1, -1, 0, 1], d),
        "sparse": None,
    }
    thinned = X * (rng.random((n, d)) < 0.4)
    for option, value in choices.items():
        yield option, 0.1, thinned if option == "sparse" else X + 0.5, y, {option: value}
    del choices["no_intercept"]
    yield "all options", 0.1, thinned, y, choices


def _penalty(kind: str | PenaltyMaker, plain: Problem, share: float, has_ties: bool) -> Penalty:
    d, lam = int(np.count_nonzero(plain.penalized)), share * zeroing_strength(plain)
    if callable(kind):
        return kind(d, lam)
    if kind == "lasso":
        return L1(lam)
    if kind == "ball":
        lasso = attempt(plain.with_penalty(L1(lam)))
        return L1Ball(float(f"{np.abs(lasso.coef) @ plain.penalty_factor:.2g}"))
    shape = SortedL1(np.repeat([3.0, 1.0, 0.0], d // 3) if has_ties else lam_sequence("minimax", d))
    return shape.scaled(share * zeroing_strength(plain.with_penalty(shape)))


def _complexity(plain: Problem, share: float) -> Complexity:
    """With a ridge, so that an optimum exists, and with few enough sizes to enumerate."""
    n, d = plain.X.shape[0], int(np.count_nonzero(plain.penalized))
    pen = size_penalties("minimax", n, d, c=5 * share)
    pen[4 if d < 100 else 2 :] = np.inf
    return Complexity(pen, ridge=1.0)


def _listed(given: Any) -> list:
    return [given] if isinstance(given, str) or callable(given) else list(given)
