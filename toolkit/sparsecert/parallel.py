"""Long work: running tasks through joblib, and showing progress."""

import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cache
from typing import Any

from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController

_thread_pools = cache(ThreadpoolController)  # Finding the pools takes milliseconds.


def run_tasks(
    function: Callable, tasks: Sequence[tuple], n_jobs: int | None, description: str, prefer: str = "threads"
) -> list:
    """``function(*task)`` for each task, in order. ``joblib.parallel_config`` can choose another backend."""
    # BLAS threads on top of parallel tasks only fight over the cores.
    is_parallel = effective_n_jobs(n_jobs) > 1
    with (
        _thread_pools().limit(limits=1, user_api="blas") if is_parallel else nullcontext(),
        progress_bar(description, len(tasks)) as bar,
    ):
        results = []
        for result in Parallel(n_jobs, prefer=prefer, return_as="generator")(
            delayed(function)(*t) for t in tasks
        ):
            results.append(result)
            bar.update()
        return results


def progress_bar(description: str, total: int, show: bool | None = None) -> Any:
    """A tqdm bar. If ``show`` is None, it appears after a second, and only on a terminal or in a notebook."""
    from tqdm import tqdm

    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    is_shown = is_watched if show is None else show
    hidden = {} if is_shown else {"disable": True}  # Left unset, TQDM_DISABLE can still hide it.
    return tqdm(desc=description, total=total, delay=0 if show else 1, leave=bool(show), **hidden)
