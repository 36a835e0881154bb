import arviz_stats
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from cellgrow.inference import convergence
from cellgrow.inference.convergence import assess, bfmi
from cellgrow.inference.mixing import mixing


def shortfalls(variables, stats):
    return {check.shortfall for check in assess(variables, stats) if not check.passed}


def healthy_stats(chains=4, draws=1000):
    calm = np.zeros((chains, draws), bool)
    energy = np.random.default_rng(0).normal(size=(chains, draws))
    return {"diverging": calm, "reached_max_treedepth": calm, "energy": energy}


@settings(max_examples=120)
@given(
    seed=st.integers(0, 2**32),
    chains=st.integers(2, 5),
    draws=st.one_of(st.integers(8, 45), st.integers(46, 700)),
    memory=st.sampled_from([-0.7, 0, 0.5, 0.95, 0.999]),
    apart=st.sampled_from([0, 0.3, 5]),
    decimals=st.sampled_from([1, 3, 12]),
    dtype=st.sampled_from([np.float32, np.float64]),
)
def test_figures_equal_arviz(seed, chains, draws, memory, apart, decimals, dtype):
    rng = np.random.default_rng(seed)
    x = lfilter([1], [1, -memory], rng.standard_t(4, (chains, draws, 3)), axis=1)
    x = (x + apart * rng.normal(size=(chains, 1, 3))).round(decimals).astype(dtype)
    ours = mixing(x)
    assert ours.rhat == pytest.approx(arviz_stats.rhat(x), rel=1e-5)
    assert ours.ess_bulk == pytest.approx(arviz_stats.ess(x, method="bulk"), rel=1e-3)
    assert ours.ess_tail == pytest.approx(arviz_stats.ess(x, method="tail", prob=(0.05, 0.95)), rel=1e-3)


def test_bfmi_equals_arviz():
    energy = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=(4, 300)), axis=1) + 1e6
    assert bfmi(energy) == pytest.approx(arviz_stats.bfmi(energy))


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_one_bad_value_spoils_only_its_own_parameter(value):
    x = np.random.default_rng(0).normal(size=(4, 1001, 3))
    x[2, 500, 1] = value  # the draw that splitting leaves out
    assert (np.isnan(mixing(x)) == [False, True, False]).all()
    assert "nan" in shortfalls({"x": x}, healthy_stats())


def test_each_shortfall_is_named():
    x = np.random.default_rng(0).normal(size=(4, 1000))
    stats = healthy_stats()
    first_draw = np.arange(4000).reshape(4, 1000) == 0
    assert shortfalls({"x": x}, stats) == set()
    assert shortfalls({"x": x}, stats | {"diverging": first_draw}) == {"divergences"}
    assert shortfalls({"x": x}, stats | {"reached_max_treedepth": first_draw}) == {"tree_depth"}
    assert shortfalls({"x": x}, stats | {"energy": x.cumsum(axis=1)}) == {"bfmi"}
    assert "rhat" in shortfalls({"x": x * [[1], [1], [1], [2]]}, stats)  # equal means, unequal spreads
    assert shortfalls({"x": x, "c": x * 0}, stats) == {"nan", "rhat", "ess"}
    assert shortfalls({"x": x[:1]}, healthy_stats(chains=1)) == {"chains", "rhat"}
    assert "ess" in shortfalls({"x": x[:, :50]}, healthy_stats(draws=50))
    assert "ess" in shortfalls({"x": x[:, :1]}, healthy_stats(draws=1))


def test_thousands_of_healthy_parameters_pass_and_one_bad_one_is_found(monkeypatch):
    monkeypatch.setattr(convergence, "_VALUES_PER_READ", 3_000_000)
    x = np.random.default_rng(0).standard_normal((4, 1000, 2, 5000), np.float32)
    x[3, :, 1, 4321] += 0.6
    variables = {"first": x[..., 0, 0], "empty": x[..., :0], "x": x}
    failed = [check for check in assess(variables, healthy_stats()) if not check.passed]
    assert "R-hat" in [check.name for check in failed]
    assert {(check.failing, check.worst) for check in failed} == {(1, (("x", (1, 4321)),))}
