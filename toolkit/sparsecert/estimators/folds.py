"""Cross-validation folds that depend on the data, and not on the order of the rows.

Rows with identical X form a *pattern*, and stay in one fold, so that a copy cannot vouch for itself. Where a
few patterns are the levels of a design, holding one out would hide its effect, and their copies are split.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np

from sparsecert.estimators.patterns import number_patterns, number_runs
from sparsecert.estimators.rows import Side
from sparsecert.estimators.training import Training
from sparsecert.model import checks
from sparsecert.model.design import Design

N_FOLDS = 5
FEW_PATTERNS = 3  # Per coefficient. With more, the others show what a held-out pattern would have.
MANY_COPIES = 10  # Of the median pattern: more than oversampling a rare class gives.
SUMMARY_ROWS = 4  # Per pattern. Whole weights on no more rows than this are the counts of a summary table.
MAX_COPIES = 10**8  # NumPy deals no more than ten times this, and a split is as good as even by then.


class Fold(NamedTuple):
    train: Side
    test: Side


def make_folds(training: Training, cv: Any, groups: Any = None, seed: int | None = None) -> list[Fold]:
    """The folds that ``cv`` asks for: a number of them, a scikit-learn splitter, or pairs of rows."""
    if groups is not None and len(groups := np.asarray(groups)) != training.rows.given.y.size:
        raise ValueError(f"groups has length {len(groups)}, but there are {training.rows.given.y.size} rows.")
    if not isinstance(cv, int | np.integer):
        return _given_folds(training, cv, groups)
    wanted = checks.count(cv, "cv", minimum=2)
    folds = (
        dealt_folds(training, wanted, seed) if groups is None else _group_folds(training, wanted, groups, seed)
    )
    if len(folds) < wanted:
        cause = _shortage(training, "distinct rows" if groups is None else "groups", groups)
        if len(folds) < 2:
            raise ValueError(f"{cause}, which is too few to cross-validate.")
        if groups is None:  # Whoever gives groups knows how many there are.
            warnings.warn(f"{cause}, so {len(folds)} stratified folds are used.", stacklevel=3)
    return folds


def dealt_folds(training: Training, n_folds: int = N_FOLDS, seed: int | None = None) -> list[Fold]:
    """Up to ``n_folds`` folds, stratified by the response. Too few rows give fewer, or none."""
    rows, is_labels = np.flatnonzero(training.rows.weights.counts), _is_labels(training)
    pattern = number_patterns(training.data.design)
    # Rows of one cell are interchangeable. In the cells' order, a fold's fit repeats to the last bit.
    keys = training.rows.weights.relative, training.data.given_offset, training.rows.response
    cell = number_runs(*(key[rows] for key in keys), pattern)
    order = np.argsort(cell, kind="stable")
    examples = np.unique(pattern, return_index=True)[1]
    rows, pattern, cell = rows[order], pattern[order], cell[order]
    y, weights = training.rows.response[rows], training.rows.weights.take(rows)
    starts = np.flatnonzero(np.diff(pattern, prepend=-1))
    lowest, highest = y[starts], np.maximum.reduceat(y, starts)

    copies = np.maximum(np.round(weights.counts / max(weights.counts.sum() / MAX_COPIES, 1)), 1).astype(int)
    if weights.is_ambiguous and rows.size > SUMMARY_ROWS * lowest.size:
        copies[:] = 1
    if _are_levels(training.data.design, examples, np.bincount(pattern, copies), lowest < highest):
        if copies.sum() == lowest.size:
            return []  # With one row for each level, no row says anything about another.
        shares = _split_copies(cell, copies, y * is_labels, n_folds, seed or 0)
        sides = [[Side(rows[part > 0], part[part > 0]) for part in (1 - share, share)] for share in shares]
    else:
        if is_labels:
            n_folds = min(n_folds, int(np.sum(lowest == y.min())), int(np.sum(highest == y.max())))
        strata = np.where(lowest < highest, np.inf, lowest) if is_labels else np.zeros(lowest.size)
        fold_of = _deal(np.argsort(lowest, kind="stable"), strata, min(n_folds, lowest.size), seed or 0)[
            pattern
        ]
        sides = [[Side(rows[fold_of != k]), Side(rows[fold_of == k])] for k in range(n_folds)]
    return _usable(training, [Fold(*pair) for pair in sides])


def _are_levels(design: Design, examples: np.ndarray, sizes: np.ndarray, varies: np.ndarray) -> bool:
    """Whether the patterns are few, and their rows are observations of their own and no mere copies.

    Each pattern has the row of an example, a number of copies, and whether its response varies.
    """
    is_useful = design.spread > 0
    if sizes.size > FEW_PATTERNS * (np.count_nonzero(is_useful) + 1):
        return False
    if sizes[varies].sum() > sizes.sum() / 2 or (sizes.size < 2 * N_FOLDS and np.median(sizes) >= MANY_COPIES):
        return True
    if np.count_nonzero(is_useful) > sizes.size:
        return False
    distinct = design.take_rows(examples)
    return bool(is_useful.any() and np.all((distinct != 0).sum(axis=0)[is_useful] == 1))  # One factor.


def _deal(order: np.ndarray, strata: np.ndarray, n_folds: int, seed: int) -> np.ndarray:
    """Each pattern's fold. Within a stratum, every ``n_folds`` neighbours in ``order`` go to different ones."""
    fold_of = np.empty(order.size, dtype=int)
    for stratum in np.unique(strata):
        members = order[strata[order] == stratum]
        rounds = np.tile(np.arange(n_folds), (-(-members.size // n_folds), 1))
        # Each stratum starts afresh, so that the names of the classes change nothing.
        fold_of[members] = np.random.default_rng(seed).permuted(rounds, axis=1).ravel()[: members.size]
    return fold_of


def _split_copies(
    cell: np.ndarray, copies: np.ndarray, strata: np.ndarray, n_folds: int, seed: int
) -> np.ndarray:
    """By fold and row, the share of its copies that is held out. The rows are in the order of their cells."""
    sizes = np.bincount(cell, copies).astype(int)
    held_out = np.zeros((n_folds, sizes.size), dtype=int)
    for stratum in np.unique(strata):
        cells, rng = np.unique(cell[strata == stratum]), np.random.default_rng(seed)
        left = sizes[cells]
        for k in range(n_folds):
            held_out[k, cells] = rng.multivariate_hypergeometric(left, -(-left.sum() // (n_folds - k)))
            left = left - held_out[k, cells]
    # Line the copies up. Each row has a stretch of that line, and so has each fold within a cell.
    row_stop = np.cumsum(copies)
    fold_stop = (np.cumsum(sizes) - sizes + np.cumsum(held_out, axis=0))[:, cell]
    overlap = np.minimum(row_stop, fold_stop) - np.maximum(row_stop - copies, fold_stop - held_out[:, cell])
    return np.maximum(overlap, 0) / copies


def _group_folds(training: Training, n_folds: int, groups: np.ndarray, seed: int | None) -> list[Fold]:
    from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

    rows = np.flatnonzero(training.rows.weights.counts)
    y, groups = training.rows.response[rows], groups[training.rows.source[rows]]
    n_folds, splitter = min(n_folds, np.unique(groups).size), GroupKFold
    if _is_labels(training):
        n_folds = min(n_folds, *(np.unique(groups[y == label]).size for label in np.unique(y)))
        splitter = StratifiedGroupKFold
    if n_folds < 2:
        return []
    pairs = splitter(n_folds, shuffle=seed is not None, random_state=seed).split(rows, y, groups)
    return _usable(training, [Fold(Side(rows[train]), Side(rows[test])) for train, test in pairs])


def _given_folds(training: Training, cv: Any, groups: Any) -> list[Fold]:
    from sklearn.model_selection import check_cv

    rows = training.rows
    is_labels = _is_labels(training) and not rows.given.has_proportions
    y = (rows.response > 0).astype(int) if is_labels else rows.given.y  # Splitters take 0.5 for continuous.
    pairs = check_cv(cv, y, classifier=is_labels).split(rows.given.X, y, groups)
    folds = [Fold(rows.side_of(train), rows.side_of(test)) for train, test in pairs]
    if not folds:
        raise ValueError("cv gave no folds.")
    for number, fold in enumerate(folds, 1):
        if _is_labels(training) and np.unique(rows.response[fold.train.rows]).size < 2:
            raise ValueError(f"Training fold {number} holds only one class. Use stratified folds.")
    return folds


def _usable(training: Training, folds: list[Fold]) -> list[Fold]:
    """Leave out a fold that has nothing to test, or no second class or positive count to learn from."""
    y, needs_variety = training.rows.response, _is_labels(training)

    def is_usable(fold: Fold) -> bool:
        seen = y[fold.train.rows]
        if not (seen.size and fold.test.rows.size):
            return False
        return np.ptp(seen) > 0 if needs_variety else seen.any() or not training.data.family.is_for_counts

    return list(filter(is_usable, folds))


def _is_labels(training: Training) -> bool:
    return training.data.family.is_for_labels or hasattr(training.model, "classes_")


def _shortage(training: Training, units: str, groups: Any) -> str:
    """What there is too little of."""
    rows = np.flatnonzero(training.rows.weights.counts)
    source, y = training.rows.source[rows], training.rows.response[rows]
    unit = number_patterns(training.data.design) if groups is None else groups[source]
    if not _is_labels(training):
        return f"There are only {np.unique(unit).size} {units} (n_samples={source.size})"
    rarest = min(np.unique(y), key=lambda label: np.unique(unit[y == label]).size)
    label = getattr(training.model, "classes_", np.arange(2)).tolist()[int(rarest > 0)]
    count = np.unique(unit[y == rarest]).size
    return f"The class {label!r} has only {count} member{'s' * (count > 1)}, counting {units}"
