"""The real data sets, against their published counts, rates and size-control slopes."""

import numpy as np
import pytest
from real_datasets import DATASETS, PROPOSED, proposed_config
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
    assert proposed[counts].sum().equals(cellgrow.check(DATASETS[name](real_data))[counts].sum())


def test_a_table_of_cycles_is_refused(real_data, tmp_path):
    path = real_data / "not_tracks/glucose.txt"
    with pytest.raises(InputError, match="one row per cell cycle"):
        cellgrow.init(path, tmp_path / "c.toml")
    assert not (tmp_path / "c.toml").exists()
    for size in (5, 6, 7):
        with pytest.raises(InputError, match="needs time series"):
            load(path, time=4, size=size, cell=[1, 2])


# Whole cycles, and their mean rate by least squares on log size, for each condition in each replicate.
REFERENCES = {
    "caulobacter": [(103, 0.0062)],
    "caulobacter_source": [(108, 0.0059)],
    "ecoli_25C": [(4485, 0.0122)],
    "ecoli_37C": [(11040, 0.0255)],
    "parent_links": [(77, 0.00242)],
    "row_links": [
        *[(251, 0.00675), (268, 0.00756), (355, 0.00775), (366, 0.01122), (146, 0.00972)],
        *[(173, 0.00731), (289, 0.00787), (271, 0.00825)],
    ],
    "moma_GL10": [(160, 0.0224)],
    "moma_GL01": [(167, 0.0489)],
    "trackmate_xml": [(64, 0.0369)],
    "trackmate_xml_merges": [(64, 0.0369)],
    "wide_glycerol": [(648, 0.258)],
    "lost_calibration": [(70, 0.06 / 180)],
    "small_drops": [(30, 0.0065)],
    "budding_acdc_output": [(64, np.log(2) / 92 / 60)],
    "control": [(70, 0.06)],
    "cellprofiler_labels": [(70, 0.06)],
    "id_twice_in_a_frame": [(70, 0.06)],
    "one_pixel_objects": [(70, 0.06)],
}
JUDGED_BELOW = {"mtb_both", "delta", "molyso", "supersegger", "wide_yeast"}


def proposed_fits(name, root, folder, exclude=True):
    """Least squares for each event that is kept, with its number of frames."""
    tracks = load_tracks(
        cellgrow.load_config(proposed_config(name, root, folder) | {"quality": {"exclude": exclude}})
    )
    return least_squares(tracks).assign(frames=tracks.rows.query("excluded == ''").groupby("event").size())


@pytest.mark.parametrize("name", REFERENCES)
def test_init_alone_gives_the_known_counts_and_rates(real_data, tmp_path, name):
    whole = proposed_fits(name, real_data, tmp_path).query("born and divided").groupby("condition")
    counts, rates = zip(*REFERENCES[name], strict=True)
    assert whole.size().tolist() == pytest.approx(counts, rel=0.1)
    assert whole.exponential.mean().tolist() == pytest.approx(rates, rel=0.08)


@pytest.mark.parametrize("name", sorted(PROPOSED.keys() - REFERENCES.keys() - JUDGED_BELOW))
def test_init_alone_reads_the_other_sets(real_data, tmp_path, name):
    counts = cellgrow.check(proposed_config(name, real_data, tmp_path))
    assert counts["rows kept"].sum() > 0.7 * counts["rows"].sum()


@pytest.mark.parametrize(
    ("name", "counts", "rates"), [("delta", [102, 141], [0.0366, 0.0394]), ("molyso", [724], [0.307])]
)
def test_faulty_tracking_gives_the_known_figures_if_left_unrepaired(real_data, tmp_path, name, counts, rates):
    """The references include DeLTA's merged cells and molyso's missed divisions, which the rules remove."""
    fits = proposed_fits(name, real_data, tmp_path, exclude=False)
    whole = fits.query("born and divided and frames >= 5").groupby("condition")
    assert whole.size().tolist() == pytest.approx(counts, rel=0.1)
    assert whole.exponential.mean().tolist() == pytest.approx(rates, rel=0.08)


def test_supersegger_gives_the_known_tracks(real_data, tmp_path):
    fits = proposed_fits("supersegger", real_data, tmp_path)
    assert len(fits) == pytest.approx(1078, rel=0.1)
    assert fits.exponential.mean() == pytest.approx(0.0316, rel=0.08)


def test_yeast_traces_that_stop_at_budding_hold_no_division(real_data, tmp_path):
    fits = proposed_fits("wide_yeast", real_data, tmp_path)
    assert (len(fits), fits.divided.sum()) == (51, 0)
    assert fits.linear.mean() == pytest.approx(0.193, rel=0.02)


def test_two_experiments_in_one_config_keep_their_own_cycles(real_data, tmp_path):
    fits = proposed_fits("mtb_both", real_data, tmp_path)
    assert (fits.born & fits.divided)[fits.condition_name == "pH_7"].sum() == 246
    by_file = fits.groupby("file").linear
    assert by_file.size().drop("pH_7").sum() == 363
    assert by_file.mean().tolist() == pytest.approx([0.169, 0.134, 0.130, 0.072], rel=0.04)
