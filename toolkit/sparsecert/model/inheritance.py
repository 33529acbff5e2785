"""What a user's subclass of a built-in penalty or family may keep from it."""

from collections.abc import Iterable
from inspect import getattr_static


def disinherit(
    cls: type, base: type, definition: str, consequences: Iterable[str], shortcuts: Iterable[str]
) -> None:
    """Give a user's class ``base``'s own attributes where a built-in parent's could be false of it.

    The ``shortcuts`` bypass the class's methods, so it always loses them. It loses the ``consequences`` if it
    has its own ``definition``.
    """
    if _is_ours(cls):
        return
    is_redefined = not _is_ours(_owner(cls, definition))
    for name in [*shortcuts, *(consequences if is_redefined else ())]:
        owner = _owner(cls, name)
        if _is_ours(owner) and owner not in base.__mro__:
            setattr(cls, name, getattr_static(base, name))


def _owner(cls: type, name: str) -> type:
    return next(parent for parent in cls.__mro__ if name in vars(parent))


def _is_ours(cls: type) -> bool:
    return cls.__module__.startswith("sparsecert.model.")
