"""One Monte-Carlo loop for any estimator, and a picture of its table."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from sparsecert.model import checks
from sparsecert.parallel import run_tasks
from sparsecert.studies.generators import Sample
from sparsecert.studies.metrics import METRICS, Metric


def monte_carlo(
    estimators: Any,
    generator: Callable[..., Sample],
    settings: Mapping[str, Any] | Iterable[Mapping[str, Any]],
    metrics: Iterable[str] | Mapping[str, Metric] = ("excess",),
    *,
    repeats: int = 20,
    seed: int = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Fit every estimator to the same samples. Returns a row for each setting, estimator and metric.

    The columns are the settings, then ``estimator``, ``metric``, ``mean`` and its standard error ``se``. Each
    sample has its own seed, so the result does not depend on ``n_jobs``.

    Parameters
    ----------
    estimators : one, or several by name. Each has ``fit`` and ``predict``, or is a function from a setting
        (a dict) to such an object. A ``random_state`` that is None gets a seed.
    generator : called with a setting's values and ``seed``.
    settings : arguments for the generator, in which each list is a grid; or a list of such dicts.
    metrics : names from ``METRICS``, or your own functions of the fitted model and the sample, by name.
    """
    estimators = estimators if isinstance(estimators, Mapping) else {type(estimators).__name__: estimators}
    metrics = metrics if isinstance(metrics, Mapping) else _named_metrics(metrics)
    grids = [settings] if isinstance(settings, Mapping) else list(settings)
    points = list(
        ParameterGrid([{k: list(v) if np.ndim(v) else [v] for k, v in grid.items()} for grid in grids])
    )
    repeats = checks.count(repeats, "repeats", minimum=1)
    tasks = [
        (estimators, generator, point, metrics, (seed, k, r))
        for k, point in enumerate(points)
        for r in range(repeats)
    ]
    values = np.reshape(run_tasks(_trial, tasks, n_jobs, "Simulating"), (len(points), repeats, -1))
    labels = [{**point, "estimator": e, "metric": m} for point in points for e in estimators for m in metrics]
    errors = values.std(axis=1, ddof=1).ravel() / np.sqrt(repeats) if repeats > 1 else np.nan
    return pd.DataFrame(labels).assign(mean=values.mean(axis=1).ravel(), se=errors)


def plot_study(
    table: pd.DataFrame, x: str, by: str | list[str] = "estimator", ax: Any = None, **axes: Any
) -> Any:
    """Means against ``x`` with a standard error, a line for each ``by``. ``axes`` go to ``ax.set``."""
    import matplotlib.pyplot as plt

    ax = plt.subplots(layout="constrained")[1] if ax is None else ax
    by = [by] if isinstance(by, str) else by
    for values, rows in table.sort_values(x).groupby(by):
        label = ", ".join(
            v if isinstance(v, str) else f"{name} = {v:g}" for name, v in zip(by, values, strict=True)
        )
        ax.errorbar(
            rows[x], rows["mean"], rows["se"].fillna(0), marker="o", markersize=4, capsize=2, label=label
        )
    ax.set(**{"xlabel": x, "ylabel": ", ".join(table["metric"].unique())} | axes)
    if ax.get_xscale() == "log" and table[x].nunique() <= 8:
        ax.set_xticks(table[x].unique(), [f"{value:g}" for value in table[x].unique()])
        ax.set_xticks([], minor=True)
    ax.legend(fontsize="small")
    return ax


def _named_metrics(names: Iterable[str]) -> dict[str, Metric]:
    names = [names] if isinstance(names, str) else list(names)
    if unknown := set(names) - set(METRICS):
        raise ValueError(
            f"The metrics are {list(METRICS)}, without {unknown.pop()!r}. Give a function by name."
        )
    return {name: METRICS[name] for name in names}


def _trial(
    estimators: Mapping, generator: Callable, setting: dict, metrics: Mapping, seed: tuple
) -> list[float]:
    sample, values = generator(**setting, seed=seed), []
    for estimator in estimators.values():
        model = clone(estimator, safe=False) if hasattr(estimator, "fit") else estimator(setting)
        parameters = model.get_params() if hasattr(model, "get_params") else {}
        if unseeded := [
            name for name, value in parameters.items() if name.endswith("random_state") and value is None
        ]:
            model.set_params(**dict.fromkeys(unseeded, int(np.random.SeedSequence(seed).generate_state(1)[0])))
        model.fit(sample.X, sample.y)
        values += [metric(model, sample) for metric in metrics.values()]
    return values
