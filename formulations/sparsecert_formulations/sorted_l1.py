"""The sorted-L1 norm ``sum_j lam_j |b|_(j)`` in CVXPY: by its definition, and in a form that scales."""

from collections.abc import Iterator

import cvxpy as cp
import numpy as np

from sparsecert_formulations.glm import Term

MAX_SUM_LARGEST_ENTRIES = 250_000
MAX_NETWORK_COLUMNS = 2048


def by_sum_largest(coef: cp.Expression, lam: np.ndarray) -> Term:
    """``sum_k (lam_k - lam_{k+1}) * sum_largest(|b|, k)``. Its size is quadratic in d."""
    drops = lam - np.append(lam[1:], 0.0)
    entries = np.count_nonzero(drops) * coef.size
    if entries > MAX_SUM_LARGEST_ENTRIES:
        raise ValueError(
            f"sum_largest over {coef.size:,} columns needs {entries:,} variables, past the limit of "
            f"{MAX_SUM_LARGEST_ENTRIES:,}. Use form='network', or solve_by_working_set."
        )
    magnitude = cp.abs(coef)
    return sum(drops[k] * cp.sum_largest(magnitude, int(k) + 1) for k in np.flatnonzero(drops)), []


def by_network(coef: cp.Expression, lam: np.ndarray) -> Term:
    """Goemans' extended formulation, of size O(d log² d): ``|b|`` flows through relaxed comparators.

    A comparator keeps the sum of its inputs, and its high output is at least both. Decreasing weights on
    the last wires make true sorting the cheapest choice.
    """
    d = coef.size
    if d > MAX_NETWORK_COLUMNS:
        raise ValueError(
            f"A sorting network on {d:,} columns is past the limit of {MAX_NETWORK_COLUMNS:,}. "
            "Use solve_by_working_set, or sparsecert's own solver."
        )
    pairs = list(comparators(d))
    wire = cp.Variable(d + 2 * len(pairs), name="wire")
    latest = np.arange(d)
    ports = np.empty((len(pairs), 4), dtype=int)
    for k, pair in enumerate(pairs):
        ports[k] = *latest[pair], d + 2 * k, d + 2 * k + 1
        latest[pair] = ports[k, 2:]
    constraints = [wire[:d] >= coef, wire[:d] >= -coef]
    if pairs:
        first, second, high, low = (wire[port] for port in ports.T)
        constraints += [high + low == first + second, high >= first, high >= second]
    return lam @ wire[latest], constraints


def comparators(d: int) -> Iterator[list[int]]:
    """Batcher's odd-even merge sort on ``d`` wires."""
    run = 1
    while run < d:
        distance = run
        while distance:
            for start in range(distance % run, d - distance, 2 * distance):
                for upper in range(start, min(start + distance, d - distance)):
                    if upper // (2 * run) == (upper + distance) // (2 * run):
                        yield [upper, upper + distance]
            distance //= 2
        run *= 2


FORMS = {"sum_largest": by_sum_largest, "network": by_network}
