"""Columns by name, and columns that hold no quantities."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import sparsecert as sc
from samples import simulate

X, Y = simulate(100, 4)
FRAME = pd.DataFrame(X, columns=list("dcba"))


@pytest.mark.parametrize("container", [dict, pd.Series])
@pytest.mark.parametrize("frame", [FRAME, pl.DataFrame(FRAME.to_dict("list"))], ids=["pandas", "polars"])
def test_factors_and_signs_are_matched_by_name(container, frame):
    named = {"penalty_factor": container({"a": 0.0, "b": 9.0}), "signs": container({"c": 1})}
    placed = {"penalty_factor": [1, 1, 9, 0], "signs": [0, 1, 0, 0]}
    for tune in lambda model: model, sc.PathCV:
        fit = tune(sc.SlopeClassifier(**named)).fit(frame, Y)
        assert_allclose(fit.coef_, tune(sc.SlopeClassifier(**placed)).fit(X, Y).coef_, atol=1e-9)
        assert fit.summary()["feature"].iloc[0] == "a"
        assert fit.coef_[0, 1] == 0
    assert sc.Problem(frame, Y, **named).penalty_factor.tolist() == placed["penalty_factor"]


def test_positions_and_numbers_as_names():
    def factors(X, given):
        return sc.Problem(X, Y, penalty_factor=given).penalty_factor.tolist()

    assert (
        factors(X, {3: 0}) == factors(FRAME, {3: 0}) == factors(FRAME, pd.Series([1, 1, 1, 0])) == [1, 1, 1, 0]
    )
    assert factors(pd.DataFrame(X, columns=[3, 2, 1, 0]), pd.Series([1, 1, 1, 0])) == [0, 1, 1, 1]


@pytest.mark.parametrize(
    ("data", "given", "cause"),
    [
        (FRAME, {"age": 0}, "names the column 'age'"),
        (FRAME, {7: 0}, "names the column 7"),
        (X, {"a": 0}, "which has no names"),
        (FRAME, pd.Series([0, 1], ["a", "a"]), "'a' twice"),
        (FRAME, {"a": -1}, "negative"),
    ],
)
def test_a_name_that_does_not_fit_is_an_error(data, given, cause):
    with pytest.raises(ValueError, match=cause):
        sc.LassoClassifier(penalty_factor=given).fit(data, Y)


@pytest.mark.parametrize(
    "column",
    [
        pd.Categorical([1, 2] * 50),
        ["10", "20"] * 50,
        pd.Series(["10", 20] * 50, dtype=object),
        pd.to_datetime(["2020-01-01", None] * 50),
        [datetime.date(2020, 1, 1)] * 100,
        pd.to_timedelta(np.arange(100), "D"),
    ],
    ids=["category", "text", "mixed", "datetime", "date", "duration"],
)
def test_what_is_no_quantity_is_refused_by_name(column):
    fitted, table = sc.LassoClassifier().fit(FRAME, Y), FRAME.assign(b=column)
    for call in sc.SubsetClassifier().fit, sc.PathCV(fitted).fit, fitted.score, sc.Problem:
        with pytest.raises(ValueError, match="column 'b' holds"):
            call(table, Y)


def test_a_gap_is_reported_by_its_columns_name():
    with pytest.raises(ValueError, match="NaN in column 'b'"):
        sc.LassoClassifier().fit(FRAME.assign(b=[np.nan, *X[1:, 2]]), Y)


def test_polars_and_arrays_of_text_are_refused_too():
    for dtype in pl.String, pl.Categorical:
        with pytest.raises(ValueError, match="column 'code' holds"):
            sc.LassoClassifier().fit(pl.DataFrame({"code": pl.Series(["1", "2"] * 50, dtype=dtype)}), Y)
    with pytest.raises(ValueError, match="column 0 holds"):
        sc.LassoClassifier().fit(X.astype(str), Y)


def test_flags_and_numbers_in_any_container_are_quantities():
    table = FRAME.assign(a=X[:, 3] > 0, b=FRAME["b"].astype(object), c=FRAME["c"].astype("Float64"))
    assert_allclose(
        sc.LassoClassifier().fit(table, Y).coef_, sc.LassoClassifier().fit(table.astype(float), Y).coef_
    )
