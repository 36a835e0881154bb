"""The real data sets, against their published counts, rates and size-control slopes."""

import numpy as np
import pytest
from real_datasets import DATASETS
from tables.synthetic import least_squares, load

import cellgrow
from cellgrow.errors import InputError
from cellgrow.lineages import load_tracks


def tracks_of(name, root, exclude=True, **data):
    config = DATASETS[name](root)
    return load_tracks(
        cellgrow.load_config(config | {"data": config["data"] | data, "quality": {"exclude": exclude}})
    )


@pytest.mark.parametrize(
    ("name", "events", "rows"), [("caulobacter", [20, 87], 10321), ("caulobacter_source", [20, 92], 9838)]
)
def test_exclude_false_keeps_the_published_events(real_data, name, events, rows):
    tracks = tracks_of(name, real_data, exclude=False)
    assert tracks.events.groupby("cell").size().tolist() == events
    assert (tracks.rows.excluded == "").sum() == rows


@pytest.mark.parametrize(
    ("name", "law", "rate", "slope"),
    [
        ("caulobacter", "exponential", 0.0062, None),
        ("caulobacter_source", "exponential", 0.0059, None),
        ("ecoli_37C", "exponential", 0.0255, 0.84),
        ("ecoli_25C", "exponential", 0.0122, 1.04),
        ("mtb_ph7", "linear", 0.072, 0.57),
        ("mtb_other", "linear", 0.147, 0.79),
    ],
)
def test_what_is_kept_has_the_known_rate_and_slope(real_data, name, law, rate, slope):
    fits = least_squares(tracks_of(name, real_data))
    assert fits[law].mean() == pytest.approx(rate, rel=0.03)
    whole = fits[fits.born & fits.divided]
    assert len(whole) > 0.9 * len(fits)
    assert slope is None or np.polyfit(whole["first"], whole["last"], 1)[0] == pytest.approx(slope, abs=0.06)


def test_drops_in_size_find_the_flagged_divisions(real_data):
    def births(tracks):
        events = tracks.events.assign(time=tracks.rows.groupby("event").time.min()).query("mother >= 0")
        return set(zip(events.cell, events.time, strict=True))

    flagged = births(tracks_of("ecoli_both", real_data, exclude=False))
    found = births(tracks_of("ecoli_both", real_data, division=None))
    assert len(found & flagged) >= 0.99 * len(flagged) > 15000
    assert len(found - flagged) < 0.01 * len(found)


@pytest.mark.parametrize(("name", "cells", "divisions"), [("trackmate", 75, 199), ("parent_links", 1, 48)])
def test_trees_keep_their_founders_and_links(real_data, name, cells, divisions):
    events = tracks_of(name, real_data, exclude=False).events
    assert (events.cell.nunique(), events.mother[events.mother >= 0].nunique()) == (cells, divisions)


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("egg", "egg"),
        ("caulobacter", "caulobacter/caulobacter*"),
        ("caulobacter_source", "caulobacter/bacterium*"),
        ("ecoli_25C", "ecoli_tanouchi/25C"),
        ("mtb_ph7", "mtb_chung/pH_7.xlsx"),
        ("mtb_other", "mtb_chung/(Christin*"),
        ("trackmate", "trackmate"),
        ("parent_links", "parent_links"),
    ],
)
def test_init_writes_a_config_that_needs_no_editing(real_data, tmp_path, name, pattern):
    proposed = cellgrow.check(cellgrow.init(sorted(real_data.glob(pattern)), tmp_path / "c.toml"))
    counts = [column for column in ("rows", "rows kept", "events kept") if column in proposed]
    assert proposed[counts].equals(cellgrow.check(DATASETS[name](real_data))[counts])


def test_a_table_of_cycles_is_refused(real_data, tmp_path):
    path = real_data / "not_tracks/glucose.txt"
    with pytest.raises(InputError, match="one row per cell cycle"):
        cellgrow.init(path, tmp_path / "c.toml")
    assert not (tmp_path / "c.toml").exists()
    for size in (5, 6, 7):
        with pytest.raises(InputError, match="needs time series"):
            load(path, time=4, size=size, cell=[1, 2])
