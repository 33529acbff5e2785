"""An oracle for small, badly conditioned problems. It shares no code with the toolkit or the formulations.

Whatever touches X is done in decimals of 200 digits, where nothing cancels and no basis is better than
another. Only each row's loss is a double, and that is as accurate as the row's linear predictor.
The oracle proves nothing: it finds a feasible point, whose objective no lower bound may pass.
"""

from decimal import Decimal, localcontext
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import expit

DIGITS = 200
DAMPING = Decimal("1e-90")  # Of a diagonal, so that exactly dependent columns leave a system solvable.
NEGLIGIBLE = Decimal("1e-35")  # Far above what the damping leaves over, and far below a double's rounding.
FINEST = Decimal("2e-14")  # The toolkit may take columns within about 1e-14 of the others as dependent.
LEAST_CURVATURE = 1e-60
# An entry of 1e18 holds Newton's gain near 1e-18 for dozens of steps, before the other rows get their say.
LEAST_GAIN = 1e-25
MAX_STEPS = 200
MAX_EXCHANGES = 50
LONGEST_STEP = 64.0
BALL_ROUNDING = 1e-12

decimals = np.frompyfunc(Decimal, 1, 1)


def exact(values):
    """Doubles as decimals of the same value. Decimals pass through."""
    values = np.asarray(values)
    return decimals(values if values.dtype == object else values.astype(float))


def losses(family, y, eta):
    """Each row's half deviance."""
    if family == "binomial":
        return np.logaddexp(0, (1 - 2 * y) * eta)
    if family == "gaussian":
        return (y - eta) ** 2 / 2
    log_ratio = eta - np.log(np.where(y > 0, y, 1))
    return np.where(y > 0, y * (np.expm1(log_ratio) - log_ratio), np.exp(eta))


def derivatives(family, y, eta):
    """The first and second derivatives of each row's loss, accurate in the tails too."""
    if family == "binomial":
        sign = 1 - 2 * y
        return sign * expit(sign * eta), expit(eta) * expit(-eta)
    if family == "gaussian":
        return eta - y, np.ones(y.size)
    return np.exp(eta) - y, np.exp(eta)


def sorted_l1(lam, values):
    return (lam * np.sort(np.abs(values))[::-1]).sum()


def objective(case, coef, intercept):
    """The objective at a point of doubles or decimals, or infinity if it breaks a constraint."""
    rows, used = case.weight > 0, np.flatnonzero(coef)
    with localcontext(prec=DIGITS), np.errstate(all="ignore"):
        eta = exact(case.X[rows][:, used]) @ exact(coef[used]) + Decimal(intercept) + exact(case.offset[rows])
        y = case.y[rows]
        if case.family == "gaussian":  # Far from zero, rounding eta would lose the residual.
            y, eta = np.zeros(y.size), eta - exact(y)
        loss = case.weight[rows] @ losses(case.family, y, eta.astype(float))
    coef = coef.astype(float)
    scaled = case.factor * coef
    if np.any(case.signs * coef < 0) or (intercept != 0 and not case.fit_intercept):
        return np.inf
    if case.penalty == "subset":
        return float(loss + case.pen[np.count_nonzero(scaled)] + case.ridge / 2 * scaled @ scaled)
    if case.penalty == "ball":
        return float(loss) if np.abs(scaled).sum() <= case.radius * (1 + BALL_ROUNDING) else np.inf
    return float(loss + sorted_l1(case.lam, scaled))


def best_objective(case):
    """The objective of the best point that the oracle finds."""
    with localcontext(prec=DIGITS), np.errstate(all="ignore"):
        table = Table(case)
        if case.penalty == "subset":
            point = best_subset(table)
        else:
            point = Fit(table, table.resolved(table.penalized)).run().point
    return objective(case, point[1:], point[0])


def solve(matrix, right):
    """Solve a positive semidefinite system for each column of ``right``, by Gauss-Jordan elimination."""
    m = len(matrix)
    system = np.column_stack([matrix, right])
    for k in range(m):
        system[k, k] += DAMPING * matrix[k, k]
        row = system[k, k + 1 :] / system[k, k]
        system[:, k + 1 :] -= np.outer(system[:, k], row)
        system[k, k + 1 :] = row
    return system[:, m:]


def gram(X, weight):
    weighted = X.T * weight
    product = np.empty((X.shape[1], X.shape[1]), object)
    for j in range(X.shape[1]):
        product[j, j:] = product[j:, j] = weighted[j] @ X[:, j:]
    return product


