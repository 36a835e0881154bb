import numpy as np
import pytest
from fits import conditions_fit, egg_fit, growth_table

import cellgrow
from cellgrow.cli import main
from cellgrow.errors import InputError


def test_a_fit_is_simulated_with_other_counts_and_another_interval():
    rows = cellgrow.simulate(
        conditions_fit(), values={"lineages": 10, "generations": 8, "interval": 3, "replicates": 2}
    )
    cycles = rows.groupby(["condition", "replicate", "event"])["time"]
    assert cycles.ngroups == rows["event"].nunique() == 2 * 2 * 10 * 8
    assert set(cycles.diff().dropna()) == {3}
    rates = rows.groupby(["condition", "event"]).apply(
        lambda x: np.polyfit(x["time"], np.log(x["size"]), 1)[0]
    )
    assert rates.groupby("condition").mean().tolist() == pytest.approx([0.0124, 0.0062], rel=0.06)

    eggs = cellgrow.simulate(egg_fit(), values={"eggs": 2000}).groupby("group")["size"].mean()
    assert eggs.tolist() == pytest.approx(cellgrow.summary(egg_fit())["estimate"][::2].tolist(), rel=0.01)


def test_described_cells_read_back_as_simulated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert (
        main(["simulate", "--set", "design=colonies", "--set", "generations=3", "--set", "lineages=2"]) == 0
    )
    columns = {"time": 1, "size": 2, "track": "event", "parent": "parent"}
    config = {"model": "growth", "data": {"path": "results/cells_simulated.csv"} | columns}
    notes = " ".join(cellgrow.check(config).attrs["notes"])
    assert "SIMULATED" in notes
    assert "14 events" in notes


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"lineage": 3}, "Did you mean 'lineages'"),
        ({"lineages": 2.5}, "lineages cannot be 2.5"),
        ({"interval": 0}, "interval cannot be 0"),
        ({"rate": float("nan")}, "rate cannot be nan"),
        ({"division": "splitter"}, "'adder'"),
        ({"design": "colonies", "generations": 40}, "the limits are"),
    ],
)
def test_bad_settings_are_refused(values, words):
    with pytest.raises(InputError, match=words):
        cellgrow.simulate(values=values)


def test_only_a_configs_own_earlier_simulation_is_replaced(tmp_path):
    def config(name, path):
        columns = "time = 1\nsize = 2\ncell = 3\nevent = 4"
        (tmp_path / name).write_text(f'model = "growth"\n[data]\npath = "{path}"\n{columns}\n')
        return tmp_path / name

    growth_table().to_csv(tmp_path / "table.csv", index=False)
    out = tmp_path / "out.csv"
    for seed in (1, 2):
        cellgrow.simulate(config("a.toml", "table.csv"), out, seed=seed)
    before = out.read_bytes()
    for other, words in [
        (("b.toml", "table.csv"), "from something else"),
        (("a.toml", "out.csv"), "own input"),
    ]:
        with pytest.raises(InputError, match=words):
            cellgrow.simulate(config(*other), out)
    assert out.read_bytes() == before
    cellgrow.simulate(tmp_path / "b.toml", out, force=True)
    assert out.read_bytes() != before
