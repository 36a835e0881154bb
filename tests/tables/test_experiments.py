"""Replicates, other columns, units, and several experiments in one config."""

import numpy as np
import pandas as pd
import pytest
from tables import writers
from tables.synthetic import colony, lineages, load, true_cycles, unaided, whole_cycles

import cellgrow
from cellgrow.errors import InputError
from cellgrow.lineages import load_eggs, load_tracks
from cellgrow.readers import columns
from cellgrow.results.data import _event_columns

TABLE = lineages(cells=4, cycles=5).drop(columns=["flag", "age"]).round(4)


def write(folder, name, seed=0, scale=1.0, **names):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    table = lineages(cells=2, cycles=4, seed=seed)[["time", "size", "cell"]]
    return writers.save(folder / name, table.assign(time=table.time * scale).rename(columns=names))


def blocks(*data, model="growth"):
    config = cellgrow.load_config({"model": model, "data": list(data)})
    assert cellgrow.load_config(config.model_dump(mode="json")) == config
    return (load_tracks if model == "growth" else load_eggs)(config)


def test_a_condition_in_a_replicate_is_fitted_by_itself():
    table = TABLE.assign(medium=np.where(TABLE.cell < 4, "glu", "gly"), day=TABLE.cell % 2)
    events = load(table, condition="medium", replicate="day", event="cycle").events
    units = events[["condition", "condition_name", "replicate"]].drop_duplicates().to_numpy().tolist()
    assert units == [["glu / 0", "glu", "0"], ["glu / 1", "glu", "1"], ["gly / 0", "gly", "0"]]
    assert events.generation.tolist() == [0, 1, 2, 3, 4] * 4


def test_other_columns_follow_their_rows(monkeypatch):
    table = TABLE.assign(**{"gfp/area": TABLE["size"] * 2, "pole": np.where(TABLE.cycle % 2, "old", "new")})
    table = table.assign(time=table.time.mask(table.index == 7)).sample(frac=1, random_state=0)
    tracks = load(table, covariates=["pole", "generation"])
    assert (tracks.columns["gfp/area"] == 2 * tracks.rows["size"]).all()
    stored = _event_columns(tracks)
    assert stored["pole"].values.tolist() == ["old", "new", "old", "new", "old"] * 4
    assert np.allclose(
        stored["gfp_area"], 2 * tracks.rows.query("event >= 0").groupby("event")["size"].mean()
    )
    with pytest.raises(InputError, match="Did you mean 'pole'"):
        load(table, covariates="pol")
    monkeypatch.setattr(columns, "MAX_VALUES", 100)
    assert list(load(table, covariates="pole").columns) == ["pole"]


@pytest.mark.parametrize(
    ("pattern", "conditions", "replicates"),
    [
        ("{c}/03{d}8/r.csv", ["glu", "gly"], ["0318", "0328"]),
        ("2024-03-0{d}/{c}/r.csv", ["glu", "gly"], ["2024-03-01", "2024-03-02"]),
        ("{c}/day{d}/Pos{d}/r.csv", ["glu", "gly"], ["day1", "day2"]),
        ("{c}_rep{d}.csv", ["glu", "gly"], ["rep1", "rep2"]),
        ("{c}/2024030{d} run.csv", ["glu", "gly"], ["20240301", "20240302"]),
        ("{c}/xy0{d}/r.csv", ["glu", "gly"], [""]),
        ("{c}/{d}0C/r.csv", ["glu/10C", "glu/20C", "gly/10C", "gly/20C"], [""]),
    ],
)
def test_init_reads_conditions_and_replicates_from_paths(tmp_path, pattern, conditions, replicates):
    for seed, (c, d) in enumerate((c, d) for c in ("glu", "gly") for d in (1, 2)):
        write(tmp_path, pattern.format(c=c, d=d), seed)
    events = unaided(tmp_path, tmp_path).events
    assert (events.condition_name.unique().tolist(), events.replicate.unique().tolist()) == (
        conditions,
        replicates,
    )
    assert len(events) == 32


