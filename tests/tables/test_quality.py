import numpy as np
import pandas as pd
import pytest
from tables.synthetic import least_squares, lineages, load

from cellgrow.config import load_config
from cellgrow.lineages import load_tracks


@pytest.mark.parametrize("law", ["linear", "exponential"])
@pytest.mark.parametrize(
    "kind",
    [
        {"frames": 5, "noise": 0.05},
        {"frames": 2},
        {"frames": 60, "noise": 0.03, "rho": 0.8, "spread": 0.6},
        {"fold": 8, "frames": 12, "noise": 0.05},
        {"fold": 1},
        {"fold": 0.7},
    ],
    ids=str,
)
def test_clean_data_lose_almost_nothing(kind, law):
    tracks = load(lineages(law=law, **kind), event="cycle")
    assert (tracks.rows.excluded != "").mean() < 0.01
    assert (tracks.events.excluded == "").sum() == pytest.approx(200, abs=2)


def test_each_condition_is_judged_by_itself():
    fast = lineages(cells=1, frames=10, seed=1).assign(size=lambda t: 3 * t["size"], medium="rich")
    tracks = load(pd.concat([lineages().assign(medium="poor"), fast]), event="cycle", condition="medium")
    assert len(tracks.events) == 225 and tracks.exclusions().empty


def test_cells_that_do_not_grow_are_kept_among_those_that_do():
    still = lineages(cells=3, cycles=1, fold=1, seed=1).assign(cell=lambda t: t.cell + 100)
    tracks = load(pd.concat([lineages(), still]), event="cycle")
    assert len(tracks.events) == 203 and tracks.exclusions().empty


@pytest.mark.parametrize("law", ["linear", "exponential"])
@pytest.mark.parametrize("frames", [12, 30, 95])
def test_injected_faults_move_neither_rate_nor_birth_size_nor_verdict(law, frames):
    clean = lineages(cells=16, law=law, frames=frames, rho=0.5)
    rng, table = np.random.default_rng(1), clean.copy()
    table.loc[rng.choice(table.index[clean.flag == 0], 20, replace=False), "flag"] = 1
    table.loc[rng.choice(table.index[clean.flag == 1], 20, replace=False), "flag"] = 0
    glitched = rng.choice(table.index, len(table) // 100, replace=False)
    table.loc[glitched, "size"] *= rng.choice([0, 0.5, 1.5, 2, 5], len(glitched))
    tracks = load(table, division="flag")
    truth, found = least_squares(load(clean, False, division="flag")), least_squares(tracks)
    assert found[law].mean() == pytest.approx(truth[law].mean(), rel=0.01)
    assert found["first"][found.born].mean() == pytest.approx(truth["first"].mean(), rel=0.01)
    unrepaired = least_squares(load(table.query("size > 0"), False, division="flag"))
    evidence = [np.log(fit.linear_error / fit.exponential_error).mean() for fit in (truth, found, unrepaired)]
    assert evidence[1] == pytest.approx(evidence[0], rel=0.1) != evidence[2]
    assert "missed divisions" in tracks.notes[0] and "false divisions" in tracks.notes[1]


def test_each_fault_gets_its_reason_and_exclude_false_keeps_all_that_can_be_fitted():
    table = lineages(cells=1, cycles=40)
    cycle, age = table.cycle, table.age
    table.loc[cycle == 3, "size"] *= 3
    table.loc[cycle == 6, "size"] *= 0.1
    table.loc[(cycle == 9) & (age > 20), "size"] *= 1.8
    table.loc[(cycle == 12) & (age == 20), "size"] *= 1.5
    table.loc[(cycle == 15) & (age == 20), "size"] = 0
    table.loc[(cycle == 18) & (age < 10), "size"] = np.nan
    table = table[(cycle != 21) | (age < 6)]
    tracks = load(table, time="age", event="cycle")
    left_out = tracks.events[tracks.events.excluded != ""]
    assert dict(zip(left_out.label, left_out.excluded, strict=True)) == {
        "3": "filament",
        "6": "debris",
        "9": "jump in size",
        "21": "fragment",
    }
    counts = tracks.exclusions().set_index("reason").rows
    assert counts[["spike", "zero or negative size", "missing size", "fragment"]].tolist() == [1, 1, 5, 3]
    assert not tracks.events.born[17]
    assert load(table, False, time="age", event="cycle").exclusions().to_numpy().tolist() == [
        ["missing size", 5, 0]
    ]


def test_a_film_without_divisions_holds_no_whole_cycle():
    cell, time = np.divmod(np.arange(30 * 13), 13)
    size = np.random.default_rng(0).uniform(2, 3, 30)[cell] * np.exp(0.025 * time)
    events = load(pd.DataFrame({"cell": cell, "time": 5.0 * time, "size": size})).events
    assert (events.excluded == "").all()
    assert not (events.born | events.divided).any()


def test_a_condition_that_loses_every_event_is_named():
    table = lineages(cells=4).assign(medium=lambda rows: np.where(rows.cell > 3, "B", "A"))
    tracks = load(table[(table.medium == "A") | (table.time == 0)], event="cycle", condition="medium")
    assert "Condition B has no event left, so it is not fitted." in tracks.describe()


def test_a_clump_is_left_out_even_where_no_cell_divides():
    rng = np.random.default_rng(0)
    cell, time = np.divmod(np.arange(20 * 6), 6)
    size = np.append(rng.uniform(1, 2, 19), 30)[cell] * np.exp(0.02 * time + rng.normal(0, 0.005, len(cell)))
    config = {"model": "growth", "data": {"time": "time", "size": "size", "cell": "cell", "event": "cell"}}
    tracks = load_tracks(load_config(config), pd.DataFrame({"time": time, "size": size, "cell": cell}))
    assert tracks.events["excluded"].tolist() == [""] * 19 + ["clump"]
