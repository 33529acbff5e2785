"""The two search trees, each run again and again with a rising threshold.

Depth-first search needs little memory, but proves nothing until it ends. Searching only for models below a
threshold ends sooner, and proves that threshold. Each round costs a few times the last, so little is wasted.
"""

from abc import ABC, abstractmethod

import numpy as np

from sparsecert.solvers.kernels.compilation import announce_compilation
from sparsecert.solvers.kernels.costs import NS_CALL
from sparsecert.solvers.selection.kernels.drop_tree import DropStack, search_drop_tree
from sparsecert.solvers.selection.kernels.perspective import Relaxation
from sparsecert.solvers.selection.kernels.size_tree import SizeStack, search_size_tree
from sparsecert.solvers.selection.kernels.state import AT_ROOT, DONE
from sparsecert.solvers.selection.workbench import Model, Workbench

MAX_RELAXED_COLUMNS = 600
GROWTH = 4.0  # Of the work, from one round to the next.
FEWEST_ROUNDS = 6  # Early rounds are all cheap, and say little about how the work will grow.
TRIVIAL_WORK = 3e5  # A round below this says nothing about the growth.
DASH_WORK = 3e8  # Most problems are easy, so a tree first tries to finish in one round of this much.
DASH_SHARE = 0.05  # Of what it can afford, the most that this try may take.
PLANNED_SHARE = 0.8  # Of what it can afford, what a round is planned to take.
LAST_STRIDES = 1.7  # With fewer strides than this to go, a round goes all the way.


class Tree(ABC):
    """A search over some model sizes. ``bounds[k]``, shared by all trees, is proved for models of size k."""

    def __init__(self, bench: Workbench, bounds: np.ndarray, sizes: slice) -> None:
        self.bench, self.bounds, self.sizes = bench, bounds, sizes
        self.proved = -np.inf  # By this tree alone.
        self.spent = self.last_work = 0.0
        self._depth, self._threshold = DONE, np.inf
        self._round_work = self._round_limit = self._stride = self._longest_stride = 0.0

    @property
    def is_running(self) -> bool:
        return self._depth != DONE

    def advance(self, work: float, affordable: float) -> None:
        """Search for about ``work``. A new round is planned to end within ``affordable``."""
        is_first = self.proved == -np.inf
        if is_first:
            work, self._round_limit = 0.0, min(DASH_WORK, DASH_SHARE * affordable)
        elif not self.is_running:
            self._plan(affordable)
        before = float(self.bench.record["work"])
        self._depth = self._search(self._depth if self.is_running else AT_ROOT, self._threshold, before + work)
        self.bench.record["work"] += NS_CALL
        self._round_work += self.bench.record["work"] - before
        self.spent += self.bench.record["work"] - before
        if is_first:
            root = np.minimum(self._root_losses() + self.bench.pen, self.bench.cutoff)
            self.proved = root[self.sizes].min()
            self._stride = self._longest_stride = (self.bench.cutoff - self.proved) / FEWEST_ROUNDS
            np.maximum(self.bounds, root, out=self.bounds)
        if not self.is_running:
            self._prove()
        elif self._round_work > self._round_limit:
            self._depth = DONE

    def _plan(self, affordable: float) -> None:
        """Choose the next threshold, taking the work to be exponential in it."""
        growth = PLANNED_SHARE * affordable / max(self.last_work, TRIVIAL_WORK)
        strides = np.log(max(growth, GROWTH**0.5)) / np.log(GROWTH)
        is_in_reach = self.bench.cutoff - self.proved <= self._stride * min(strides, LAST_STRIDES)
        can_finish = is_in_reach or not self._stride > 0
        self._threshold = np.inf if can_finish else self.proved + self._stride * min(strides, 1.0)
        self._round_work, self._round_limit = 0.0, np.inf

    def _prove(self) -> None:
        reached = min(self._threshold, self.bench.cutoff)
        growth = max(self._round_work, TRIVIAL_WORK) / max(self.last_work, TRIVIAL_WORK)
        stride = (reached - self.proved) * np.log(GROWTH) / np.log(max(growth, GROWTH**0.5))
        self._stride = min(stride, self._longest_stride)
        self.proved, self.last_work = max(self.proved, reached), self._round_work
        self.bounds[self.sizes] = np.maximum(self.bounds[self.sizes], reached)

    @abstractmethod
    def _search(self, depth: int, threshold: float, until: float) -> int: ...

    @abstractmethod
    def _root_losses(self) -> np.ndarray:
        """The root's bound on the loss at each size, just after its first visit."""


