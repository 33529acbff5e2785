"""Limits on a search."""

import time

from sparsecert.solvers.judge import Limits, Stop
from sparsecert.solvers.selection.workbench import Workbench

DEFAULT_WORK = 36e9  # About 30 s. It is counted and not timed, so that results repeat.


class Budget:
    """A ``time_limit`` or a limit on nodes replaces the default amount of work."""

    def __init__(self, bench: Workbench, limits: Limits) -> None:
        self._record, self._limits, self._started = bench.record, limits, time.perf_counter()

    def move_to(self, bench: Workbench, work: float) -> None:
        """Go on counting on another workbench, which took ``work`` to set up."""
        bench.record["work"] += self._record["work"] + work
        bench.record["n_nodes"] += self._record["n_nodes"]
        self._record = bench.record

    @property
    def n_nodes(self) -> int:
        return int(self._record["n_nodes"])

    def used(self) -> float:
        """The share of the nearest limit that is used."""
        return float(max(self._shares().values()))

    def is_spent(self) -> bool:
        return self.used() >= 1

    def work_left(self) -> float:
        return float(self._record["work"] * (1 / max(self.used(), 1e-12) - 1))

    def stop(self) -> Stop:
        """Why a search that ends now does."""
        shares = self._shares()
        return max(shares, key=shares.__getitem__) if self.is_spent() else Stop.SETTLED

    def _shares(self) -> dict[Stop, float]:
        max_nodes, time_limit, _ = self._limits
        shares = {}
        if max_nodes is not None:
            shares[Stop.ITERATIONS] = self._record["n_nodes"] / max_nodes
        if time_limit is not None:
            shares[Stop.TIME] = (time.perf_counter() - self._started + 1e-9) / (time_limit + 1e-9)
        return shares or {Stop.WORK: self._record["work"] / DEFAULT_WORK}
