import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestClassifier

import sparsecert as sc
from sparsecert import studies, theory


def means(table, **where):
    return table.loc[(table[list(where)] == pd.Series(where)).all(axis=1), "mean"].to_numpy()


def test_generators_have_their_stated_laws():
    sample = studies.gaussian_sample(20_000, 5, 2, signal=3, correlation=0.6)
    assert_allclose(np.cov(sample.X.T), sample.covariance, atol=0.04)
    assert_allclose([np.linalg.norm(sample.beta), np.count_nonzero(sample.beta)], [3, 2])
    signs = studies.single_index_sample(50, 5, 2, link="sign")
    assert (signs.y == (signs.X @ signs.beta > 0)).all()
    kept = studies.margin_sample(20_000, 5, 2, h=0.25)
    rejected = np.abs(2 * np.random.default_rng(0).normal(size=50_000))
    assert_allclose(theory.margins(kept.X, kept.beta).h, 0.25, atol=1e-3)
    assert_allclose(np.abs(kept.X @ kept.beta).mean(), rejected[rejected >= np.log(3)].mean(), rtol=0.02)


def test_runner_equals_a_plain_loop_and_ignores_the_number_of_workers():
    estimators = {"slope": sc.SlopeClassifier(fit_intercept=False), "forest": RandomForestClassifier(3)}
    arguments = estimators, studies.gaussian_sample, {"n": [40, 80], "d": 6, "d0": 2}
    table = studies.monte_carlo(*arguments, repeats=3)
    pd.testing.assert_frame_equal(table, studies.monte_carlo(*arguments, repeats=3, n_jobs=2))
    samples = [studies.gaussian_sample(40, 6, 2, seed=(0, 0, repeat)) for repeat in range(3)]
    risks = [theory.gaussian_excess_risk(s.beta, estimators["slope"].fit(s.X, s.y).coef_) for s in samples]
    assert_allclose(table.loc[0, ["mean", "se"]].tolist(), [np.mean(risks), np.std(risks, ddof=1) / np.sqrt(3)])


def test_minimax_rate():
    table = studies.STUDIES["minimax-rate"].run(repeats=4)
    assert_allclose(table.groupby("estimator")["log_log_slope"].mean(), -0.5, atol=0.1)
    assert 0.15 < table.loc[table["estimator"] == "Slope", "over_rate"].median() < 0.30


def test_a_fixed_signal_is_easier():
    slopes = studies.STUDIES["fixed-signal"].run(repeats=6).groupby("metric")["log_log_slope"].mean()
    assert slopes["excess"] < -0.9
    assert -1.1 < slopes["kl"] < -0.7


def test_low_noise_helps():
    table = studies.STUDIES["low-noise"].run(repeats=20)
    assert means(table, h=0) > 1.5 * means(table, h=0.1) > 10 * means(table, h=0.25)


def test_slope_adapts_and_tuned_they_tie():
    table = studies.STUDIES["adaptation"].run(repeats=2).query("d0 >= 20").groupby("estimator")["mean"].sum()
    assert table["Lasso, A = 0.5"] > 1.5 * table["Slope, A = 0.5"]
    assert_allclose(table["Lasso, tuned"], table["Slope, tuned"], rtol=0.2)


def test_no_classifier_beats_the_minimax_risk():
    table = studies.STUDIES["lower-bound"].run(repeats=30)
    exact = means(table, estimator="exact minimax risk")
    assert_allclose(means(table, estimator="majority vote"), exact, rtol=0.15)
    assert (means(table, estimator="Slope") > exact).all()


def test_the_papers_constant_gives_an_empty_model():
    table = studies.STUDIES["paper-constants"].run(repeats=1)
    assert not means(table, estimator="the paper's constant", metric="size").any()
    assert means(table, estimator="alpha='auto'", metric="size").all()


def test_single_index_direction_errors():
    table = studies.STUDIES["single-index"].run(repeats=8)
    assert_allclose(
        means(table, metric="direction_error"), [0.739, 0.472, 0.370, 0.282, 0.210, 0.182], rtol=0.15
    )
    assert_allclose(means(table, metric="raw_error"), [2.83, 2.69, 2.64, 2.59, 2.54, 2.52], rtol=0.02)
