"""What the figures draw, read back from their tables, their panels and their pictures."""

import io
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from bokeh.models import Plot, Tabs
from fits import conditions_fit, egg_fit, growth_config, growth_fit, growth_table
from hypothesis import given
from hypothesis import strategies as st

import cellgrow
from cellgrow import figures
from cellgrow.errors import InputError
from cellgrow.figures.chart import table_csv
from cellgrow.figures.interactive import without_tex
from cellgrow.figures.laws import _rates_by_age
from cellgrow.figures.panel import View, new_panel, padded, round_numbers
from cellgrow.figures.study import NothingToDraw, one_study
from cellgrow.figures.style import ALERT, INK, law_colour
from cellgrow.figures.svg import picture
from cellgrow.models.growth.synthetic import synthetic_table
from cellgrow.models.laws import LAWS, Law
from cellgrow.workflows.jobs import before_fitting, plan_jobs

SVG = "{http://www.w3.org/2000/svg}"


def panels(chart, results, label=None, condition=None):
    view = next(iter(chart.views(chart.table(results, condition)).values()))
    return [panel for panel in view.panels if label in (None, panel.x.label, panel.y.label)]


def marks(panel, kind, colour):
    return [mark for mark in panel.marks if (mark.kind, mark.colour) == (kind, colour)]


def as_two_days():
    fit = conditions_fit().copy(deep=True)
    fit["constant_data"]["condition_name"] = xr.DataArray(["rich", "rich"], dims="condition")
    fit["constant_data"]["condition_replicate"] = xr.DataArray(["Monday", "Tuesday"], dims="condition")
    return fit


@pytest.mark.parametrize("make", [lambda: [conditions_fit("linear"), conditions_fit()], egg_fit])
def test_each_figure_is_drawn_again_from_its_csv(make):
    study, drawn = one_study(make(), None), 0
    for name in set(figures.__all__) - {"calibration_ranks", "power"}:
        chart = getattr(figures, name)
        try:
            table = chart.table(study)
        except NothingToDraw:
            continue
        read = pd.read_csv(io.StringIO(table_csv(table, exact=True)), low_memory=False)
        # Single precision is written to its shortest digits, which can move a point by a tenth of a pixel.
        ours, theirs = (re.sub(r' d="[^"]*"', "", chart.svg(source)) for source in (table, read))
        assert ours == theirs and "Simulated data." in ours, name
        drawn += 1
    assert drawn >= 10


def test_a_figure_is_a_bokeh_layout_with_the_winning_law_open():
    layout = figures.traces([growth_fit("linear"), growth_fit()])
    assert isinstance(layout, Tabs) and [tab.title for tab in layout.tabs] == [
        "exponential",
        "linear",
        "rate model",
    ]
    assert len(list(figures.event_browser(growth_fit()).select({"type": Plot}))) == 4
    assert "Exponential growth is level" in figures.rate_by_age.__doc__


def test_rates_in_different_units_never_share_an_axis():
    fits = [growth_fit("linear"), growth_fit()]
    for chart, name in ((figures.cell_means, "mu_k"), (figures.event_browser, "k")):
        for unit, law in (("µm²/min", "linear"), ("1/min", "exponential")):
            assert {
                mark.series for panel in panels(chart, fits, f"{name} ({unit})") for mark in panel.marks
            } == {law}
    (shared,) = panels(figures.event_estimates, fits, "rate at the first frame (1/min)")
    posterior = fits[0]["posterior"]
    expected = (posterior["k"] / posterior["a0"]).quantile(0.975, ("chain", "draw")).values
    assert marks(shared, "segments", law_colour("linear"))[1].ys[1] == pytest.approx(expected, rel=0.002)


