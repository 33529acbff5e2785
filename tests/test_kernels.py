"""The loss kernels against their families and against exact arithmetic, and how kernels are compiled."""

import errno
import gc
import json
import os
import subprocess
import sys
from decimal import Decimal, localcontext

import numba
import numpy as np
import pytest
from numba.core.caching import IndexDataCacheFile

import sparsecert as sc
from sparsecert.model.families import FAMILIES
from sparsecert.solvers.convex.kernels import scratch
from sparsecert.solvers.kernels import loss
from sparsecert.solvers.kernels.compilation import entry
from sparsecert.solvers.kernels.elementary import MAX_EXPONENT

EPS = np.finfo(float).eps
RESPONSES = {
    "binomial": [0.0, 1.0],
    "gaussian": [-1e12, 0.0, 0.3, 1e12],
    "poisson": [0.0, 1e-200, 0.3, 1.0, 7.0, 1e6, 1e12],
}
WEIGHTS = [1e-12, 1.0, 1e12]
UNCLIPPED = [0.0, 1e-12, -1e-12, 0.3, -0.35, 20.0, -20.0, 40.0, -40.0, MAX_EXPONENT, -MAX_EXPONENT]
CLIPPED = [700.0, -700.0, 1e12, -1e12]

each_family = pytest.mark.parametrize("name", list(FAMILIES))
needs_jit = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="Nothing is compiled.")


# Python cannot call a kernel, so these do. They are not cached, which keeps the tests' folder clean.
@numba.njit
def call_derivatives(code, y, weight, eta, residual, curvature):
    return loss.derivatives(code, y, weight, eta, residual, curvature)


@numba.njit
def call_total_loss(code, y, weight, eta):
    return loss.total_loss(code, y, weight, eta)


@numba.njit
def call_dual_loss(code, y, weight, offset, dual):
    return loss.dual_loss(code, y, weight, offset, dual)


@numba.njit
def call_has_constant_curvature(code):
    return loss.has_constant_curvature(code)


@numba.njit
def call_can_escape(code, y):
    return loss.can_escape(code, y)


def rows(*values):
    return [np.array(array, float, ndmin=1) for array in np.broadcast_arrays(*values)]


def derivatives(name, y, weight, eta):
    y, weight, eta = rows(y, weight, eta)
    residual, curvature = np.empty_like(y), np.empty_like(y)
    estimate = call_derivatives(loss.FAMILY_CODES[name], y, weight, eta, residual, curvature)
    return residual, curvature, estimate


def total_loss(name, y, weight, eta):
    return call_total_loss(loss.FAMILY_CODES[name], *rows(y, weight, eta))


def dual_loss(name, y, weight, offset, dual):
    return call_dual_loss(loss.FAMILY_CODES[name], *rows(y, weight, offset, dual))


def family_dual_loss(name, *values):
    y, weight, offset, dual = rows(*values)
    return -weight @ FAMILIES[name].conjugate(y, -dual / weight) - dual @ offset


def exact_dual_loss(name, *values):
    """The same in 80 digits, where nothing cancels."""
    with localcontext(prec=80):
        total = Decimal(0)
        for row in zip(*rows(*values), strict=True):
            y, weight, offset, dual = map(Decimal, row)
            mean = y - dual / weight
            if name == "binomial":
                total -= weight * sum(share * share.ln() for share in (mean, 1 - mean) if share)
            elif name == "gaussian":
                total += dual * (y + mean) / 2
            else:
                total += weight * (sum(sign * x * x.ln() for sign, x in ((1, y), (-1, mean)) if x)) - dual
            total -= dual * offset
        return float(total)


def draw(name, rng, level=0.0, n=101):
    """Responses, weights and the eta that they were drawn from. The odd n leaves loops a remainder."""
    eta = level + rng.normal(size=n)
    if name == "binomial":
        y = rng.random(n) < FAMILIES[name].mean(eta)
    else:
        y = rng.poisson(np.exp(eta)) if name == "poisson" else eta + rng.normal(size=n)
    return y.astype(float), rng.uniform(0.1, 3, n), eta


def grid(name, etas):
    return [(y, weight, eta) for y in RESPONSES[name] for weight in WEIGHTS for eta in etas]


@each_family
def test_kernels_agree_with_their_family(name):
    rng, family = np.random.default_rng(0), FAMILIES[name]
    y, weight, eta = draw(name, rng)
    first, second = family.derivatives(y, eta)
    residual, curvature, estimate = derivatives(name, y, weight, eta)
    np.testing.assert_allclose(residual, -weight * first, rtol=1e-14, atol=1e-13)
    np.testing.assert_allclose(curvature, weight * second, rtol=1e-14)
    total = weight @ family.loss(y, eta)
    assert total_loss(name, y, weight, eta) == pytest.approx(total, rel=1e-14)
    assert total / 2 < estimate <= total * (1 + 1e-14)
    point = y, weight, rng.normal(size=y.size), residual
    assert dual_loss(name, *point) == pytest.approx(family_dual_loss(name, *point), rel=1e-13)