class DropTree(Tree):
    """All sizes at once, bounded by the loss of the columns still allowed."""

    def __init__(self, bench: Workbench, bounds: np.ndarray, full_model: Model) -> None:
        super().__init__(bench, bounds, slice(None))
        d = bench.width
        self._stack = DropStack(bench.new_fit(d + 1, d + 1), np.zeros((d + 1, d + 1), bool), np.zeros(d + 1))
        self._stack.fits.columns[0] = np.arange(d + 1)
        self._stack.fits.coef[0, :d], self._stack.lower[0] = full_model.coef, full_model.lower
        self._leaf = bench.new_fit(d + 1)
        allowed = np.flatnonzero(np.isfinite(bench.pen))
        self._per_column = float(np.ptp(bench.pen[allowed]) / max(np.ptp(allowed), 1))

    def _search(self, depth: int, threshold: float, until: float) -> int:
        bench = self.bench
        if depth == AT_ROOT:
            self._stack.forced[0] = np.arange(bench.width + 1) < bench.n_fixed
        # Sizes that another tree has ruled out make this one's bounds stronger.
        pen = np.where(self.bounds < min(threshold, bench.cutoff), bench.pen, np.inf)
        with announce_compilation(search_drop_tree):
            return search_drop_tree(
                bench.sample,
                self._stack,
                self._leaf,
                bench.scratch,
                pen,
                self._per_column,
                threshold,
                depth,
                until,
            )

    def _root_losses(self) -> np.ndarray:
        return np.full(self.bounds.size, self._stack.lower[0])


class SizeTree(Tree):
    """The models of one size, bounded by the perspective relaxation."""

    def __init__(self, bench: Workbench, bounds: np.ndarray, size: int, start: np.ndarray) -> None:
        super().__init__(bench, bounds, slice(size, size + 1))
        self.size, self.root_coef = size, start
        self._by_size = np.zeros(max(size, np.flatnonzero(bounds < bench.cutoff).max()) + 1)
        self._memory: tuple = ()

    def largest_columns(self) -> list[int]:
        """The relaxation at the root, rounded to a model."""
        first = self.bench.n_fixed
        return (first + np.argsort(-np.abs(self.root_coef[first:]))[: self.size]).tolist()

    def _search(self, depth: int, threshold: float, until: float) -> int:
        bench, size = self.bench, self.size
        if depth == AT_ROOT:
            m = bench.n_fixed + size
            w = min(max(m, MAX_RELAXED_COLUMNS), bench.width, bench.capacity)
            known = max(self._by_size[size], bench.least_loss)
            stack = SizeStack(
                columns=np.arange(bench.width, dtype=np.uint64),
                stop=np.full(size + 1, bench.width),
                coef=np.zeros((size + 1, bench.width)),
                lower=np.full(size + 1, known),
                entered=np.full(size + 1, bench.record["work"]),
            )
            stack.coef[0] = self.root_coef
            gradient, start, point, largest = np.empty((4, bench.capacity))
            relaxation = Relaxation(
                np.empty(w, np.uint64), np.empty((w, w)), gradient, start, point, largest, self._by_size
            )
            self._memory = stack, relaxation, bench.new_fit(m + 1)
        with announce_compilation(search_size_tree):
            depth = search_size_tree(
                bench.sample, *self._memory, bench.scratch, bench.pen[size], threshold, depth, until
            )
        if self.proved == -np.inf:
            self.root_coef = self._memory[0].coef[0].copy()
        if depth == DONE:
            self._memory = ()
        return depth

    def _plan(self, affordable: float) -> None:
        if self.bench.ridge == 0:  # Enumeration costs the same at any threshold.
            self._stride = np.inf
        super()._plan(affordable)

    def _root_losses(self) -> np.ndarray:
        return np.maximum(
            np.pad(self._by_size, (0, self.bounds.size - self._by_size.size)), self.bench.least_loss
        )
