"""Whether columns separate the data, decided in whole numbers, with no tolerance."""

from fractions import Fraction

import numpy as np


def is_separated(case, columns):
    """Whether some direction in ``columns`` and the intercept lowers a row's loss for ever, and raises none.

    By Farkas's lemma there is none just if the rows can balance, with every row that could escape pulling
    its own way by at least 1.
    """
    if case.family == "gaussian":
        return False
    kept = case.weight > 0
    y = case.y[kept]
    table = np.column_stack([np.full(y.size, case.fit_intercept), case.X[kept][:, columns]])
    rows = np.column_stack([whole_numbers(column) for column in table.T])
    if case.family == "binomial":
        escaping, pinned = np.vstack([rows[y == 1], -rows[y == 0]]), rows[:0]
    else:
        escaping, pinned = -rows[y == 0], rows[y > 0]
    walls = np.diag(np.append(0, case.signs[columns]).astype(int)).astype(object)
    return not is_in_cone(-escaping.sum(axis=0), np.vstack([escaping, pinned, -pinned, walls]))


def whole_numbers(column):
    """The column times the power of two that clears its fractions."""
    fractions = [Fraction(float(entry)) for entry in column]
    scale = max(fraction.denominator for fraction in fractions)
    return np.array([int(fraction * scale) for fraction in fractions], object)


def is_in_cone(target, rays):
    """Whether ``target`` is a non-negative combination of ``rays``: the first phase of the simplex method.

    The tableau stays whole, since each pivot divides the next step's entries. Bland's rule prevents cycles.
    """
    equations = np.column_stack([rays.T, target])
    equations[target < 0] *= -1
    tableau = np.vstack([equations, equations.sum(axis=0)])  # The last row holds what is still unmet.
    basis, last_pivot = [len(rays) + i for i in range(target.size)], 1
    while tableau[-1, -1] > 0:
        helpful = np.flatnonzero(tableau[-1, :-1] > 0)
        if not helpful.size:
            return False
        entering = helpful[0]
        limits = np.flatnonzero(tableau[:-1, entering] > 0)
        leaving = min(limits, key=lambda i: (Fraction(tableau[i, -1], tableau[i, entering]), basis[i]))
        row = tableau[leaving].copy()
        tableau = (row[entering] * tableau - np.outer(tableau[:, entering], row)) // last_pivot
        tableau[leaving], basis[leaving], last_pivot = row, entering, row[entering]
    return True
