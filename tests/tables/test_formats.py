"""Trackers' formats and wide tables, on simulated cells."""

import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import writers
from tables.synthetic import colony, lineages, load, true_cycles, unaided, whole_cycles

import cellgrow
from cellgrow.errors import InputError
from cellgrow.readers.formats import FORMATS

COLONY = colony()
CHAINS = lineages(cells=7, cycles=4, frames=15).round(3)
WIDE = CHAINS.pivot(index="time", columns="cell", values="size")


def by_path(path, **data):
    return load(path, **{"time": None, "size": None, "cell": None} | data)


@pytest.mark.parametrize("write", writers.WRITERS, ids=lambda write: write.__name__)
@settings(derandomize=True, max_examples=3, deadline=None, database=None)
@given(seed=st.integers(0, 10**6), founders=st.integers(1, 3), frames=st.integers(36, 50))
def test_every_format_gives_the_same_cycles_back(tmp_path_factory, write, seed, founders, frames):
    table, folder = colony(founders, frames, seed), tmp_path_factory.mktemp("format")
    path = write(table, folder)
    truth = true_cycles(table)
    assert truth and whole_cycles(unaided(folder, folder)) == truth
    if write.__name__ in FORMATS:
        assert whole_cycles(by_path(path)) == truth


@pytest.mark.parametrize("write", writers.WRITERS, ids=lambda write: write.__name__)
@settings(derandomize=True, max_examples=4, deadline=None, database=None)
@given(start=st.floats(0, 1), length=st.sampled_from([1, 30, 10**6]))
def test_a_damaged_file_of_any_format_is_read_or_refused(tmp_path_factory, write, start, length):
    folder = tmp_path_factory.mktemp("damaged")
    content = (path := write(colony(1, 30), folder)).read_bytes()
    at = int(start**3 * len(content))
    path.write_bytes(content[:at] + content[at + length :])
    try:
        assert len(unaided(path, folder).events) > 0
    except InputError as error:
        assert error.remedy or "filled in" in error.problem


def test_init_names_the_format_and_lists_the_other_sizes(tmp_path):
    text = cellgrow.init(writers.moma(COLONY, tmp_path), tmp_path / "c.toml").read_text()
    assert 'format = "moma"' in text and '# size = "area_px"\nsize = "length_px"' in text
    with pytest.raises(InputError, match="Did you mean 'moma'"):
        by_path(tmp_path / "CellStats.csv", format="momma")


def test_a_plain_table_needs_its_columns_named():
    with pytest.raises(InputError, match="time is missing"):
        by_path(CHAINS)


def test_a_config_that_names_its_own_columns_is_read_by_them(tmp_path):
    tracks = load(writers.btrack(COLONY, tmp_path), time="t", size="area", cell="ID")
    assert (tracks.events.mother == -1).all() and "btrack" in tracks.notes[0]


def test_cells_that_leave_the_lane_are_measured_only_while_inside(tmp_path):
    table = pd.read_csv(writers.moma(COLONY, tmp_path), comment="#")
    leaving = (table.frame > 41) & (table.cell_ID % 2 == 0)
    table.loc[leaving, "length_px"] *= 0.93 ** (table.frame - 41)
    tracks = by_path(table.assign(touches_detection_roi_top=leaving * 1))
    assert tracks.exclusions().set_index("reason").rows["flagged by the tracker"] == leaving.sum()


def test_trackmate_files_are_paired_by_name(tmp_path):
    tables = {"WT": COLONY, "WT_rep2": colony(3, 40, seed=1)}
    for name, table in tables.items():
        writers.trackmate(table, tmp_path, name)
    shutil.copy(tmp_path / "WT_spots.csv", tmp_path / "WT_allspots.csv")
    (tmp_path / "WT_tracks.csv").write_text("TRACK_ID,NUMBER_SPOTS,TRACK_DURATION\n0,5,3\n1,7,4\n2,9,8\n")
    truth = sorted(cycle for table in tables.values() for cycle in true_cycles(table))
    assert whole_cycles(unaided(tmp_path, tmp_path)) == truth
    edges = [tmp_path / "WT_rep2_edges.csv", tmp_path / "WT_edges.csv"]
    assert whole_cycles(by_path(tmp_path / "*spots.csv", edges=edges)) == truth


def test_trackmates_semi_axis_is_doubled(tmp_path):
    path = writers.trackmate(COLONY, tmp_path, ELLIPSE_MAJOR=COLONY["size"] / 2)
    assert whole_cycles(by_path(path, size="ELLIPSE_MAJOR")) == true_cycles(COLONY)
    assert whole_cycles(by_path(path, size="ELLIPSE_MAJOR", size_scale=2)) == true_cycles(COLONY)


def test_branching_tracks_need_their_edges(tmp_path):
    path = writers.trackmate(COLONY, tmp_path)
    (tmp_path / "m_edges.csv").unlink()
    with pytest.raises(InputError, match="Export the edges"):
        cellgrow.init(path, tmp_path / "c.toml")


def test_a_spot_detectors_constant_area_is_no_size(tmp_path):
    path = writers.trackmate(COLONY, tmp_path, AREA=3.14)
    assert 'size = "?"' in cellgrow.init(path, tmp_path / "c.toml").read_text()
    with pytest.raises(InputError, match="does not change"):
        by_path(path, size="AREA")