class Table:
    """The rows that count. Column 0 is the intercept's, and is zero if there is none."""

    def __init__(self, case):
        rows = case.weight > 0
        self.case, self.y, self.weight = case, case.y[rows], case.weight[rows]
        self.offset = exact(case.offset[rows])
        self.X = exact(np.column_stack([np.full(self.y.size, case.fit_intercept), case.X[rows]]))
        self.factor, self.signs = np.append(0, case.factor), np.append(0, case.signs)
        self.free = np.flatnonzero(self.factor == 0).tolist()
        self.penalized = np.flatnonzero(self.factor).tolist()
        self.gram = gram(self.X, exact(self.weight))
        self.lengths = np.sqrt(self.gram.diagonal())

    def resolved(self, chosen):
        """The unpenalized columns and ``chosen``, less those that add only a direction too fine to be fair."""
        basis, kept = [], []
        for j in [*self.free, *chosen]:
            distance = self._distance(j, basis)
            if distance > FINEST:
                basis.append(j)
            # An exact copy adds no direction, but may lower the penalty or get round a sign.
            is_copy = distance < NEGLIGIBLE and self.lengths[j] > 0
            if distance > FINEST or is_copy:
                kept.append(j)
        return kept

    def _distance(self, j, others):
        """From column ``j`` to the nearest combination of ``others``, relative to the size of its terms."""
        shares = solve(self.gram[np.ix_(others, others)], self.gram[others, j])[:, 0]
        squared = abs(self.gram[j, j] - shares @ self.gram[others, j])
        size = self.lengths[j] + np.abs(shares) @ self.lengths[others]
        return squared.sqrt() / size if size else 0


class Result(NamedTuple):
    point: np.ndarray  # The intercept, and then every coefficient.
    value: float  # Without the penalty on a subset's size.


def best_subset(table):
    """Enumerate from the largest subset down, skipping those that a larger one shows to be no better."""
    pen, best = table.case.pen, Fit(table, table.resolved(())).run()
    least, fitted = best.value + pen[0], {}
    for size in range(len(table.penalized), 0, -1):
        for chosen in combinations(table.penalized, size):
            floor = max((value for larger, value in fitted.items() if larger.issuperset(chosen)), default=0)
            if floor + pen[size] >= least:
                continue
            columns = table.resolved(chosen)
            if not set(columns).issuperset(chosen):
                continue
            result = Fit(table, columns).run()
            fitted[frozenset(chosen)] = result.value
            if result.value + pen[size] < least:
                best, least = result, result.value + pen[size]
    return best.point


class Fit:
    """Newton's method on some columns. Each step heads for the exact minimum of the penalized quadratic."""

    def __init__(self, table, columns):
        self.table, self.columns, self.X = table, columns, table.X[:, columns]
        self.atoms = Atoms(table.case, table.factor[columns], table.signs[columns])
        self.ridge = exact(table.case.ridge * table.factor[columns] ** 2)
        self.coef = exact(np.zeros(len(columns)))

    def run(self):
        least_gain = LEAST_GAIN * self._value()
        for _ in range(MAX_STEPS if self.columns else 0):
            eta = self._predictor()
            step = self._target(eta) - self.coef
            slope = self._slope_along(eta, step)
            if not -slope(0) > least_gain:
                break
            length = line_search(slope, LONGEST_STEP if self.atoms.is_smooth else 1.0)
            if length == 0:
                break
            self.coef = self.coef + Decimal(length) * step
        point = exact(np.zeros(self.table.X.shape[1]))
        point[self.columns] = self.coef
        return Result(point, self._value())

    def _predictor(self):
        return (self.X @ self.coef + self.table.offset).astype(float)

    def _value(self):
        loss = self.table.weight @ losses(self.table.case.family, self.table.y, self._predictor())
        return loss + float(self.ridge @ self.coef**2 / 2 + self.atoms.norm(self.coef))

    def _derivatives(self, eta):
        first, second = derivatives(self.table.case.family, self.table.y, eta)
        return self.table.weight * first, self.table.weight * second

    def _target(self, eta):
        first, second = self._derivatives(eta)
        hessian = gram(self.X, exact(np.maximum(second, LEAST_CURVATURE)))
        pull = hessian @ self.coef - exact(first) @ self.X
        return self.atoms.minimize(hessian + np.diag(self.ridge), pull)

    def _slope_along(self, eta, step):
        """The objective's slope as a function of the step's length, with the norm replaced by its chord."""
        change = (self.X @ step).astype(float)
        chord = self.atoms.norm(self.coef + step) - self.atoms.norm(self.coef)
        linear = float(chord + self.ridge @ (self.coef * step))
        quadratic = float(self.ridge @ step**2)
        return lambda t: self._derivatives(eta + t * change)[0] @ change + linear + t * quadratic


