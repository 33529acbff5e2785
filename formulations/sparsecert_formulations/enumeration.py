"""Complexity-penalized selection by trying every subset."""

import time
from collections.abc import Callable, Iterator
from itertools import combinations
from math import comb
from typing import Any

import numpy as np

from sparsecert_formulations.selected import Selected, judge, warn_if_unproved
from sparsecert_formulations.subsets import Subsets

MAX_SUBSETS = 300_000


def enumerate_subsets(
    X: Any,
    y: np.ndarray,
    pen: np.ndarray,
    family: str = "binomial",
    *,
    allowed: Callable[[tuple[int, ...]], bool] = lambda support: True,
    time_limit: float = np.inf,
    **options: Any,
) -> Selected:
    """The best of all the subsets that are ``allowed``. ``options`` are the fields of :class:`Subsets`.

    After ``time_limit`` seconds, the best so far comes back without a lower bound, and with a warning.
    """
    found = enumerate_quietly(Subsets(X, y, pen, family, **options), allowed=allowed, time_limit=time_limit)
    warn_if_unproved(found)
    return found


def enumerate_quietly(
    data: Subsets,
    *,
    allowed: Callable[[tuple[int, ...]], bool] = lambda support: True,
    time_limit: float = np.inf,
) -> Selected:
    """:func:`enumerate_subsets` without its warning, for a caller that reads the status."""
    deadline = time.perf_counter() + time_limit
    best, have_converged = None, True
    for support in filter(allowed, _subsets(data)):
        if best is not None and time.perf_counter() >= deadline:
            return judge(best, -np.inf, "time_limit")
        fit = data.fit(support)
        have_converged &= fit.status != "iteration_limit"
        if best is None or fit.objective < best.objective:
            best = fit
    if best is None:
        raise ValueError("No subset is allowed.")
    return judge(best, best.objective if have_converged else -np.inf, "inaccurate")


def _subsets(data: Subsets) -> Iterator[tuple[int, ...]]:
    """Every subset that holds the forced columns and has a finite penalty, smallest first."""
    optional = sorted(set(data.counted) - set(data.forced))
    counted_in = len(data.counted) - len(optional)
    sizes = [k for k in range(len(optional) + 1) if np.isfinite(data.pen[counted_in + k])]
    count = 0
    for k in sizes:
        if (count := count + comb(len(optional), k)) > MAX_SUBSETS:
            raise ValueError(
                f"Enumerating subsets of {len(optional):,} columns needs at least {count:,} fits, past the "
                f"limit of {MAX_SUBSETS:,}. Limit the size, or use sparsecert's branch and bound."
            )
    return (tuple(sorted([*data.forced, *extra])) for k in sizes for extra in combinations(optional, k))
