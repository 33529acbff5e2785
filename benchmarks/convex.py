"""The convex solvers beside their peers, at equal accuracy.

Everyone gets the same standardized data and grid. sparsecert runs through its public estimators at their
default tolerance. A peer runs at its loosest tolerance, by decades, at which every point's objective,
recomputed here, is within 1e-6 of the best known.
"""

import warnings
from dataclasses import dataclass
from statistics import median

import numpy as np
from scipy.special import xlogy

import datasets
import peers
import sparsecert as sc

ACCURACY = 1e-6
PATIENCE = 20  # Seconds. A peer that is still inaccurate after a run this long is credited with that run.
WIDE = ["colon", "leukemia", "prostate", "gravier", "arcene", "200x20000"]
OTHER_WIDE = ["100x5000 rho=0.9 seed=1", "500x8000 rho=0.5 shift=-4 seed=2", "300x12000 rho=0.7 shift=1 seed=9"]
OTHER_TALL = ["10000x100 rho=0.7 shift=-3 seed=3", "6000x250 rho=0.3 shift=2 seed=10"]
DEFAULT_TOL = {"sortedl1": 1e-4, "glmnet": 1e-7, "adelie": 1e-7, "skglm": 1e-4, "spgl1": 1e-4, "cvxpy": 1e-8}

# For each row of the results: kind, family, weights, whether it is a path, the data, and the peers.
LARGE_WIDE, LARGE_TALL = ["1000x20000 seed=7"], ["3000x1500 rho=0.5 seed=8"]  # Many hundreds of clusters.
TALL, SPARSE = ["madelon", "spambase"], ["basehock", "pcmac"]
REGRESSION = ["100x2000 rho=0.5", "2000x200 rho=0.5"]
ROWS = {
    "Slope path, wide": ("slope", "binomial", "minimax", True, WIDE + OTHER_WIDE, [peers.sortedl1]),
    "Slope path, tall and sparse": (
        "slope",
        "binomial",
        "minimax",
        True,
        TALL + SPARSE + OTHER_TALL,
        [peers.sortedl1],
    ),
    "Slope path, many clusters": (
        "slope",
        "binomial",
        "minimax",
        True,
        LARGE_WIDE + LARGE_TALL,
        [peers.sortedl1],
    ),
    "Single Slope fit": ("slope", "binomial", "minimax", False, WIDE + TALL, [peers.sortedl1]),
    "Gaussian Slope path": ("slope", "gaussian", "minimax", True, REGRESSION, [peers.sortedl1, peers.skglm]),
    "Poisson Slope path": (
        "slope",
        "poisson",
        "minimax",
        True,
        REGRESSION,
        [peers.sortedl1],
    ),
    "Slope path, BH weights": ("slope", "binomial", "bh", True, WIDE[:4], [peers.sortedl1]),
    "Lasso path": (
        "lasso",
        "binomial",
        None,
        True,
        WIDE + OTHER_WIDE + LARGE_WIDE + TALL + OTHER_TALL + LARGE_TALL,
        [peers.adelie, peers.glmnet],
    ),
    "Single Lasso fit": ("lasso", "binomial", None, False, WIDE + TALL, [peers.skglm]),
    "Constrained least squares": (
        "ball",
        "gaussian",
        None,
        False,
        [*WIDE[:4], *TALL, "1000x1200"],
        [peers.spgl1, peers.lars, peers.cvxpy],
    ),
}


