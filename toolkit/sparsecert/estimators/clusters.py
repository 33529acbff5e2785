"""The pattern of a fit, and the relaxed refit on it."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from sparsecert.model.penalties import L1
from sparsecert.model.problem import Problem
from sparsecert.model.solution import Solution
from sparsecert.model.working_copy import WorkingCopy
from sparsecert.solvers.api import attempt

SEPARATED_SHARE = 0.1  # Of the penalty, kept in a refit whose maximum likelihood does not exist.


def cluster_ranks(problem: Problem, coef: np.ndarray) -> np.ndarray:
    """Number the clusters from 1, unpenalized columns first and then by falling magnitude; zeros get 0.

    A non-zero is a cluster of its own unless the penalty ties it to others.
    """
    chosen = np.flatnonzero(coef)
    penalized = problem.penalized[chosen]
    magnitude = np.abs(coef[chosen]) * np.where(penalized, problem.penalty_factor[chosen], 1.0)
    order = np.lexsort((-magnitude, penalized))
    starts = np.ones(chosen.size, dtype=bool)
    starts[1:] = ~(penalized[order[:-1]] & problem.penalty.ties(magnitude[order]))
    ranks = np.zeros(coef.size, dtype=int)
    ranks[chosen[order]] = np.cumsum(starts)
    return ranks


class Relaxed(NamedTuple):
    coef: np.ndarray
    intercept: float
    refits: list[Solution]  # The refit, if one was needed, for its status.


def relax(problem: Problem, fit: Solution, share: float, tol: float) -> Relaxed:
    """Blend a fit with the unpenalized refit of one magnitude for each of its clusters."""
    coef, intercept = fit.coef, fit.intercept
    ranks = cluster_ranks(problem, coef)
    chosen = np.flatnonzero(ranks)
    if not problem.penalized[chosen].any():
        return Relaxed(coef, intercept, [])
    data, cluster = problem.data, ranks[chosen] - 1
    # In units of the fit itself, so that a magnitude of 1 gives each cluster back.
    members = sparse.csc_array((np.ones(chosen.size), (np.arange(chosen.size), cluster)))
    copy = WorkingCopy(data, chosen, coef[chosen])
    signs = np.bincount(cluster, problem.signs[chosen] != 0) > 0
    refit = Problem.on(data.of_columns(copy.entries @ members), None, signs=signs)
    solution = attempt(refit, "auto", tol)
    if solution.status == "separated":
        cost = _cluster_costs(problem, coef, ranks)
        solution = attempt(Problem.on(refit.data, L1(SEPARATED_SHARE), cost, signs), "auto", tol, None)
    refitted, refitted_intercept = copy.user_point(copy.padded(solution.coef[cluster], solution.intercept))
    blend = (1 - share) * coef + share * refitted
    return Relaxed(blend, (1 - share) * intercept + share * refitted_intercept, [solution])


def _cluster_costs(problem: Problem, coef: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Each cluster's part of the penalty."""
    chosen = np.flatnonzero(ranks * problem.penalized)
    chosen = chosen[np.argsort(ranks[chosen], kind="stable")]
    costs = problem.penalty.weights(chosen.size) * np.abs(coef[chosen]) * problem.penalty_factor[chosen]
    return np.bincount(ranks[chosen] - 1, costs, minlength=ranks.max())
