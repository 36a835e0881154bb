import hashlib
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables.synthetic import assert_same, lineages, load

import cellgrow
from cellgrow.errors import InputError, SetupError
from cellgrow.lineages import load_eggs, load_tracks
from cellgrow.readers import files, sheets

NAMES = {"time": "time (min)", "size": "area (µm²)"}
TABLE = (
    lineages(cells=2, cycles=3, frames=8)[["time", "size", "cell", "cycle"]].round(4).rename(columns=NAMES)
)
CSV = TABLE.to_csv(index=False)
HEADER, BODY = CSV.split("\n", 1)
KEYS = NAMES | {"event": "cycle"}

SAVINGS = {
    "tabs": CSV.replace(",", "\t"),
    "spaces": CSV.replace(",", "   "),
    "decimal commas": CSV.replace(",", ";").replace(".", ","),
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=","),
    "spaces and decimal commas": CSV.replace(",", " ").replace(".", ","),
    "old Mac": CSV.replace("\n", "\r"),
    "Excel CSV": CSV.replace("\n", "\r\n").encode("cp1252"),
    "Excel CSV UTF-8": CSV.encode("utf-8-sig"),
    "Excel Unicode text": CSV.replace(",", "\t").encode("utf-16"),
    "title": "Growth, day 3\ninterval,2\n\n" + CSV,
    "comments": f"# time (min), by hand\n{HEADER}\n# refocused\n{BODY}",
    "many comments": "# setting\n" * 400 + CSV,
    "NumPy header": "# " + CSV.replace(",", " "),
    "R row names": TABLE.rename(index=str).to_csv(sep=" ", index_label=False, quoting=2),
    "unit row": f"time,area,cell,cycle\nmin,µm²,,\n{BODY}",
    "empty rows": f"\n{HEADER}\n,,,\n" + BODY.replace("\n", "\n\n", 3) + ",,,\n  \n",
    "other spelling": "TIME (min) ,Area(μm^2),Cell, CYCLE\n" + BODY,
    "totals": CSV + "Total,99,,\n",
    "shuffled": TABLE.sample(frac=1, random_state=0).to_csv(),
    "labels with points": TABLE.astype(float).to_csv(index=False),
}


def save(folder, content, name="a.csv"):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def eggs(path, **data):
    return load_eggs(
        cellgrow.load_config({"model": "egg_area", "data": {"path": path, "size": "area"} | data})
    )


@pytest.mark.parametrize("saving", SAVINGS)
def test_every_saving_gives_the_same_tracks(tmp_path, saving):
    path = save(tmp_path, SAVINGS[saving])
    tracks = load(path, **KEYS)
    assert_same(tracks, load(TABLE, **KEYS))
    assert tracks.rows["size"].tolist() == TABLE[NAMES["size"]].tolist()
    assert (tracks.time_unit, tracks.size_unit[1:], tracks.frame_interval) == ("min", "m²", 2)
    assert_same(load_tracks(cellgrow.load_config(cellgrow.init(path, tmp_path / "c.toml"))), tracks)


@pytest.mark.parametrize("above", ["", "Day 3\n\n", "# no header\n"])
def test_columns_by_number_without_a_header(tmp_path, above):
    assert_same(load(save(tmp_path, above + BODY), time=1, size=2, cell=3, event=4), load(TABLE, **KEYS))


