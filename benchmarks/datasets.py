"""Benchmark data: real sets from a folder if it is there, and seeded simulations."""

import os
import re
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.signal import lfilter
from scipy.special import expit

FOLDER = Path(os.environ.get("SPARSECERT_DATA", Path(__file__).parents[2] / "shared" / "data"))


def load(name, family="binomial"):
    """A real set by name, or a simulation named like "200x5000", "200x5000 rho=0.9" or "500x50 shift=-3".

    Returns None, and says so, if a real set is absent.
    """
    if shape := re.match(r"(\d+)x(\d+)", name):
        options = {key: float(value) for key, value in re.findall(r"(\w+)=(\S+)", name)}
        return simulate(int(shape[1]), int(shape[2]), family, **options)
    if not (FOLDER / f"{name}.npz").exists():
        print(f"Skipping {name}: it is not in the data folder. Set SPARSECERT_DATA.")
        return None
    arrays = np.load(FOLDER / f"{name}.npz")
    if "indptr" in arrays:
        parts = arrays["data"].astype(float), arrays["indices"], arrays["indptr"]
        return sparse.csc_array(parts, shape=arrays["shape"]), arrays["y"].astype(float)
    return arrays["X"].astype(float), arrays["y"].astype(float)


def simulate(n, d, family="binomial", rho=0.0, shift=0.0, true=20, size=0.7, seed=0):
    """Gaussian columns with neighbour correlation ``rho``, ``true`` of which have coefficients ±``size``."""
    rng = np.random.default_rng(int(seed))
    X = rng.standard_normal((n, d))
    if rho:
        X[:, 0] /= np.sqrt(1 - rho**2)
        X = lfilter([np.sqrt(1 - rho**2)], [1, -rho], X)
    eta = X[:, rng.choice(d, int(true), replace=False)] @ rng.choice([-size, size], int(true)) + shift
    if family == "gaussian":
        return X, eta + rng.standard_normal(n)
    if family == "poisson":
        return X, rng.poisson(np.exp(eta / 4)).astype(float)
    return X, (rng.random(n) < expit(eta)).astype(float)


def standardize(X):
    """Unit-variance columns in column-major order, centred too unless they are sparse."""
    if sparse.issparse(X):
        sd = np.sqrt((X * X).mean(axis=0) - X.mean(axis=0) ** 2)
        return sparse.csc_matrix(X @ sparse.diags_array(1 / np.where(sd > 0, sd, 1)))
    sd = X.std(axis=0)
    return np.asfortranarray((X - X.mean(axis=0)) / np.where(sd > 0, sd, 1))
