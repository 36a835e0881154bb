import numpy as np
import pandas as pd
import pytest
from fits import growth_config
from hypothesis import given, settings
from hypothesis import strategies as st
from real_datasets import DATASETS
from scipy import stats
from scipy.signal import lfilter

import cellgrow
from cellgrow.analysis.censoring import censoring_weights, share_beyond_view
from cellgrow.analysis.cycles import MEASURES, measure_cycles
from cellgrow.analysis.physiology import cycle_statistics
from cellgrow.analysis.size_control import SIZE_CONTROL, THROUGH_MOTHERS
from cellgrow.models.biology import Biology
from cellgrow.models.film import Film, film_cells
from cellgrow.results.reader import fitted_conditions
from cellgrow.workflows.jobs import before_fitting, plan_jobs

STRATEGIES = {"sizer": 0, "adder": 1, "timer": 2}


def lineages(
    strategy, cells=250, generations=10, frames=30, noise=0.04, rho=0.0, linear=False, filaments=0.0, seed=0
):
    """A table filmed on a clock that knows nothing of divisions, and each cycle's true values.

    A cycle takes about 60 min. Rates correlate by 0.5 between mother and daughter.
    """
    rng, cycles = np.random.default_rng(seed), []
    birth, start, inherited = rng.normal(2, 0.2, cells), rng.uniform(-2, 0, cells), rng.standard_normal(cells)
    for event in range(generations):
        inherited = 0.5 * inherited + np.sqrt(0.75) * rng.standard_normal(cells)
        rate, chance = np.log(2) / 60 * np.exp(0.1 * inherited), rng.standard_normal(cells)
        division = {
            "sizer": 4 + 0.3 * chance,
            "adder": birth + 2 + 0.3 * chance,
            "timer": 2 * birth * np.exp(0.05 * chance),
        }[strategy]
        division = np.maximum(division, 1.2 * birth) * np.where(rng.random(cells) < filaments, 2.5, 1)
        time = np.log(division / birth) / rate
        values = {"birth_size": birth, "division_size": division, "cycle_time": time, "relative_rate": rate}
        cycles.append(pd.DataFrame({"cell": np.arange(cells), "event": event, "start": start} | values))
        birth, start = division * rng.normal(0.5, 0.015, cells), start + time
    truth = pd.concat(cycles).sort_values(["cell", "event"], ignore_index=True)

    first, end = (
        np.ceil(t * frames / 60).astype(int) for t in (truth["start"], truth["start"] + truth["cycle_time"])
    )
    rows = truth.loc[truth.index.repeat(end - first)]
    frame = rows.groupby(level=0).cumcount().to_numpy()
    time = (first[rows.index] + frame) * 60 / frames
    age, fold = (time - rows["start"]) / rows["cycle_time"], rows["division_size"] / rows["birth_size"]
    size = rows["birth_size"] * (1 + (fold - 1) * age if linear else fold**age)
    error = lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.standard_normal((len(truth), frame.max() + 51)))
    size *= 1 + noise * error[rows.index, frame + 50]
    table = rows[["cell", "event"]].assign(time=time, size=size).reset_index(drop=True)
    return table, truth[truth["event"].between(1, generations - 2)]


def measured(table, config=None):
    """The events, estimates and sentences, which need the data but no fit."""
    config = config or growth_config() | {"quality": {"exclude": False}}
    (condition,) = fitted_conditions(
        before_fitting(plan_jobs(cellgrow.load_config(config), table, ["linear"])[0])
    )
    events = measure_cycles(condition)
    rows, said = cycle_statistics(events, dict.fromkeys(MEASURES, ""))
    return events, {row["quantity"]: row for row in rows}, " ".join(said)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize(
    "hardship", [{}, {"linear": True}, {"frames": 8, "noise": 0.03}, {"filaments": 0.02}], ids=str
)
def test_size_control_is_recovered(strategy, hardship):
    _, found, said = measured(lineages(strategy, **hardship)[0])
    for name in (SIZE_CONTROL, THROUGH_MOTHERS):
        assert found[name]["estimate"] == pytest.approx(STRATEGIES[strategy], abs=0.12)
    assert strategy in said


def test_noise_that_flattens_a_plain_regression_does_not_bias_the_slope():
    events, _, _ = measured(lineages("adder", cells=600, noise=0.08)[0])
    unlinked, _ = cycle_statistics(events.assign(mother=-1), dict.fromkeys(MEASURES, ""))
    cycles, found = events[events["complete"]], {row["quantity"]: row for row in unlinked}
    assert THROUGH_MOTHERS not in found
    assert np.polyfit(cycles["birth_size"], cycles["division_size"], 1)[0] < 0.7
    assert found[SIZE_CONTROL]["estimate"] == pytest.approx(1, abs=0.1)


def test_the_mothers_free_the_slope_of_lasting_errors():
    _, found, said = measured(lineages("adder", cells=600, noise=0.05, rho=0.9)[0])
    assert found[THROUGH_MOTHERS]["estimate"] == pytest.approx(1, abs=0.1)
    assert found[SIZE_CONTROL]["estimate"] < 0.85
    assert "The two disagree" in said


