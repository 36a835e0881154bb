import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables.synthetic import assert_same, lineages, load

from cellgrow.errors import InputError

TABLE = lineages(cells=3, cycles=12)


def tree(generations=4):
    """Track n divides into 2n and 2n + 1, after ten frames."""
    track = np.repeat(np.arange(1, 2**generations), 10)
    age = np.tile(np.arange(10), 2**generations - 1)
    time = 10 * np.floor(np.log2(track)) + age
    return pd.DataFrame({"track": track, "parent": track // 2, "time": time, "size": 2 ** (age / 10)})


def load_tree(table, **data):
    return load(table, **{"cell": None, "track": "track", "parent": "parent"} | data)


@pytest.mark.parametrize("way", [{"event": "cycle"}, {"division": "flag"}, {"division": "last"}, {}])
def test_each_way_finds_the_true_cycles(way):
    last = np.where((TABLE.flag.shift(-1) == 1) & (TABLE.cycle < 12), "yes", "")
    tracks = load(TABLE.assign(last=last).sample(frac=1, random_state=0), **way)
    events = tracks.events
    assert (
        events.label[tracks.rows.event].tolist()
        == (TABLE.cell.astype(str) + "/" + TABLE.cycle.astype(str)).tolist()
    )
    cycle = events.index % 12
    assert events.mother.tolist() == np.where(cycle > 0, events.index - 1, -1).tolist()
    assert events.born.tolist() == ((cycle > 0) | (way == {"division": "flag"})).tolist()
    assert events.divided.tolist() == (cycle < 11).tolist()


def test_drops_are_told_from_glitches_of_one_or_two_frames():
    table = TABLE.copy()
    table.loc[table.age == 10, "size"] *= 0.5
    table.loc[table.age.isin([30, 32]), "size"] *= 1.9
    assert np.array_equal(load(table, exclude=False).rows.event, TABLE.flag.cumsum() - 1)


@pytest.mark.parametrize("way", [{"event": "cycle"}, {"cell": ["cell", "cycle"]}])
def test_cycles_timed_from_zero_are_whole_unless_plainly_cut_short(way):
    cut = (TABLE.cell == 1) & (
        ((TABLE.cycle == 3) & (TABLE.age > 14)) | ((TABLE.cycle == 5) & (TABLE.age < 34))
    )
    table = TABLE[~cut].assign(age=lambda t: t.groupby(["cell", "cycle"]).cumcount() * 2.0)
    events = load(table, time="age", **way).events
    assert len(events) == 36
    assert not events.divided[2] and not events.born[4]
    assert (events.born & events.divided).sum() == 34


def test_cells_side_by_side_are_no_lineage_and_the_films_ends_cut_cycles():
    events = load(TABLE.assign(id=TABLE.cell * 100 + TABLE.cycle), cell=None, event="id").events
    assert (events.mother == -1).all()
    assert events.label[~events.born].tolist() == ["101", "201", "301"]
    assert f"{TABLE.cell[TABLE.time.idxmax()]}12" in events.label[~events.divided].tolist()


@pytest.mark.parametrize("none", [0, -1, np.nan])
def test_parent_ids_give_trees_named_by_their_founder(none):
    table = tree().replace({"parent": {0: none}})
    events = load_tree(pd.concat([table.assign(movie="a"), table.assign(movie="b")]), cell="movie").events
    assert events.cell.tolist() == ["a/1"] * 15 + ["b/1"] * 15
    assert events.mother[:15].tolist() == [n // 2 - 1 for n in range(1, 16)]
    assert events.born[:15].tolist() == [False] + [True] * 14
    assert events.divided[:15].tolist() == [True] * 7 + [False] * 8


def test_zero_may_be_a_real_parent():
    table = tree().assign(track=lambda t: t.track - 1, parent=lambda t: t.parent - 1)
    assert load_tree(table).events.mother[:4].tolist() == [-1, 0, 0, 1]


def test_a_mother_that_keeps_her_id_is_cut_at_her_daughters_birth():
    events = load_tree(tree(2).replace({"track": {2: 1}}).assign(parent=lambda t: (t.track == 3) * 1)).events
    assert dict(zip(events.label, events.mother, strict=True)) == {"1": -1, "1 (2)": 0, "3": 0}


def test_a_second_daughter_found_late_is_a_sister():
    table = tree(5)
    table = table[(table.track != 5) | (table.time > 20)].copy()
    table.loc[(table.track == 4) & (table.time == 20), "track"] = 99
    table.loc[table.track.isin([4, 5]), "parent"] = 99
    events = load_tree(table).events.set_index("label", drop=False)
    assert len(events) == 31
    assert events.label.iloc[events.mother[["4", "5"]]].tolist() == ["2", "2"]
    assert events.born[["4", "5"]].all()


@pytest.mark.parametrize(
    ("row", "parent", "message"), [(slice(0, 9), 4, "own ancestor"), (35, 3, "two parents")]
)
def test_impossible_families_are_refused(row, parent, message):
    table = tree()
    table.loc[row, "parent"] = parent
    with pytest.raises(InputError, match=message):
        load_tree(table)


def test_trackmate_edges_give_the_same_tree_as_parent_ids(tmp_path):
    spots = tree().rename_axis("ID").reset_index()
    source = np.where(spots.ID % 10 == 0, spots.parent * 10 - 1, spots.ID - 1)
    edges = pd.DataFrame({"SPOT_SOURCE_ID": source, "SPOT_TARGET_ID": spots.ID})[1:]
    edges.iloc[::3] = edges.iloc[::3, ::-1].to_numpy()  # hand-drawn links may point backwards
    edges.to_csv(tmp_path / "edges.csv")
    tracks, expected = load(spots[::-1], cell=None, edges=tmp_path / "edges.csv"), load_tree(spots)
    pd.testing.assert_frame_equal(tracks.rows, expected.rows)
    pd.testing.assert_frame_equal(tracks.events.iloc[:, 2:], expected.events.iloc[:, 2:])
    with pytest.raises(InputError, match="not among the spots"):
        load(spots[5:], cell=None, edges=tmp_path / "edges.csv")


@pytest.mark.parametrize(
    "data", [{"size": "birth length"}, {"event": "cycle"}, {"time": "rate", "cell": None}]
)
def test_one_row_per_cycle_is_refused(data):
    cycles = lineages(frames=3).query("flag == 1")
    cycles = cycles.assign(
        **{"birth length": cycles["size"], "rate": np.random.default_rng(0).random(len(cycles))}
    )
    with pytest.raises(InputError, match=r"needs time series"):
        load(cycles, **data)


WAYS = [{"event": "cycle"}, {"division": "flag"}, {}, {"track": "cycle", "parent": "before"}]


@settings(derandomize=True, max_examples=80, deadline=None, database=None)
@given(st.integers(0, 10**6), st.sampled_from(WAYS), st.booleans(), st.integers(3, 20), st.integers(1, 6))
def test_the_contract_holds_on_damaged_tables_in_any_order_and_unit(seed, way, exclude, frames, cycles):
    rng = np.random.default_rng(seed)
    table = lineages(cells=3, cycles=cycles, frames=frames, seed=seed).assign(before=lambda t: t.cycle - 1)
    table["size"] *= rng.choice([1, 0, np.nan, 0.5, 2], len(table), p=[0.88, 0.03, 0.03, 0.03, 0.03])
    table["time"] = table.time.mask(rng.random(len(table)) < 0.02)
    table["strain"] = np.where(table.cell == 1, "b", "a")
    tracks = load(table, exclude, condition="strain", **way)
    rows, events = tracks.rows, tracks.events
    fitted = rows[rows.excluded == ""]
    assert len(rows) == len(table) == len(fitted) + tracks.exclusions().rows.sum()
    assert set(fitted.event) == set(events.index[events.excluded == ""])
    assert fitted.groupby("event").time.nunique().min() >= 2 and np.isfinite(fitted["size"]).all()
    assert rows.event.is_monotonic_increasing and (fitted.groupby("event").time.diff().dropna() > 0).all()
    assert events.label.is_unique and events.condition.is_monotonic_increasing
    daughters = events[events.mother >= 0]
    assert events.cell[daughters.mother].tolist() == daughters.cell.tolist()
    other = table.sample(frac=1, random_state=0).assign(time=table.time * 64, size=table["size"] * 2**20)
    assert_same(load(other, exclude, condition="strain", time_scale=1 / 64, size_scale=2**-20, **way), tracks)
    rescaled = load(table, exclude, condition="strain", time_scale=1 / 60, size_scale=1e6, **way)
    pd.testing.assert_frame_equal(rescaled.events, events)
    assert rescaled.rows.excluded.equals(rows.excluded)