def test_rate_by_age_follows_the_true_law_and_not_the_other():
    table = figures.rate_by_age.table([growth_fit("linear"), growth_fit()]).query(
        "quantity == 'relative rate'"
    )
    measured, right, wrong = (
        table[table["source"] == source].reset_index() for source in ("measured", "exponential", "linear")
    )
    truth = np.mean(growth_table().attrs["truth"]["k"])
    assert measured["estimate"].mean() == pytest.approx(truth, rel=0.02)
    inside = [measured["estimate"].between(band["low"], band["high"]).mean() for band in (right, wrong)]
    assert inside[0] > 0.8 and inside[1] < 0.6


def test_the_error_bars_of_measured_rates_hold_the_truth_19_times_in_20():
    held = []
    for seed in range(20):
        table = synthetic_table("exponential", (15,) * 4, frames=40, seed=seed, mu_sigma=0.02, rho=0.6)
        job = plan_jobs(cellgrow.load_config(growth_config({"rates": False})), table)[0]
        rows = _rates_by_age(one_study(before_fitting(job), fitted=False), 0).query(
            "quantity == 'relative rate'"
        )
        truth = np.mean(table.attrs["truth"]["k"])
        held += list((rows["low"] < truth) & (truth < rows["high"]))
    assert len(held) == 240 and 0.91 < np.mean(held) < 0.99  # three standard errors either way


def test_divergences_are_marked():
    fit = growth_fit().copy(deep=True)
    fit["sample_stats"]["diverging"].values[0, [0, 5, 9]] = True
    (panel,) = panels(figures.funnels, fit, "sigma_k (1/min)")
    assert marks(panel, "points", ALERT)[0].ys[0] == pytest.approx(
        fit["posterior"]["sigma_k"].values[0, [0, 5, 9]]
    )
    assert {tuple(marks(panel, "points", ALERT)[0].xs[0]) for panel in panels(figures.traces, fit)} == {
        (0, 5, 9)
    }
    assert len(marks(*panels(figures.parallel_coordinates, fit), "lines", ALERT)[0].xs) == 3


def test_tracks_mark_divisions_and_what_was_left_out():
    table = growth_table().query("cell == 1").copy()
    table.loc[100, "size"] *= 3
    (panel,) = panels(
        figures.tracks, before_fitting(plan_jobs(cellgrow.load_config(growth_config()), table)[0])
    )
    (left_out,) = marks(panel, "points", ALERT)
    assert list(left_out.xs[0]) == [table.loc[100, "time"]] and left_out.labels[0].startswith("spike")
    assert list(marks(panel, "points", INK)[0].xs[0]) == list(table.groupby("event")["time"].max()[:-1])


def test_the_size_control_line_has_the_reported_slope_of_its_condition():
    (panel,) = panels(figures.size_control, conditions_fit(), "division size (µm²)", "fast")
    (line,) = marks(panel, "lines", INK)
    reported = cellgrow.physiology(conditions_fit()).query("condition == 'fast' and kind == 'size control'")
    assert np.polyfit(line.xs[0], line.ys[0], 1)[0] == pytest.approx(reported["estimate"].iloc[0])


def test_a_superplot_has_cycles_replicates_and_the_interval_over_them():
    fit = as_two_days()
    (panel,) = panels(figures.superplots, fit, "cycle time (min)")
    for day, cycles in cellgrow.event_table(fit).query("complete").groupby("replicate")["cycle_time"]:
        dots, mean = (mark for mark in panel.marks if mark.series == day)
        assert sorted(dots.ys[0]) == sorted(cycles)
        assert mean.ys[0] == pytest.approx(cycles.mean(), rel=0.01)
        assert mean.xs[0] == pytest.approx(dots.xs[0].mean(), abs=0.02)
    bar = next(mark for mark in panel.marks if mark.series.startswith("mean"))
    pooled = cellgrow.physiology(fit).query("quantity == 'cycle time'")
    assert np.ravel(bar.ys) == pytest.approx(pooled[["low", "high"]].iloc[0], rel=0.02)


