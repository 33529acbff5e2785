"""What users call: start-up, each interface on each container, and tuning."""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

import convex
import datasets
import peers
import sparsecert as sc

SMALL_FIT = """
import numpy as np, sparsecert as sc
X = np.random.default_rng(0).normal(size=(100, 20))
sc.{}Classifier().fit(X, X[:, 0] + X[::-1, 1] > 0)
"""


def seconds(function, *arguments, repeats=5, **options):
    times = []
    while len(times) < repeats and sum(times) < 5:
        started = time.perf_counter()
        function(*arguments, **options)
        times.append(time.perf_counter() - started)
    return median(times)


def python(code, repeats=5, **environment):
    command = [sys.executable, "-c", code]
    return seconds(
        subprocess.run, command, env=os.environ | environment, check=True, capture_output=True, repeats=repeats
    )


def start_up():
    baseline = python("import sklearn.linear_model", 9)
    yield {"what": "import sklearn.linear_model", "seconds": baseline}
    for name in "Slope", "Subset":
        with tempfile.TemporaryDirectory() as cache:
            first = python(SMALL_FIT.format(name), 1, NUMBA_CACHE_DIR=cache)
            later = python(SMALL_FIT.format(name), 9, NUMBA_CACHE_DIR=cache)
        yield {"what": f"first {name} fit ever, with compilation", "seconds": first}
        yield {
            "what": f"import and a small {name} fit, later",
            "seconds": later,
            "over that import": later / baseline,
        }


def interfaces():
    """Milliseconds for each call."""
    warnings.simplefilter("ignore")
    for name in "50x10 true=3", "200x20000", "100000x100":
        X, y = datasets.load(name)
        frame = pd.DataFrame(X, columns=[f"x{j}" for j in range(X.shape[1])])
        model, noise = sc.SlopeClassifier().fit(X, y), sc.SlopeClassifier("noise").fit(X, y)
        fixed, grid = sc.SlopeClassifier(noise.alpha_), model.path(X, y).alphas[0] * np.geomspace(1, 0.01, 100)
        containers = {
            "F order": np.asfortranarray(X),
            "C order": X,
            "float32": X.astype(np.float32),
            "DataFrame": frame,
        }
        for kind, data in containers.items():
            calls = {
                "fit": (fixed.fit, data, y),
                "predict": (fixed.predict, data),
                "fit, noise": (noise.fit, data, y),
                "fit, auto": (model.fit, data, y),
                "certify": (sc.certify, fixed.problem(data, y), noise.coef_, noise.intercept_),
                "path": (model.path, data, y, grid),
                "PathCV": (sc.PathCV(model, grid).fit, data, y),
                "forward": (sc.SubsetClassifier(method="forward").fit, data, y),
            }
            row = {"data": name.split()[0], "as": kind}
            yield row | {what: 1e3 * seconds(*call, repeats=3) for what, call in calls.items()}
        with tempfile.TemporaryDirectory() as folder:
            frame.assign(y=y).to_csv(file := Path(folder) / "data.csv", index=False, float_format="%.5g")
            arguments = ["fit", str(file), "--target", "y"]
            command = f"from sparsecert.cli.main import main; assert not main({arguments})"
            yield row | {"as": "CSV", "sparsecert fit": 1e3 * python(command, 1)}


def tuning():
    """Five-fold PathCV against one path, against itself on two cores, and against sortedl1 over the folds."""
    for name in convex.WIDE:
        if job := convex.make_job("slope", "binomial", "minimax", True, name):
            model, X, y = job.estimator(), job.X, job.y
            path = seconds(model.path, X, y, job.grid)
            one, two = (seconds(sc.PathCV(model, job.grid, n_jobs=jobs).fit, X, y) for jobs in (1, 2))
            tol = convex.calibrate(peers.sortedl1, job, job.objectives(*convex.ours(job)[1:]))[0]
            folds = [train for train, _ in StratifiedKFold(5).split(X, y)]
            parts = [
                convex.Job("slope", "binomial", np.asfortranarray(X[f]), y[f], job.lam, job.grid) for f in folds
            ]
            theirs = sum(peers.sortedl1(part, tol)[0] for part in parts)
            yield {
                "job": "PathCV",
                "data": name,
                "ours ms": 1e3 * one,
                "in paths": one / path,
                "speed-up on 2 cores": one / two,
                "ratio": theirs / one,
            }
