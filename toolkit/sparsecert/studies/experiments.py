"""The papers' claims as experiments. As in the papers, no model has an intercept."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from sparsecert import theory
from sparsecert.estimators.path_cv import PathCV
from sparsecert.estimators.penalized import LassoClassifier, SlopeClassifier
from sparsecert.estimators.single_index import SingleIndexClassifier
from sparsecert.model.sequences import lam_sequence
from sparsecert.studies.generators import (
    Sample,
    gaussian_sample,
    margin_sample,
    single_index_sample,
    worst_case_sample,
)
from sparsecert.studies.runner import monte_carlo, plot_study

PRACTICAL_A = 0.5
SIZES = [250, 500, 1000, 2000, 4000]
SHAPES = [{"d": 100, "d0": 2}, {"d": 200, "d0": 5}, {"d": 400, "d0": 10}]


@dataclass(frozen=True)
class Study:
    """``run(repeats=..., seed=..., n_jobs=...)`` gives a table, and ``plot(table, ax)`` draws it."""

    claim: str
    run: Callable[..., pd.DataFrame]
    plot: Callable[..., Any]


def _slope(setting: dict) -> SlopeClassifier:
    return SlopeClassifier(PRACTICAL_A / np.sqrt(setting["n"]), fit_intercept=False)


def _lasso(setting: dict) -> LassoClassifier:
    alpha = PRACTICAL_A * lam_sequence("minimax", setting["d"])[0] / np.sqrt(setting["n"])
    return LassoClassifier(alpha, fit_intercept=False)


class _MajorityVote:
    """Predicts the commoner label among the training rows that are equal to a row."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self._votes: Counter[bytes] = Counter()
        for row, label in zip(X, y, strict=True):
            self._votes[row.tobytes()] += 2 * label - 1
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.array([self._votes[row.tobytes()] > 0 for row in X])


def _with_slopes(table: pd.DataFrame) -> pd.DataFrame:
    """Add each curve's slope against n on logarithmic axes."""
    curves = table.groupby(["d", "estimator", "metric"])[["n", "mean"]]
    slopes = curves.apply(lambda curve: np.polyfit(np.log(curve["n"]), np.log(curve["mean"]), 1)[0])
    return table.join(slopes.rename("log_log_slope"), on=["d", "estimator", "metric"])


def minimax_rate(repeats: int = 40, **options: Any) -> pd.DataFrame:
    """The worst excess risk over signals ``t sqrt(eps)``, t = 1..4. The zero estimator's falls as fast."""

    def shrinking_signal(n: int, d: int, d0: int, t: float, seed: Any) -> Sample:
        return gaussian_sample(n, d, d0, t * np.sqrt(theory.complexity(n, d, d0)), seed=seed)

    estimators = {"Slope": _slope, "zero": SlopeClassifier(1e6, fit_intercept=False)}
    settings = [shape | {"n": SIZES, "t": [1, 2, 3, 4]} for shape in SHAPES]
    table = monte_carlo(estimators, shrinking_signal, settings, repeats=repeats, **options)
    worst = table.loc[table.groupby(["estimator", "d", "n"])["mean"].idxmax()].reset_index(drop=True)
    rates = [theory.minimax_lower_rate(row.n, row.d, row.d0) for row in worst.itertuples()]
    return _with_slopes(worst.assign(over_rate=worst["mean"] / rates))


def fixed_signal(repeats: int = 40, **options: Any) -> pd.DataFrame:
    """The same shapes with a signal of length 2."""
    settings = [shape | {"n": SIZES} for shape in SHAPES]
    return _with_slopes(
        monte_carlo({"Slope": _slope}, gaussian_sample, settings, ["excess", "kl"], repeats=repeats, **options)
    )


def low_noise(repeats: int = 100, **options: Any) -> pd.DataFrame:
    """Rows near the boundary are left out."""
    settings = {"n": 250, "d": 200, "d0": 5, "h": [0, 0.05, 0.1, 0.15, 0.2, 0.25]}
    return monte_carlo({"Slope": _slope}, margin_sample, settings, repeats=repeats, **options)


