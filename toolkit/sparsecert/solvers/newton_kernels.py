"""Newton's method on the cluster pattern, for the columns of one working set.

These functions call one another, and numba's cache watches only the caller's file, so they share one.

Columns stand in an ``order``. A coefficient vector is a sum of *atoms*, each named by a position in that
order. Before ``n_single`` an atom is one signed column: the unpenalized ones, and all of them when the
weights are tied. From there on, atom p is the signed sum of the columns at positions ``n_single..p``, and
its size is the drop in magnitude after p. The penalty is linear in the sizes, so each Newton step is a
non-negative least-squares problem, in which splitting a cluster adds an atom and merging two removes one.
It is solved exactly with an updated Cholesky factor or, with many atoms, by conjugate gradients.

The Hessian is that of an earlier point, and is renewed only when slow progress has cost as much as that.
Nothing here proves anything: the gap is an estimate that says when to stop, and the caller certifies.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

FAMILY_CODES = {"binomial": 0, "gaussian": 1, "poisson": 2}
BINOMIAL, GAUSSIAN, POISSON = FAMILY_CODES.values()

WORK_PER_CALL = 1e9  # Multiply-adds before returning to Python, which answers Ctrl-C.
SPLIT_SHARE = 0.15  # Split only where the violation is at least this share of the worst.
ALWAYS_FACTOR = 200  # Up to this many atoms, a factor beats conjugate gradients.
DAMPING = 1e-12  # A dependent atom gets a long step, which runs until another atom leaves.
CHUNK_ROWS = 256
BLOCKED_SPEEDUP = 6.0  # Of cross products that stay in cache, over products with one vector.

_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}
_kernel = njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)


class Columns(NamedTuple):
    """A matrix by columns: one in each row of ``dense`` or, if that is empty, in compressed form."""

    dense: np.ndarray
    values: np.ndarray
    rows: np.ndarray
    starts: np.ndarray


class Task(NamedTuple):
    """The problem on the working set. Its first ``n_free`` columns are unpenalized."""

    y: np.ndarray
    weight: np.ndarray
    family: int
    n_free: int
    allowed: np.ndarray  # Each column's sign constraint, or 0.
    cost: np.ndarray  # The penalty of a unit of each position's atom, at strength 1.
    is_ball: bool  # Whether strength is a radius that bounds the cost, and not a multiplier.
    gap_floor: float


class Pattern(NamedTuple):
    """The solution of the quadratic model, as atoms."""

    n_single: int
    order: np.ndarray  # By position: the column.
    sign: np.ndarray  # By column.
    slot: np.ndarray  # By position: the atom's place in ``atoms``, or -1.
    size: np.ndarray  # By position.
    atoms: np.ndarray  # By slot: the position. Slots are the rows of the factor.


class Hessian(NamedTuple):
    """The Hessian at an earlier point."""

    curvature: np.ndarray  # By row.
    gram: np.ndarray  # Between columns; empty if products go through X.
    factor: np.ndarray  # Upper Cholesky factor between atoms.
    diagonal: np.ndarray  # By column; computed when first needed, and negative until then.


# What survives between calls besides arrays, as one record.
PROGRESS = np.dtype(
    [
        *[(name, np.int64) for name in ("point", "n_atoms", "n_factored", "n_idle")],
        *[(name, np.float64) for name in ("work", "waste", "best_gap", "cg_work")],
        *[(name, np.bool_) for name in ("has_hessian", "prefer_factor", "on_pattern")],
    ],
    align=True,
)


# ---- Products with the columns


@_kernel
def _combine_dense(A: np.ndarray, columns: np.ndarray, coef: np.ndarray, out: np.ndarray) -> None:
    for i in range(out.size):
        out[i] = 0.0
    whole = columns.size // 4 * 4
    for k in range(0, whole, 4):
        a, b, c, d = columns[k], columns[k + 1], columns[k + 2], columns[k + 3]
        va, vb, vc, vd = coef[a], coef[b], coef[c], coef[d]
        for i in range(out.size):
            out[i] += va * A[a, i] + vb * A[b, i] + vc * A[c, i] + vd * A[d, i]
    for k in range(whole, columns.size):
        a, va = columns[k], coef[columns[k]]
        for i in range(out.size):
            out[i] += va * A[a, i]


@_kernel
def _combine(X: Columns, columns: np.ndarray, coef: np.ndarray, out: np.ndarray) -> float:
    """``out = X[:, columns] @ coef[columns]``. Returns the work done."""
    if X.dense.size:
        _combine_dense(X.dense, columns, coef, out)
        return float(columns.size * out.size)
    values, rows, starts = X.values, X.rows, X.starts
    for i in range(out.size):
        out[i] = 0.0
    entries = 0.0
    for j in columns:
        value = coef[j]
        for entry in range(starts[j], starts[j + 1]):
            out[rows[entry]] += value * values[entry]
        entries += starts[j + 1] - starts[j]
    return 6 * entries + out.size


@_kernel
def _correlate(X: Columns, columns: np.ndarray, by_row: np.ndarray, out: np.ndarray) -> float:
    """``out[columns] = X[:, columns].T @ by_row``. Returns the work done."""
    if X.dense.size:
        A, last = X.dense, columns.size - 1
        for k in range(0, columns.size, 4):
            a, b = columns[k], columns[min(k + 1, last)]
            c, d = columns[min(k + 2, last)], columns[min(k + 3, last)]
            sa = sb = sc = sd = 0.0
            for i in range(by_row.size):
                sa += A[a, i] * by_row[i]
                sb += A[b, i] * by_row[i]
                sc += A[c, i] * by_row[i]
                sd += A[d, i] * by_row[i]
            out[a], out[b], out[c], out[d] = sa, sb, sc, sd
        return float(columns.size * by_row.size)
    values, rows, starts = X.values, X.rows, X.starts
    entries = 0.0
    for j in columns:
        total = 0.0
        for entry in range(starts[j], starts[j + 1]):
            total += values[entry] * by_row[rows[entry]]
        out[j] = total
        entries += starts[j + 1] - starts[j]
    return 6 * entries


@_kernel
def _hessian_times(
    X: Columns, H: Hessian, columns: np.ndarray, coef: np.ndarray, wanted: np.ndarray, out: np.ndarray
) -> float:
    """``out[wanted] = Hessian[wanted, columns] @ coef[columns]``. Returns the work done."""
    if H.gram.size:
        _combine_dense(H.gram, columns, coef, out)
        return float(columns.size * out.size)
    by_row = np.empty(H.curvature.size)
    work = _combine(X, columns, coef, by_row)
    for i in range(by_row.size):
        by_row[i] *= H.curvature[i]
    return work + _correlate(X, wanted, by_row, out)


@_kernel
def _cross_products(
    A: np.ndarray, curvature: np.ndarray, columns: np.ndarray, sign: np.ndarray, ends: np.ndarray, out: np.ndarray
) -> None:
    """The lower triangle of the Hessian between the signed sums of ``columns`` that stop at ``ends``."""
    m, n = ends.size, curvature.size
    sums = np.zeros((m + 3, min(n, CHUNK_ROWS)))
    root = np.empty(CHUNK_ROWS)
    for a in range(m):
        for b in range(a + 1):
            out[a, b] = 0.0
    for first in range(0, n, CHUNK_ROWS):
        rows = min(CHUNK_ROWS, n - first)
        for i in range(rows):
            root[i] = np.sqrt(curvature[first + i])
        start = 0
        for a in range(m):
            for i in range(rows):
                sums[a, i] = 0.0
            for k in range(start, ends[a]):
                entries, flip = A[columns[k], first:], sign[columns[k]]
                for i in range(rows):
                    sums[a, i] += flip * entries[i] * root[i]
            start = ends[a]
        _add_cross_products(sums, rows, out)


@_kernel
def _add_cross_products(Z: np.ndarray, rows: int, out: np.ndarray) -> None:
    # Four by four, so that the sums stay in registers. Z ends in three rows of zeros.
    m = Z.shape[0] - 3
    for a in range(0, m, 4):
        for b in range(0, a + 1, 4):
            s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = u0 = u1 = u2 = u3 = v0 = v1 = v2 = v3 = 0.0
            for i in range(rows):
                s, t, u, v = Z[a, i], Z[a + 1, i], Z[a + 2, i], Z[a + 3, i]
                z0, z1, z2, z3 = Z[b, i], Z[b + 1, i], Z[b + 2, i], Z[b + 3, i]
                s0, s1, s2, s3 = s0 + s * z0, s1 + s * z1, s2 + s * z2, s3 + s * z3
                t0, t1, t2, t3 = t0 + t * z0, t1 + t * z1, t2 + t * z2, t3 + t * z3
                u0, u1, u2, u3 = u0 + u * z0, u1 + u * z1, u2 + u * z2, u3 + u * z3
                v0, v1, v2, v3 = v0 + v * z0, v1 + v * z1, v2 + v * z2, v3 + v * z3
            block = (s0, s1, s2, s3, t0, t1, t2, t3, u0, u1, u2, u3, v0, v1, v2, v3)
            for k in range(min(4, m - a)):
                for h in range(min(4, m - b)):
                    out[a + k, b + h] += block[4 * k + h]


@_kernel
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(a.size):
        total += a[i] * b[i]
    return total


# ---- The loss


@_kernel
def _exp(x: float) -> float:
    """exp without a library call, so that loops over it vectorize."""
    x = min(max(x, -300.0), 300.0)
    twos = np.floor(x * 1.4426950408889634 + 0.5)
    r = x - twos * 0.6931471805599453
    series = 1 / 362880 + r * (1 / 3628800 + r * (1 / 39916800 + r * (1 / 479001600)))
    series = 1 / 120 + r * (1 / 720 + r * (1 / 5040 + r * (1 / 40320 + r * series)))
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * series))))
    return series * np.int64((np.int64(twos) + 1023) << 52).view(np.float64)


@_kernel
def _derivatives(task: Task, eta: np.ndarray, residual: np.ndarray, curvature: np.ndarray) -> float:
    """Fill in minus the loss's derivative, and its curvature. Returns a cheap underestimate of the loss."""
    y, weight, loss = task.y, task.weight, 0.0
    if task.family == BINOMIAL:
        for i in range(eta.size):
            side = 2 * y[i] - 1
            odds = _exp(-side * eta[i])
            right = 1 / (1 + odds)
            wrong = odds * right
            residual[i], curvature[i] = weight[i] * side * wrong, weight[i] * wrong * right
            loss += weight[i] * wrong * (1 + wrong / 2)
    elif task.family == POISSON:
        for i in range(eta.size):
            mean = _exp(eta[i])
            residual[i], curvature[i] = weight[i] * (y[i] - mean), weight[i] * mean
            loss += residual[i] * (y[i] - mean) / (2 * max(mean, y[i]))
    else:
        for i in range(eta.size):
            residual[i], curvature[i] = weight[i] * (y[i] - eta[i]), weight[i]
            loss += residual[i] * (y[i] - eta[i]) / 2
    return loss


