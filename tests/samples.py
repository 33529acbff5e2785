"""Data for the tests: seeded simulations, and real sets when their folder is there."""

import os
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import load_breast_cancer

import sparsecert as sc

FAMILIES = ["binomial", "gaussian", "poisson"]
FOLDER = Path(os.environ.get("SPARSECERT_DATA", Path(__file__).parents[2] / "shared" / "data"))


def simulate(n=60, d=8, family="binomial", rho=0.0, seed=0):
    """Columns with neighbour correlation ``rho``, of which the first three matter."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    for j in range(1, d):
        X[:, j] = rho * X[:, j - 1] + np.sqrt(1 - rho**2) * X[:, j]
    eta = X[:, :3] @ np.array([1.5, -1.0, 0.8])[:d]
    if family == "gaussian":
        return X, 2 + eta + rng.normal(size=n)
    if family == "poisson":
        return X, rng.poisson(np.exp(0.5 + eta / 2)).astype(float)
    y = (rng.random(n) < expit(eta)).astype(float)
    y[:2] = 0, 1
    return X, y


def real_file(name):
    if not (FOLDER / name).exists():
        pytest.skip(f"{name} is not in the data folder; set SPARSECERT_DATA")
    return FOLDER / name


def real(name):
    if name == "wdbc":  # It comes with scikit-learn, so its known answers are checked everywhere.
        return load_breast_cancer(return_X_y=True)
    arrays = np.load(real_file(f"{name}.npz"))
    return arrays["X"].astype(float), arrays["y"]


class Huber(sc.Family):
    def loss(self, y, eta):
        size = np.abs(y - eta)
        return np.where(size < 1, size**2 / 2, size - 0.5)

    def derivatives(self, y, eta):
        return np.clip(eta - y, -1, 1), (np.abs(eta - y) < 1).astype(float)

    def conjugate(self, y, dual):
        return np.where(np.abs(dual) <= 1, dual * y + dual**2 / 2, np.inf)

    def expression(self, y, eta):
        return cp.huber(y - eta) / 2
