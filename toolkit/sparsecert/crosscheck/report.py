"""What a cross-check found."""

from dataclasses import dataclass, field

import pandas as pd

from sparsecert.model.problem import Problem

SHOWN_FAILURES = 10


@dataclass(frozen=True)
class Check:
    """One problem's result. ``excess`` is how far the objective is above the reference's, relatively."""

    name: str
    problem: Problem = field(repr=False)
    reason: str  # Why it failed; empty if it passed.
    objective: float
    reference: float
    excess: float
    seconds: float

    @property
    def passed(self) -> bool:
        return not self.reason


@dataclass(frozen=True, repr=False)
class Report:
    """The checks of one solver. Each failure hands back its ``problem``, to debug on."""

    checks: tuple[Check, ...]

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def failures(self) -> list[Check]:
        """The failed checks, worst first."""
        return sorted((check for check in self.checks if not check.passed), key=lambda check: -check.excess)

    def to_frame(self) -> pd.DataFrame:
        """One row for each problem."""
        columns = "passed", "objective", "reference", "excess", "seconds", "reason"
        rows = [[getattr(check, column) for column in columns] for check in self.checks]
        return pd.DataFrame(rows, [check.name for check in self.checks], columns)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        lines = [f"  {check.name}: {check.reason}" for check in self.failures[:SHOWN_FAILURES]]
        hidden = len(self.failures) - len(lines)
        return "\n".join([self._headline(), *lines, *([f"  and {hidden} more"] if hidden else [])])

    def _repr_html_(self) -> str:
        shown = [check.name for check in self.failures[:SHOWN_FAILURES]]
        table = self.to_frame().loc[shown, ["objective", "reference", "reason"]].to_html() if shown else ""
        return f"<p><b>{self._headline()}</b></p>{table}"

    def _headline(self) -> str:
        if self.passed:
            worst = max(check.excess for check in self.checks)
            return f"Passed all {len(self.checks)} problems; largest excess over the reference {worst:.1e}."
        return f"Failed {len(self.failures)} of {len(self.checks)} problems."
