"""Forward selection, and stepwise search with swaps. Neither proves anything."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from sparsecert.model.design import scaled_spectrum, squares, weighted_gram
from sparsecert.solvers.kernels.costs import ns_screening
from sparsecert.solvers.selection.workbench import Model, Workbench

# A column is refitted exactly if the score test gives it this share of the best gain, or ranks it this high.
SCREEN_SHARE, ALWAYS_REFIT, MOST_REFITS = 0.25, 4, 300
LOOK_AHEAD = 3
NEGLIGIBLE = 1e-9  # An improvement below this share of the objective is rounding.
SINGULAR = 1e-12  # Of the Hessian's largest eigenvalue.
LEAST_UNEXPLAINED = 1e-10  # Of a column's squared length, so that a duplicate gains nothing from rounding.
TINY = 1e-300


def forward(bench: Workbench, is_spent: Callable[[], bool], look_ahead: int = 0) -> Model:
    """Add the column that lowers the loss most, for as long as the criterion falls.

    With ``look_ahead``, go that many steps further in case it falls again.
    """
    best = model = bench.fit(())
    while len(model.chosen) + 1 < bench.pen.size:
        if np.isfinite(objective := bench.objective(best)):
            is_hopeless = bench.pen[len(model.chosen) + 1 :].min() >= objective
            if is_hopeless or len(model.chosen) > len(best.chosen) + look_ahead or is_spent():
                break
        model = _add_best(bench, model)
        if _improves(bench, model, best):
            best = model
    return best


def stepwise(bench: Workbench, model: Model, is_spent: Callable[[], bool]) -> Model:
    """Add, remove and swap single columns until none of those helps."""
    while True:
        start = model
        if np.isfinite(bench.pen[len(model.chosen) + 1 :][:1]).any() and not is_spent():
            model = _better(bench, _add_best(bench, model), model)
        for column in model.chosen:
            if is_spent():
                return model
            without = bench.fit([kept for kept in model.chosen if kept != column], model)
            model = _better(bench, without, _better(bench, _add_best(bench, without), model))
        if model is start:
            return model


def _improves(bench: Workbench, model: Model, incumbent: Model) -> bool:
    objective = bench.objective(model)
    return bool(np.isfinite(objective) and objective + NEGLIGIBLE * abs(objective) < bench.objective(incumbent))


def _better(bench: Workbench, model: Model, incumbent: Model) -> Model:
    return model if _improves(bench, model, incumbent) else incumbent


def _add_best(bench: Workbench, model: Model) -> Model:
    columns = bench.with_fixed(model.chosen)
    gain = _score_gains(bench, model, columns)
    gain[columns] = -np.inf
    count = max(int(np.count_nonzero(gain > SCREEN_SHARE * gain.max())), ALWAYS_REFIT)
    count = min(count, MOST_REFITS, gain.size - columns.size)
    promising = np.sort(np.argpartition(gain, -count)[-count:])
    # In single precision duplicates tie, and the first is chosen on every machine.
    return bench.best_extension(
        model, promising[np.argsort(-gain[promising].astype(np.float32), kind="stable")]
    )


def _score_gains(bench: Workbench, model: Model, columns: np.ndarray) -> np.ndarray:
    """How much each column would lower the loss, to second order."""
    inside = bench.block[:, columns]
    sample = bench.sample
    first, second = bench.problem.family.derivatives(sample.y, inside @ model.coef[columns] + sample.offset)
    first, second = first * sample.weight, second * sample.weight
    hessian = weighted_gram(inside, second) + np.diag(bench.ridge * (columns >= sample.n_free))
    values, vectors = scaled_spectrum(hessian)
    kept = values > SINGULAR * values.max(initial=0.0)
    basis = np.vstack([first, (vectors[:, kept] / np.sqrt(values[kept])).T @ inside.T])
    basis[1:] *= second
    products = basis @ bench.block
    own = squares(bench.block, second) + bench.ridge
    bench.record["work"] += ns_screening(bench.block.size, sparse.issparse(bench.block), columns.size)
    unexplained = np.maximum(own - (products[1:] ** 2).sum(axis=0), LEAST_UNEXPLAINED * own + TINY)
    return products[0] ** 2 / (2 * unexplained)