def line_search(slope, longest):
    """A length near the minimum of a convex function. Slopes show gains that values would lose in rounding."""
    if abs(slope(1.0)) <= -0.01 * slope(0):
        return 1.0
    low = 1.0
    while not slope(low) <= 0:
        low /= 2
    while 0 < low < longest and slope(2 * low) <= 0:
        low *= 2
    if not 0 < low < longest:
        return low
    # A huge entry makes a wall, which Newton's method sees only from very near.
    high, flat = 2 * low, 0.1 * slope(0)
    while slope(low) < flat and low < (middle := (low + high) / 2) < high:
        low, high = (middle, high) if slope(middle) <= 0 else (low, middle)
    return low


class Atoms:
    """Minimizes a quadratic plus a convex penalty, by the active-set method of Lawson and Hanson.

    A point is a sum of atoms. Those of a sorted-L1 norm give some columns one magnitude, at the cost of that
    many of the largest ``lam``. They come in non-negative amounts, as do unpenalized columns with a sign.
    """

    def __init__(self, case, factor, signs):
        m = factor.size
        self.factor, self.signs, self.axes = exact(factor), signs, exact(np.eye(m))
        self.is_penalized = (factor > 0) & (case.penalty != "subset")
        self.radius = Decimal(case.radius) if case.penalty == "ball" else None
        lam = case.lam if case.penalty in ("slope", "lasso") else 1.0
        self.lam = exact(lam * np.ones(case.X.shape[1]))[: np.count_nonzero(self.is_penalized)]
        is_loose = ~self.is_penalized & (signs == 0)
        self.n_loose, self.is_smooth = np.count_nonzero(is_loose), is_loose.all()
        self.vectors = self.axes[is_loose]
        self.costs, self.amounts = exact(np.zeros((2, self.n_loose)))

    def norm(self, coef):
        """The penalty at a feasible point."""
        return 0 if self.radius else sorted_l1(self.lam, (self.factor * coef)[self.is_penalized])

    def minimize(self, hessian, pull):
        """The minimum of ``b' hessian b / 2 - pull' b`` and the penalty, starting from the last call's."""
        if self.is_smooth:
            return solve(hessian, pull)[:, 0]
        for _ in range(MAX_EXCHANGES):
            price = self._settle(hessian, pull)
            coef = self.amounts @ self.vectors
            left = pull - hessian @ coef
            offers = [(vector @ left - price * cost, vector, cost) for vector, cost in self._candidates(left)]
            offers = [offer for offer in offers if offer[0] > NEGLIGIBLE * (np.abs(offer[1]) @ np.abs(pull))]
            if not offers:
                break
            _, vector, cost = max(offers, key=lambda offer: offer[0])
            self.vectors = np.vstack([self.vectors, vector])
            self.costs, self.amounts = np.append(self.costs, cost), np.append(self.amounts, Decimal(0))
        return coef

    def _candidates(self, pull):
        """Atoms and their costs: of each size, the one that is pulled hardest."""
        direction = np.where(self.signs == 0, np.sign(pull.astype(float)), self.signs)
        moves = self.axes * exact(direction)
        for j in np.flatnonzero(~self.is_penalized & (self.signs != 0)):
            yield moves[j], Decimal(0)
        singles = [moves[j] / self.factor[j] for j in np.flatnonzero(self.is_penalized)]
        singles.sort(key=lambda single: -single @ pull)
        for size in range(1, len(singles) + 1):
            yield sum(singles[:size]), self.lam[:size].sum()

    def _settle(self, hessian, pull):
        """Find the best amounts, dropping atoms that run out. Return the price of a unit of cost."""
        while True:
            system = self.vectors @ hessian @ self.vectors.T
            unpriced, response = solve(system, np.column_stack([self.vectors @ pull, self.costs])).T
            price = 1
            if self.radius:
                excess = self.costs @ unpriced - self.radius
                price = excess / (self.costs @ response) if excess > 0 else 0
            wanted = unpriced - price * response
            short = [k for k in range(self.n_loose, wanted.size) if wanted[k] < 0]
            if not short:
                self.amounts = wanted
                return price
            share, spent = min((self.amounts[k] / (self.amounts[k] - wanted[k]), k) for k in short)
            self.amounts = np.delete(self.amounts + share * (wanted - self.amounts), spent)
            self.vectors, self.costs = np.delete(self.vectors, spent, axis=0), np.delete(self.costs, spent)
