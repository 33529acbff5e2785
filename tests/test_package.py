import subprocess
import sys

FIT = """
import sys, numpy as np, sparsecert as sc
from numba.core import event
with event.install_recorder("numba:compile") as compiled:
    X = np.random.default_rng(0).normal(size=(30, 5))
    sc.SlopeClassifier().fit(X, X[:, 0] > 0)
print(len(compiled.buffer), [name for name in ("cvxpy", "pyomo", "matplotlib") if name in sys.modules])
"""


def python(code, **options):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True, **options)


def test_a_second_process_compiles_nothing_and_loads_no_heavy_library():
    python(FIT)
    second = python(FIT)
    assert (second.stdout, second.stderr) == ("0 []\n", "")
