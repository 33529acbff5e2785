"""Argument parsing, and turning every failure into one line."""

import argparse
import io
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from sparsecert.cli.demo import demo
from sparsecert.cli.study import study_command
from sparsecert.cli.tables import compare_command, fit_command
from sparsecert.model.families import FAMILIES
from sparsecert.studies import STUDIES
from sparsecert.tables.comparison import METHODS


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"sparsecert: error: {message} (see {self.prog} --help)\n")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name that the terminal cannot show must not stop a run.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _report("warning", message)
            options.run(options)
    except KeyboardInterrupt:
        _report("error", "interrupted")
        return 130
    except ImportError as error:
        _report("error", f"{error} Excel and Parquet files need sparsecert's 'tables' extra.")
        return 1
    except (ValueError, OSError, RuntimeError, MemoryError) as error:
        _report("error", str(error) or type(error).__name__)
        return 1
    return 0


def _report(kind: str, message: Any) -> None:
    print(f"sparsecert: {kind}: {' '.join(str(message).split())}", file=sys.stderr)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="sparsecert", description="Sparse classification with a certificate on every answer.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    commands.add_parser("demo", help="fit and certify real data").set_defaults(run=lambda _: demo())

    table = _Parser(add_help=False)
    table.add_argument("file", type=Path, help="a CSV, TSV, Excel or Parquet file with a header")
    table.add_argument("--target", required=True, metavar="COLUMN", help="the column to predict")
    table.add_argument("--family", choices=FAMILIES, help="default: binomial for two values, else gaussian")
    table.add_argument(
        "--drop", nargs="+", action="extend", default=[], metavar="COLUMN", help="columns to leave out"
    )
    table.add_argument("--cv", type=int, default=5, metavar="N", help="the number of folds (default: 5)")
    table.add_argument("--plot", type=Path, metavar="FILE", help="write a picture (.png, .pdf or .svg)")
    table.add_argument("--sep", help="one character, or 'tab' (default: the header's , ; | or tab)")
    table.add_argument("--decimal", default=".", choices=".,", help="the decimal mark (default: .)")
    table.add_argument("--skip-rows", type=int, default=0, metavar="N", help="lines above the header")
    table.add_argument("--encoding", default="utf-8-sig", help="such as cp1252 or utf-16 (default: UTF-8)")

    fit = commands.add_parser("fit", parents=[table], help="fit one method to a table")
    fit.add_argument("--method", choices=METHODS, default="slope", help="default: slope")
    fit.add_argument("--tune", action="store_true", help="choose the penalty by cross-validation")
    fit.add_argument("--time-limit", type=float, metavar="SECONDS", help="for each exact search")
    fit.add_argument("--coefficients", type=Path, metavar="FILE", help="write them (.csv or .tsv)")
    fit.add_argument("--predictions", type=Path, metavar="FILE", help="write one for each row (.csv or .tsv)")
    fit.set_defaults(run=fit_command)

    compare = commands.add_parser("compare", parents=[table], help="cross-validate all the methods on a table")
    compare.add_argument("--output", type=Path, metavar="FILE", help="write the comparison (.csv or .tsv)")
    compare.set_defaults(run=compare_command)

    study = commands.add_parser("study", help="run one of the papers' experiments")
    study.add_argument("name", choices=STUDIES, metavar="NAME", help=", ".join(STUDIES))
    study.add_argument(
        "--output", type=Path, default=Path(), metavar="FOLDER", help="for NAME.csv and NAME.png"
    )
    study.add_argument("--repeats", type=int, metavar="N", help="samples at each setting")
    study.add_argument("--seed", type=int, default=0)
    study.set_defaults(run=study_command)
    for command in compare, study:
        command.add_argument("--jobs", type=int, default=-1, metavar="N", help="threads (default: all cores)")
    return parser