def test_figures_take_the_tables_of_the_verbs():
    contrasts = cellgrow.contrasts(egg_fit())
    means, _ = panels(figures.contrast_ratios, contrasts)
    assert means.marks[-1].xs[0] == contrasts.query("contrast == 'low / high'")["estimate"].iloc[0]
    renamed = contrasts.assign(contrast=contrasts["contrast"].str.replace("low", "food − iron"))
    assert {mark.series for mark in panels(figures.contrast_ratios, renamed)[0].marks[1:]} == {
        "food − iron / high"
    }
    plan = cellgrow.plan(growth_fit(), effect=0.1)
    (panel,) = panels(figures.power, plan)
    curve = next(mark for mark in panel.marks if mark.series == f"{plan['cycles'][0]} cycles each")
    assert np.interp(plan["replicates"][0], curve.xs[0], curve.ys[0]) == plan["power"][0]
    assert "Simulated data." in figures.power.svg(plan) and "10% difference" in panel.y.label
    assert panels(figures.superplots, egg_fit())[0].x.label == "food"


def test_a_new_law_needs_nothing_here(monkeypatch):
    monkeypatch.setitem(LAWS, "novel", Law("novel", LAWS["exponential"].size, "a0 e^kt", relative=True))
    novel = growth_fit().copy()
    novel.attrs |= {"law": "novel", "name": novel.attrs["name"].replace("exponential", "novel")}
    assert len(set(map(law_colour, LAWS))) == len(LAWS)
    for chart in (figures.event_browser, figures.rate_by_age):
        assert law_colour("novel") in chart.svg([novel, growth_fit("linear")])


@given(st.floats(-1e12, 1e12), st.floats(1e-9, 1e3), st.floats(2.5, 14))
def test_ticks_are_few_distinct_and_within_the_axis(low, share, most):
    low, high = padded(np.array([low, low + share * max(abs(low), 1e-9)]))
    ticks = round_numbers(low, high, most)
    assert 2 <= len(set(ticks)) == len(ticks) <= 2.5 * most + 1
    assert low - 1e-5 * (high - low) <= ticks[0] and ticks[-1] <= high + 1e-5 * (high - low)


@pytest.mark.parametrize("log", [False, True])
def test_a_picture_puts_points_at_their_ticks(log):
    panel = new_panel("x", "y", "a <b> & \x00")
    panel.x.log = log
    panel.points([1, 100, 1000, np.nan], [0, 2, 4, 1], ALERT)
    root = ElementTree.fromstring(picture(View([panel]), width=88))
    assert root.get("width") == "88mm"
    labels = {node.text: float(node.get("x")) for node in root.iter(f"{SVG}text")}
    path = next(group for group in root.iter(f"{SVG}g") if group.get("stroke") == ALERT)[0].get("d")
    across = [int(x) / 10 for x in re.findall(r"M(\d+)", path)]
    assert len(across) == 3 and across[2] == pytest.approx(labels["1000"], abs=0.2) and "a <b> & ?" in labels
    assert (across[1] - across[0]) / (across[2] - across[0]) == pytest.approx(
        2 / 3 if log else 0.099, abs=0.002
    )


def test_tex_delimiters_are_parted():
    parted = without_tex(r"$$$x$$ \(y\) \[z\]")
    assert not any(delimiter in parted for delimiter in ("$$", r"\(", r"\["))
    assert parted.replace("\u2060", "") == r"$$$x$$ \(y\) \[z\]"


def test_a_figure_refuses_what_it_cannot_draw():
    for call, message in [
        (lambda: figures.tracks(egg_fit()), "is for the growth model"),
        (lambda: figures.traces([egg_fit(), growth_fit()]), "one config's results"),
        (lambda: figures.gamma_posterior(growth_fit()), "has a gamma"),
        (lambda: figures.event_comparison(growth_fit()), "nothing to compare"),
        (lambda: figures.noise_level(conditions_fit(), "fsat"), "no condition 'fsat'"),
        (lambda: figures.size_control(pd.DataFrame({"condition": ["a"]})), "needs 'division_size'"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
