import json

import arviz as az
import numpy as np
import pandas as pd
import pytest
from fits import conditions_fit, egg_fit, egg_table, growth_config, growth_fit, growth_table, published_fit

import cellgrow
from cellgrow.analysis.law_estimates import doubling_time
from cellgrow.cli import main
from cellgrow.errors import InputError
from cellgrow.models.biology import Biology
from cellgrow.models.film import Film, film_cells
from cellgrow.models.growth.synthetic import synthetic_table
from cellgrow.models.laws import LAWS
from cellgrow.results.store import write_result


def table_of(summary, title):
    (rows,) = (rows for name, rows in summary.attrs["tables"].items() if name.startswith(title))
    return pd.DataFrame(rows)


@pytest.mark.parametrize(
    ("law", "k", "gamma", "expected"),
    [
        ("linear", 0.01, 0, 150),
        ("exponential", 1e-7, 0, np.log(2) / 1e-7),
        ("flexible", 0.01, 0, 100),
        ("flexible", 0.01, 2.4, np.log(3.4) / 0.024),
        ("flexible", 0.01, -0.5, np.log(0.5) / -0.005),
        ("flexible", 0.01, -1.5, np.inf),  # it levels off first
        ("exponential", -0.01, 0, np.inf),
        ("linear", 0, 0, np.inf),
    ],
)
def test_doubling_time_equals_its_closed_form(law, k, gamma, expected):
    assert doubling_time(LAWS[law], *np.array([[1.5], [k], [gamma]])) == pytest.approx([expected])


def test_the_headline_is_arviz_s_and_covers_the_truth():
    summary = cellgrow.summary(growth_fit())
    rate, doubling = table_of(summary, "Under the exponential law").to_dict("records")
    theirs = az.summary(growth_fit(), var_names="pop_k", ci_prob=0.95, ci_kind="eti", round_to="none").iloc[0]
    assert [rate["estimate"], rate["low"], rate["high"]] == pytest.approx(
        theirs[["mean", "eti95_lb", "eti95_ub"]].tolist(), rel=1e-3
    )
    assert rate["low"] < 0.0062 < rate["high"]
    assert doubling["high"] == pytest.approx(np.log(2) / rate["low"])
    assert (rate["unit"], doubling["unit"]) == ("1/min", "min")
    assert "SIMULATED" in summary.attrs["notes"][0]
    a0 = table_of(summary, "Share").set_index("quantity").loc["a0"]
    assert a0["low"] < 0.03**2 / (0.03**2 + 0.14**2) < a0["high"] < 0.9


def test_every_law_and_the_published_model_give_a_doubling_time():
    for fit in (growth_fit("linear"), growth_fit("flexible"), published_fit()):
        summary = cellgrow.summary(fit).set_index("quantity")
        assert summary["estimate"]["doubling time"] == pytest.approx(np.log(2) / 0.0062, rel=0.1)
        assert ("gamma" in summary.index) == (fit.attrs["law"] == "flexible")
    assert len(table_of(summary, "Cells")) == 8


def test_a_lag_misleads_the_law_but_not_the_headline():
    cells = film_cells(Biology(lag=0.6), Film(lineages=10, generations=15), 0)
    fits = cellgrow.sample(cells.config(), cells.table)
    truth, summary = cells.cycles["rate"].mean(), cellgrow.summary(fits["exponential"])
    rows = summary.set_index("quantity")
    assert rows["estimate"]["growth rate"] == pytest.approx(truth, rel=0.02)
    assert table_of(summary, "Under")["estimate"][0] > 1.03 * truth
    assert set(rows["source"]) == {"rate model"}
    linear = cellgrow.summary(fits["linear"]).set_index("quantity")["estimate"]
    assert (
        linear[["mean rate", "growth rate"]].tolist() == rows["estimate"][["growth rate", "speed"]].tolist()
    )
    assert (
        cellgrow.event_table(fits["linear"])["rate"].tolist()
        == cellgrow.rates(fits, "cycle")["estimate"].tolist()
    )
    sentence = cellgrow.compare(fits).attrs["sentences"]["all"]
    assert sentence.startswith("Growth is exponential through the body")
    assert "in the first fifth" in sentence


