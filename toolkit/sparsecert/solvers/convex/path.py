"""The fast solver's outer loop: choose a working set, solve a stretch of the path on it, and have it examined.

One matrix product checks the whole stretch against every column, so most points cost less than a pass over X.
"""

from collections.abc import Iterator

import numpy as np

from sparsecert.solvers.convex.restricted import Restricted
from sparsecert.solvers.judge import Judge, Stop, Stretch

MAX_ITER = 10_000
SPARE_COLUMNS = 100
MOST_COLUMNS = 2 / 3  # A working set that would hold this share of the columns takes them all.
STRETCH_RATIO = 2.05  # How far the strength may move on one working set.
STRETCH_ENTRIES = 1 << 22  # Bounds the certificates' scratch arrays.
CACHED_ENTRIES, SHORTEST_STRETCH = 1 << 14, 8  # Their arrays by row should fit in the cache.
AIM = 0.9  # Of the tolerance, since the kernel only estimates the gap.
TIGHTENING, MAX_TIGHTENINGS = 100, 3  # Of that aim, when no column is missing and the point is not proved.
LOOK_AHEAD = 1.5  # How far a pull is extrapolated, in half stretches.


def newton_path(
    judge: Judge, strengths: np.ndarray, coef: np.ndarray, intercept: float, max_iter: int | None
) -> Iterator[Stretch]:
    """Solve at each of the positive ``strengths``, which run from the sparse end, starting at a point."""
    problem, max_iter = judge.problem, max_iter or MAX_ITER
    working_set = _WorkingSet(judge)
    n_iters = np.zeros(strengths.size, dtype=int)
    done = tightenings = 0
    while done < strengths.size:
        stretch = working_set.next_stretch(strengths[done:], coef, intercept)
        aim = AIM * judge.tol / TIGHTENING**tightenings
        points, spent = working_set.solve(stretch, aim, strengths.size == 1, max(max_iter - n_iters[done], 1))
        evidence = judge.examine(points, stretch)

        n_proved = int(np.argmin(np.append(evidence.gaps <= judge.tol, False)))
        last = min(n_proved, stretch.size - 1)  # The first point that failed, if any did.
        reached = n_iters[done : done + last + 1]
        reached += spent[: last + 1]
        coef, intercept = points.at(last, problem.n_columns)

        n_accepted, tightenings = n_proved, 0 if n_proved else tightenings
        if n_proved == stretch.size:
            working_set.move_on(evidence.pulls, stretch)
        else:
            tightenings += not working_set.grow(evidence.pulls, stretch, last)
            if tightenings > MAX_TIGHTENINGS or reached[last] >= max_iter:
                n_accepted, tightenings, working_set.least_size = n_proved + 1, 0, 0
        stops = [Stop.ITERATIONS if count >= max_iter else Stop.SETTLED for count in reached.tolist()]
        yield Stretch(n_accepted, points, evidence, stops, reached)
        done += n_accepted


class _WorkingSet:
    """Chooses the penalized columns to solve on, and keeps their copy for as long as they stay the same."""

    def __init__(self, judge: Judge) -> None:
        self._problem, self._scale = judge.problem, judge.certifier.scale
        self._candidates = np.flatnonzero(self._scale)
        self._priority: np.ndarray | None = None
        self._chosen = self._candidates[:0]
        self._restricted: Restricted | None = None
        self.least_size = 0

    def next_stretch(self, strengths: np.ndarray, coef: np.ndarray, intercept: float) -> np.ndarray:
        """Choose the columns for going on from a point, and return the strengths to solve on them."""
        chosen = self._choose(coef, intercept)
        is_usable = self._restricted is not None and not self._restricted.has_overflowed
        if not (is_usable and np.array_equal(chosen, self._chosen)):
            self._restricted = None  # Frees the old copy before the new one is made.
            self._chosen, self._restricted = chosen, Restricted(self._problem, chosen, coef, intercept)
        n, d = self._problem.data.design.shape
        longest = min(STRETCH_ENTRIES // max(4 * n, d), max(SHORTEST_STRETCH, CACHED_ENTRIES // n))
        stretch = strengths[: max(1, longest)]
        if self._has_every_column:
            return stretch
        return stretch[np.abs(np.log(stretch / stretch[0])) <= np.log(STRETCH_RATIO)]

    def solve(self, stretch: np.ndarray, aim: float, is_single: bool, max_iter: int) -> tuple:
        assert self._restricted is not None
        return self._restricted.solve(stretch, aim, is_single, max_iter)

    def move_on(self, pulls: np.ndarray, stretch: np.ndarray) -> None:
        """After a proved stretch, rank the columns by how hard they are expected to pull over the next."""
        self.least_size = 0
        if self._has_every_column and self._candidates.size <= SPARE_COLUMNS:
            return
        last = stretch.size - 1
        now, before = pulls[last] / stretch[last], pulls[last // 2] / stretch[last // 2]
        self._priority = np.maximum(np.abs(now), np.abs(now + LOOK_AHEAD * (now - before)))

    def grow(self, pulls: np.ndarray, stretch: np.ndarray, failed: int) -> bool:
        """Make room for the columns that spoiled a point's bound. Returns whether there were any."""
        problem, size = self._problem, self._chosen.size
        needed = 0 if self._has_every_column else problem.penalty.count_violations(pulls[failed], self._chosen)
        self.least_size = max(2 * needed, size * (2 if failed == 0 else 1)) if needed else size
        self._priority = (np.abs(pulls[failed:]) / stretch[failed:, None]).max(axis=0)
        if failed < stretch.size - 1:
            self._restricted = None  # Its state has moved past the point to be solved again.
        return needed > 0

    @property
    def _has_every_column(self) -> bool:
        return self._chosen.size == self._candidates.size

    def _choose(self, coef: np.ndarray, intercept: float) -> np.ndarray:
        """The non-zero columns, and those of highest priority."""
        candidates = self._candidates
        is_active = coef[candidates] != 0
        size = max(2 * int(np.count_nonzero(is_active)) + SPARE_COLUMNS, self.least_size)
        if size >= MOST_COLUMNS * candidates.size:
            return candidates
        if self._priority is None:
            data = self._problem.data
            slope = data.derivatives(data.predictor(coef, intercept))[0]
            self._priority = np.abs(data.design.tdot(slope) * self._scale)
        ranks = np.argpartition(np.where(is_active, np.inf, self._priority[candidates]), -size)
        return candidates[np.sort(ranks[-size:])]
