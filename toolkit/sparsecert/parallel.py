"""Long work: running tasks through joblib, and showing progress."""

import os
import platform
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn import config_context, get_config
from threadpoolctl import ThreadpoolController

_thread_pools = cache(ThreadpoolController)  # Finding the pools takes milliseconds.


class _Shared:
    """A setting of the whole process, which the first thread to need it makes and the last one undoes.

    If each saved and restored it, one that overlapped another would restore the other's change for good.
    """

    def __init__(self, setting: Callable[[], AbstractContextManager]) -> None:
        self._setting, self._lock, self._undo, self._n_users = setting, threading.Lock(), ExitStack(), 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._n_users:
                self._undo.enter_context(self._setting())
            self._n_users += 1
        try:
            yield
        finally:
            with self._lock:
                self._n_users -= 1
                if not self._n_users:
                    self._undo.close()


# scikit-learn's checks change the filters for a moment, which is unsafe under threads.
shared_warning_filters = _Shared(warnings.catch_warnings)
# BLAS threads on top of parallel tasks only fight over the cores.
_one_blas_thread = _Shared(lambda: _thread_pools().limit(limits=1, user_api="blas"))


def run_tasks(
    function: Callable, tasks: Sequence[tuple], n_jobs: int | None, description: str, prefer: str = "threads"
) -> list:
    """``function(*task)`` for each task, in order. ``joblib.parallel_config`` can choose another backend."""
    can_stream = get_active_backend(prefer)[0].supports_return_generator
    parallel = Parallel(n_jobs, prefer=prefer, return_as="generator" if can_stream else "list")
    caller, config, results = _process(), get_config(), []
    with (
        shared_warning_filters(),
        _one_blas_thread() if effective_n_jobs(n_jobs) > 1 else nullcontext(),
        progress_bar(description, len(tasks)) as bar,
    ):
        for result, caught in parallel(delayed(_run)(function, task, caller, config) for task in tasks):
            for warning in caught:
                warnings.warn(warning, stacklevel=2)
            results.append(result)
            bar.update()
    return results


def _run(function: Callable, task: tuple, caller: tuple, config: dict) -> tuple[Any, list]:
    """The result and, from another process, the warnings that the caller would not see."""
    with config_context(**config):
        if _process() == caller:
            return function(*task), []
        with warnings.catch_warnings(record=True, action="always") as caught:
            return function(*task), [record.message for record in caught]


def _process() -> tuple[str, int]:
    return platform.node(), os.getpid()


def progress_bar(description: str, total: int, show: bool | None = None) -> Any:
    """A tqdm bar. If ``show`` is None, it appears after a second, and only on a terminal or in a notebook."""
    from tqdm import tqdm

    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    is_shown = is_watched if show is None else show
    hidden = {} if is_shown else {"disable": True}  # Left unset, TQDM_DISABLE can still hide it.
    return tqdm(desc=description, total=total, delay=0 if show else 1, leave=bool(show), **hidden)
