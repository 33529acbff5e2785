"""``sparsecert fit`` and ``sparsecert compare``."""

from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

from sparsecert.cli.reading import Table, read_table
from sparsecert.cli.writing import check_outputs, picture_writer, print_table, table_writer, write_all
from sparsecert.estimators.path_cv import PathCV
from sparsecert.model.families import FAMILIES, Family
from sparsecert.tables.comparison import compare, make_estimator
from sparsecert.tables.preparation import Preparation

SHOWN_COLUMNS, SHOWN_FEATURES = 60, 60


def fit_command(options: Namespace) -> None:
    """Fit one method, and print its features, its cross-validated score and its certificate."""
    check_outputs(options.file, [options.coefficients, options.predictions], options.plot)
    table = read_table(options)
    family, y = _response(table, options.family)
    preparation, is_known = Preparation(table.X), table.y.notna().to_numpy()
    _print_columns(preparation.notes)
    estimator = make_estimator(options.method, family)
    if options.time_limit is not None:
        if options.method != "exact":
            raise ValueError("--time-limit is for --method exact.")
        estimator.set_params(time_limit=options.time_limit)
    parameter = estimator.path_parameter
    estimator = PathCV(estimator) if options.tune else estimator
    scores = compare(
        preparation.X[is_known], y, family=family, estimators={options.method: estimator}, cv=options.cv
    )

    transformer = preparation.transformer().fit(preparation.X[is_known])
    X, names = transformer.transform(preparation.X), transformer.get_feature_names_out()
    model = estimator.fit(X[is_known], y)
    summary = model.summary()
    summary["feature"] = names[summary.index]
    value = getattr(model, f"{parameter}_")
    print(f"\n{options.method}, {parameter} = {value:.4g}: {len(summary)} of {names.size} features")
    intercept = pd.DataFrame(
        {"feature": "(intercept)", "coefficient": np.ravel(model.intercept_), "cluster": 0}
    )
    coefficients = pd.concat([intercept, summary])
    print_table(coefficients.head(SHOWN_FEATURES + 1))
    if len(summary) > SHOWN_FEATURES:
        print(f"and {len(summary) - SHOWN_FEATURES} more; --coefficients writes them all")
    print("\nCross-validated:")
    print_table(scores.drop(columns="seconds").reset_index())
    print(f"\nStatus: {model.status_}, proved gap {model.gap_:.1e}")

    predictions = pd.DataFrame({"row": table.X.index, "prediction": model.predict(X)})
    if hasattr(model, "predict_proba"):
        predictions[f"probability of {model.classes_[1]}"] = model.predict_proba(X)[:, 1]
    write_all(
        {
            options.coefficients: table_writer(coefficients),
            options.predictions: table_writer(predictions),
            options.plot: picture_writer(lambda ax: _plots().clusters(model, ax, names=names)),
        }
    )


def compare_command(options: Namespace) -> None:
    """Print the methods side by side."""
    check_outputs(options.file, [options.output], options.plot)
    table = read_table(options)
    family, y = _response(table, options.family)
    scores = compare(table.X[table.y.notna()], y, family=family, cv=options.cv, n_jobs=options.jobs)
    _print_columns(scores.attrs["columns"])
    print()
    print_table(scores.reset_index())
    print(*scores.attrs["notes"], sep="\n")
    picture = picture_writer(lambda ax: _plots().comparison(scores, ax))
    write_all({options.output: table_writer(scores.reset_index()), options.plot: picture})


def _response(table: Table, name: str | None) -> tuple[Family, np.ndarray]:
    """The family and the known values of the target, which are described on the way."""
    y = table.y.dropna()
    is_text, levels = y.dtype != np.float64, sorted(y.unique(), key=lambda label: str(label).casefold())
    family = FAMILIES[name or ("binomial" if is_text or len(levels) <= 2 else "gaussian")]
    if is_text and not family.is_for_labels:
        raise ValueError(f"The {name} family needs numbers, but {y.name!r} holds text such as {levels[0]!r}.")
    if family.is_for_labels and len(levels) != 2:
        examples = ", ".join(map(repr, y.value_counts().index[:5].tolist()))
        raise ValueError(f"Classification needs two classes, but {y.name!r} has {len(levels)}: {examples}.")
    values = y.to_numpy()
    if family.is_for_labels and not is_text and np.all(values == np.round(values)):
        values = values.astype(int)
    meaning = f"; coefficients favour {max(values.tolist())!r}" if family.is_for_labels else ""
    unknown = f" ({table.y.size - y.size:,} more have no target, and are not fitted)" * (table.y.size > y.size)
    print(f"Target {y.name!r}: {family.name}, {y.size:,} rows{unknown}{meaning}")
    return family, values


def _print_columns(notes: dict[str, str]) -> None:
    shown = {name: note for name, note in notes.items() if note != "numeric" or len(notes) <= SHOWN_COLUMNS}
    print("\nColumns:")
    for name, note in shown.items():
        print(f"  {name}: {note}")
    if len(shown) < len(notes):
        print(f"  {len(notes) - len(shown):,} {'other ' * bool(shown)}columns: numeric")


def _plots() -> Any:
    from sparsecert import plots  # matplotlib is slow to load, and most runs draw nothing.

    return plots
