"""Whether some columns separate the data, so that their maximum-likelihood estimate does not exist."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from sparsecert.model.complexity import Complexity
from sparsecert.model.data import Data
from sparsecert.model.design import Matrix, weighted_gram
from sparsecert.model.problem import Problem


def chases_infimum(problem: Problem, coef: np.ndarray, intercept: float) -> bool:
    """Whether the columns that nothing holds back in this fit separate the data.

    A small gap does not make an optimum exist.
    """
    data, loose = problem.data, problem.free
    if isinstance(problem.penalty, Complexity) and problem.penalty.ridge == 0:
        loose = np.union1d(loose, np.flatnonzero(coef))
    if not loose.size:
        return False
    eta = data.predictor(coef, data.level(coef, intercept))
    if not np.delete(coef, loose).any() and np.all(data.family.escape(data.response) * (eta - data.offset) > 0):
        return True  # The fit is a separating direction itself.
    return separates(data, loose, problem.signs[loose], eta)


def separates(
    data: Data, columns: np.ndarray, signs: np.ndarray | None = None, eta: np.ndarray | None = None
) -> bool:
    """Whether some direction in ``columns`` and the intercept lowers a row's loss for ever, and raises none.

    That includes classes that overlap at a single value, and Poisson zeros that a column singles out.
    ``signs`` restricts the direction, one entry for each of ``columns``. ``eta``, the linear predictor of a
    fit in which these columns are unpenalized, usually shows that they do not, and saves a linear program.
    """
    escape = data.family.escape(data.response)
    spread = data.design.spread[columns]
    if not (escape.any() and spread.any()):
        return False
    block = data.design.take(columns, 1 / np.where(spread > 0, spread, np.inf), data.fit_intercept)[0]
    if eta is not None and _is_balanced(data, block, eta, escape):
        return False
    block = sparse.csr_array(block)
    gains = sparse.diags_array(escape[escape != 0]) @ block[escape != 0]
    signs = np.zeros(columns.size) if signs is None else signs
    signs = np.concatenate([np.zeros(int(data.fit_intercept)), signs])
    result = linprog(
        -gains.sum(axis=0),
        A_ub=-gains,
        b_ub=np.zeros(gains.shape[0]),
        A_eq=block[escape == 0],
        b_eq=np.zeros(np.count_nonzero(escape == 0)),
        bounds=np.column_stack([np.where(signs > 0, 0, -1), np.where(signs < 0, 0, 1)]),
        options={"primal_feasibility_tolerance": 1e-9},
    )
    if result.status != 0:
        raise RuntimeError(f"The test for separation failed: {result.message}")
    return bool(-result.fun > 1e-6)


def _is_balanced(data: Data, block: Matrix, eta: np.ndarray, escape: np.ndarray) -> bool:
    """Whether rows that pin down every direction balance exactly, each pulling its own way.

    By Stiemke's lemma no direction can then improve one of them without harming another.
    """
    first, second = data.derivatives(eta)
    clear = second > 1e-8 * second.max()  # The other rows' pulls could hide in rounding.
    first, second = first * clear, second * clear
    hessian = weighted_gram(block, second)
    rank = np.linalg.matrix_rank(weighted_gram(block, data.weight), hermitian=True)
    if np.linalg.matrix_rank(hessian, rtol=1e-10, hermitian=True) < rank:
        return False
    correction = second * (block @ (np.linalg.pinv(hessian, rtol=1e-10, hermitian=True) @ (first @ block)))
    return bool(np.all((np.abs(correction) <= np.abs(first) / 2)[escape != 0]))
