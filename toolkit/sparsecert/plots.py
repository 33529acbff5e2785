"""Plots in matplotlib. Each draws on ``ax``, or on a new figure, and returns the axes."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from sparsecert.estimators.path_cv import PathCV
from sparsecert.model.problem import Problem
from sparsecert.model.solution import Path
from sparsecert.solvers.api import as_point, attempt, methods_for
from sparsecert.solvers.selection import methods as selection

LONGEST_NAME = 40


def path(source: Path | PathCV, ax: Axes | None = None, *, n_labels: int = 10) -> Axes:
    """Standardized coefficients along a path, the ``n_labels`` largest named. A ``PathCV`` adds its choice."""
    ax = _axes(ax)
    path: Path = source if isinstance(source, Path) else source.path_
    marked = getattr(source, "best_index_", None)
    if marked is not None:
        ax.axvline(path.grid[marked], color="black", linestyle="--", linewidth=1)
    used = np.flatnonzero(path.coefs.any(axis=0))
    coefs = path.coefs[:, used] * (1 if path.column_sd is None else path.column_sd[used])
    ranked = np.argsort(-np.abs(coefs if marked is None else coefs[[marked]]).max(axis=0), kind="stable")
    order = np.argsort(path.grid)
    others = [np.column_stack([path.grid[order], coefs[order, j]]) for j in ranked[n_labels:]]
    ax.add_collection(LineCollection(others, colors="0.8", linewidths=0.6))
    lines = [ax.plot(path.grid[order], coefs[order, j])[0] for j in ranked[:n_labels]]
    if lines:
        names = [
            f"x{j}" if path.feature_names is None else path.feature_names[j] for j in used[ranked[:n_labels]]
        ]
        legend = ax.legend(
            lines, map(_shortened, names), loc="center left", bbox_to_anchor=(1, 0.5), frameon=False
        )
        plt.setp(legend.get_texts(), parse_math=False)
    if marked is not None and (reach := 4 * np.abs(coefs[marked]).max(initial=0.0)):
        # On separable data the far end grows so large that it would flatten the chosen point.
        ax.set_ylim(*np.clip(ax.get_ylim(), -reach, reach))
    ax.set_ylabel("standardized coefficient")
    return _grid_axis(ax, path)


def cv(search: PathCV, ax: Axes | None = None) -> Axes:
    """The cross-validated score with a band of one standard error, and the choices of both rules."""
    ax, results, grid = _axes(ax), search.cv_results_, search.path_.grid
    order = np.argsort(grid)
    mean, error = results["mean_test_score"], results["std_test_score"] / np.sqrt(max(search.n_splits_ - 1, 1))
    ax.fill_between(grid[order], (mean - error)[order], (mean + error)[order], alpha=0.25, linewidth=0)
    ax.plot(grid[order], mean[order], marker="." if grid.size < 30 else None)
    for (rule, k), style in zip(search.indices_.items(), ("--", ":"), strict=True):
        label = f"{rule}: {grid[k]:.3g}, {results['n_selected'][k]} features"
        ax.axvline(grid[k], color="black", linestyle=style, linewidth=1, label=label)
    ax.legend()
    ax.set_ylabel(
        f"held-out {search.scoring if isinstance(search.scoring, str) else 'score'} (higher is better)"
    )
    return _grid_axis(ax, search.path_)


def clusters(model: Any, ax: Axes | None = None, *, n_clusters: int = 15, names: Any = None) -> Axes:
    """A fitted model's largest clusters: their magnitudes, and their members with signs.

    ``names`` gives every column's name, for a model that was fitted without them.
    """
    ax, summary = _axes(ax), model.summary()
    summary["name"] = summary["feature"] if names is None else np.asarray(names)[summary.index]
    summary["magnitude"] = model.feature_importances_[summary.index]
    groups = [group for _, group in summary.groupby("cluster")]
    labels = []
    for group in groups[:n_clusters]:
        first, others = group.iloc[0], f" and {len(group) - 1} more" * (len(group) > 1)
        labels.append(f"{'+' if first['coefficient'] > 0 else '−'} {_shortened(first['name'])}{others}")
    ax.barh(range(len(labels)), [group["magnitude"].mean() for group in groups[:n_clusters]])
    ax.set_yticks(range(len(labels)), labels, parse_math=False)
    ax.invert_yaxis()
    shown = f" (largest {n_clusters} shown)" * (len(groups) > n_clusters)
    ax.set(
        xlabel="|standardized coefficient|", title=f"{len(summary)} features in {len(groups)} clusters{shown}"
    )
    return ax


def criterion(problem: Problem, ax: Axes | None = None, *, max_size: int = 12, time_limit: float = 1.0) -> Axes:
    """The best criterion at each model size, for a ``Complexity`` problem such as ``model.problem(X, y)``.

    Each size is searched for up to ``time_limit`` seconds. Where that proves nothing, a bar reaches down to
    the lower bound.
    """
    penalty = problem.penalty
    if methods_for(problem) is not selection:
        raise ValueError("The criterion plot needs a problem with a Complexity penalty.")
    largest = min(max_size, int(np.count_nonzero(problem.penalized & problem.useful)))
    sizes = [k for k in range(penalty.include.size, largest + 1) if np.isfinite(penalty.pen[k])]
    found = []
    for k in sizes:
        pen = np.where(np.arange(penalty.pen.size) == k, penalty.pen, np.inf)
        solution = attempt(problem.with_penalty(penalty.with_pen(pen)), time_limit=time_limit)
        found.append((solution.objective, solution.lower_bound))
    ax, (best, lower) = _axes(ax), np.array(found).T
    ax.plot(sizes, best, "o-", label="best model")
    if np.any(best - lower > 1e-6 * np.abs(best)):
        ax.vlines(sizes, lower, best, alpha=0.3, linewidth=5, label="down to the lower bound")
    ax.plot(sizes[best.argmin()], best.min(), "*", markersize=15, label="lowest")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="model size", ylabel="loss + penalty")
    ax.legend()
    return ax


def convergence(
    problem: Problem,
    solvers: Sequence[str | Callable[[Problem, int], Any]] = ("auto", "fista"),
    ax: Axes | None = None,
    *,
    max_iter: int = 1000,
    reference: str = "clarabel",
) -> Axes:
    """Each solver's objective above the reference's, by iterations allowed.

    A solver is a name, or your own function of the problem and a number of iterations. With hundreds of
    non-zeros the conic reference takes minutes; ``reference="auto"`` is quick, and certified too.
    """
    ax, best, floor = _axes(ax), attempt(problem, reference).objective, 1e-12
    for solver in [solvers] if isinstance(solvers, str) or callable(solvers) else solvers:
        curve = {}
        for limit in np.unique(np.geomspace(1, max_iter, 25).astype(int)).tolist():
            with warnings.catch_warnings(action="ignore"):  # Stopping early is the point.
                answer = solver(problem, limit) if callable(solver) else attempt(problem, solver, floor, limit)
            curve[limit] = max(
                float(problem.data.gap(problem.objective(*as_point(problem, answer)), best)), floor
            )
            if curve[limit] == floor:
                break
        ax.loglog(list(curve), list(curve.values()), ".-", label=getattr(solver, "__name__", str(solver)))
    ax.set(xlabel="iterations", ylabel=f"relative excess over {reference}")
    ax.legend()
    return ax


def comparison(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The held-out errors from ``compare``, with one standard error and the model sizes."""
    ax, rows = _axes(ax), range(len(table))
    ax.errorbar(table["error"].to_numpy(), rows, xerr=table["error_se"].to_numpy(), fmt="o", capsize=3)
    labels = [f"{name}" + f" (size {size:.0f})" * bool(pd.notna(size)) for name, size in table["size"].items()]
    ax.set_yticks(rows, labels, parse_math=False)
    ax.set(xlabel="held-out error ± 1 standard error", ylim=(len(table) - 0.5, -0.5))
    return ax


def _axes(ax: Axes | None) -> Axes:
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def _grid_axis(ax: Axes, path: Path) -> Axes:
    """The path's parameter on the horizontal axis, with the sparse end on the left."""
    is_wide = path.grid.min() > 0 and path.grid.max() > 10 * path.grid.min()
    ax.set(xlabel=path.parameter, xscale="log" if is_wide and path.parameter != "radius" else "linear")
    ax.xaxis.set_inverted(path.parameter != "radius")
    return ax


def _shortened(name: Any) -> str:
    text = str(name)
    return text if len(text) <= LONGEST_NAME else f"{text[: LONGEST_NAME - 13]}…{text[-12:]}"
