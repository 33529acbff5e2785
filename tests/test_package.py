import os
import sys
from subprocess import PIPE, Popen

FIT = """
import sys, numpy as np, sparsecert as sc
from numba.core import event
with event.install_recorder("numba:compile") as compiled:
    X = np.random.default_rng(0).normal(size=(30, 5))
    sc.SlopeClassifier().fit(X, X[:, 0] > 0)
print(len(compiled.buffer), [name for name in ("cvxpy", "pyomo", "matplotlib") if name in sys.modules])
"""


def test_two_first_runs_at_once_leave_a_cache_and_load_no_heavy_library(tmp_path):
    def start():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return Popen([sys.executable, "-c", FIT], stdout=PIPE, stderr=PIPE, text=True, env=environment)

    first = [process.communicate() for process in [start(), start()]]
    assert all(printed.endswith(" []\n") for printed, _ in first)
    assert any("This happens once" in told for _, told in first)
    assert start().communicate() == ("0 []\n", "")
