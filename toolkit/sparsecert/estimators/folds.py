"""Choosing cross-validation folds."""

import warnings
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold, check_cv

Fold = tuple[np.ndarray, np.ndarray]


def make_folds(
    cv: Any, X: Any, y: np.ndarray, is_classifier: bool, groups: Any = None, shuffle_seed: int | None = None
) -> list[Fold]:
    """Training and test rows. A number of folds is stratified for a classifier, and keeps groups whole."""
    if isinstance(cv, int | np.integer):
        cv = _splitter(int(cv), y, is_classifier, groups is not None, shuffle_seed)
    if is_classifier:  # Splitters take labels such as 0.5 for a continuous response.
        y = np.unique(y, return_inverse=True)[1]
    folds = list(check_cv(cv, y, classifier=is_classifier).split(X, y, groups))
    if not folds:
        raise ValueError("cv gave no folds.")
    for number, (train, _) in enumerate(folds, 1):
        if is_classifier and np.unique(y[train]).size < 2:
            raise ValueError(f"Training fold {number} holds only one class. Use stratified folds.")
    return folds


def _splitter(n_folds: int, y: np.ndarray, is_classifier: bool, has_groups: bool, seed: int | None) -> Any:
    if is_classifier:
        labels, counts = np.unique(y, return_counts=True)
        rarest = f"The class {labels.tolist()[counts.argmin()]!r} has only {counts.min()}"
        if counts.min() < 2:
            raise ValueError(f"{rarest} member, and stratified cross-validation needs at least 2.")
        if counts.min() < n_folds:
            n_folds = int(counts.min())
            warnings.warn(f"{rarest} members, so {n_folds} stratified folds are used.", stacklevel=4)
    kinds = (StratifiedKFold, StratifiedGroupKFold) if is_classifier else (KFold, GroupKFold)
    return kinds[has_groups](n_folds, shuffle=seed is not None, random_state=seed)