def adaptation(repeats: int = 15, **options: Any) -> pd.DataFrame:
    """Slope and the Lasso at one constant, and each tuned by cross-validation."""
    grid = np.geomspace(0.05, 0.002, 20)
    estimators = {
        "Slope, A = 0.5": _slope,
        "Lasso, A = 0.5": _lasso,
        "Slope, tuned": PathCV(SlopeClassifier(fit_intercept=False), grid / 2),
        "Lasso, tuned": PathCV(LassoClassifier(fit_intercept=False), grid),
    }
    settings = {"n": 1000, "d": 500, "d0": [2, 5, 20, 50, 100], "signal": 3}
    return monte_carlo(estimators, gaussian_sample, settings, repeats=repeats, **options)


def lower_bound(repeats: int = 200, **options: Any) -> pd.DataFrame:
    """Classifiers on the worst-case design, beside its exact minimax risk and the proof's bound."""
    estimators = {"Slope": _slope, "majority vote": _MajorityVote()}
    table = monte_carlo(
        estimators, worst_case_sample, {"n": SIZES, "d": 100, "d0": 5}, repeats=repeats, **options
    )
    exact = table[table["estimator"] == "Slope"].assign(se=0.0)
    designs = [theory.worst_case_design(n, 100, 5) for n in exact["n"]]
    minimax = exact.assign(estimator="exact minimax risk", mean=[design.minimax_risk for design in designs])
    proved = exact.assign(estimator="the proof's bound", mean=[design.proved_lower_bound for design in designs])
    return pd.concat([table, minimax, proved], ignore_index=True)


def paper_constants(repeats: int = 20, **options: Any) -> pd.DataFrame:
    """Slope at the constant that Theorem 5 needs, with c0 = 2, beside our default."""
    estimators = {
        "the paper's constant": lambda setting: SlopeClassifier(
            theory.paper_alpha(setting["n"]), fit_intercept=False
        ),
        "alpha='auto'": SlopeClassifier(fit_intercept=False),
    }
    settings = {"n": [250, 1000, 4000, 16000], "d": 200, "d0": 5}
    return monte_carlo(estimators, gaussian_sample, settings, ["excess", "size"], repeats=repeats, **options)


def single_index(repeats: int = 20, **options: Any) -> pd.DataFrame:
    """Liu and Jia's simulation: ten entries of ±1 among 1,200, and the logistic link."""
    estimator = SingleIndexClassifier(sparsity=10, fit_intercept=False, standardize=False)
    settings = {"n": [200, 400, 600, 1000, 2000, 3000], "d": 1200, "d0": 10, "signal": np.sqrt(10)}
    metrics = ["direction_error", "raw_error", "size"]
    return monte_carlo(estimator, single_index_sample, settings, metrics, repeats=repeats, **options)


def _plot(x: str, by: str | list[str], without: str = "size", **axes: Any) -> Callable[..., Any]:
    return lambda table, ax=None: plot_study(table[table["metric"] != without], x, by, ax, **axes)


_LOG_LOG: dict[str, Any] = {"xscale": "log", "yscale": "log"}
STUDIES = {
    "minimax-rate": Study(
        "The worst-case excess risk falls as 1 / sqrt(n).",
        minimax_rate,
        _plot("n", ["estimator", "d"], **_LOG_LOG),
    ),
    "fixed-signal": Study(
        "A fixed signal is easier than the worst case.", fixed_signal, _plot("n", ["metric", "d"], **_LOG_LOG)
    ),
    "low-noise": Study("A margin lowers the excess risk.", low_noise, _plot("h", "estimator")),
    "adaptation": Study(
        "Slope adapts to sparsity untuned; tuned, the Lasso ties with it.",
        adaptation,
        _plot("d0", "estimator", xscale="log"),
    ),
    "lower-bound": Study(
        "No classifier beats the minimax risk.", lower_bound, _plot("n", "estimator", **_LOG_LOG)
    ),
    "paper-constants": Study(
        "The theory's constants give an empty model.", paper_constants, _plot("n", "estimator", **_LOG_LOG)
    ),
    "single-index": Study(
        "Least squares finds the direction, but not the length.",
        single_index,
        _plot("n", "metric", ylim=(0, 3)),
    ),
}