def test_init_takes_a_column_of_days_unless_it_follows_one_films_clock(tmp_path):
    days = unaided(writers.save(tmp_path / "a.csv", TABLE.assign(day=TABLE.cell % 2)), tmp_path)
    film = unaided(writers.save(tmp_path / "a.csv", TABLE.assign(day=TABLE.time // 150)), tmp_path)
    assert (days.events.replicate.nunique(), film.events.replicate.nunique()) == (2, 1)


def test_eggs_have_replicates_and_blocks(tmp_path):
    eggs = pd.DataFrame(
        {"food": ["low", "high"] * 6, "Date": np.repeat(["a", "b"], 6), "area (µm²)": np.arange(12) + 5}
    )
    path = writers.save(tmp_path / "a.csv", eggs)
    assert cellgrow.check(cellgrow.init(path, tmp_path / "c.toml")).group.tolist()[:2] == [
        "high / a",
        "high / b",
    ]
    other = writers.save(tmp_path / "b.csv", {"A (mm2)": [1e-5, 2e-5]})
    rows = blocks(
        {"path": path, "size": 3, "group": "food"}, {"path": other, "size": 1}, model="egg_area"
    ).rows
    assert rows[rows.group == "b"]["size"].tolist() == pytest.approx([10, 20])


def test_known_units_convert_and_a_scale_is_taken_as_written():
    table = TABLE.rename(columns={"time": "time (min)", "size": "size (micron^2)"})
    tracks = load(table, time_unit="h", size_unit="mm²")
    assert np.allclose(tracks.rows[["time", "size"]], TABLE[["time", "size"]] * [1 / 60, 1e-6], atol=0)
    assert load(table, time_unit="h", time_scale=0.5).frame_interval == 1
    dated = TABLE.assign(time=pd.Timestamp("2024-03-01") + pd.to_timedelta(TABLE.time, "min"))
    assert load(dated, time_unit="s").frame_interval == pytest.approx(120)
    with pytest.raises(InputError, match="Give size_scale"):
        load(TABLE.rename(columns={"size": "size (px)"}), size_unit="µm")


def test_files_in_different_units_are_converted(tmp_path):
    write(tmp_path, "a.csv", 0, time="time (min)", size="size (micron^2)")
    write(tmp_path, "b.csv", 1, 1 / 60, time="time (h)", size="size (µm^2)")
    for tracks in (load(tmp_path / "*.csv"), unaided(tmp_path, tmp_path)):
        assert np.allclose(tracks.rows.groupby("event").time.diff().dropna(), 2)


@pytest.mark.parametrize("names", [({"time": "time (min)"}, {}), ({}, {})])
def test_files_whose_unstated_units_differ_are_not_pooled(tmp_path, names):
    write(tmp_path, "a.csv", 0, **names[0])
    write(tmp_path, "b.csv", 1, 1 / 60, **names[1])
    with pytest.raises(InputError, match="units of time differ"):
        load(tmp_path / "*.csv")
    text = cellgrow.init(tmp_path, tmp_path / "c.toml").read_text()
    assert text.count("\n[[data]]") == 2 and 'time_scale = "?"' in text


def test_a_film_that_lost_its_calibration_gets_a_block_and_a_question(tmp_path):
    films = [colony(seed=seed) for seed in (0, 1)]
    writers.trackmate(films[0], tmp_path, "m1")
    writers.trackmate(films[1], tmp_path, "m2", minutes=1)
    path = cellgrow.init(tmp_path, tmp_path / "c.toml")
    with pytest.raises(InputError, match=r"\[\[data\]\] 2: time_scale is still to be filled in"):
        cellgrow.check(path)
    path.write_text(path.read_text().replace('time_scale = "?"', "time_scale = 3"))
    tracks = load_tracks(cellgrow.load_config(path))
    assert whole_cycles(tracks) == sorted(true_cycles(films[0]) + true_cycles(films[1]))
    assert np.allclose(tracks.rows.groupby("event").time.diff().dropna(), 3)


def test_films_at_different_intervals_are_pooled(tmp_path):
    write(tmp_path, "a.csv")
    writers.save(tmp_path / "b.csv", TABLE[TABLE.time % 8 == 0])
    assert len(load(tmp_path / "*.csv").events) == 28


def test_blocks_keep_their_own_layouts_and_share_the_first_ones_units(tmp_path):
    single, tree = lineages(cells=30, cycles=1).round(2), colony()
    first = {"path": writers.save(tmp_path / "a.csv", single), "time": "age", "size": "size", "cell": "cell"}
    first |= {"time_unit": "h", "size_unit": "µm", "condition_name": "slow"}
    second = {"path": writers.btrack(tree, tmp_path), "time_scale": 30, "time_unit": "min", "size_unit": "µm"}
    tracks = blocks(first, second)
    events, fitted = tracks.events, tracks.rows.query("excluded == ''")
    whole = (events.born & events.divided).groupby(events.condition, sort=False).sum()
    alone = blocks(first).events
    assert whole.to_dict() == {"slow": (alone.born & alone.divided).sum(), "t": len(true_cycles(tree))}
    assert set(fitted.groupby("event").time.diff().dropna()) == {2, 0.5} and events.label.is_unique
    assert (
        events.cell[events.mother[events.mother >= 0]].to_numpy() == events.cell[events.mother >= 0]
    ).all()
    assert tracks.columns["flag"].notna().tolist() == (tracks.rows.event < 30).tolist()
    with pytest.raises(InputError, match=r"Give each .* a time_unit"):
        blocks(first, second | {"time_unit": None})


def test_whether_time_restarts_is_inferred_for_each_condition():
    aged = lineages(cells=30, cycles=1).assign(time=lambda t: t.age, medium="a")
    running = lineages(cells=3, cycles=12).assign(medium="b")
    together = load(pd.concat([aged, running]), event="cycle", condition="medium").events
    apart = pd.concat([load(table, event="cycle").events for table in (aged, running)])
    assert together[["born", "divided"]].to_numpy().tolist() == apart[["born", "divided"]].to_numpy().tolist()