def test_conditions_are_contrasted():
    summary = cellgrow.summary(conditions_fit())
    rates = summary[summary["quantity"] == "growth rate"].set_index("condition")["estimate"]
    difference, ratio, doubling, *_ = table_of(summary, "Contrasts").to_dict("records")
    assert difference["contrast"] == "slow − fast"
    assert difference["estimate"] == pytest.approx(rates["slow"] - rates["fast"], rel=0.01)
    assert ratio["estimate"] == pytest.approx(0.5, abs=0.05)
    assert difference["p_greater"] < 0.01 < 0.99 < doubling["p_greater"]
    times = table_of(summary, "Complete").query("quantity == 'cycle time'")
    assert times["estimate"].tolist() == pytest.approx([48, 96], rel=0.04)


def test_egg_groups_are_contrasted():
    summary, groups = cellgrow.summary(egg_fit()), egg_table().groupby("food")["area"]
    assert summary["estimate"][::2].tolist() == pytest.approx(groups.mean().tolist(), abs=3)
    assert summary["n"][::2].tolist() == [44, 57]
    difference = table_of(summary, "Contrasts").iloc[0]
    assert difference["estimate"] == pytest.approx(groups.mean().diff().iloc[1], abs=3)
    assert difference["high"] - difference["low"] == pytest.approx(4 * np.hypot(*groups.sem()), rel=0.1)


def test_cells_that_do_not_grow_get_no_doubling_time(tmp_path, capsys):
    table = synthetic_table("linear", (1,) * 6, frames=20, pop_k=0, sigma_k=0, tau_k=0, rho=0)
    fit = cellgrow.sample(growth_config(), table, law="linear")
    write_result(fit, tmp_path / "fit.nc")
    assert main(["summary", str(tmp_path / "fit.nc"), "--json"]) == 0
    answer = json.loads(capsys.readouterr().out)
    rate, doubling, *_ = answer["rows"]
    assert rate["low"] < 0 < rate["high"]
    assert doubling["estimate"] is doubling["high"] is None
    assert doubling["low"] > 1000
    assert all(words in " ".join(answer["notes"]) for words in ("no upper limit", "Too few complete cycles"))
    assert cellgrow.diagnose(fit).query("section == 'model'")["passed"].all()


def test_the_event_table_follows_the_rows():
    events, truth = cellgrow.event_table(growth_fit()), growth_table().attrs["truth"]
    rows = growth_table().groupby(["cell", "event"])
    assert events["frames"].tolist() == rows.size().tolist()
    assert events["mother"][:3].tolist() == ["", *events["event"][:2]]
    assert events["cycle_time"].notna().equals(events["complete"])
    assert events["cycle_time"].dropna().tolist() == pytest.approx(
        (2.4 * events["frames"])[events["complete"]].tolist()
    )
    assert ((events["k_low"] < truth["k"]) & (truth["k"] < events["k_high"])).mean() > 0.85
    assert np.corrcoef(events["relative_rate"], truth["k"])[0, 1] > 0.8


def test_the_export_keeps_labels_as_text_and_replaces_only_its_own_kind(tmp_path):
    fit, path = growth_fit().copy(), tmp_path / "new folder" / "events.csv"
    fit["constant_data"] = fit["constant_data"].to_dataset().assign_coords(cell=["=1+1", "b", "c", "d"])
    cellgrow.summary(conditions_fit(), events=path)
    cellgrow.summary(fit, events=path)
    saved = pd.read_csv(path)
    assert saved["cell"][0] == "'=1+1"
    assert saved["simulated"].all()
    np.testing.assert_allclose(saved["birth_size (µm²)"], cellgrow.event_table(fit)["birth_size"])

    for precious in (
        growth_table().to_csv().encode(),
        saved.assign(mine=1).to_csv(index=False).encode(),
        b"\x89HDF\0",
    ):
        path.write_bytes(precious)
        with pytest.raises(InputError, match="left alone"):
            cellgrow.summary(fit, events=path)
        assert path.read_bytes() == precious
    with pytest.raises(InputError, match="egg areas"):
        cellgrow.summary(egg_fit(), events=tmp_path / "eggs.csv")