def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"notes": ["none"]}).to_excel(book, sheet_name="notes")
        pd.DataFrame().to_excel(book, sheet_name="empty")
        TABLE.to_excel(book, sheet_name="WT", startrow=2, startcol=1, index=False)
    assert_same(load(tmp_path / "a.xlsx", **KEYS), load(TABLE, **KEYS))
    with pd.ExcelWriter(tmp_path / "a.xlsx", mode="a") as book:
        TABLE.to_excel(book, sheet_name="mutant")
    with pytest.raises(InputError, match="all have the columns"):
        load(tmp_path / "a.xlsx", **KEYS)
    tracks = load(tmp_path / "a.xlsx", sheet=["WT", "mutant"], condition="{sheet}", **KEYS)
    assert tracks.events.cell.unique().tolist() == ["WT/1", "WT/2", "mutant/1", "mutant/2"]
    assert cellgrow.check(cellgrow.init(tmp_path / "a.xlsx", tmp_path / "c.toml")).condition.tolist() == [
        "WT",
        "mutant",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (HEADER, "no data rows"),
        (bytes(range(256)), "not a text table"),
        (CSV.replace("area", "arae"), r"no column 'area \(µm²\)'.*\n.*Did you mean 'arae"),
        (CSV.replace("cycle", "cell"), "fits columns 3 and 4"),
        (CSV.replace("\n2.0,", "\nabout 2,", 1), r"line 3, column 'time \(min\)': 'about 2' is not a number"),
        (CSV.replace("\n2.0,", "\n2,0,", 1), "line 3: more values"),
        (CSV.replace("\n2.0,", "\n0.0,", 1), "line 3: time 0 occurs twice.*line 2"),
        (CSV.replace("\n2.0,", "\n2.000.5,", 1), "line 3.*two decimal marks"),
        (CSV + '1,"2\n', "unclosed quote"),
    ],
)
def test_a_faulty_file_is_refused_with_its_place(tmp_path, content, message):
    with pytest.raises(InputError, match=f"a.csv.*{message}" if "quote" not in message else message):
        load(save(tmp_path, content), **KEYS)


@pytest.mark.parametrize(
    ("text", "mark"), [('id,area\n1,"1,683"\n2,"2,061"\n', "."), ("id;area\n1;1.683\n2;2.061\n", ",")]
)
def test_a_mark_that_could_separate_thousands_is_not_guessed(tmp_path, text, mark):
    with pytest.raises(InputError, match="thousands"):
        eggs(save(tmp_path, text))
    assert eggs(tmp_path / "a.csv", decimal=mark).rows["size"].tolist() == [1683, 2061]


def test_eggs_are_grouped_and_unusable_ones_counted(tmp_path):
    found = eggs(save(tmp_path, "food,area\nlow,NA\nnone,3\nlow,0\nlow,2\n,5\n"), group="food")
    kept = found.rows[found.rows.excluded == ""]
    assert kept[["group", "size"]].to_numpy().tolist() == [["low", 2], ["none", 3]]
    assert found.exclusions().reason.tolist() == ["missing label", "missing size", "zero or negative size"]
    assert eggs(save(tmp_path, "area\n1,5\n2,25\n")).rows["size"].tolist() == [1.5, 2.25]
    with pytest.raises(InputError, match="letter case"):
        eggs(save(tmp_path, "food,area\nlow,1\nLow,2\n"), group="food")


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.lists(st.floats(1e-9, 1e9), min_size=1, max_size=30),
    st.sampled_from(["high", "10 µM", "37 °C", "Müller", "ΔminC", "野生型", 'a, "b"; c', "#1", "=1+1"]),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_sizes_and_labels_survive_saving(tmp_path_factory, sizes, label, separator, encoding):
    label = label.encode(encoding, "replace").decode(encoding).replace("?", "x")
    text = pd.DataFrame({"food": label, "area": [0.5, *sizes]}).to_csv(sep=separator, index=False)
    rows = eggs(save(tmp_path_factory.mktemp("eggs"), text.encode(encoding)), group="food").rows
    assert rows["size"].tolist() == sorted([0.5, *sizes])
    assert set(rows.group) == {label}


def test_cell_and_condition_come_from_file_and_folder_names(tmp_path):
    for (cell, part), folder in zip(TABLE.groupby("cell"), ["25 [C]", "37C"], strict=True):
        save(tmp_path, ("# SIMULATED\n" if cell == 2 else "") + part.to_csv(), f"{folder}/xy1.csv")
    config = 'model = "growth"\n[data]\npath = "*/*.csv"\ntime = "time"\nsize = "area"\ncell = "{file}"\n'
    path = save(tmp_path, config + 'condition = "{folder}"\nevent = "cycle"\ntime_scale = 60', "c.toml")
    tracks = load_tracks(cellgrow.load_config(path))
    assert tracks.events.label[[0, 5]].tolist() == ["25 [C]/xy1/1", "37C/xy1/3"]
    assert tracks.events.condition.unique().tolist() == ["25 [C]", "37C"]
    assert (tracks.frame_interval, tracks.time_unit, tracks.simulated) == (120, "", True)
    assert (
        tracks.sources["37C/xy1.csv"] == hashlib.sha256((tmp_path / "37C/xy1.csv").read_bytes()).hexdigest()
    )