def pairs(names):
    traces = [rows[["time", "size"]].reset_index(drop=True) for _, rows in CHAINS.groupby("cell")]
    return pd.concat([trace.set_axis(names(n), axis=1) for n, trace in enumerate(traces)], axis=1)


TITLES = ",".join(f"mother {n}," for n in range(7)) + "\n"
WIDE_SAVINGS = {
    "named": WIDE.add_prefix("cell ").to_csv(),
    "numbered": WIDE.to_csv(),
    "no header": WIDE.to_csv(header=False),
    "R row names": WIDE.add_prefix("Pos1G").reset_index().to_csv(na_rep="NA"),
    "padded with zeros": WIDE.fillna(0).add_prefix("c").to_csv(),
    "title and decimal commas": "Lengths, day 3\n\n" + WIDE.add_prefix("c").to_csv(sep=";", decimal=","),
    "times last": WIDE.add_prefix("c").assign(time=WIDE.index).to_csv(index=False),
    "with a mean": WIDE.add_prefix("c").assign(mean=WIDE.mean(axis=1)).to_csv(),
    "two quantities": WIDE.add_prefix("length ").join((WIDE * 0.9).add_prefix("area ")).to_csv(),
    "pairs": pairs(lambda n: [f"time{'ABCDEFG'[n]}", f"length{'ABCDEFG'[n]}"]).to_csv(index=False),
    "pairs under titles": TITLES + pairs(lambda n: ["Time (min)", "Length (µm)"]).to_csv(index=False),
    "pairs without a header": pairs(lambda n: [0, 1]).to_csv(index=False, header=False),
}


@pytest.mark.parametrize("saving", WIDE_SAVINGS)
def test_a_wide_table_gives_the_cycles_of_the_long_one(tmp_path, saving):
    (tmp_path / "a.csv").write_text(WIDE_SAVINGS[saving], "utf-8")
    for tracks in (unaided(tmp_path / "a.csv", tmp_path), by_path(tmp_path / "a.csv")):
        assert whole_cycles(tracks) == whole_cycles(load(CHAINS))
        assert (len(tracks.rows), tracks.events.cell.nunique()) == (len(CHAINS), 7)
    if saving == "pairs under titles":
        assert (tracks.time_unit, tracks.size_unit, tracks.events.cell[0]) == ("min", "µm", "mother 0")


def test_text_among_a_wide_tables_sizes_is_refused_with_its_place(tmp_path):
    table = WIDE.add_prefix("c").astype(object)
    table.iloc[5, 2] = "lost"
    table.to_csv(tmp_path / "a.csv")
    with pytest.raises(InputError, match="line 7, column 'c3': 'lost' is not a number"):
        cellgrow.init(tmp_path / "a.csv", tmp_path / "c.toml")


def test_reading_one_column_of_a_wide_table_is_remarked():
    assert "'wide'" in load(WIDE.add_prefix("c"), size="c1", cell=None).notes[0]


def test_wide_sheets_and_titles_become_conditions(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        WIDE.iloc[:, :3].add_prefix("cell ").to_excel(book, sheet_name="WT")
        WIDE.iloc[:, 3:].add_prefix("cell ").to_excel(book, sheet_name="mutant", startrow=1, startcol=1)
        pd.DataFrame({"notes": ["none"]}).to_excel(book, sheet_name="notes")
    (tmp_path / "b.csv").write_text(",WT,,,mutant,,,\n" + WIDE_SAVINGS["named"])
    for name in ("a.xlsx", "b.csv"):
        cells = unaided(tmp_path / name, tmp_path).events.groupby("condition").cell.nunique()
        assert cells.to_dict() == {"WT": 3, "mutant": 4}


def test_one_cells_measurements_are_not_a_wide_table(tmp_path):
    one = CHAINS.query("cell == 1")
    columns = {"time": one.time, "length": one["size"]} | {
        f"gfp{n}": one["size"] * (1 + n / 9) for n in range(4)
    }
    assert unaided(writers.save(tmp_path / "a.csv", columns), tmp_path).events.cell.nunique() == 1


@pytest.mark.parametrize(("noise", "frames"), [(0.002, 25), (0.02, 25), (0.01, 8)])
def test_small_drops_that_undo_the_growth_are_divisions(noise, frames):
    age = np.tile(np.arange(frames), 5 * 8)
    size = 0.85 ** (-age / frames) * np.random.default_rng(0).lognormal(0, noise, len(age))
    cell, time = np.divmod(np.arange(len(age)), 8 * frames)
    tracks = load(pd.DataFrame({"cell": cell, "time": time, "size": size}))
    births = tracks.rows.groupby("event").time.first()
    assert len(births) == pytest.approx(40, abs=2) and (births % frames == 0).mean() > 0.9


def test_small_glitches_are_no_divisions():
    table = lineages(cells=60, cycles=1, noise=0.003)
    table.loc[(table.cell < 8) & (table.age > 30), "size"] *= 0.9
    assert len(load(table).events) == 60


def test_traces_that_stop_before_division_are_not_whole_cycles():
    short, full = (lineages(cells=40, cycles=1, fold=fold) for fold in (1.35, 2))
    assert (
        not load(short).events.divided.any() and load(short, ends_in_division=True).events.divided.sum() > 30
    )
    assert (
        load(full).events.divided.sum() > 30 and not load(full, ends_in_division=False).events.divided.any()
    )
