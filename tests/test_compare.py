import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline

import sparsecert as sc
from samples import simulate
from sparsecert.parallel import progress_bar
from sparsecert.tables.preparation import Preparation


def test_all_methods_beat_the_empty_model_on_a_mixed_table():
    X, y = simulate(150, 4)
    table = pd.DataFrame(X[:, 1:], columns=list("bcd")).mask(np.eye(150, 3, dtype=bool))
    table["a"] = pd.cut(X[:, 0], [-9, -0.5, 0.5, 9], labels=["low", "middle", "high"])
    result = sc.compare(table, np.where(y, "yes", "no"))
    assert result.index.tolist() == ["slope", "lasso", "forward", "exact", "single-index", "empty"]
    assert result.columns.tolist() == ["error", "error_se", "auc", "log_loss", "size", "seconds"]
    assert (result["error"].drop("empty") < result.loc["empty", "error"] - 0.1).all()
    assert result["log_loss"].isna().tolist() == [False] * 4 + [True, False]


def test_errors_are_honest_on_pure_noise():
    X = sparse.csr_array(simulate(60, 400)[0])
    result = sc.compare(X, np.arange(60) % 2, cv=3)
    assert (result["error"] > 0.5 - 2.5 * result["error_se"]).all()


def test_scores_equal_scikit_learns_with_imputation_inside_each_fold():
    X, y = simulate(100, 5)
    X[::4, 0] = np.nan
    folds, model = StratifiedKFold(4), sc.LassoClassifier()
    ours = sc.compare(X, y, estimators={"mine": model}, cv=folds).loc["mine"]
    pipeline = make_pipeline(SimpleImputer(strategy="median"), model)
    theirs = pd.DataFrame(
        cross_validate(pipeline, X, y, cv=folds, scoring=["accuracy", "roc_auc", "neg_log_loss"])
    )
    assert_allclose([1 - ours["error"], ours["auc"], -ours["log_loss"]], theirs.filter(like="test").mean())


def test_counts():
    result = sc.compare(*simulate(100, 4, "poisson"), family="poisson", cv=2)
    assert (result["error"].drop("empty") < result.loc["empty", "error"] / 1.5).all()


def test_each_kind_of_column():
    n = 400
    table = pd.DataFrame(
        {
            "name": [f"person {k}" for k in range(n)],
            "customerID": np.random.default_rng(0).permutation(n) + 1000,
            "income": np.random.default_rng(0).permutation(n) * 7,
            "charge": [" ", "1.5", " 2 "] + [str(k / 3) for k in range(n - 3)],
            "plan": ["Basic", " basic", "Basic", None] * (n // 4),
            "town": [f"town {k % 150}" for k in range(n)],
            "blank": np.nan,
            "country": "Chile",
        }
    )
    preparation = Preparation(table)
    assert [name for name, note in preparation.notes.items() if "left out" in note] == [
        "name",
        "customerID",
        "blank",
        "country",
    ]
    assert preparation.X["charge"].head(3).tolist()[1:] == [1.5, 2]
    names = preparation.transformer().fit(preparation.X).get_feature_names_out().tolist()
    assert (names[:3], len(names), names[-1]) == (["income", "charge", "plan=Basic"], 103, "town=(other)")


def test_progress_shows_only_where_someone_watches(monkeypatch):
    assert progress_bar("Working", 3).disable
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    with progress_bar("Working", 3) as bar:
        assert not bar.disable


def test_a_number_column_with_a_stray_word_is_refused():
    with pytest.raises(ValueError, match="'age' holds numbers, but 'unknown'"):
        Preparation(pd.DataFrame({"age": [*map(str, range(20, 60)), "unknown"]}))
