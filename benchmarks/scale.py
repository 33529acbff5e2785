"""Certified Slope paths on large inputs: time, peak memory, and growth with n and d."""

import time
import tracemalloc

import numpy as np
from scipy import sparse
from scipy.special import expit

import datasets
import sparsecert as sc
from interfaces import seconds


def sparse_data(n, d, entries):
    """Word-like counts: a few columns are common, and most are rare. 200 common ones matter."""
    rng = np.random.default_rng(0)
    columns = np.where(rng.random(entries) < 0.5, d * rng.random(entries), d ** rng.random(entries)).astype(
        np.int32
    )
    X = sparse.csc_array((np.ones(entries), (rng.integers(n, size=entries, dtype=np.int32), columns)), (n, d))
    eta = X[:, 20:220] @ rng.choice([-1.0, 1.0], 200)
    return X, (rng.random(n) < expit(eta - eta.mean())).astype(float)


def path_grid(X, y, depth):
    problem = sc.SlopeClassifier(1.0).problem(X, y)
    pull = (y - y.mean()) @ X / problem.penalty_factor
    return problem.penalty.dual_norm(pull) * np.geomspace(1, depth, 100)


def large_problems():
    """Memory is all that NumPy allocates beyond the input and the result, in copies of the input."""
    sc.SlopeClassifier().fit(*datasets.simulate(50, 30))
    makers = {
        "dense 1,000 × 200,000": (lambda: datasets.simulate(1000, 200_000), 0.01),
        "dense 500,000 × 200": (lambda: datasets.simulate(500_000, 200), 0.01),
        "sparse 100,000 × 1,000,000": (lambda: sparse_data(100_000, 1_000_000, 21_600_000), 0.1),
    }
    for name, (make, depth) in makers.items():
        X, y = make()
        grid = path_grid(X, y, depth)
        size = X.data.nbytes + X.indices.nbytes + X.indptr.nbytes if sparse.issparse(X) else X.nbytes
        tracemalloc.start()
        started = time.perf_counter()
        path = sc.SlopeClassifier().path(X, y, grid)
        elapsed, peak = time.perf_counter() - started, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield {
            "data": name,
            "entries": X.size,
            "ends at": depth,
            "seconds": elapsed,
            "certified": f"{np.count_nonzero(path.statuses == 'optimal')} of {len(path)}",
            "selected": np.count_nonzero(path.coefs[-1]),
            "copies of X": (peak - path.coefs.nbytes) / size,
            "passes per point": elapsed / len(path) / seconds(X.T.dot, y),
        }


def growth():
    for n, d in (200, 2000), (200, 20_000), (200, 200_000), (2000, 100), (20_000, 100), (200_000, 100):
        X, y = datasets.simulate(n, d)
        elapsed = seconds(sc.SlopeClassifier().path, X, y, path_grid(X, y, 0.01), repeats=3)
        yield {"n": n, "d": d, "seconds": elapsed, "passes per point": elapsed / 100 / seconds(X.T.dot, y)}
