"""Reading a user's table with pandas, and refusing what pandas would silently misread."""

import csv
import re
import warnings
from argparse import Namespace
from io import StringIO
from typing import NamedTuple
from zipfile import BadZipFile

import pandas as pd

from sparsecert.model import checks
from sparsecert.tables.preparation import UnreadableNumberError, fold, tidy

LAYOUT_HINT = "If a title stands above the header, give --skip-rows; for another separator, give --sep."


class Table(NamedTuple):
    """Tidied features and target. The index counts the file's non-empty data rows from 1."""

    X: pd.DataFrame
    y: pd.Series


def read_table(options: Namespace) -> Table:
    """Read ``options.file``, and split off the target."""
    table = _read(options).rename(columns=lambda name: str(name).strip())
    target = _find_column(table, options.target, "--target")
    if f"{target}.1" in table.columns:  # What pandas calls a repeated name.
        raise ValueError(f"Two columns are named {target!r}. Rename one.")
    dropped = {_find_column(table, name, "--drop") for name in options.drop} - {target}
    try:
        table = tidy(table.drop(columns=list(dropped)), options.decimal).dropna(how="all")
    except UnreadableNumberError as error:
        other = "," if options.decimal == "." else "."
        if re.fullmatch(rf"[-+]?\d*{re.escape(other)}\d+([eE][-+]?\d+)?", error.value):
            raise ValueError(
                f"{error} If {other!r} is the decimal mark, give --decimal '{other}'; "
                "if it separates thousands, save the numbers without it."
            ) from error
        raise ValueError(f"{error} Correct it, or leave the column out with --drop.") from error
    table = table.loc[:, ~(table.columns.str.startswith("Unnamed: ") & table.isna().all())]
    if not table[target].count():
        raise ValueError(f"{options.file} has no rows with a value in {target!r}.")
    table.index = pd.RangeIndex(1, len(table) + 1, name="row")
    return Table(table.drop(columns=target), table[target])


def _read(options: Namespace) -> pd.DataFrame:
    file, suffix = options.file, options.file.suffix.lower()
    checks.count(options.skip_rows, "--skip-rows")
    sep = "\t" if options.sep in ("tab", r"\t") else options.sep
    if sep is not None and len(sep.encode()) != 1:
        raise ValueError(f"--sep must be one ASCII character or 'tab', not {options.sep!r}.")
    if not file.is_file():
        raise ValueError(f"{file} is not a file.")
    # Missing values and decimal commas are left to tidy(), which neither takes the label "None" for a gap
    # nor lets a point through where the mark is a comma.
    cells = {"keep_default_na": False, "na_values": [""], "dtype": None if options.decimal == "." else object}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", pd.errors.ParserWarning)
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            if suffix in (".parquet", ".pq"):
                return pd.read_parquet(file)
            if suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
                return pd.read_excel(file, skiprows=options.skip_rows, **cells)
            text = file.read_text(options.encoding).split("\n", options.skip_rows)[-1]
            text = re.sub(r"\A([,;\t ]*(\n|\Z))+", "", text)  # A row of blank cells is no header.
            sep = sep or _separator(text)
            return pd.read_csv(StringIO(text), sep=sep, index_col=False, skipinitialspace=True, **cells)
    except UnicodeError as error:
        raise ValueError(
            f"{file} is not {options.encoding} text. Give --encoding, such as cp1252 or utf-16."
        ) from error
    except LookupError as error:
        raise ValueError(f"{file} could not be read: {error}") from error
    except pd.errors.EmptyDataError as error:
        raise ValueError(f"{file} is empty.") from error
    except (pd.errors.ParserError, pd.errors.ParserWarning, csv.Error) as error:
        raise ValueError(
            f"The rows of {file} do not match its header ({str(error).strip().rstrip('.')}). {LAYOUT_HINT} "
            "Decimal commas need another separator, and --decimal ','."
        ) from error
    except (BadZipFile, ValueError) as error:
        raise ValueError(f"{file} could not be read as a {suffix or 'text'} file: {error}") from error


def _separator(text: str) -> str:
    # pandas makes this very call for sep=None, but then reads with its Python engine, several times slower.
    return csv.Sniffer().sniff(text.partition("\n")[0] or ",", ",;\t|").delimiter


def _find_column(table: pd.DataFrame, name: str, option: str) -> str:
    """The column of that name or, failing that, the only one that differs from it in case or spacing alone."""
    if name.strip() in table.columns:
        return name.strip()
    similar = [column for column in table.columns if fold(column) == fold(name)]
    if len(similar) == 1:
        return similar[0]
    header = ", ".join(repr(column[:40]) for column in table.columns[:8]) + ", ..." * (table.shape[1] > 8)
    hint = f" {LAYOUT_HINT}" * (option == "--target")
    raise ValueError(f"{option} names {name!r}, but the header was read as {header}.{hint}")
