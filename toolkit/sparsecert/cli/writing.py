"""Printing tables, and writing output files: all of them whole, or none."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

TABLE_SUFFIXES = (".csv", ".tsv")
PICTURE_SUFFIXES = (".png", ".pdf", ".svg")
Writer = Callable[[Path], Any]


def print_table(table: pd.DataFrame) -> None:
    """Print a whole table, to four digits."""
    print(table.to_string(index=False, float_format="{:.4g}".format, na_rep="-"))


def check_outputs(source: Path, tables: Iterable[Path | None], picture: Path | None) -> None:
    """Refuse, before any work, outputs that could not be written or that would overwrite the input."""
    seen: set[Path] = set()
    for file, suffixes in [*((table, TABLE_SUFFIXES) for table in tables), (picture, PICTURE_SUFFIXES)]:
        if file is None:
            continue
        if file.exists() and source.exists() and file.samefile(source):
            raise ValueError(f"The output {file} is the input file. Choose another name.")
        if file.resolve() in seen:
            raise ValueError(f"Two outputs are both {file}. Choose another name for one.")
        if file.suffix.lower() not in suffixes:
            raise ValueError(f"The output {file} must end in {' or '.join(suffixes)}.")
        if file.is_dir() or not file.parent.is_dir():
            raise ValueError(
                f"The output {file} {'is a folder' if file.is_dir() else 'is in no existing folder'}."
            )
        seen.add(file.resolve())


def write_all(writers: Mapping[Path | None, Writer]) -> None:
    """Write each file that was asked for beside its place, and move them in only when all are complete."""
    with ExitStack() as stack:
        drafts = {}
        for file, write in writers.items():
            if file is not None:
                drafts[file] = Path(stack.enter_context(TemporaryDirectory(dir=file.parent))) / file.name
                write(drafts[file])
        for file, draft in drafts.items():
            os.replace(draft, file)


def table_writer(table: pd.DataFrame) -> Writer:
    """Writes a table in which no text can be taken for a formula by a spreadsheet."""

    def write(file: Path) -> None:
        text = table.select_dtypes(exclude="number").map(_as_text)
        safe = table.assign(**{str(name): column for name, column in text.items()}).rename(columns=_as_text)
        safe.to_csv(file, sep="\t" if file.suffix.lower() == ".tsv" else ",", index=False)

    return write


def picture_writer(draw: Callable[[Any], Any]) -> Writer:
    """Writes what ``draw`` puts on an axes."""

    def write(file: Path) -> None:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(8, 5), layout="constrained")
        draw(figure.subplots())
        figure.savefig(file, dpi=150)

    return write


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
