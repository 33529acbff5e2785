"""The cost model: every estimate of work by which the kernels choose a method or return to Python.

Work is counted and never timed, so that results repeat. The estimates steer; no answer's proof rests on them.
The Newton solver's unit is one multiply-add in a product of a dense matrix with a vector.
"""

from sparsecert.solvers.kernels.compilation import inlined

# Products with columns.
SPARSE_ENTRY = 6  # A stored entry is reached through its row's index, which does not vectorize.
BLOCKED_SPEEDUP = 4.0  # Of cross products that stay in cache, over products with one vector.

# A Newton step, apart from its products.
STEP_PER_ROW = 30  # The loss's derivatives and the line search.
STEP_PER_COLUMN = 100  # Sorting the pulls and going through the pattern.
STEP_OVERHEAD = 5000  # Calls and short loops, which are all there is to a tiny problem.
PROX_PER_MEMBER = 200  # A proximal step sorts and pools its columns.
CACHED_ATOMS = 300  # Each time a factor grows by this many atoms, cache misses cost one more pass over it.

# Python answers Ctrl-C only between calls.
WORK_PER_CALL = 1e9  # After this much, a call starts no further Newton step.
MAX_MODEL_WORK = 3 * WORK_PER_CALL  # After this much, a step makes do with the model's solution so far.
MAX_GRAM_WORK = 2e11  # A Gram matrix cannot be interrupted, so this keeps it to a few seconds.


@inlined
def cholesky_work(first: int, m: int) -> float:
    """Extending a factor from ``first`` to m rows, given their entries."""
    return (m * m * m - first * first * first) / 6


@inlined
def cross_products_work(n: int, m: int) -> float:
    """One triangle of the products between m dense columns of n rows."""
    return n * m * m / (2 * BLOCKED_SPEEDUP)


@inlined
def sparse_cross_products_work(n: int, m: int, n_entries: int, n_columns: int) -> float:
    """The same for m of ``n_columns`` sparse columns: each meets half of them, after two passes over n rows."""
    return m * (SPARSE_ENTRY / 2 * n_entries * m / n_columns + 2 * n)


@inlined
def exact_step_work(m: int, n_dropped: int) -> float:
    """Two passes over a factor of m atoms, and two more for each atom that leaves."""
    return (1 + n_dropped) * m * m * (2 + m / CACHED_ATOMS)


@inlined
def newton_step_work(n: int, n_columns: int, dense_entries: int, sparse_entries: int) -> float:
    """One more Newton step, which is what a stale Hessian costs."""
    return dense_entries + SPARSE_ENTRY * sparse_entries + STEP_PER_ROW * n + STEP_PER_COLUMN * n_columns


# The subset search counts in about nanoseconds.
NS_PER_PRODUCT = 0.1  # One of the multiply-adds above.
NS_LOSS_PER_ROW = 3
NS_DUAL_PER_ROW = 2
NS_SIZE_NODE = 50  # The size tree's own bookkeeping.
NS_RANKING_PER_COLUMN = 8  # Finding the strongest pulls.
NS_COORDINATE_VISIT, NS_COORDINATE_MOVE = 6, 12
NS_CALL = 5e4  # From Python into a kernel and back.
NS_BRANCH = 3e6  # Setting up a search in Python.


@inlined
def ns_hessian(n: int, m: int) -> float:
    """Cross products of m dense columns."""
    return (0.018 * n + 2) * (m + 4) ** 2 + 0.3 * n * m


@inlined
def ns_sweep(m: int) -> float:
    """Sweeping one column of a tableau."""
    return m * (0.1 * m + 6)


@inlined
def ns_drop(m: int) -> float:
    """Copying a tableau without one of its columns."""
    return m * (0.2 * m + 20)


@inlined
def ns_newton_step(product_work: float, m: int) -> float:
    """Two products with m columns, and one with their tableau."""
    return NS_PER_PRODUCT * (2 * product_work + m * m) + 20 * m + 200


@inlined
def ns_leaf(n: int, m: int) -> float:
    """Fitting one model of about m columns from a warm start."""
    return 1500 + n * (25 + 3 * m)


def ns_screening(entries: int, is_sparse: bool, m: int) -> float:
    """Score tests of every column against a model of m, in NumPy."""
    return entries * (SPARSE_ENTRY if is_sparse else 1) * (1.2 + 0.05 * m) + 1e5
