"""Seeded data whose truth is known. ``beta`` has ``d0`` entries of equal size, and length ``signal``."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import toeplitz
from scipy.special import expit, logit, ndtr, ndtri

from sparsecert.model import checks
from sparsecert.theory.bounds import check_sparsity
from sparsecert.theory.constructions import worst_case_design
from sparsecert.theory.single_index import Link, as_link

TEST_ROWS = 5000


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows ``X`` with labels ``y`` in {0, 1}, where ``P(y = 1) = link(X @ beta)``.

    ``test_rows()`` gives the rows that a risk is taken over: fresh ones, or ``X`` for a fixed design.
    ``correlation`` is that of neighbouring columns if the rows are Gaussian, and None otherwise.
    """

    X: np.ndarray
    y: np.ndarray
    beta: np.ndarray
    test_rows: Callable[[], np.ndarray]
    link: Callable = expit
    correlation: float | None = None

    @property
    def covariance(self) -> np.ndarray | None:
        """The covariance of correlated Gaussian rows."""
        return toeplitz(self.correlation ** np.arange(self.beta.size)) if self.correlation else None


def single_index_sample(
    n: int,
    d: int,
    d0: int,
    signal: float = 1.0,
    link: Link = "logistic",
    correlation: float = 0.0,
    seed: Any = 0,
) -> Sample:
    """Gaussian rows, whose columns i and j have correlation ``correlation ** |i - j|``, under any link."""
    checks.number(correlation, "correlation", minimum=-1, maximum=1)

    def draw(rng: np.random.Generator, rows: int, beta: np.ndarray) -> np.ndarray:
        X = rng.standard_normal((d, rows)).T
        for j in range(1, d if correlation else 0):
            X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
        return X

    return _random_design(draw, n, d, d0, signal, seed, as_link(link), correlation)


def gaussian_sample(
    n: int, d: int, d0: int, signal: float = 2.0, correlation: float = 0.0, seed: Any = 0
) -> Sample:
    """The logistic model on Gaussian rows, independent or correlated."""
    return single_index_sample(n, d, d0, signal, "logistic", correlation, seed)


def margin_sample(n: int, d: int, d0: int, signal: float = 2.0, h: float = 0.1, seed: Any = 0) -> Sample:
    """The logistic model on independent Gaussian rows, given that ``|p - ½| >= h``."""
    if not (0 <= h < 0.5 and signal > 0):
        raise ValueError(f"h must be in [0, 1/2) and signal positive, not {h} and {signal}.")

    def draw(rng: np.random.Generator, rows: int, beta: np.ndarray) -> np.ndarray:
        # Drawing the index from its truncated law equals rejecting rows, and ends however few would pass.
        X, direction = rng.standard_normal((rows, d)), beta / signal
        tail = ndtr(-logit(0.5 + h) / signal) * (1 - rng.random(rows))
        return X + np.outer(rng.choice([-1, 1], rows) * ndtri(tail) - X @ direction, direction)

    return _random_design(draw, n, d, d0, signal, seed, expit, None)


def worst_case_sample(n: int, d: int, d0: int, h: float = 0.0, seed: Any = 0) -> Sample:
    """The fixed design of the lower bound, with random signs."""
    rng, design = np.random.default_rng(seed), worst_case_design(n, d, d0, h)
    beta = design.beta(rng.choice([-1, 1], design.repeats.size))
    return Sample(design.X, (rng.random(n) < expit(design.X @ beta)).astype(int), beta, lambda: design.X)


def _random_design(
    draw: Callable, n: int, d: int, d0: int, signal: float, seed: Any, link: Callable, correlation: float | None
) -> Sample:
    check_sparsity(d, d0)
    rng, beta = np.random.default_rng(seed), np.zeros(d)
    beta[rng.choice(d, d0, replace=False)] = (
        rng.choice([-1, 1], d0) * checks.number(signal, "signal") / np.sqrt(d0)
    )
    X, test_seed = draw(rng, checks.count(n, "n", minimum=1), beta), rng.integers(2**63)
    y = (rng.random(n) < link(X @ beta)).astype(int)
    return Sample(
        X, y, beta, lambda: draw(np.random.default_rng(test_seed), TEST_ROWS, beta), link, correlation
    )
