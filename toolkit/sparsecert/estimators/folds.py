"""Cross-validation folds that depend on the data, and not on the order of the rows.

Rows with identical X form a *pattern*, and stay in one fold, so that a copy cannot vouch for itself. Where a
few patterns are the levels of a design, holding one out would hide its effect, and their copies are split.
"""

import warnings
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sparsecert.estimators.patterns import number_patterns, number_runs
from sparsecert.estimators.rows import Side
from sparsecert.estimators.training import Training
from sparsecert.model import checks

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
    if groups is not None and pd.isna(groups).any():
        raise ValueError("groups contains missing values (NaN or None).")
    if not isinstance(cv, int | np.integer):
        return _given_folds(training, cv, groups)
    wanted = checks.count(cv, "cv", minimum=2)
    if groups is None:
        folds = dealt_folds(training, wanted, seed)
    else:
        folds = _group_folds(training, wanted, groups, seed)
    if len(folds) < wanted:
        cause = _shortage(training, "distinct rows" if groups is None else "groups", groups)
        if len(folds) < 2:
            raise ValueError(f"{cause}, which is too few to cross-validate.")
        if groups is None:  # Whoever gives groups knows how many there are.
            warnings.warn(f"{cause}, so {len(folds)} stratified folds are used.", stacklevel=3)
    return folds


def dealt_folds(training: Training, n_folds: int = N_FOLDS, seed: int | None = None) -> list[Fold]:
    """Up to ``n_folds`` folds, stratified by the response. Too few rows give fewer, or none."""
    deck = _Deck(training)
    if not deck.has_levels():
        shares = deck.deal_patterns(n_folds, seed or 0)
    elif deck.copies.sum() > deck.n_patterns:
        shares = deck.split_copies(n_folds, seed or 0)
    else:
        return []  # With one row for each level, no row says anything about another.
    return _usable(training, [Fold(deck.side(1 - share), deck.side(share)) for share in shares])


class _Deck:
    """The rows of positive weight, by pattern and response. In that order a fold's fit repeats exactly."""

    def __init__(self, training: Training) -> None:
        self._design, self._is_labels = training.data.design, _is_labels(training)
        rows, pattern = np.flatnonzero(training.rows.weights.counts), number_patterns(self._design)
        keys = training.rows.weights.relative, training.data.given_offset, training.rows.response
        cell = number_runs(*(key[rows] for key in keys), pattern)  # Rows of one cell are interchangeable.
        order = np.argsort(cell, kind="stable")
        self._rows, self._pattern, self._cell = rows[order], pattern[order], cell[order]
        self._y = training.rows.response[self._rows]

        starts = np.flatnonzero(np.diff(self._pattern, prepend=-1))
        self.n_patterns, self._examples = starts.size, order[starts]
        self._lowest, self._highest = self._y[starts], np.maximum.reduceat(self._y, starts)

        counts, _, is_ambiguous = training.rows.weights.take(self._rows)
        if is_ambiguous and rows.size > SUMMARY_ROWS * self.n_patterns:
            counts = np.ones(rows.size)
        self.copies = np.maximum(np.round(counts / max(counts.sum() / MAX_COPIES, 1)), 1).astype(int)

    def side(self, share: np.ndarray) -> Side:
        return Side(self._rows[share > 0], share[share > 0])

    def has_levels(self) -> bool:
        """Whether the patterns are few, and their rows are observations of their own and no mere copies."""
        sizes, is_useful = np.bincount(self._pattern, self.copies), self._design.spread > 0
        if self.n_patterns > FEW_PATTERNS * (np.count_nonzero(is_useful) + 1):
            return False
        responses_vary = sizes[self._lowest < self._highest].sum() > sizes.sum() / 2
        if responses_vary or (self.n_patterns < 2 * N_FOLDS and np.median(sizes) >= MANY_COPIES):
            return True
        if not 0 < np.count_nonzero(is_useful) <= self.n_patterns:
            return False
        patterns_by_column = (self._design.take_rows(self._examples) != 0).sum(axis=0)
        return bool(np.all(patterns_by_column[is_useful] == 1))  # The indicators of one factor.

    def deal_patterns(self, n_folds: int, seed: int) -> np.ndarray:
        """By fold and row, 1 if it is held out. Patterns with neighbouring responses go to different folds."""
        lowest, highest, strata = self._lowest, self._highest, np.zeros(self.n_patterns)
        n_folds = min(n_folds, self.n_patterns)
        if self._is_labels:
            n_folds = min(n_folds, int(np.sum(lowest == lowest.min())), int(np.sum(highest == highest.max())))
            strata = np.where(lowest < highest, np.inf, lowest)
        order, fold_of = np.argsort(lowest, kind="stable"), np.empty(self.n_patterns, dtype=int)
        for stratum in np.unique(strata):
            members = order[strata[order] == stratum]
            rounds = np.tile(np.arange(n_folds), (ceil(members.size / n_folds), 1))
            # Each stratum starts afresh, so that the names of the classes change nothing.
            fold_of[members] = np.random.default_rng(seed).permuted(rounds, axis=1).ravel()[: members.size]
        return 1.0 * (fold_of[self._pattern] == np.arange(n_folds)[:, None])

    def split_copies(self, n_folds: int, seed: int) -> np.ndarray:
        """By fold and row, the share of its copies that is held out, as if all the copies were shuffled."""
        cell, copies, strata = self._cell, self.copies, self._y * self._is_labels
        sizes = np.bincount(cell, copies).astype(int)
        held_out = np.zeros((n_folds, sizes.size), dtype=int)
        for stratum in np.unique(strata):
            cells, rng = np.unique(cell[strata == stratum]), np.random.default_rng(seed)
            left = sizes[cells]
            for k in range(n_folds):
                held_out[k, cells] = rng.multivariate_hypergeometric(left, ceil(left.sum() / (n_folds - k)))
                left = left - held_out[k, cells]
        # Line the copies up. Each row has a stretch of that line, and so has each fold within a cell.
        row_stop = np.cumsum(copies)
        fold_stop = (np.cumsum(sizes) - sizes + np.cumsum(held_out, axis=0))[:, cell]
        fold_start = fold_stop - held_out[:, cell]
        return (
            np.maximum(np.minimum(row_stop, fold_stop) - np.maximum(row_stop - copies, fold_start), 0) / copies
        )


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
