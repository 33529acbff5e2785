"""How kernels are compiled and cached, and telling the user why the very first fit is slow."""

import gc
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numba import config, njit
from numba.core import caching, compiler, event

# Without numba's runtime nothing counts references, which took a third of the time. The price is that
# kernels cannot allocate: their callers lend them working memory.
_OPTIONS = {
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
}
_NEVER = 2**31 - 1  # The largest threshold that the garbage collector takes.


def kernel(function: Callable) -> Any:
    """Compile a function that only other kernels call.

    An argument that starts as a literal would compile it once more, so callers wrap those in ``np.int64``.
    """
    return njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inlined(function: Callable) -> Any:
    """Compile a kernel as part of its one caller. numba optimizes its callees anew at each level of calls."""
    return njit(inline="always", **_OPTIONS)(function)


def entry(function: Callable) -> Any:
    """Compile a function that Python calls, and cache it on disk with all that it calls."""
    if config.DISABLE_JIT:  # Compiled code overflows and divides by zero without a warning.
        return np.errstate(all="ignore")(function)
    # numba watches only the function's own file. With the digest in its name, any edit to a callee renews it.
    function.__qualname__ += f"_{_source_digest(function):08x}"
    dispatcher = njit(pipeline_class=_Compiler, **_OPTIONS)(function)
    with suppress(RuntimeError):  # No folder is writable, so each process compiles for itself.
        dispatcher._cache = _ForgivingCache(function)
    return dispatcher


def _source_digest(function: Callable) -> int:
    """A checksum of the shared kernels, and of those in the function's own folder."""
    folders = Path(__file__).parent, Path(function.__code__.co_filename).parent
    files = [file for folder in folders for file in sorted(folder.glob("*.py"))]
    return zlib.crc32(b"".join(file.read_bytes() for file in files))


class _Compiler(compiler.Compiler):
    """numba's compiler, with full garbage collections put off until it is done.

    Each walks every imported library, and together they took a tenth of the time. numba compiles under a
    lock, so no two threads change the thresholds at once.
    """

    def compile_extra(self, function: Callable) -> Any:
        young, middle, full = gc.get_threshold()
        gc.set_threshold(young, middle, _NEVER)
        try:
            return super().compile_extra(function)
        finally:
            gc.set_threshold(young, middle, full)


class _ForgivingCache(caching.FunctionCache):
    """numba's disk cache, except that a damaged file or a full disk costs a compilation and not the fit."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # Unpickling a damaged file can raise anything.
            with suppress(OSError):
                self.flush()  # Saving reads the index first, so it needs a sound one.
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except Exception as error:  # Not only OSError: a damaged index may have resisted the flush.
            print(
                f"sparsecert: could not save the solver ({error}), so the next run compiles it again. "
                f"Make room, delete {self.cache_path}, or set NUMBA_CACHE_DIR to another folder.",
                file=sys.stderr,
            )


class _Announcer(event.Listener):
    def __init__(self, dispatcher: Any) -> None:
        self.dispatcher = dispatcher

    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"] is self.dispatcher:
            print("sparsecert: compiling a solver for this machine. This happens once.", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        pass


@contextmanager
def announce_compilation(dispatcher: Any) -> Iterator[None]:
    """Print one line if calling an entry inside this block compiles it, and none if the cache has it."""
    if config.DISABLE_JIT or dispatcher.overloads:
        yield
    else:
        with event.install_listener("numba:compile", _Announcer(dispatcher)):
            yield