@pytest.mark.parametrize("frames", [10, 40])
def test_means_spreads_and_inheritance_match_the_true_cycles(frames):
    table, truth = lineages("adder", frames=frames, noise=0.03)
    events, found, _ = measured(table)
    cycles = events[events["complete"]]
    assert len(cycles) == len(truth)
    for name in ("birth_size", "division_size", "cycle_time", "relative_rate"):
        row, true = found[name.replace("_", " ")], truth[name]
        assert row["estimate"] == pytest.approx(true.mean(), rel=0.01)  # half a frame is 1 to 3%
        assert row["cv"] == pytest.approx(true.std() / true.mean(), rel=0.08)
        errors = cycles[name].to_numpy() - true.to_numpy()
        assert errors.std() == pytest.approx(np.sqrt(np.mean(cycles[f"{name}_se"] ** 2)), rel=0.15)
    for name in ("relative_rate", "cycle_time"):
        true = truth[name].corr(truth.groupby("cell")[name].shift())
        row = found[f"mother-daughter correlation of {name.replace('_', ' ')}"]
        assert row["estimate"] == pytest.approx(true, abs=0.07)


def test_variance_between_cells_is_recovered():
    table, truth = lineages("sizer")
    scale = np.random.default_rng(1).normal(1, 0.08, 250)
    true = truth["birth_size"] * scale[truth["cell"]]
    _, found, _ = measured(table.assign(size=table["size"] * scale[table["cell"]]))
    assert found["measured birth size"]["estimate"] == pytest.approx((2 * scale).var() / true.var(), abs=0.06)


@pytest.mark.parametrize(("cells", "generations"), [(1, 60), (12, 8)])
def test_the_slopes_interval_covers(cells, generations):
    sets = 60
    events, _, _ = measured(lineages("adder", cells * sets, generations, frames=20, noise=0.03)[0])
    units, covered = dict.fromkeys(MEASURES, ""), []
    for _, some in events.groupby(events["cell"] // cells):
        (row,) = (row for row in cycle_statistics(some, units)[0] if row["quantity"] == SIZE_CONTROL)
        covered.append(row["low"] < 1 < row["high"])
    assert sum(covered) >= 52  # missed by one sample in 100 at 95%


def test_what_the_data_cannot_give_is_said_and_left_out():
    table = lineages("adder", cells=1, generations=7)[0]
    _, found, said = measured(table)
    assert "Too few complete cycles (5 of 7 events)" in said
    assert set(found) == {name.replace("_", " ") for name in MEASURES}
    assert measured(table[table["event"] < 3])[1] == {}

    table = lineages("adder", cells=10)[0]
    _, found, said = measured(table.assign(size=np.random.default_rng(0).normal(2, 0.05, len(table))))
    assert "Size control cannot be told" in said
    assert SIZE_CONTROL not in found
    assert np.isfinite([[row["estimate"], row["low"], row["high"]] for row in found.values()]).all()


@pytest.mark.parametrize(
    ("name", "kind", "rate", "slope"),
    [
        ("caulobacter", "relative", 0.0062, None),
        ("ecoli_37C", "relative", 0.0255, 0.84),
        ("ecoli_25C", "relative", 0.0122, 1.04),
        ("mtb_ph7", "absolute", 0.072, 0.57),
        ("mtb_other", "absolute", 0.147, 0.79),
    ],
)
def test_real_rates_and_slopes_agree_with_unpooled_fits(real_data, name, kind, rate, slope):
    _, found, _ = measured(None, DATASETS[name](real_data))
    assert found[f"{kind} rate"]["estimate"] == pytest.approx(rate, rel=0.08)
    assert slope is None or found[SIZE_CONTROL]["estimate"] == pytest.approx(slope, abs=0.15)


def test_cycles_that_the_film_cut_off_are_counted():
    biology = Biology(cycle_cv=0.2, division_cv=0.2)
    cells = film_cells(biology, Film("colonies", 150, duration=3 * biology.cycle_time, interval=2), 0)
    events, found, _ = measured(cells.table, cells.config())
    true = cells.cycles.query("birth_time > 0")["cycle_time"]
    assert events["cycle_time"].mean() < 0.94 * true.mean()
    assert found["cycle time"]["estimate"] == pytest.approx(true.mean(), rel=0.025)
    assert found["cycle time"]["cv"] == pytest.approx(true.std() / true.mean(), rel=0.08)


@settings(max_examples=50)
@given(st.lists(st.integers(1, 12), min_size=1, max_size=20), st.lists(st.integers(1, 14), max_size=20))
def test_the_weights_give_scipys_kaplan_meier_estimate(complete, cut_off):
    times, ages = np.array(complete, float), np.array(cut_off) - 0.5
    curve = stats.ecdf(stats.CensoredData(uncensored=times, right=ages))
    weights, beyond = censoring_weights(times, ages), share_beyond_view(times, ages)
    below = [(1 - beyond) * np.mean(weights * (times <= time)) for time in times]
    assert below == pytest.approx(curve.cdf.evaluate(times))


def test_the_headline_slope_does_not_depend_on_whether_mothers_are_named():
    events, found, _ = measured(lineages("adder", cells=60, noise=0.05, rho=0.9)[0])
    unlinked, _ = cycle_statistics(events.assign(mother=-1), dict.fromkeys(MEASURES, ""))
    assert THROUGH_MOTHERS in found
    assert found[SIZE_CONTROL] in unlinked


def test_traces_that_stop_before_division_are_not_called_an_adder():
    cells = film_cells(Biology(), Film("single", 100), 0)
    _, found, said = measured(cells.table[cells.frames["age"] < 0.6], cells.config())
    assert SIZE_CONTROL not in found
    assert "do not seem to run from birth to division" in said
    assert "adder" in measured(cells.table, cells.config())[2]
