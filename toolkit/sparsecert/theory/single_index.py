"""The quantities in Liu and Jia's theory. A *link* is ``P(y = 1)`` as a function of ``x'beta``."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import quad
from scipy.special import expit, ndtr

from sparsecert.model import checks
from sparsecert.theory.bounds import Bound

Link = str | Callable[[np.ndarray], np.ndarray]
LINKS: dict[str, Callable] = {"logistic": expit, "probit": ndtr, "sign": lambda t: np.heaviside(t, 0.5)}


def as_link(link: Link) -> Callable:
    """Look up a link by name, or pass one through."""
    if not callable(link) and link not in LINKS:
        raise ValueError(f"link must be one of {list(LINKS)} or a function, not {link!r}.")
    return link if callable(link) else LINKS[link]


def link_constant(link: Link, signal: float = 1.0) -> float:
    """``E[F(SZ) Z]``, the length of the vector that least squares recovers, with S the norm of ``beta``.

    F is ``E[y | x] = 2P - 1``, although the paper's examples show P itself.
    """
    probability = as_link(link)

    def integrand(z: float) -> float:
        below, above = np.asarray(probability(checks.number(signal, "signal") * np.array([-z, z])), dtype=float)
        return 2 * (above - below) * z * np.exp(-z * z / 2) / np.sqrt(2 * np.pi)

    return float(quad(integrand, 0, 9, limit=200)[0])


def effective_sparsity(beta: ArrayLike) -> float:
    """``(||beta||_1 / ||beta||_2)²``, which is at most the number of non-zeros."""
    return float(np.abs(_unit(beta, "beta")).sum() ** 2)


def sample_size_rate(d: int, sparsity: float, link: Link = "logistic", signal: float = 1.0) -> Bound:
    """The order of n that the estimator needs: ``s ln(lambda² d / 2s)``, with lambda the link constant."""
    strength = link_constant(link, signal)
    if not (strength > 0 and sparsity > 0 and strength**2 * d > 2 * sparsity):
        raise ValueError(f"The rate needs lambda > 0 and lambda² d > 2s > 0, but lambda = {strength:.3g}.")
    return Bound(sparsity * np.log(strength**2 * d / (2 * sparsity)), "Liu and Jia, Theorem 1")


def direction_error(beta: ArrayLike, coef: ArrayLike) -> float:
    """The distance between the two unit vectors. A zero ``coef`` stays zero, and scores 1."""
    return float(np.linalg.norm(_unit(beta, "beta") - _unit(coef, "coef")))


def _unit(values: ArrayLike, name: str) -> np.ndarray:
    vector = checks.vector(np.ravel(values), name)
    return vector / (np.linalg.norm(vector) or 1.0)
