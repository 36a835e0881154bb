import numpy as np
import pytest
import xarray as xr
from toy import toy_chains

from cellgrow.diagnostics.gate import convergence
from cellgrow.errors import InputError
from cellgrow.results.store import write_result

EVENTS = [f"{cell}/{event}" for cell in (1, 2) for event in range(20)]


def as_tree(chains):
    k = chains.variables["x"]
    posterior = {"k": (("chain", "draw", "event"), k), "spread": (("chain", "draw"), chains.variables["v"])}
    stats = {name: (("chain", "draw"), values) for name, values in chains.stats.items()}
    return xr.DataTree.from_dict(
        {
            "posterior": xr.Dataset(posterior, {"event": EVENTS[: k.shape[2]]}),
            "sample_stats": xr.Dataset(stats),
        }
    )


@pytest.fixture(scope="module")
def fitted():
    return as_tree(toy_chains(np.zeros(len(EVENTS))))


@pytest.fixture
def healthy(fitted):
    return fitted.copy(deep=True)


@pytest.fixture
def failures(tmp_path):
    """The checks that a tree fails once saved, with their worst parameters."""

    def failures(tree):
        write_result(tree, tmp_path / "fit.nc")
        table = convergence(tmp_path / "fit.nc")
        assert set(table["result"]) == {str(tmp_path / "fit.nc")}
        assert ((table["advice"] == "") == table["passed"]).all()
        return table[~table["passed"]].set_index("check")["worst"].to_dict()

    return failures


def test_a_healthy_fit_passes(healthy, failures):
    assert failures(healthy) == {}
    assert list(convergence(healthy)) == ["result", "check", "value", "limit", "passed", "worst", "advice"]


def test_a_funnel(failures):
    failed = failures(as_tree(toy_chains(np.zeros(9), funnel=True, adapt_metric=True, warmup=500)))
    assert {"E-BFMI", "R-hat", "bulk ESS"} <= set(failed)
    assert failed["bulk ESS"].startswith("spread")


def test_divergences(failures):
    assert "divergences" in failures(as_tree(toy_chains(warmup=0, step_size=3, draws=100)))


def test_saturated_depth(failures):
    assert "tree depth" in failures(as_tree(toy_chains(max_depth=1)))


def test_a_stuck_chain(healthy, failures):
    k = healthy["posterior/k"].values
    k[2] = k[2, 0]
    assert failures(healthy)["R-hat"].endswith("and 37 more")


@pytest.mark.parametrize(("where", "value"), [((1, 17), np.nan), ((slice(None), slice(None)), 0.25)])
def test_a_nan_draw_or_a_constant(healthy, failures, where, value):
    healthy["posterior/k"].values[*where, 12] = value
    assert failures(healthy)["NaN or constant"] == "k[1/12]"


def test_one_chain(healthy, failures):
    assert "chains" in failures(healthy.isel(chain=[0]))


def test_too_few_draws(healthy, failures):
    assert {"bulk ESS", "tail ESS"} <= set(failures(healthy.isel(draw=slice(40))))


def test_one_bad_event_among_many(healthy, failures):
    healthy["posterior/k"].values[0, :, 32] += 1
    failed = failures(healthy)
    assert "R-hat" in failed and set(failed.values()) == {"k[2/12]"}


def test_one_conditions_poor_energy_is_not_hidden_by_the_others(healthy, failures):
    energy = healthy["sample_stats/energy"]
    drifting = (energy - energy.mean()).cumsum("draw") / 1000
    healthy["sample_stats/condition_energy"] = xr.concat([energy, drifting], "condition").transpose(
        ..., "condition"
    )
    assert set(failures(healthy)) == {"E-BFMI"}


def test_a_result_without_sampler_statistics_is_refused(healthy):
    with pytest.raises(InputError, match="no sample_stats/diverging"):
        convergence(healthy.drop_nodes("sample_stats"))
