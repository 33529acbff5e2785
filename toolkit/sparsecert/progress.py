"""Progress bars for long work."""

import sys
from typing import Any


def progress_bar(description: str, total: int, show: bool | None = None) -> Any:
    """A tqdm bar. If ``show`` is None, it appears after a second, and only on a terminal or in a notebook."""
    from tqdm import tqdm

    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    is_shown = is_watched if show is None else show
    return tqdm(desc=description, total=total, disable=not is_shown, delay=0 if show else 1, leave=bool(show))
