"""Complexity-penalized selection by trying every subset."""

import time
from collections.abc import Callable
from itertools import combinations
from math import comb
from typing import Any

import numpy as np

from sparsecert_formulations.subsets import Selected, Subsets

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

    After ``time_limit`` seconds, the best so far comes back without a lower bound.
    """
    data, deadline = Subsets(X, y, pen, family, **options), time.perf_counter() + time_limit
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
    subsets = (tuple(sorted([*data.forced, *extra])) for k in sizes for extra in combinations(optional, k))
    best = None
    for fit in map(data.fit, filter(allowed, subsets)):
        best = fit if best is None or fit.objective < best.objective else best
        if time.perf_counter() >= deadline:
            return best
    if best is None:
        raise ValueError("No subset is allowed.")
    return best._replace(lower_bound=best.objective)