# ---- The pattern


@_kernel
def _top(P: Pattern, m: int) -> int:
    """The first position of the zero cluster."""
    top = P.n_single
    for k in range(m):
        top = max(top, P.atoms[k] + 1)
    return top


@_kernel
def _clusters(P: Pattern, m: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns that the atoms cover and, if the slots are in order, where each atom's cluster ends."""
    top = _top(P, m)
    members, ends = np.empty(m + top - P.n_single, np.uint64), np.empty(m, np.int64)
    count = 0
    for k in range(m):
        if P.atoms[k] < P.n_single:
            members[count] = P.atoms[k]
            count += 1
        ends[k] = count + max(P.atoms[k] + 1 - P.n_single, 0)
    for p in range(P.n_single, top):
        members[count] = P.order[p]
        count += 1
    return members[:count], ends


@_kernel
def _order_slots(P: Pattern) -> int:
    """Number the atoms by position, which voids the factor. Returns how many there are."""
    m = 0
    for p in range(P.slot.size):
        if P.slot[p] >= 0:
            P.slot[p], P.atoms[m] = m, p
            m += 1
    return m


@_kernel
def _coefficients(P: Pattern, out: np.ndarray) -> None:
    for p in range(P.n_single):
        out[p] = P.sign[p] * P.size[p]
    magnitude = 0.0
    for p in range(out.size - 1, P.n_single - 1, -1):
        magnitude += P.size[p]
        out[P.order[p]] = P.sign[P.order[p]] * magnitude


@_kernel
def _sort_falling(keys: np.ndarray, order: np.ndarray, start: int, stop: int) -> None:
    # Shell's sort: in place, quick on nearly sorted keys, and far quicker to compile than argsort.
    stride = 1
    while stride < (stop - start) // 9:
        stride = 3 * stride + 1
    while stride > 0:
        for p in range(start + stride, stop):
            key, column, hole = keys[p], order[p], p
            while hole - stride >= start and keys[hole - stride] < key:
                keys[hole], order[hole] = keys[hole - stride], order[hole - stride]
                hole -= stride
            keys[hole], order[hole] = key, column
        stride //= 3


@_kernel
def _atom_pulls(task: Task, P: Pattern, m: int, pull: np.ndarray, strength: float, out: np.ndarray) -> int:
    """Sort each cluster by its pull, and give each position the pull on its atom.

    Returns the position past which no atom can be worth its cost.
    """
    w, top, order, sign, allowed, cost = pull.size, _top(P, m), P.order, P.sign, task.allowed, task.cost
    for p in range(w):
        j = order[p]
        if p >= top or (task.n_free <= p < P.n_single and P.slot[p] < 0):
            sign[j] = allowed[j] if allowed[j] else 1.0 if pull[j] > 0 else -1.0
        out[p] = sign[j] * pull[j]
    stop = w
    while stop > top:  # Only zeros that beat the weight of the last candidate's rank need sorting.
        weight = strength * (cost[stop - 1] - (cost[stop - 2] if stop - 1 > P.n_single else 0.0))
        kept = top
        for p in range(top, stop):
            if out[p] > weight:
                out[p], out[kept], order[p], order[kept] = out[kept], out[p], order[kept], order[p]
                kept += 1
        if kept == stop:
            break
        stop = kept
    start = P.n_single
    for p in range(P.n_single, stop):
        if P.slot[p] >= 0 or p == stop - 1:
            if p > start:
                _sort_falling(out, order, start, p + 1)
            start = p + 1
    for p in range(P.n_single + 1, stop):
        out[p] += out[p - 1]
    return stop


@_kernel
def _estimate_gap(
    task: Task, P: Pattern, atom_pull: np.ndarray, stop: int, strength: float, loss: float
) -> tuple[float, float, float]:
    """Estimate the duality gap. Also returns the pattern's cost, and the multiplier on it."""
    cost = gain = free_pull = 0.0
    strongest = 0.0
    for p in range(task.n_free, stop):
        cost += P.size[p] * task.cost[p]
        gain += P.size[p] * atom_pull[p]
        if atom_pull[p] > strongest * task.cost[p]:
            strongest = atom_pull[p] / task.cost[p]
    if task.is_ball:
        return min(strength * strongest - gain, loss), cost, max(gain, 0.0) / max(strength, 1e-300)
    shrink = strength / max(strongest, strength)
    return abs(strength * cost - shrink * gain) + (1 - shrink) ** 2 * loss + free_pull, cost, strength


@_kernel
def _split(task: Task, P: Pattern, m: int, excess: np.ndarray, stop: int, most: int) -> int:
    """Add at most ``most`` atoms, at the worst violation in each cluster. Returns the new count."""
    violation, position = np.empty(stop), np.empty(stop, np.uint64)
    found, start, worst = 0, P.n_single, 0.0
    for p in range(stop):
        best, where = 0.0, p
        if p < P.n_single:
            best = excess[p] if P.slot[p] < 0 else 0.0
        elif P.slot[p] >= 0 or p == stop - 1:
            # What moving the cluster as a whole would cure is no reason to split it.
            before = excess[start - 1] if start > P.n_single else 0.0
            slope = (excess[p] - before) / (p + 1 - start) if P.slot[p] >= 0 else 0.0
            for inner in range(start, p + (P.slot[p] < 0)):
                above = excess[inner] - before - slope * (inner + 1 - start)
                if above > best:
                    best, where = above, inner
            start = p + 1
        if best > 0:
            violation[found], position[found] = best, where
            worst = max(worst, best)
            found += 1
    if found > most:
        _sort_falling(violation, position, np.int64(0), found)
    for k in range(min(found, most)):
        if violation[k] >= SPLIT_SHARE * worst:
            P.atoms[m], P.slot[position[k]] = position[k], m
            m += 1
    return m


@_kernel
def _is_bounded(task: Task, p: int) -> bool:
    return p >= task.n_free or task.allowed[p] != 0


# ---- The quadratic model, exactly


@_kernel
def _forward(R: np.ndarray, x: np.ndarray) -> None:
    """Overwrite ``x`` with the solution of ``R'z = x``."""
    m, whole = x.size, x.size // 4 * 4
    for k in range(0, whole, 4):
        a = x[k] / R[k, k]
        b = (x[k + 1] - a * R[k, k + 1]) / R[k + 1, k + 1]
        c = (x[k + 2] - a * R[k, k + 2] - b * R[k + 1, k + 2]) / R[k + 2, k + 2]
        d = (x[k + 3] - a * R[k, k + 3] - b * R[k + 1, k + 3] - c * R[k + 2, k + 3]) / R[k + 3, k + 3]
        x[k], x[k + 1], x[k + 2], x[k + 3] = a, b, c, d
        for i in range(np.uint64(k + 4), np.uint64(m)):
            x[i] -= a * R[k, i] + b * R[k + 1, i] + c * R[k + 2, i] + d * R[k + 3, i]
    for k in range(whole, m):
        x[k] /= R[k, k]
        for h in range(k + 1, m):
            x[h] -= x[k] * R[k, h]


@_kernel
def _backward(R: np.ndarray, x: np.ndarray) -> None:
    """Overwrite ``x`` with the solution of ``Rz = x``."""
    m = x.size
    for k in range(m - 4, -1, -4):
        a, b, c, d = x[k], x[k + 1], x[k + 2], x[k + 3]
        for i in range(np.uint64(k + 4), np.uint64(m)):
            a, b = a - R[k, i] * x[i], b - R[k + 1, i] * x[i]
            c, d = c - R[k + 2, i] * x[i], d - R[k + 3, i] * x[i]
        d /= R[k + 3, k + 3]
        c = (c - d * R[k + 2, k + 3]) / R[k + 2, k + 2]
        b = (b - c * R[k + 1, k + 2] - d * R[k + 1, k + 3]) / R[k + 1, k + 1]
        a = (a - b * R[k, k + 1] - c * R[k, k + 2] - d * R[k, k + 3]) / R[k, k]
        x[k], x[k + 1], x[k + 2], x[k + 3] = a, b, c, d
    for k in range(m % 4 - 1, -1, -1):
        a = x[k]
        for i in range(np.uint64(k + 1), np.uint64(m)):
            a -= R[k, i] * x[i]
        x[k] = a / R[k, k]


@_kernel
def _extend_factor(X: Columns, H: Hessian, P: Pattern, first: int, m: int) -> float:
    """Add the atoms in slots ``first..m`` to the factor. Returns the work done."""
    R, n_single = H.factor, P.n_single
    members, ends = _clusters(P, m)
    at_once = first == 0 and X.dense.size > 0 and H.gram.size == 0
    work = (m**3 - first**3) / 6
    if at_once:
        _cross_products(X.dense, H.curvature, members, P.sign, ends, R)
        work += H.curvature.size * (m * m / (2 * BLOCKED_SPEEDUP) + members.size)
    product, column = np.empty(P.order.size), np.empty(m)
    for new in range(first, m):
        # The atom is an older one, its parent, plus a few columns. Projecting those alone keeps digits.
        p = start = P.atoms[new]
        while start > n_single and not 0 <= P.slot[start - 1] < new:
            start -= 1
        parent = P.slot[start - 1] if start > n_single else -1
        square = total = 0.0
        if at_once:
            for k in range(new):
                total = R[new, k] + (total if k > 0 and P.atoms[k - 1] >= n_single else 0.0)
                column[k] = total
            square = R[new, new]
        else:
            part = P.order[start : p + 1]
            work += _hessian_times(X, H, part, P.sign, members[: ends[new]] if first == 0 else members, product)
            for j in part:
                square += P.sign[j] * product[j]
            for k in range(new):
                if P.atoms[k] < n_single:
                    column[k] = P.sign[P.atoms[k]] * product[P.atoms[k]]
            for position in range(n_single, _top(P, new)):
                total += P.sign[P.order[position]] * product[P.order[position]]
                if 0 <= P.slot[position] < new:
                    column[P.slot[position]] = total
        known = column[:new]
        _forward(R, known)
        R[new, new] = np.sqrt(max(square - _dot(known, known), 0.0) + DAMPING * square + 1e-200)
        for k in range(new):
            R[k, new] = column[k] + (R[k, parent] if k <= parent else 0.0)
    return work


@_kernel
def _drop_from_factor(R: np.ndarray, m: int, gone: int, carried: np.ndarray) -> None:
    """Delete column ``gone`` and restore the triangle by rotations, which ``carried``'s rows share."""
    for k in range(m):
        for i in range(np.uint64(max(gone, k - 1)), np.uint64(m - 1)):
            R[k, i] = R[k, i + np.uint64(1)]
    for k in range(gone, m - 1):
        length = np.sqrt(R[k, k] ** 2 + R[k + 1, k] ** 2)
        cos, sin = R[k, k] / length, R[k + 1, k] / length
        for i in range(np.uint64(k), np.uint64(m - 1)):
            R[k, i], R[k + 1, i] = cos * R[k, i] + sin * R[k + 1, i], cos * R[k + 1, i] - sin * R[k, i]
        for row in range(2):
            upper, lower = carried[row, k], carried[row, k + 1]
            carried[row, k], carried[row, k + 1] = cos * upper + sin * lower, cos * lower - sin * upper


@_kernel
def _step_exactly(
    task: Task, R: np.ndarray, P: Pattern, m: int, excess: np.ndarray, multiplier: float, room: float
) -> int:
    """Minimize the model over the atoms, dropping each that reaches zero. Returns how many are left.

    For a ball, ``room`` is how much more cost it allows, and the multiplier moves to respect that.
    """
    carried, move = np.zeros((2, m)), np.empty(m)
    for k in range(m):
        carried[0, k] = excess[P.atoms[k]]
    _forward(R, carried[0])
    if task.is_ball:
        for k in range(m):
            carried[1, k] = task.cost[P.atoms[k]]
        _forward(R, carried[1])
    while True:
        pull, cost = carried[0, :m], carried[1, :m]
        shift = 0.0
        if task.is_ball:
            shift = max(-multiplier, (_dot(cost, pull) - room) / max(_dot(cost, cost), 1e-300))
            multiplier += shift
        for k in range(m):
            pull[k] -= shift * cost[k]
            move[k] = pull[k]
        _backward(R, move[:m])
        length, gone = 1.0, -1
        for k in range(m):
            if P.size[P.atoms[k]] + length * move[k] < 0 and _is_bounded(task, P.atoms[k]):
                length, gone = -P.size[P.atoms[k]] / move[k], k
        for k in range(m):
            p = P.atoms[k]
            P.size[p] = max(P.size[p] + length * move[k], 0.0 if _is_bounded(task, p) else -np.inf)
            room -= length * move[k] * task.cost[p]
            pull[k] *= 1 - length
        if gone < 0:
            return m
        _drop_from_factor(R, m, gone, carried)
        P.slot[P.atoms[gone]], P.size[P.atoms[gone]] = -1, 0.0
        m -= 1
        for k in range(gone, m):
            P.atoms[k] = P.atoms[k + 1]
            P.slot[P.atoms[k]] = k


# ---- The quadratic model, by conjugate gradients


@_kernel
def _cluster_product(
    X: Columns, H: Hessian, sign: np.ndarray, members: np.ndarray, ends: np.ndarray, x: np.ndarray, out: np.ndarray
) -> float:
    """The Hessian between clusters, times ``x``. Returns the work done."""
    coef, product = np.empty(sign.size), np.empty(sign.size)
    for k in range(ends.size):
        for entry in range(ends[k - 1] if k else 0, ends[k]):
            coef[members[entry]] = sign[members[entry]] * x[k]
    work = _hessian_times(X, H, members, coef, members, product)
    for k in range(ends.size):
        out[k] = 0.0
        for entry in range(ends[k - 1] if k else 0, ends[k]):
            out[k] += sign[members[entry]] * product[members[entry]]
    return work


@_kernel
def _curvature_of_column(X: Columns, H: Hessian, j: int) -> float:
    if H.diagonal[j] < 0:
        total = 1e-200
        if X.dense.size:
            for i in range(H.curvature.size):
                total += H.curvature[i] * X.dense[j, i] ** 2
        else:
            for entry in range(X.starts[j], X.starts[j + 1]):
                total += H.curvature[X.rows[entry]] * X.values[entry] ** 2
        H.diagonal[j] = total
    return H.diagonal[j]


@_kernel
def _project(task: Task, P: Pattern, magnitude: np.ndarray, metric: np.ndarray) -> None:
    """Move the clusters' magnitudes to the nearest that are in order and not negative, by pooling."""
    m = magnitude.size
    mean, mass, stop = np.empty(m), np.empty(m), np.empty(m, np.int64)
    pools = 0
    for k in range(m):
        value, weight = magnitude[k], metric[k]
        while pools and mean[pools - 1] <= value and P.atoms[stop[pools - 1] - 1] >= P.n_single:
            pools -= 1
            value += (mean[pools] - value) * mass[pools] / (weight + mass[pools])
            weight += mass[pools]
        mean[pools], mass[pools], stop[pools] = value, weight, k + 1
        pools += 1
    for pool in range(pools):
        for k in range(stop[pool - 1] if pool else 0, stop[pool]):
            magnitude[k] = max(mean[pool], 0.0) if _is_bounded(task, P.atoms[k]) else mean[pool]


@_kernel
def _step_iteratively(X: Columns, task: Task, H: Hessian, P: Pattern, m: int, excess: np.ndarray) -> float:
    """Improve the model over the atoms, merging many clusters at once, and keep ``excess`` current.

    The slots are in order. Returns the work done.
    """
    members, ends = _clusters(P, m)
    magnitude, pull, metric, move = np.empty(m), np.empty(m), np.zeros(m), np.zeros(m)
    residual, direction, product, trial = np.empty(m), np.zeros(m), np.empty(m), np.empty(m)
    for k in range(m - 1, -1, -1):
        p = P.atoms[k]
        magnitude[k] = P.size[p] + (magnitude[k + 1] if p >= P.n_single and k + 1 < m else 0.0)
        pull[k] = residual[k] = excess[p] - (excess[P.atoms[k - 1]] if k and P.atoms[k - 1] >= P.n_single else 0.0)
        for entry in range(ends[k - 1] if k else 0, ends[k]):
            metric[k] += _curvature_of_column(X, H, members[entry])

    work, first, previous = 0.0, 0.0, 1.0
    for _ in range(100):
        current = 0.0
        for k in range(m):
            current += residual[k] ** 2 / metric[k]
        first = first or current
        if current <= 0.01 * first:
            break
        for k in range(m):
            direction[k] = residual[k] / metric[k] + current / previous * direction[k]
        work += _cluster_product(X, H, P.sign, members, ends, direction, product)
        for k in range(m):
            product[k] += DAMPING * metric[k] * direction[k]
        length, previous = current / _dot(direction, product), current
        for k in range(m):
            move[k] += length * direction[k]
            residual[k] -= length * product[k]

    # If no projected step helps, the last try is so short that it only merges what blocks the way.
    length = 1.0
    for attempt in range(12):
        for k in range(m):
            trial[k] = magnitude[k] + length * move[k]
        _project(task, P, trial, metric)
        for k in range(m):
            direction[k] = trial[k] - magnitude[k]
        work += _cluster_product(X, H, P.sign, members, ends, direction, product)
        if _dot(pull, direction) >= 0.51 * _dot(direction, product):
            break
        length *= 0.5 if attempt < 3 else 0.1

    total = 0.0
    for k in range(m):
        p = P.atoms[k]
        P.size[p] = trial[k] - (trial[k + 1] if p >= P.n_single and k + 1 < m else 0.0)
        total = product[k] + (total if k and P.atoms[k - 1] >= P.n_single else 0.0)
        excess[p] -= total
        if P.size[p] == 0 and _is_bounded(task, p):
            P.slot[p] = -1
    return work


# ---- Newton's method


@_kernel
def _renew_hessian(X: Columns, H: Hessian, curvature: np.ndarray, state: np.void) -> None:
    n, w = curvature.size, H.diagonal.size
    for i in range(n):
        H.curvature[i] = curvature[i]
    everything, ends, ones = np.empty(w, np.uint64), np.empty(w, np.int64), np.empty(w)
    for j in range(w):
        everything[j], ends[j], ones[j], H.diagonal[j] = j, j + 1, 1.0, -1.0
    if H.gram.size:
        _cross_products(X.dense, curvature, everything, ones, ends, H.gram)
        for a in range(w):
            H.diagonal[a] = H.gram[a, a] + 1e-200
            for b in range(a):
                H.gram[b, a] = H.gram[a, b]
        state["work"] += n * w * w / (2 * BLOCKED_SPEEDUP)
    state["has_hessian"], state["n_factored"], state["waste"] = True, 0, 0.0


@_kernel
def _factor_cost(X: Columns, H: Hessian, m: int) -> float:
    """About how much work a new factor on m atoms is."""
    if H.gram.size:
        return m**3 / 6 + m * H.diagonal.size
    if X.dense.size:
        return m**3 / 6 + H.curvature.size * m * m / (2 * BLOCKED_SPEEDUP)
    return m**3 / 6 + m * (3.0 * X.values.size * m / H.diagonal.size + 2 * H.curvature.size)


@_kernel
def _improve_model(
    X: Columns, task: Task, H: Hessian, P: Pattern, state: np.void,
    excess: np.ndarray, stop: int, multiplier: float, room: float,
) -> None:  # fmt: skip
    """One round on the quadratic model: split clusters, then step and merge."""
    m, capacity = state["n_atoms"], H.factor.shape[0]
    is_cheap = m <= ALWAYS_FACTOR or task.is_ball or (P.n_single == excess.size and X.dense.size > 0)
    if m < capacity and (is_cheap or state["prefer_factor"]):
        m = _split(task, P, m, excess, stop, min(10 + m // 2, capacity - m))
        if X.dense.size and not H.gram.size and (m - state["n_factored"]) * BLOCKED_SPEEDUP > m:
            state["n_factored"] = 0
        if state["n_factored"] == 0:
            _order_slots(P)
        state["work"] += _extend_factor(X, H, P, state["n_factored"], m)
        left = _step_exactly(task, H.factor, P, m, excess, multiplier, room)
        state["work"] += (1 + m - left) * m * m
        state["n_atoms"] = state["n_factored"] = left
        return
    _split(task, P, m, excess, stop, 10 + m // 2)
    m = _order_slots(P)
    for _ in range(3):
        work = _step_iteratively(X, task, H, P, m, excess)
        state["work"] += work
        state["cg_work"] += work
        before, m = m, _order_slots(P)
        if m == before:
            break
    state["n_atoms"], state["n_factored"] = m, 0
    state["prefer_factor"] = state["cg_work"] > 5 * _factor_cost(X, H, m) + 100 * m * m


@njit(cache=True, **_OPTIONS)
def advance(
    X: Columns, task: Task, H: Hessian, P: Pattern, progress: np.ndarray, coef: np.ndarray, eta: np.ndarray,
    strengths: np.ndarray, tol: float, max_iter: int, coefs: np.ndarray, n_iter: np.ndarray,
) -> None:  # fmt: skip
    """Solve at each of ``strengths`` in turn, into ``coefs``, until done or a share of work is spent.

    ``coef`` and its predictor ``eta`` are the current point. Call again to go on.
    """
    state, n, w = progress[0], eta.size, coef.size
    residual, curvature, trial_residual = np.empty(n), np.empty(n), np.empty(n)
    move, trial_eta = np.empty(n), np.empty(n)
    pull, model_pull, excess, target, change = np.empty(w), np.empty(w), np.empty(w), np.empty(w), np.empty(w)
    everything, changed = np.empty(w, np.uint64), np.empty(w, np.uint64)
    for j in range(w):
        everything[j] = j
    loss = _derivatives(task, eta, residual, curvature)
    pass_cost = _correlate(X, everything, residual, pull) + 30 * n + 100 * w
    state["work"] = 0.0
    slack_before = 0.0

    while state["point"] < strengths.size and state["work"] < WORK_PER_CALL:
        point, strength = state["point"], strengths[state["point"]]
        if not state["has_hessian"]:
            _renew_hessian(X, H, curvature, state)
        is_done, first_gap, cost = False, 0.0, 0.0
        n_changed = 0
        for turn in range(200):
            _coefficients(P, target)
            n_changed = 0
            for j in range(w):
                change[j], model_pull[j] = target[j] - coef[j], pull[j]
                if change[j] != 0:
                    changed[n_changed] = j
                    n_changed += 1
            if turn > 0 and state["on_pattern"] and not H.gram.size:
                break  # The model's gradient would cost as much as the true one.
            if n_changed:
                state["work"] += _hessian_times(X, H, changed[:n_changed], change, everything, excess)
                for j in range(w):
                    model_pull[j] -= excess[j]
            stop = _atom_pulls(task, P, state["n_atoms"], model_pull, 0.0 if task.is_ball else strength, excess)
            gap, cost, multiplier = _estimate_gap(task, P, excess, stop, strength, loss)
            slack = free_pull = mass = 0.0
            for p in range(stop):
                excess[p] -= multiplier * task.cost[p]
                slack += abs(P.size[p] * excess[p])
                if p >= task.n_free:
                    mass += abs(target[P.order[p]]) * np.sqrt(_curvature_of_column(X, H, P.order[p])) if P.size[p] else 0.0
                elif P.slot[p] >= 0 or excess[p] > 0:
                    free_pull += excess[p] ** 2 / _curvature_of_column(X, H, p)
            gap += free_pull + 0.3 * mass * np.sqrt(free_pull)
            scale = max(loss + (0.0 if task.is_ball else strength * cost), task.gap_floor)
            if turn == 0:
                first_gap = gap
                if state["on_pattern"] and gap <= tol * scale or n_iter[point] >= max_iter or state["n_idle"] > 10:
                    is_done = True
                    break
                if task.family != GAUSSIAN and slack_before > 0:
                    rate = slack / slack_before
                    state["waste"] += pass_cost * min(1.0, 10 * rate)
                    renewal = _factor_cost(X, H, state["n_factored"]) + n * H.gram.size / (2 * BLOCKED_SPEEDUP)
                    if state["waste"] > renewal or rate > 0.7:
                        _renew_hessian(X, H, curvature, state)
                        if n_changed:
                            slack_before = 0.0
                            continue
            elif gap <= max(0.3 * tol * scale, 0.01 * first_gap) or turn == 199:
                break
            _improve_model(X, task, H, P, state, excess, stop, multiplier, strength - cost)
            if turn == 0:
                slack_before = slack
        if is_done:
            for j in range(w):
                coefs[point, j] = coef[j]
            state["point"], state["n_idle"], state["best_gap"], state["cg_work"] = point + 1, 0, np.inf, 0.0
            slack_before = 0.0
            continue

        n_iter[point] += 1
        state["work"] += _combine(X, changed[:n_changed], change, move) + pass_cost
        slope = -_dot(residual, move)
        if not task.is_ball:
            slope += strength * (_penalty(task, P, target) - _penalty(task, P, coef))
        if slope > -1e-13 * scale:
            state["n_idle"] = 0 if first_gap < 0.9 * state["best_gap"] else state["n_idle"] + 1
        state["best_gap"] = min(state["best_gap"], first_gap)
        reach = 0.0
        for i in range(n):
            reach = max(reach, abs(move[i]))
        length = 1.0
        for _ in range(60):
            for i in range(n):
                trial_eta[i] = eta[i] + length * move[i]
            loss = _derivatives(task, trial_eta, trial_residual, curvature)
            rise = 0.0
            for i in range(n):
                rise += (residual[i] - trial_residual[i]) * move[i]
            is_short = task.family == GAUSSIAN or length * reach <= 1
            if rise <= -slope * (1.5 if is_short else 1.0) + 1e-13 * scale:
                break
            length *= min(max(-slope / rise, 0.2), 0.9)
        for i in range(n):
            eta[i], residual[i] = trial_eta[i], trial_residual[i]
        for j in range(w):
            coef[j] = target[j] if length == 1 else coef[j] + length * change[j]
        state["on_pattern"] = length == 1
        if length < 0.7:
            state["has_hessian"] = False
        if length < 1:
            slack_before = 0.0
        _correlate(X, everything, residual, pull)


@_kernel
def _penalty(task: Task, P: Pattern, coef: np.ndarray) -> float:
    keys, unused = np.empty(coef.size), np.empty(coef.size, np.uint64)
    total, count = 0.0, 0
    for p in range(task.n_free, P.n_single):
        total += task.cost[p] * abs(coef[p])
    for p in range(P.n_single, coef.size):
        if coef[P.order[p]]:
            keys[count] = abs(coef[P.order[p]])
            count += 1
    _sort_falling(keys, unused, np.int64(0), count)
    for k in range(count):
        total += task.cost[P.n_single + k] * (keys[k] - (keys[k + 1] if k + 1 < count else 0.0))
    return total
