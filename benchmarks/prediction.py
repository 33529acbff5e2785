"""How well and how quickly the defaults predict, beside ``PathCV`` and scikit-learn's tuned estimators."""

import time
import warnings
from itertools import chain

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import gmean
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sparsecert as sc
from prediction_data import real_tasks, simulated_tasks
from sparsecert.model.families import FAMILIES

MAX_SAGA_ENTRIES = 100_000  # The logistic elastic net takes minutes beyond this.
OURS = "Slope", "Lasso"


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
    solvers = {"sk Lasso": (1.0, "liblinear"), "sk ridge": (0.0, "lbfgs"), "sk net": (0.5, "saga")}
    return {
        name: linear_model.LogisticRegressionCV(
            cv=folds, l1_ratios=[ratio], solver=solver, scoring="neg_log_loss"
        )
        for name, (ratio, solver) in solvers.items()
        if solver != "saga" or X.size <= MAX_SAGA_ENTRIES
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


def held_out(fit, model, task):
    """The mean deviance and the mean seconds over the task's splits."""
    started = time.perf_counter()
    predictors = [fit(model, train, test) for train, test in task.splits]
    seconds = (time.perf_counter() - started) / len(task.splits)
    loss = FAMILIES[task.family].loss
    return 2 * np.mean(
        [loss(test.y, eta).mean() for (_, test), eta in zip(task.splits, predictors, strict=True)]
    ), seconds


def run():
    """For each method, the held-out deviance and the seconds of a fit."""
    warnings.simplefilter("ignore")
    sc.SlopeClassifier().fit(np.eye(12), np.arange(12) % 2)
    for task in chain(real_tasks(), simulated_tasks()):
        row = {"data": task.name, "kind": task.kind, "family": task.family}
        row["empty"] = held_out(fit_ours, our_model("Lasso", task.family).set_params(alpha=1e12), task)[0]
        for name in OURS:
            model = our_model(name, task.family)
            row[name], row[f"{name} s"] = held_out(fit_ours, model, task)
            row[f"{name} PathCV"], row[f"{name} PathCV s"] = held_out(fit_ours, sc.PathCV(model), task)
        for name, model in peers(task.family, task.splits[0][0].X).items():
            row[name], row[f"{name} s"] = held_out(fit_peer, model, task)
        yield row


def summarize(table):
    """Each default over what it is compared with: the geometric mean, and the worst set."""
    noise, ratios = table[table["kind"] == "noise"], {}
    for name in OURS:
        ratios[f"{name}: deviance over PathCV's"] = table[name] / table[f"{name} PathCV"]
        ratios[f"{name}: deviance over the empty model's, on noise"] = noise[name] / noise["empty"]
        for peer in "sk Lasso", "sk ridge", "sk net":
            ratios[f"{name}: deviance over {peer}"] = table[name] / table[peer]
        ratios[f"{name}: time over PathCV's"] = table[f"{name} s"] / table[f"{name} PathCV s"]
        ratios[f"{name}: time over sk Lasso"] = table[f"{name} s"] / table["sk Lasso s"]
    rows = [(what, ratio.count(), gmean(ratio.dropna()), ratio.max()) for what, ratio in ratios.items()]
    return pd.DataFrame(rows, columns=["ratio", "sets", "geometric mean", "largest"])
