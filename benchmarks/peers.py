"""The peers' convex solvers, each as ``f(job, tol) -> (seconds, coefs, intercepts)``."""

import os
import pickle
import subprocess
import time
from functools import cache, wraps
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
ADELIE_PYTHON = os.environ.get("ADELIE_PYTHON", HERE.parent / ".venv-adelie" / "bin" / "python")


def timed(solve):
    @wraps(solve)
    def run(*arguments):
        started = time.perf_counter()
        answer = solve(*arguments)
        return time.perf_counter() - started, *answer

    return run


@timed
def sortedl1(job, tol):
    from sortedl1 import Slope

    loss = {"binomial": "logistic", "gaussian": "quadratic", "poisson": "poisson"}[job.family]
    if job.grid.size == 1:
        model = Slope(lam=job.lam, alpha=job.grid[0], loss=loss, tol=tol).fit(job.X, job.y)
        return np.reshape(model.coef_, (1, -1)), np.ravel(model.intercept_)
    path = Slope(lam=job.lam, loss=loss, tol=tol).path(
        job.X, job.y, alphas=job.grid, tol_dev_change=0.0, tol_dev_ratio=1.0, max_clusters=job.lam.size + 1
    )
    return path[0][:, 0, :].T, np.ravel(path[1])


@timed
def glmnet(job, tol):
    from glmnet import LogitNet

    model = LogitNet(lambda_path=job.grid, standardize=False, n_splits=0, tol=tol, max_iter=10**7)
    model.fit(job.X, job.y)
    return model.coef_path_[0].T, model.intercept_path_[0]


def adelie(job, tol):
    worker = _adelie_worker()
    pickle.dump((job.X, job.y, job.grid, tol), worker.stdin, protocol=4)
    worker.stdin.flush()
    return pickle.load(worker.stdout)


@cache
def _adelie_worker():
    return subprocess.Popen(
        [ADELIE_PYTHON, HERE / "adelie_worker.py"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )


@timed
def skglm(job, tol):
    from skglm import datafits, penalties, solvers

    y = 2 * job.y - 1 if job.family == "binomial" else job.y
    if job.kind == "lasso":
        solver = solvers.ProxNewton(tol=tol, fit_intercept=True, max_iter=100)
        coef = solver.solve(job.X, y, datafits.Logistic(), penalties.L1(job.grid[0]))[0]
        return coef[None, :-1], coef[-1:]
    # Its Slope solver fits no intercept, so it can state only the Gaussian problem, on centred data.
    coefs, coef = [], np.zeros(job.X.shape[1])
    for alpha in job.grid:
        solver = solvers.FISTA(tol=tol, max_iter=5000, opt_strategy="fixpoint")
        penalty = penalties.SLOPE(alpha * job.lam)
        coef = solver.solve(job.X, y - y.mean(), datafits.Quadratic(), penalty, coef, job.X @ coef)[0]
        coefs.append(coef.copy())
    return np.array(coefs), np.full(job.grid.size, y.mean())


@timed
def spgl1(job, tol):
    from spgl1 import spg_lasso

    coef = spg_lasso(
        job.X, job.y - job.y.mean(), job.grid[0], opt_tol=tol, bp_tol=0, ls_tol=0, iter_lim=20_000
    )[0]
    return coef[None], np.array([job.y.mean()])


@timed
def lars(job, tol):
    """Told the multiplier at which to stop, which a user would have to search for."""
    from sklearn.linear_model import lars_path

    coef = lars_path(job.X, job.y - job.y.mean(), method="lasso", alpha_min=job.multiplier, max_iter=10**4)[2]
    norms = np.abs(coef).sum(axis=0)
    share = np.interp(job.grid[0], norms[-2:], [0, 1])
    return ((1 - share) * coef[:, -2] + share * coef[:, -1])[None], np.array([job.y.mean()])


@timed
def cvxpy(job, tol):
    from sparsecert_formulations import constrained, run

    coef, intercept = run(
        constrained(job.X, job.y, job.grid[0]), tol_gap_abs=tol, tol_gap_rel=tol, tol_feas=tol
    )
    return coef[None], np.array([intercept])
