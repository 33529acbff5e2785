"""Running HiGHS on a linear Pyomo model, under threads, and so that Ctrl-C stops it.

Pyomo's own interface redirects the output of the whole process while it solves, and loses an interrupt.
So Pyomo only writes the matrices.
"""

import threading
import time
from typing import Any, Literal, NamedTuple

import highspy
import numpy as np
import pyomo.environ as pyo
from pyomo.core.expr import identify_variables
from pyomo.repn.plugins.standard_form import LinearStandardFormCompiler

FEASIBILITY_TOLERANCE = 1e-7
OPTIONS: dict[str, Any] = {
    "output_flag": False,
    "threads": 1,
    "mip_rel_gap": 0.0,
    "mip_abs_gap": 0.0,
    "mip_feasibility_tolerance": FEASIBILITY_TOLERANCE,
    # With few binaries and many rows, plain branching is faster than any of these.
    "presolve": "off",
    "mip_allow_restart": False,
    "mip_detect_symmetry": False,
    "mip_pscost_minreliable": 0,
    "mip_heuristic_effort": 0.0,
    "mip_heuristic_run_feasibility_jump": False,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_root_reduced_cost": False,
}
# Each row keeps its own sense. Pyomo 6.11 renamed the option.
_HAS_FORMAT = "format" in LinearStandardFormCompiler.CONFIG
MIXED_FORM = {"format": "MIXED_STANDARD_FORM"} if _HAS_FORMAT else {"mixed_form": True}
POLL_SECONDS = 0.05
CANCEL_SECONDS = 1.0  # How long an interrupt waits for HiGHS to stop.

Ending = Literal["solved", "infeasible", "time_limit", "failed"]
ENDINGS: dict[Any, Ending] = {
    highspy.HighsModelStatus.kOptimal: "solved",
    highspy.HighsModelStatus.kInfeasible: "infeasible",
    highspy.HighsModelStatus.kTimeLimit: "time_limit",
}
_COMPILER_LOCK = threading.Lock()  # Pyomo's compiler pauses the garbage collector of the whole process.


class Outcome(NamedTuple):
    """Why HiGHS stopped, its lower bound, and whether the model's variables now hold a solution."""

    ending: Ending
    bound: float
    has_solution: bool


def solve_linear(model: pyo.ConcreteModel, deadline: float = np.inf, cutoff: float = np.inf) -> Outcome:
    """Minimize until ``time.perf_counter()`` passes ``deadline``.

    The ending is "infeasible" also if no solution is under ``cutoff``, which is then the bound.
    """
    if any(map(_is_broken, model.component_data_objects(pyo.Constraint))):
        return Outcome("infeasible", cutoff, False)
    with _COMPILER_LOCK:
        form = LinearStandardFormCompiler().write(model, **MIXED_FORM)
    if not form.columns:
        return Outcome("solved", float(form.c_offset[0]), True)

    highs = highspy.Highs()
    seconds = max(deadline - time.perf_counter(), 0.0)
    for name, value in (OPTIONS | {"time_limit": seconds, "objective_bound": cutoff}).items():
        highs.setOptionValue(name, value)
    highs.passModel(_as_lp(form))
    _run_interruptibly(highs)

    ending, info = ENDINGS.get(highs.getModelStatus(), "failed"), highs.getInfo()
    if ending in ("infeasible", "failed"):
        return Outcome(ending, cutoff if ending == "infeasible" else -np.inf, False)
    has_solution = info.primal_solution_status == highspy.SolutionStatus.kSolutionStatusFeasible
    if has_solution:
        for variable, value in zip(form.columns, highs.getSolution().col_value, strict=True):
            variable.set_value(round(value) if variable.is_integer() else value, skip_validation=True)
    if any(variable.is_integer() for variable in form.columns):
        bound = info.mip_dual_bound
    else:
        bound = info.objective_function_value if ending == "solved" else -np.inf
    return Outcome(ending, min(bound, cutoff), has_solution)


def _is_broken(constraint: Any) -> bool:
    """Whether its variables are all fixed, at values that break it. Pyomo would not pass it on to HiGHS."""
    is_fixed = all(variable.fixed for variable in identify_variables(constraint.body))
    return is_fixed and constraint.slack() < -FEASIBILITY_TOLERANCE


def _as_lp(form: Any) -> highspy.HighsLp:
    lp, A = highspy.HighsLp(), form.A.tocsc()
    lp.num_row_, lp.num_col_ = A.shape
    lp.a_matrix_.start_, lp.a_matrix_.index_, lp.a_matrix_.value_ = A.indptr, A.indices, A.data
    lp.col_cost_, lp.offset_ = form.c.toarray()[0], form.c_offset[0]
    lp.col_lower_ = [-np.inf if variable.lb is None else variable.lb for variable in form.columns]
    lp.col_upper_ = [np.inf if variable.ub is None else variable.ub for variable in form.columns]
    kinds = highspy.HighsVarType.kContinuous, highspy.HighsVarType.kInteger
    lp.integrality_ = [kinds[variable.is_integer()] for variable in form.columns]
    side = np.array([row.bound_type for row in form.rows])  # 1 for <=, 0 for ==, -1 for >=.
    lp.row_lower_ = np.where(side <= 0, form.rhs, -np.inf)
    lp.row_upper_ = np.where(side >= 0, form.rhs, np.inf)
    return lp


def _run_interruptibly(highs: highspy.Highs) -> None:
    """Solve in a thread, because Python hears Ctrl-C only while the main thread is outside compiled code."""
    has_finished = threading.Event()

    def solve() -> None:
        try:
            highs.run()
        finally:
            has_finished.set()

    highs.HandleUserInterrupt = True
    try:
        threading.Thread(target=solve, daemon=True).start()
        while not has_finished.wait(POLL_SECONDS):
            pass
    except BaseException:
        highs.cancelSolve()
        has_finished.wait(CANCEL_SECONDS)
        raise