@each_family
def test_derivatives_at_the_extremes_are_those_at_the_clipped_eta(name):
    y, weight, eta = np.transpose(grid(name, UNCLIPPED + CLIPPED))
    seen = eta if name == "gaussian" else np.clip(eta, -MAX_EXPONENT, MAX_EXPONENT)
    first, second = FAMILIES[name].derivatives(y, seen)
    residual, curvature, _ = derivatives(name, y, weight, eta)
    np.testing.assert_allclose(curvature, weight * second, rtol=1e-13)
    # A Poisson residual is a difference, so it has the rounding of the mean.
    assert np.all(
        np.abs(residual + weight * first) <= 1e-13 * weight * (np.abs(first) + second * (name == "poisson"))
    )


@each_family
def test_loss_keeps_its_digits_up_to_the_clip(name):
    for y, weight, eta in grid(name, UNCLIPPED):
        if y == 1e-200 and eta == MAX_EXPONENT:
            expected = weight * np.exp(eta)  # The family overflows on the way.
        elif y == 1 and abs(eta) == 1e-12 and name == "poisson":
            expected = weight * eta**2 / 2 * (1 + eta / 3)  # The family cancels.
        else:
            expected = weight * FAMILIES[name].loss(*rows(y, eta))[0]
        assert total_loss(name, y, weight, eta) == pytest.approx(expected, rel=1e-12, abs=0)
        assert derivatives(name, y, weight, eta)[2] <= expected * (1 + 1e-12) + 1e-27 * weight


@each_family
def test_loss_past_the_clip_is_right_unless_it_is_vanishing_or_astronomical(name):
    for y, weight, eta in grid(name, CLIPPED):
        found = total_loss(name, y, weight, eta) / weight
        if name == "poisson" and eta > 0:
            assert found == pytest.approx(np.exp(MAX_EXPONENT), rel=1e-13)
        else:
            expected = FAMILIES[name].loss(*rows(y, eta))[0]
            assert found == pytest.approx(expected, rel=1e-13, abs=1.001 * np.exp(-MAX_EXPONENT))


@pytest.mark.parametrize("count", [1e3, 1e6, 1e9, 1e12])
def test_poisson_loss_does_not_cancel_at_large_counts(count):
    y, weight, eta = draw("poisson", np.random.default_rng(1), np.log(count))
    last_digit_of_eta = EPS * weight @ np.abs((y - np.exp(eta)) * eta)
    expected = weight @ FAMILIES["poisson"].loss(y, eta)
    assert total_loss("poisson", y, weight, eta) == pytest.approx(expected, rel=1e-14, abs=last_digit_of_eta)


@pytest.mark.parametrize("unit", WEIGHTS)
@pytest.mark.parametrize(
    ("name", "level"),
    [("binomial", level) for level in (0, 20, -35, 60)]
    + [("gaussian", level) for level in (0, 1e6, 1e12)]
    + [("poisson", level) for level in (-30, 0, np.log(1e6), np.log(1e12))],
)
def test_dual_loss_is_tight_and_never_too_high(name, level, unit):
    rng = np.random.default_rng(2)
    for _ in range(4):
        y, weight, eta = draw(name, rng, level, n=37)
        weight *= unit
        dual = derivatives(name, y, weight, eta)[0]
        # With eta as the offset, the dual value is the loss itself, and all its large terms cancel.
        exact = exact_dual_loss(name, y, weight, eta, dual)
        found = dual_loss(name, y, weight, eta, dual)
        assert found <= exact * (1 + 4 * EPS)
        assert found >= exact - 8 * EPS * (exact + np.abs(dual) @ (np.abs(eta) + 1))


@pytest.mark.parametrize("weight", [2.0**-40, 3.0, 2.0**40])
@pytest.mark.parametrize(
    ("name", "y", "edge", "outwards"),
    [
        ("binomial", 1, 0, -1),
        ("binomial", 1, 1, 1),
        ("binomial", 0, 0, 1),
        ("binomial", 0, -1, -1),
        ("poisson", 0, 0, 1),
        ("poisson", 5, 5, 1),
        ("poisson", 1e12, 1e12, 1),
    ],
)
def test_dual_loss_is_finite_on_its_domains_edge_and_not_past_it(name, y, edge, outwards, weight):
    on_edge = y, weight, 0.0, weight * edge
    assert dual_loss(name, *on_edge) == pytest.approx(family_dual_loss(name, *on_edge), rel=1e-14, abs=0)
    outside = y, weight, 0.0, weight * (edge + outwards * max(2 * EPS * abs(edge), 1e-200))
    assert dual_loss(name, *outside) == family_dual_loss(name, *outside) == -np.inf


