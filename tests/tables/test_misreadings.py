"""Tables that are easily misread: each is read rightly, or refused with the cause."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from tables import writers
from tables.synthetic import assert_same, colony, lineages, load, true_cycles, unaided, whole_cycles

import cellgrow
from cellgrow.errors import InputError

TABLE = lineages(cells=3, cycles=6)[["time", "size", "cell", "cycle"]].round(4)
CYCLES = whole_cycles(load(TABLE, event="cycle"))
COLONY = colony()


def proposal(paths, folder):
    return cellgrow.init(paths, folder / "c.toml", force=True).read_text("utf-8")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("jitter", [0.5, 1.9])
def test_lineages_with_irregular_times_are_not_interleaved(tmp_path, seed, jitter):
    table = lineages(cells=2, cycles=14, seed=seed)
    table = table[(table.cell == 1) | (table.time > 20)]
    time = table.time - 21 * (table.cell - 1) + np.random.default_rng(seed).uniform(0, jitter, len(table))
    table = pd.DataFrame({"time": time, "size": table["size"], "series": table.cell.map({1: "a", 2: "b"})})
    assert len(unaided(writers.save(tmp_path / "a.csv", table), tmp_path).events) == 28
    with pytest.raises(InputError, match="labels of column 'series'"):
        load(table, cell=None)
    with pytest.raises(InputError, match=r"verify = false|time series"):
        load(table[["time", "size"]], cell=None)


def test_ids_that_are_given_afresh_in_each_frame_are_refused_unless_overruled():
    data = {"time": "frame", "size": "size", "cell": "label"}
    with pytest.raises(InputError, match=r"follows one cell|which rows form a cycle"):
        cellgrow.check({"model": "growth", "data": data}, COLONY[["frame", "size", "label"]])
    assert len(cellgrow.check({"model": "growth", "data": data, "quality": {"verify": False}}, COLONY)) == 1


def test_families_that_do_not_hang_together_are_refused(tmp_path):
    founder = COLONY.groupby("root").track.transform("min")
    table = COLONY.assign(parent=founder.where(COLONY.parent > 0, 0) - 2, track=COLONY.track - 2)
    table = table.assign(
        parent=table.parent.where(table.parent != -2), frame=table.frame + 30 * (table.parent >= 0)
    )
    with pytest.raises(InputError, match="do not begin where their mothers end"):
        load(table, time="frame", cell=None, track="track", parent="parent")
    path = writers.save(tmp_path / "a.csv", table[["frame", "track", "parent", "size"]])
    assert '# parent = "parent"\nparent = "?"' in proposal(path, tmp_path)


def test_false_detections_are_counted(tmp_path):
    counts = unaided(writers.ilastik(COLONY, tmp_path), tmp_path).exclusions().set_index("reason").rows
    assert counts["untracked"] == 3 * 45


def test_a_logarithm_is_not_taken_for_a_size(tmp_path):
    table = TABLE.rename(columns={"size": "L"}).assign(log_length=np.log(3 * TABLE["size"]))
    assert whole_cycles(unaided(writers.save(tmp_path / "a.csv", table), tmp_path)) == CYCLES
    assert 'size = "?"' in proposal(writers.save(tmp_path / "a.csv", table.drop(columns="L")), tmp_path)
    with pytest.raises(InputError, match="logarithm"):
        load(table, size="log_length")


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("a.csv", {"size": "delta_area"}),
        ("SuperSegger.csv", {"time": "Zeit"}),
        ("egg cells.csv", {"time": "Zeit"}),
    ],
)
def test_names_alone_do_not_mislead(tmp_path, name, columns):
    assert (
        whole_cycles(unaided(writers.save(tmp_path / name, TABLE.rename(columns=columns)), tmp_path))
        == CYCLES
    )


def test_a_swarm_of_specks_is_left_out(tmp_path):
    track, age = np.divmod(np.arange(3000), 10)
    specks = {"frame": track % 30 + age, "track": track + 1000, "parent": 0, "root": 0, "size": 1.0 + age % 2}
    tracks = unaided(writers.btrack(pd.concat([COLONY, pd.DataFrame(specks)]), tmp_path), tmp_path)
    assert whole_cycles(tracks) == true_cycles(COLONY)
    assert tracks.exclusions().set_index("reason").rows["debris"] == 3000


def test_an_id_twice_in_one_frame_costs_only_those_rows():
    table = TABLE.copy()
    table.loc[40, "time"] = table.time[41]
    tracks = load(table, event="cycle")
    assert tracks.exclusions().to_numpy().tolist() == [["repeated time", 2, 0]] and len(tracks.events) == 18


def test_labels_that_differ_in_where_a_number_ends_are_different():
    table = TABLE.assign(strain=TABLE.cell.map({1: "x_1_10", 2: "x_11_0", 3: "x_110"}))
    assert load(table, condition="strain").events.condition.nunique() == 3


def clock(start, pattern, minutes=5):
    return (pd.Timestamp(start) + pd.to_timedelta(TABLE.time * minutes / 2, "min")).dt.strftime(pattern)


@pytest.mark.parametrize(
    ("times", "minutes"),
    [
        (clock("2024-03-01 20:30", "%H:%M:%S"), 5),
        (clock("2024-03-01 09:30", "%H:%M:%S", 15), 15),
        (clock("2024-03-01 20:30", "%I:%M:%S %p"), 5),
        (clock("2024-03-01 00:00", "%H:%M").str.removeprefix("0"), 5),
        (clock("2024-03-01 14:00", "%m/%d/%Y %H:%M").str.replace(r"0(\d/)", r"\1", regex=True), 5),
        (clock("2024-03-01 14:00", "%d/%m/%Y %H:%M"), 5),
        (clock("2024-03-31 14:00", "%d.%m.%y %H:%M:%S"), 5),
        (clock("2024-03-01 14:00", "%d %b %Y %H:%M"), 5),
        (clock("2024-03-01 14:00", "%Y/%m/%d %H:%M"), 5),
    ],
)
def test_clocks_and_dates_become_elapsed_time(tmp_path, times, minutes):
    tracks = unaided(writers.save(tmp_path / "a.csv", TABLE.assign(time=times)), tmp_path)
    assert whole_cycles(tracks) == CYCLES and tracks.time_unit == "min"
    assert np.allclose(tracks.rows.time - tracks.rows.time.min(), TABLE.time * minutes / 2)


def test_two_fields_that_could_be_seconds_are_not_guessed(tmp_path):
    minutes = (TABLE.time * 45).astype(int)
    path = writers.save(tmp_path / "a.csv", TABLE.assign(time=[f"{m // 60}:{m % 60:02}" for m in minutes]))
    assert 'time_format = "?"' in proposal(path, tmp_path)
    assert [load(path, time_format=written).frame_interval for written in ("h:mm", "m:ss")] == [90, 1.5]


@pytest.mark.parametrize("style", ["h:mm:ss", "[h]:mm:ss"])
def test_a_spreadsheets_durations_may_pass_a_day_and_begin_empty(tmp_path, style):
    book = openpyxl.Workbook()
    book.active.append(list(TABLE.columns))
    for row, (time, *rest) in enumerate(TABLE.itertuples(index=False), 2):
        book.active.append([None if row == 2 else datetime.timedelta(minutes=time * 7.5), *rest])
        book.active.cell(row, 1).number_format = style
    book.save(tmp_path / "a.xlsx")
    tracks = unaided(tmp_path / "a.xlsx", tmp_path)
    assert whole_cycles(tracks) == CYCLES and np.allclose(tracks.rows.time[1:], TABLE.time[1:] * 7.5)


@pytest.mark.parametrize("odd", [(0, 1), (7, 12)])
def test_files_with_an_empty_first_column_are_read_like_the_others(tmp_path, odd):
    table = lineages(cells=20, cycles=3).round(4)
    for n, (_, rows) in enumerate(table.groupby("cell")):
        rows = rows[["time", "size"]] if n not in odd else rows.assign(empty="")[["empty", "time", "size"]]
        writers.save(tmp_path / f"{n}.csv", rows, header=False)
    tracks = unaided(tmp_path, tmp_path)
    assert whole_cycles(tracks) == whole_cycles(load(table)) and tracks.exclusions().empty


def test_hidden_sheets_are_not_read_and_empty_workbooks_are_refused(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        TABLE.to_excel(book, sheet_name="data", index=False)
        TABLE.to_excel(book, sheet_name="old", index=False)
        book.sheets["old"].sheet_state = "hidden"
    tracks = unaided(tmp_path / "a.xlsx", tmp_path)
    assert whole_cycles(tracks) == CYCLES and "'old' is hidden" in tracks.notes[0]
    assert len(load(tmp_path / "a.xlsx", sheet="old").rows) == len(TABLE)
    openpyxl.Workbook().save(tmp_path / "b.xlsx")
    with pytest.raises(InputError, match="workbook is empty"):
        cellgrow.init(tmp_path / "b.xlsx", tmp_path / "c.toml")


def test_many_small_files_give_what_each_would_alone(tmp_path):
    table = lineages(cells=12, cycles=2)[["time", "size", "cell"]].round(4)
    for cell, rows in table.groupby("cell"):
        path = writers.save(
            tmp_path / f"{cell}.csv", rows[["time", "size"]], decimal=".,"[cell == 5], sep=";"
        )
        path.write_text(path.read_text() + {3: "\n\n", 8: "Total;5\n"}.get(cell, ""))
    assert_same(load(tmp_path / "*.csv", cell="{file}"), load(table))
    (tmp_path / "11.csv").write_text("time;size\n0.0;1.25\n2.0;big\n")
    with pytest.raises(InputError, match=r"11\.csv, line 3"):
        load(tmp_path / "*.csv", cell="{file}")
