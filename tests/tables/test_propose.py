import numpy as np
import pytest
from tables.synthetic import lineages

import cellgrow
from cellgrow.errors import InputError

TABLE = lineages(cells=3, cycles=6).drop(columns="age")


def propose(tmp_path, table, **saving):
    table.to_csv(tmp_path / "a.csv", index=False, **saving)
    return cellgrow.init(tmp_path / "a.csv", tmp_path / "configs" / "c.toml")


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ({"cell": "TrackID", "time": "Time_s", "size": "Volume [fL]"}, {"cell": "TrackID", "time": "Time_s"}),
        ({"cell": "trap", "time": "frame", "size": "len", "flag": "d"}, {"cell": "trap", "division": "d"}),
        (
            {"cell": "Zelle", "time": "Zeit", "size": "Fläche", "cycle": "Zyklus"},
            {"size": "Fläche", "event": "Zyklus"},
        ),
        (
            {"cell": 'a "b" \\ cell', "time": "t", "size": "major_axis_length"},
            {"cell": 'a "b" \\ cell', "time": "t"},
        ),
    ],
)
def test_init_finds_the_columns(tmp_path, names, expected):
    path = propose(tmp_path, TABLE[list(names)].rename(columns=names))
    data = cellgrow.load_config(path).data
    assert {key: getattr(data, key) for key in expected} == expected
    assert data.path == "../a.csv"
    assert cellgrow.check(path)[["cells", "events kept"]].to_numpy().tolist() == [[3, 18]]


def test_init_reads_a_table_without_a_header(tmp_path):
    data = cellgrow.load_config(propose(tmp_path, TABLE[["cell", "time", "size", "flag"]], header=False)).data
    assert (data.cell, data.time, data.size, data.division) == (1, 2, 3, 4)


def test_init_lists_candidates_where_it_cannot_tell(tmp_path):
    width = np.random.default_rng(0).normal(1, 0.05, len(TABLE))
    path = propose(tmp_path, TABLE.rename(columns={"size": "length"}).assign(area=TABLE["size"] * width))
    assert '# size = "length"\n# size = "area"\nsize = "?"' in path.read_text()
    with pytest.raises(InputError, match="size is still to be filled in"):
        cellgrow.check(path)
    path.write_text(path.read_text().replace('size = "?"', 'size = "area"'))
    assert cellgrow.check(path)["events kept"].tolist() == [18]


def test_init_does_not_take_per_frame_labels_for_tracks(tmp_path):
    table = lineages(cells=12, cycles=1)[["cell", "time", "size"]].assign(size=lambda t: t["size"] * t.cell)
    table = table.sample(frac=1, random_state=0)
    path = propose(tmp_path, table.assign(label=table.groupby("time").cumcount()).drop(columns="cell"))
    assert 'cell = "?"' in path.read_text()


def test_init_overwrites_only_when_forced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("a.csv")
    (tmp_path / "cellgrow.toml").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        cellgrow.init("a.csv")
    with pytest.raises(InputError, match=r"ends in \.toml"):
        cellgrow.init("a.csv", "a.csv", force=True)
    assert (tmp_path / "cellgrow.toml").read_text() == "mine"
    assert cellgrow.load_config(cellgrow.init("a.csv", force=True)).data.event == "cycle"


def test_check_counts_by_condition():
    table = TABLE.assign(
        strain=np.where(TABLE.cell == 1, "wt", "mut"), size=TABLE["size"].mask(TABLE.index == 9)
    )
    data = {"time": "time", "size": "size", "cell": "cell", "condition": "strain", "time_unit": "min"}
    frame = cellgrow.check({"model": "growth", "data": data}, table).set_index("condition")
    rows = (TABLE.cell == 1).sum()
    columns = ["rows", "rows kept", "cells", "events", "whole cycles", "frame interval (min)"]
    assert frame.loc["wt", columns].tolist() == [rows, rows - 1, 1, 6, 4, 2]
    assert frame.attrs["tables"] == {"Left out": [{"reason": "missing size", "rows": 1, "events": 0}]}
    assert "Left out: missing size (1 row)." in frame.attrs["notes"]