@each_family
@pytest.mark.parametrize("dual", [np.nan, np.inf, -np.inf])
def test_a_dual_point_that_is_not_finite_proves_nothing(name, dual):
    assert dual_loss(name, 1.0, 1.0, 0.0, dual) == -np.inf


def test_a_poisson_mean_that_overflows_its_ratio_proves_nothing():
    assert dual_loss("poisson", 1e-300, 1.0, 0.0, -1e20) == -np.inf


@each_family
def test_facts_agree_with_the_family(name):
    code, family = loss.FAMILY_CODES[name], FAMILIES[name]
    y = np.array(RESPONSES[name])
    assert [call_can_escape(code, value) for value in y] == list(family.escape(y) != 0)
    curvatures = family.derivatives(np.ones(2), np.array([0.0, 1.0]))[1]
    assert call_has_constant_curvature(code) == (curvatures[0] == curvatures[1])


@pytest.mark.parametrize("code", [-1, len(loss.FAMILY_CODES)])
@pytest.mark.parametrize(
    ("call", "arguments"),
    [
        (call_derivatives, np.ones((5, 1))),
        (call_total_loss, np.ones((3, 1))),
        (call_dual_loss, np.ones((4, 1))),
        (call_has_constant_curvature, []),
        (call_can_escape, [0.0]),
    ],
)
def test_an_unknown_family_code_is_an_error(call, arguments, code):
    with pytest.raises(ValueError, match="no family with this code"):
        call(code, *arguments)


def test_no_two_names_share_a_scratch_row():
    next_row = 0
    for name, value in vars(scratch).items():
        if isinstance(value, int):
            assert value == next_row, name
            next_row = 0 if name.startswith("N_") else value + 1


FIT_WITHOUT_JIT = """
import json, sys
import sparsecert as sc
import sparsecert.solvers.selection.trees

X, y = json.load(sys.stdin)
model = sc.SlopeClassifier(alpha=0.01).fit(X, y)
print(json.dumps([model.status_, model.coef_.tolist()]))
"""


def test_a_fit_without_the_compiler_gives_the_same_answer():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(40, 8))
    y = X[:, 0] + X[:, 1] + rng.normal(size=40) > 0
    run = subprocess.run(
        [sys.executable, "-W", "error::RuntimeWarning", "-c", FIT_WITHOUT_JIT],
        input=json.dumps([X.tolist(), y.tolist()]),
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
        capture_output=True,
        text=True,
    )
    assert (run.returncode, run.stderr) == (0, "")
    status, coef = json.loads(run.stdout)
    assert status == "optimal"
    assert np.count_nonzero(coef) > 1
    np.testing.assert_allclose(coef, sc.SlopeClassifier(alpha=0.01).fit(X, y).coef_, atol=1e-9)


@pytest.fixture
def new_entry(tmp_path, monkeypatch):
    """Makes a tiny entry anew, as a new process would, with its cache in ``tmp_path``."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def make():
        def double(x):
            return 2 * x

        return entry(double)

    return make


@needs_jit
@pytest.mark.parametrize("share_kept", [0, 0.5])
@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_damaged_cache_file_is_replaced(new_entry, tmp_path, pattern, share_kept):
    new_entry()(1)
    (file,) = tmp_path.rglob(pattern)
    os.truncate(file, int(share_kept * file.stat().st_size))
    assert new_entry()(2) == 4
    mended = new_entry()
    assert mended(3) == 6
    assert mended.stats.cache_hits


@needs_jit
@pytest.mark.parametrize("is_damaged", [False, True])
def test_a_full_disk_costs_only_the_cache(new_entry, tmp_path, monkeypatch, capsys, is_damaged):
    def refuse(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    if is_damaged:
        new_entry()(1)
        os.truncate(next(tmp_path.rglob("*.nbi")), 0)
    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", refuse)
    assert new_entry()(2) == 4
    assert f"delete {tmp_path}" in capsys.readouterr().err


@needs_jit
def test_compiling_leaves_the_garbage_collector_as_it_was(new_entry):
    thresholds = gc.get_threshold()
    new_entry()(1)
    with pytest.raises(numba.TypingError):
        new_entry()(None)
    assert gc.get_threshold() == thresholds
