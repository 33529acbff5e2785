"""How well and how quickly the defaults predict, beside ``PathCV`` and scikit-learn's tuned estimators."""

import time
import warnings
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.stats import gmean
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import datasets
import sparsecert as sc
from prediction_data import real_tasks, simulated_tasks
from sparsecert.model.families import FAMILIES

MAX_SAGA_ENTRIES = 100_000  # The logistic elastic net takes minutes beyond this.
PEER_PATIENCE = 4  # Seconds, after which a peer is spared a set's further splits.


def our_model(name, family):
    if family == "binomial":
        return getattr(sc, f"{name}Classifier")()
    return getattr(sc, f"{name}Regressor")(family)


def peers(family, X):
    """At their defaults but for shuffled folds, the deviance as the score, and the quickest solver."""
    folds = (StratifiedKFold if family == "binomial" else KFold)(5, shuffle=True, random_state=0)
    if family == "gaussian":
        return {
            "sk Lasso": linear_model.LassoCV(cv=folds),
            "sk ridge": linear_model.RidgeCV(np.geomspace(1e-4, 1e5, 50)),
            "sk net": linear_model.ElasticNetCV(cv=folds),
        }
    if family == "poisson":  # It has a ridge only.
        grid = {"alpha": np.geomspace(1e-4, 1e2, 10)}
        search = GridSearchCV(
            linear_model.PoissonRegressor(), grid, scoring="neg_mean_poisson_deviance", cv=folds
        )
        return {"sk ridge": search}
    for_l1 = "saga" if X.shape[0] > X.shape[1] else "liblinear"  # Each takes minutes on the other's shapes.
    solvers = {"sk Lasso": (1.0, for_l1), "sk ridge": (0.0, "lbfgs"), "sk net": (0.5, "saga")}
    return {
        name: linear_model.LogisticRegressionCV(
            cv=folds, l1_ratios=[ratio], solver=solver, scoring="neg_log_loss"
        )
        for name, (ratio, solver) in solvers.items()
        if name != "sk net" or X.size <= MAX_SAGA_ENTRIES
    }


def fit_ours(model, train, test):
    model.fit(train.X, train.y, offset=train.offset)
    return test.X @ model.coef_.ravel() + model.intercept_ + (0 if test.offset is None else test.offset)


def fit_peer(model, train, test):
    """An exposure is given as scikit-learn advises: rates, weighted by it."""
    scaler = StandardScaler(with_mean=not sparse.issparse(train.X))
    if train.offset is None:
        fitted = make_pipeline(scaler, model).fit(train.X, train.y)
    else:
        exposure = np.exp(train.offset)
        model.fit(scaler.fit_transform(train.X), train.y / exposure, sample_weight=exposure)
        fitted = make_pipeline(scaler, model)
    final = getattr(fitted[-1], "best_estimator_", fitted[-1])
    eta = scaler.transform(test.X) @ final.coef_.ravel() + final.intercept_
    return eta + (0 if test.offset is None else test.offset)


class Result(NamedTuple):
    deviances: np.ndarray  # On the held-out rows of each split.
    seconds: float  # Of one fit.

    def over(self, other):
        """The ratio of the deviances, on the splits that both were fitted to."""
        n_splits = min(self.deviances.size, other.deviances.size)
        return self.deviances[:n_splits].sum() / other.deviances[:n_splits].sum()


def held_out(fit, model, task, patience=np.inf):
    """Fit to each split, until ``patience`` seconds have gone."""
    deviances, seconds = [], 0.0
    for train, test in task.splits:
        started = time.perf_counter()
        eta = fit(model, train, test)
        seconds += time.perf_counter() - started
        deviances.append(2 * FAMILIES[task.family].loss(test.y, eta).mean())
        if seconds > patience:
            break
    return Result(np.array(deviances), seconds / len(deviances))


def run():
    """For each default, its held-out deviance and its time as ratios to those of the others."""
    warnings.simplefilter("ignore")
    sc.SlopeClassifier().fit(*datasets.simulate(50, 30))
    for task in chain(real_tasks(), simulated_tasks()):
        listed = peers(task.family, task.splits[0][0].X)
        theirs = {name: held_out(fit_peer, model, task, PEER_PATIENCE) for name, model in listed.items()}
        empty = held_out(fit_ours, our_model("Lasso", task.family).set_params(alpha=1e12), task)
        for name in "Slope", "Lasso":
            default = held_out(fit_ours, our_model(name, task.family), task)
            tuned = held_out(fit_ours, sc.PathCV(our_model(name, task.family)), task)
            row = {"data": task.name, "family": task.family, "default": name, "ms": 1e3 * default.seconds}
            ratios = {"PathCV": default.over(tuned)} | {peer: default.over(theirs[peer]) for peer in theirs}
            ratios["empty, on noise"] = default.over(empty) if task.kind == "noise" else np.nan
            ratios["time over PathCV"] = default.seconds / tuned.seconds
            ratios["time over sk Lasso"] = (
                default.seconds / theirs["sk Lasso"].seconds if "sk Lasso" in theirs else np.nan
            )
            yield row | ratios


def summarize(table):
    """Each ratio's geometric mean, and its worst set."""
    ratios = table.drop(columns=["data", "family", "ms"]).melt("default", var_name="ratio").dropna()
    return ratios.groupby(["ratio", "default"], sort=False)["value"].agg(["count", gmean, "max"]).reset_index()