def test_files_that_reuse_labels_hold_different_cells_unless_they_follow_in_time(tmp_path):
    early = TABLE["time (min)"] < 20
    save(tmp_path, TABLE[early].to_csv(), "a.csv")
    save(tmp_path, TABLE[~early].to_csv(), "b.csv")
    assert_same(load(tmp_path / "*.csv", **KEYS), load(TABLE, **KEYS))
    save(tmp_path, CSV, "b.csv")
    assert load(tmp_path / "*.csv", **KEYS).events.cell.unique().tolist() == ["a/1", "a/2", "b/1", "b/2"]


@pytest.mark.parametrize(
    ("other", "message"), [(CSV, "is a copy of"), (CSV.replace("(min)", "(frames)"), "its own .*block")]
)
def test_files_that_cannot_be_pooled_are_refused(tmp_path, other, message):
    with pytest.raises(InputError, match=f"(?s){message}"):
        load([save(tmp_path, CSV), save(tmp_path, other, "b.csv")], time="time", size="area")


@pytest.mark.parametrize("zero", [pd.Timestamp("2024-03-01 23:30"), pd.Timedelta(0)])
def test_clock_times_become_minutes(tmp_path, zero):
    clocked = TABLE.assign(**{NAMES["time"]: zero + pd.to_timedelta(TABLE[NAMES["time"]], "min")})
    assert_same(load(save(tmp_path, clocked.to_csv().replace("0 days ", "")), **KEYS), load(TABLE, **KEYS))
    assert cellgrow.load_config(cellgrow.init(tmp_path / "a.csv", tmp_path / "c.toml")).model == "growth"


def test_a_dataframe_may_use_its_index_and_clock_times():
    table = lineages(cells=2, cycles=2)
    clocked = table.assign(time=pd.to_timedelta(table.time, "min")).set_index(["cell", "time"])
    clocked.attrs["simulated"] = True
    tracks = load(clocked, event="cycle")
    assert np.array_equal(tracks.rows.time, table.time)
    assert (tracks.time_unit, tracks.simulated) == ("min", True)


def test_more_rows_than_memory_holds_are_refused(monkeypatch):
    monkeypatch.setattr(sheets, "_BYTES_PER_ROW", 10**15)
    with pytest.raises(SetupError, match="GB of memory"):
        load(TABLE, **KEYS)


@pytest.mark.parametrize(("module", "limit"), [(sheets, "MAX_ROWS"), (files, "MAX_BYTES")])
def test_input_past_a_limit_is_refused(tmp_path, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 10)
    with pytest.raises(InputError, match="the most that one config may read"):
        load(save(tmp_path, CSV), **KEYS)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.lists(st.tuples(st.integers(0, 500), st.sampled_from([*',;\t\n" #-.x0', ""])), max_size=8),
    st.integers(0, 700),
)
def test_a_damaged_file_is_read_or_refused_but_never_crashes(tmp_path_factory, edits, length):
    tokens = re.split(r"([,\n])", CSV)[:length]
    for place, token in edits if tokens else []:
        tokens[place % len(tokens)] = token
    path = save(tmp_path_factory.mktemp("damaged"), "".join(tokens))
    for read in (
        lambda: load(path, **KEYS).events,
        lambda: cellgrow.check(cellgrow.init(path, path.with_suffix(".toml"))),
    ):
        try:
            assert len(read()) > 0
        except InputError as error:
            assert re.search(r"a\.(csv|toml)", error.problem)