@dataclass
class Job:
    kind: str
    family: str
    X: object
    y: np.ndarray
    lam: np.ndarray
    grid: np.ndarray
    multiplier: float = 0.0

    def objectives(self, coefs, intercepts):
        if len(coefs) < self.grid.size:
            return np.full(self.grid.size, np.inf)
        if self.kind == "ball":  # Pulled inside, so that no one gains by overshooting the radius.
            coefs = coefs * min(1, self.grid[0] / np.abs(coefs).sum())
        eta, y = coefs @ self.X.T + intercepts[:, None], self.y
        if self.family == "binomial":
            loss = np.logaddexp(0, eta) - y * eta
        else:
            loss = (y - eta) ** 2 / 2 if self.family == "gaussian" else np.exp(eta) - y - y * eta + xlogy(y, y)
        penalty = self.grid * (np.sort(np.abs(coefs))[:, ::-1] @ self.lam)
        return loss.mean(axis=1) + (self.kind != "ball") * penalty

    def estimator(self, **options):
        if self.kind == "ball":
            return sc.SingleIndexClassifier(self.grid[0], standardize=False)
        options |= {"standardize": False} | ({"lam": self.lam} if self.kind == "slope" else {})
        if self.family == "binomial":
            return (sc.SlopeClassifier if self.kind == "slope" else sc.LassoClassifier)(**options)
        return sc.SlopeRegressor(self.family, **options)


def make_job(kind, family, weights, is_path, name):
    """Paths have 100 points down to alpha_max / 100. Single fits are at alpha_max / 10, or at its norm."""
    data = datasets.load(name, "binomial" if kind == "ball" else family)
    if data is None:
        return None
    X, y = datasets.standardize(data[0]), 2 * data[1] - 1 if kind == "ball" else data[1]
    lam = sc.lam_sequence(weights, X.shape[1]) if weights else np.ones(X.shape[1])
    alpha_max = sc.SortedL1(lam).dual_norm((y - y.mean()) @ X) / y.size
    job = Job(kind, family, X, y, lam, alpha_max * (np.geomspace(1, 0.01, 100) if is_path else np.array([0.1])))
    if kind == "ball":
        job.multiplier = job.grid[0]
        job.grid = np.array([np.abs(sc.LassoRegressor(alpha=job.multiplier).fit(X, y).coef_).sum()])
    return job


@peers.timed
def ours(job):
    if job.grid.size > 1:
        path = job.estimator().path(job.X, job.y, job.grid)
        assert (path.statuses == "optimal").all()
        return path.coefs, path.intercepts
    model = job.estimator(alpha=job.grid[0]).fit(job.X, job.y)
    assert model.status_ == "optimal"
    return np.atleast_2d(model.coef_), np.atleast_1d(model.intercept_)


def calibrate(peer, job, best):
    """The peer's loosest accurate tolerance, its time there, its error, and its time at its default."""
    at_default = np.nan
    for tol in 10.0 ** -np.arange(3, 14):
        seconds, *answer = peer(job, tol)
        if tol == 1e-3:  # The first call may have compiled.
            seconds, *answer = peer(job, tol)
        at_default = seconds if np.isclose(tol, DEFAULT_TOL.get(peer.__name__, tol), atol=0) else at_default
        error = (job.objectives(*answer) / best - 1).max()
        if error <= ACCURACY or seconds > PATIENCE:
            break
    if np.isnan(at_default) and error <= ACCURACY:
        at_default = peer(job, DEFAULT_TOL[peer.__name__])[0]
    return tol, seconds, error, at_default


def race(job, rivals):
    best = job.objectives(*ours(job)[1:])
    rivals = [peer for peer in rivals if peer is not peers.cvxpy or job.X.size < 300_000]
    calibrated = {peer: calibrate(peer, job, best) for peer in rivals}
    peer = min(rivals, key=lambda peer: calibrated[peer][1] * (1 if calibrated[peer][2] <= ACCURACY else 1e3))
    tol, seconds, error, at_default = calibrated[peer]
    repeats = 7 if seconds < 0.3 else 3 if seconds < 5 else 1
    our_times, peer_times = zip(*((ours(job)[0], peer(job, tol)[0]) for _ in range(repeats)), strict=True)
    return {
        "ours ms": 1e3 * median(our_times),
        "peer": peer.__name__,
        "peer ms": 1e3 * median(peer_times),
        "ratio": median(peer_times) / median(our_times),
        "peer tol": tol,
        "peer error": error,
        "peer ms at default tol": 1e3 * at_default,
    }


def run(rows=ROWS):
    warnings.simplefilter("ignore")
    for row in rows:
        *statement, names, rivals = ROWS[row]
        for name in names:
            if job := make_job(*statement, name):
                yield {"job": row, "data": name} | race(job, rivals)
