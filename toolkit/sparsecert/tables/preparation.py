"""Turning a table with text columns and missing values into numbers."""

import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from sparsecert.model.columns import as_pandas

MAX_LEVELS = 100  # Of one text column. Its rarer values share one indicator.
MAX_INDICATORS = 50_000
MISSING_LEVEL = "(missing)"
_MISSING = {"", "na", "n/a", "nan", "null", "#n/a", "?"}
_MISSING_NUMBER = {"none", "-", "."}
_NUMBER_LIKE = r"[-+−($€£\s]*\d[\d\s'’]*(?:[.,]\d{3})*(?:[.,]\d+)?(?:e[-+]?\d+)?[-%)$€£\s]*"
_IDENTIFIER_NAME = re.compile(r"(?:^|[\W_])(?i:id|index|row)$|[a-z](?:Id|ID)$|^Unnamed: 0$")


class UnreadableNumberError(ValueError):
    """A column of numbers holds a ``value`` that is not one."""

    def __init__(self, message: str, value: str = "") -> None:
        super().__init__(message)
        self.value = value


def fold(text: str) -> str:
    """One spelling for texts that differ only in letter case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def tidy(table: pd.DataFrame, decimal: str = ".") -> pd.DataFrame:
    """Make each column float or text, with NaN where it is missing. This learns nothing from the rows.

    Spaces around cells go. Texts that ``fold`` makes equal take their commonest spelling.
    """
    # scikit-learn walks the names many times, which is slow in pandas' own string type.
    names = pd.Index(table.columns.map(str), dtype=object)
    table = table.copy().set_axis(names, axis=1)
    if table.columns.has_duplicates:
        raise ValueError(f"Two columns are named {table.columns[table.columns.duplicated()][0]!r}.")
    is_number = np.array([is_numeric_dtype(dtype) and not is_bool_dtype(dtype) for dtype in table.dtypes], bool)
    numbers = table.loc[:, is_number]
    parts = [pd.DataFrame(numbers.to_numpy(float, na_value=np.nan), table.index, numbers.columns)]
    parts += [_tidy_column(table[name], decimal) for name in table.columns[~is_number]]
    return pd.concat(parts, axis=1)[names].set_axis(names, axis=1)


def _tidy_column(column: pd.Series, decimal: str) -> pd.Series:
    codes, values = pd.factorize(column)  # Each distinct value is looked at once.
    counts = np.bincount(codes[codes >= 0], minlength=len(values))
    text = pd.Series([str(value).strip() for value in values], dtype=object)
    folded = text.map(fold).astype(object)
    is_given = ~folded.isin(_MISSING)
    is_candidate = is_given & ~folded.isin(_MISSING_NUMBER)
    # Swapping the marks makes a point unreadable where the decimal mark is a comma.
    swapped = folded.str.translate({ord(decimal): ".", ord("."): decimal})
    cleaned = pd.to_numeric(swapped.where([isinstance(value, str) for value in values], text), errors="coerce")
    is_unread = is_candidate & cleaned.isna()
    is_labels = isinstance(column.dtype, pd.CategoricalDtype)
    if is_unread.any() or is_labels:
        is_number_like = is_candidate & (cleaned.notna() | folded.str.fullmatch(_NUMBER_LIKE))
        is_measured = is_number_like.sum() > 10 or not (is_unread & ~is_number_like).any()
        if not is_labels and is_measured and counts[is_number_like].sum() >= 0.8 * counts[is_candidate].sum():
            value = text[is_unread].iloc[0]
            raise UnreadableNumberError(
                f"The column {column.name!r} holds numbers, but {value!r} is not one.", value
            )
        spellings = pd.Series(counts).groupby([folded, text]).sum().sort_values(ascending=False, kind="stable")
        commonest = dict(reversed(spellings.index.tolist()))
        cleaned = folded.map(commonest).astype(object).where(is_given)
    return pd.Series(np.append(cleaned.to_numpy(), np.nan)[codes], column.index, name=column.name)


class Preparation:
    """What to do with each column of ``X``. ``transformer()`` does it, and is fitted inside each fold.

    Attributes
    ----------
    X : the tidied data, without the columns that are left out.
    notes : for each column of a table, by name, what is done to it.
    """

    def __init__(self, X: Any) -> None:
        self.notes: dict[str, str] = {}
        self._text: list[str] = []
        if sparse.issparse(X):
            self.X = sparse.csr_array(X)
            return
        table = tidy(as_pandas(X))
        is_text = (table.dtypes != np.float64).to_numpy()
        self.notes = dict.fromkeys(table.columns, "") | _describe_numbers(table.loc[:, ~is_text])
        self.notes |= {name: _describe_text(table[name]) for name in table.columns[is_text]}
        is_kept = np.array([not note.startswith("left out") for note in self.notes.values()], bool)
        if not is_kept.any():
            raise ValueError("No column is left to predict from: all are empty, constant or identifiers.")
        self._text = table.columns[is_text & is_kept].tolist()
        self.X = table.loc[:, is_kept].fillna(dict.fromkeys(self._text, MISSING_LEVEL))
        n_indicators = sum(min(self.X[name].nunique(), MAX_LEVELS) for name in self._text)
        if n_indicators > MAX_INDICATORS:
            raise ValueError(
                f"The text columns need {n_indicators:,} indicators, past the limit of {MAX_INDICATORS:,}. "
                "Drop some, or encode them yourself as a sparse matrix."
            )

    def transformer(self) -> Any:
        """Medians for missing numbers, and an indicator for each value of a text column."""
        # scikit-learn's pandas output, which a user may have switched on, cannot hold sparse indicators.
        return self._transformer().set_output(transform="default")

    def _transformer(self) -> Any:
        if sparse.issparse(self.X):
            if np.isnan(self.X.data).any():
                return SimpleImputer(strategy="median")
            return FunctionTransformer(feature_names_out="one-to-one")
        is_text, has_gaps = self.X.columns.isin(self._text), self.X.isna().any().to_numpy()
        indicators = OneHotEncoder(
            drop="if_binary", handle_unknown="infrequent_if_exist", max_categories=MAX_LEVELS,
            feature_name_combiner=_indicator_name,
        )  # fmt: skip
        steps = [
            ("complete", "passthrough", ~is_text & ~has_gaps),
            ("incomplete", SimpleImputer(strategy="median", keep_empty_features=True), has_gaps),
            ("text", indicators, is_text),
        ]
        return ColumnTransformer(steps, sparse_threshold=0.15, verbose_feature_names_out=False)


def _indicator_name(column: str, value: Any) -> str:
    return f"{column}={'(other)' if value == 'infrequent_sklearn' else value}"


def _describe_numbers(numbers: pd.DataFrame) -> dict[str, str]:
    values, notes = numbers.to_numpy(), {}
    if np.isinf(values).any():
        raise ValueError(f"The column {numbers.columns[np.isinf(values).any(axis=0)][0]!r} holds infinity.")
    n, missing = len(values), np.isnan(values).sum(axis=0)
    is_whole = (values == np.round(values)).all(axis=0)
    for j, name in enumerate(numbers.columns):
        notes[name] = f"numeric; {missing[j]:,} missing, filled with the median" if missing[j] else "numeric"
        if missing[j] == n:
            notes[name] = "left out: it is empty"
        elif is_whole[j] and n >= 10:
            counts_rows = values[0, j] in (0, 1) and np.all(np.diff(values[:, j]) == 1)
            if counts_rows or (_IDENTIFIER_NAME.search(name) and np.unique(values[:, j]).size > 0.9 * n):
                notes[name] = "left out: it identifies rows"
    return notes


def _describe_text(column: pd.Series) -> str:
    levels, given = column.nunique(), column.count()
    if levels >= 10 and levels > (0.5 if levels > MAX_LEVELS else 0.9) * given:
        return f"left out: it identifies rows ({levels:,} distinct values)"
    if levels == 1 and given == column.size:
        return "left out: it has a single value"
    note = f"text; indicators for {levels:,} values"
    note += f", of which the rarest {levels - MAX_LEVELS + 1:,} share one" * (levels > MAX_LEVELS)
    return note + f"; {column.size - given:,} missing, as a value of their own" * int(given < column.size)
