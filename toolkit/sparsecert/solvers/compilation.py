"""Telling the user why the very first fit is slow."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event


class _Announcer(event.Listener):
    def __init__(self, kernel: Any) -> None:
        self.kernel = kernel

    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"] is self.kernel:
            print("sparsecert: compiling a solver for this machine. This happens once.", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        pass


@contextmanager
def announce_compilation(kernel: Any) -> Iterator[None]:
    """Print one line if calling ``kernel`` inside this block compiles it, and none if the cache has it."""
    if kernel.overloads:
        yield
    else:
        with event.install_listener("numba:compile", _Announcer(kernel)):
            yield
