import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sparsecert as sc
from samples import simulate

NAMES = ["$5 or $6^", "=1+1", '_é "q"']
X, y = simulate(100, 40)
FRAME = pd.DataFrame(X, columns=[*NAMES, *(f"noise {j}" for j in range(37))])


@pytest.fixture
def ax():
    figure, ax = plt.subplots()
    yield ax
    figure.canvas.draw()
    plt.close(figure)


def test_path_names_the_largest_coefficients_as_typed(ax):
    path = sc.SlopeClassifier().path(FRAME, y, np.geomspace(0.1, 0.01, 9))
    assert sc.plots.path(path, ax, n_labels=3) is ax
    assert [text.get_text() for text in ax.get_legend().get_texts()] == NAMES
    assert_allclose(ax.lines[0].get_ydata(), path.coefs[::-1, 0] * X[:, 0].std())


def test_cv_marks_both_choices(ax):
    search = sc.PathCV(sc.LassoClassifier()).fit(FRAME, y)
    sc.plots.cv(search, ax)
    assert [line.get_xdata()[0] for line in ax.lines[1:]] == search.path_.grid[
        list(search.indices_.values())
    ].tolist()


def test_clusters(ax):
    model = sc.SlopeClassifier().fit(FRAME, y)
    sc.plots.clusters(model, ax)
    assert ax.get_yticklabels()[0].get_text() == f"+ {NAMES[0]}"
    assert_allclose(ax.patches[0].get_width(), model.feature_importances_.max())


def test_criterion_is_lowest_at_the_selected_size(ax):
    model = sc.SubsetClassifier().fit(X[:, :10], y)
    sc.plots.criterion(model.problem(X[:, :10], y), ax)
    assert_allclose(ax.lines[1].get_xydata(), [[model.support_.sum(), model.objective_]])


def test_convergence_of_named_and_own_solvers(ax):
    def idle(problem, iterations):
        return np.zeros(40), 0.0

    sc.plots.convergence(sc.SlopeClassifier().problem(X, y), ["auto", "fista", idle], ax, max_iter=200)
    assert [line.get_ydata()[-1] < 1e-8 for line in ax.lines] == [True, True, False]


def test_comparison(ax):
    table = sc.compare(X, y, estimators={"$a^$": sc.LassoClassifier()})
    sc.plots.comparison(table, ax)
    assert_allclose(ax.lines[0].get_xdata(), table["error"])
