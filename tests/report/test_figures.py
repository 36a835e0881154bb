"""What the figures draw, read back from their data sources."""

import numpy as np
import pytest
from bokeh.models import GlyphRenderer, Plot
from cellgrow.reporting.style import ALERT, INK, colour, plain
from fits import conditions_fit, egg_fit, growth_config, growth_fit, growth_table

import cellgrow
from cellgrow import figures
from cellgrow.errors import InputError
from cellgrow.models.laws import LAWS, Law
from cellgrow.workflows.jobs import before_fitting, plan_jobs


def plots(layout, label):
    return [
        p for p in layout.select({"type": Plot}) if label in (p.xaxis[0].axis_label, p.yaxis[0].axis_label)
    ]


def marks(layout, glyph, shade):
    """The data of one kind of mark."""
    return [
        drawn.data_source.data
        for drawn in layout.select({"type": GlyphRenderer})
        if type(drawn.glyph).__name__ == glyph
        and shade in (getattr(drawn.glyph, name, None) for name in ("line_color", "fill_color"))
    ]


def test_rates_in_different_units_never_share_an_axis():
    fits = [growth_fit("linear"), growth_fit()]
    for draw, name in ((figures.cell_means, "mu_k"), (figures.event_browser, "k")):
        layout = draw(fits)
        for unit, law in (("µm²/min", "linear"), ("1/min", "exponential")):
            drawn = [each for plot in plots(layout, f"{name} ({unit})") for each in plot.renderers]
            assert {each.glyph.fill_color for each in drawn if hasattr(each.glyph, "fill_color")} == {
                colour(law)
            }
    (shared,) = plots(figures.event_estimates(fits), "rate at the first frame (1/min)")
    posterior = fits[0]["posterior"]
    expected = (posterior["k"] / posterior["a0"]).quantile(0.975, ("chain", "draw")).values
    assert marks(shared, "Segment", colour("linear"))[0]["y1"] == pytest.approx(expected, rel=0.002)


def test_rate_by_age_follows_the_true_law_and_not_the_other():
    (plot,) = plots(figures.rate_by_age([growth_fit("linear"), growth_fit()]), "relative rate (1/min)")
    measured = marks(plot, "Scatter", INK)[0]["y"]
    assert measured.mean() == pytest.approx(np.mean(growth_table().attrs["truth"]["k"]), rel=0.02)
    right, wrong = (marks(plot, "VArea", colour(law))[0] for law in ("exponential", "linear"))
    inside = [np.mean((band["y1"] < measured) & (measured < band["y2"])) for band in (right, wrong)]
    assert inside[0] > 0.8 and inside[1] < 0.6


def test_divergences_are_marked():
    fit = growth_fit().copy(deep=True)
    fit["sample_stats"]["diverging"].values[0, [0, 5, 9]] = True
    (plot,) = plots(figures.funnels(fit), "sigma_k (1/min)")
    assert marks(plot, "Scatter", ALERT)[0]["y"] == pytest.approx(
        fit["posterior"]["sigma_k"].values[0, [0, 5, 9]]
    )
    assert {tuple(x["x"]) for x in marks(figures.traces(fit), "Scatter", ALERT)} - {()} == {(0, 5, 9)}
    lines = marks(figures.parallel_coordinates(fit), "MultiLine", ALERT)
    assert sum(len(next(iter(data.values()))) for data in lines) == 3


def test_tracks_mark_divisions_and_what_was_left_out():
    table = growth_table().query("cell == 1").copy()
    table.loc[100, "size"] *= 3
    layout = figures.tracks(before_fitting(plan_jobs(cellgrow.load_config(growth_config()), table)[0]))
    (left_out,) = marks(layout, "Scatter", ALERT)
    assert (list(left_out["time"]), left_out["reason"]) == ([table.loc[100, "time"]], ["spike"])
    assert list(marks(layout, "Scatter", INK)[0]["time"]) == list(table.groupby("event")["time"].max()[:-1])


def test_the_size_control_line_has_the_reported_slope_of_its_condition():
    (plot,) = plots(figures.size_control(conditions_fit(), "fast"), "division size (µm²)")
    (line,) = marks(plot, "Line", INK)
    reported = cellgrow.physiology(conditions_fit()).query("condition == 'fast' and kind == 'size control'")
    assert np.polyfit(line["x"], line["y"], 1)[0] == pytest.approx(reported["estimate"].item())


def test_a_new_law_needs_nothing_here(monkeypatch):
    monkeypatch.setitem(LAWS, "novel", Law("novel", LAWS["exponential"].size, "a0 e^kt", relative=True))
    novel = growth_fit().copy()
    novel.attrs |= {"law": "novel", "name": novel.attrs["name"].replace("exponential", "novel")}
    assert len(set(map(colour, LAWS))) == len(LAWS)
    for draw in (figures.event_browser, figures.rate_by_age):
        assert marks(draw([novel, growth_fit("linear")]), "VArea", colour("novel"))


def test_tex_delimiters_are_parted():
    parted = plain(r"$$$x$$ \(y\) \[z\]")
    assert not any(delimiter in parted for delimiter in ("$$", r"\(", r"\["))
    assert parted.replace("\u2060", "") == r"$$$x$$ \(y\) \[z\]"


def test_a_figure_refuses_what_it_cannot_draw():
    for call, message in [
        (lambda: figures.tracks(egg_fit()), "is for the growth model"),
        (lambda: figures.traces([egg_fit(), growth_fit()]), "one config's results"),
        (lambda: figures.gamma_posterior(growth_fit()), "has a gamma"),
        (lambda: figures.event_comparison(growth_fit()), "nothing to compare"),
        (lambda: figures.noise_level(conditions_fit(), "fsat"), "no condition 'fsat'"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
