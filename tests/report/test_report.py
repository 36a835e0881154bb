"""The page and the verbs that write one."""

import json
import logging
import re

import numpy as np
import pytest
from bs4 import BeautifulSoup
from fits import egg_fit, egg_table, growth_config, growth_fit, growth_table, published_fit
from scipy import stats
from toy import python

import cellgrow
from cellgrow.engine import executor, progress
from cellgrow.errors import InputError
from cellgrow.figures.study import studies
from cellgrow.models.growth.synthetic import synthetic_table
from cellgrow.reporting.methods_computation import rate_computation
from cellgrow.reporting.prose import interval

LAWS = ("linear", "exponential", "flexible")
EGGS = {
    "model": "egg_area",
    "data": {"size": "area", "group": "food", "size_unit": "µm²"},
    "priors": {"mu": "normal(2000, 1200)", "sigma": "normal(0, 300)"},
}


def soup(path):
    return BeautifulSoup(path.read_text("utf-8"), "html.parser")


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    ranks = np.random.default_rng(0).integers(0, 100, 40).tolist()
    run = {"cellgrow_calibration": 1, "name": "run", "law": "linear", "draws": 99}
    run["trials"] = {str(n): {"ranks": {"pop_k": rank}} for n, rank in enumerate(ranks)}
    (folder / "run.json").write_text(json.dumps(run))
    return cellgrow.report([*map(growth_fit, LAWS), egg_fit()], folder / "report.html", [folder / "run.json"])


def test_the_page_opens_with_the_answer_and_ends_with_the_methods(whole):
    growth, eggs, _ = soup(whole).select("article")
    headline = growth.select_one(".headline").text
    assert "Growth is exponential" in headline and "favour exponential over linear" in growth.dl.text
    quoted = re.match(r"The mean growth rate is (\S+) per min \((\S+) to (\S+)\).* in (\S+) min", headline)
    rate, low, high, doubling = map(float, quoted.groups())
    draws = growth_fit()["rate_posterior"]["mean_rate"].values
    assert [rate, low, high] == pytest.approx(np.quantile(draws, [0.5, 0.025, 0.975]), rel=0.01)
    assert doubling == pytest.approx(np.log(2) / rate, rel=0.02)
    assert [badge.text for badge in growth.select(".badge")] == ["Simulated data", "Converged"]
    methods = growth.select("section")[-1].text
    assert f"{len(growth_table()):,} size measurements in 60 growth events of 4 cells" in methods
    assert "Ornstein-Uhlenbeck" in methods and methods.count("against a bound of") >= 4
    assert "correlated in time" in methods and "mu ~ normal(4000, 1200)" in eggs.select("section")[-1].text


@pytest.mark.parametrize("share", [0.003, 0.0, None])
def test_the_methods_give_the_weight_that_the_rate_model_truncated(share):
    tree = growth_fit().copy()
    record = json.loads(tree.attrs["provenance"])
    [runs] = record["rate_runs"].values()
    assert 0 <= runs[-1]["truncated"] < 0.005
    runs[-1]["truncated"] = share
    tree.attrs = tree.attrs | {"provenance": json.dumps(record)}
    [study] = studies([tree])
    said = " ".join(rate_computation(study))
    assert ("at most 0.3% of all the weight" in said) == ("truncated" in said) == bool(share)


def test_the_methods_say_when_the_rate_model_was_weighed_by_its_exact_likelihood():
    tree = growth_fit().copy()
    assert "resampled" not in " ".join(rate_computation(*studies([tree])))
    record = json.loads(tree.attrs["provenance"])
    [runs] = record["rate_runs"].values()
    runs[-1] |= {"surrogate_error": 0.0, "weights_sd": 0.4}
    tree.attrs = tree.attrs | {"provenance": json.dumps(record)}
    said = " ".join(rate_computation(*studies([tree])))
    assert "weights' sd was at most 0.4" in said and "emulator's error" not in said


def test_every_public_figure_is_in_the_report_with_a_caption(whole):
    figures = soup(whole).select("figure")
    assert {figure["data-name"] for figure in figures} == set(cellgrow.figures.__all__) - {
        "condition_means",
        "power",
    }
    assert all(len(figure.select_one(".reading").text) > 40 for figure in figures)
    assert whole.stat().st_size < 8e6


def test_one_cell_that_does_not_grow_in_a_few_short_events_without_units(tmp_path):
    table = synthetic_table("linear", (4,), frames=5, seed=3, pop_k=0, tau_k=0, sigma_k=1e-5)
    config = growth_config({"laws": ["linear", "exponential"]}, time_unit=None, size_unit=None)
    config["data"] = {key: value for key, value in config["data"].items() if value}
    page = soup(cellgrow.report(cellgrow.sample(config, table), tmp_path / "still.html"))
    headline = page.select_one(".headline").text
    assert "cannot be told from zero" in headline and "may never double" in headline
    assert not re.search(r"\b(nan|inf|None)\b", " ".join(each.text for each in page.select("p")))
    assert not {"nan", "None"} & {cell.text for cell in page.select("td")}


def test_results_are_grouped_by_config():
    given = [growth_fit(), published_fit(), egg_fit(), growth_fit("linear"), growth_fit()]
    found = studies(given)
    assert [[fit.name for fit in study.fits] for study in found] == [list(LAWS[:2]), ["exponential"], [""]]
    assert len({study.name for study in found}) == 3


def test_a_misfit_and_a_failed_fit_are_said_first(tmp_path):
    diverged, broken = published_fit().copy(deep=True), egg_fit().copy(deep=True)
    diverged["sample_stats"]["diverging"].values[0, :7] = True
    broken["posterior"]["mu"].values[0, 0] = np.nan
    first, second = soup(cellgrow.report([diverged, broken], tmp_path / "bad.html")).select("article")
    assert "do not rely" in first.select_one(".headline").text and first.select_one(".badge.bad")
    assert re.search(
        r"NOT converged \(divergences\).*Residual correlation", first.select_one(".warning").text
    )
    assert "no estimates" in second.select_one(".headline").text and not second.select("figure")


def test_the_headline_says_when_the_mean_rate_hides_a_change(tmp_path):
    film = {"lineages": 6, "generations": 8, "interval": 3, "shift": 0.5, "shift_time": 150}
    fit = cellgrow.sample(growth_config(), cellgrow.simulate(values=film), law="exponential")
    assert (
        "The rate changed during"
        in soup(cellgrow.report(fit, tmp_path / "shift.html")).select_one(".headline").text
    )
    for source in (fit, cellgrow.rates(fit, by="time")):
        (view,) = cellgrow.figures.rate_against_time.views(
            cellgrow.figures.rate_against_time.table(source)
        ).values()
        line = view.panels[0].marks[-1]
        assert np.interp([75, 300], line.xs[0], line.ys[0]) == pytest.approx([0.02, 0.01], rel=0.15)
        assert view.note == "Simulated data."

    # The tracks' colours follow the same change: their classes go from the slowest to the fastest.
    (view,) = cellgrow.figures.tracks.views(cellgrow.figures.tracks.table(fit)).values()
    classes = [mark.xs[0] for mark in view.panels[0].marks if mark.kind == "lines" and len(mark.xs[0])]
    assert np.nanmin(classes[0]) > 140 and np.nanmax(classes[-1]) < 160


def test_results_of_format_1_give_a_page(real_data, tmp_path):
    page = soup(cellgrow.report(sorted(real_data.glob("results_format1/*.nc")), tmp_path / "old.html"))
    assert "filament, events" in page.text and "clump" not in page.text and "never reach" not in page.text
    assert "Under the exponential law the rate is" in page.select_one(".headline").text
    assert page.select("[data-name=egg_posterior]") and not page.select("[data-name=rate_against_age]")


def with_config(fit, name, **settings):
    """As if it had been fitted from a file, under this name."""
    fit, record = fit.copy(), json.loads(fit.attrs["provenance"])
    record |= {"sources": {"cells.csv": "0" * 64}, "config": record["config"] | settings}
    fit.attrs |= {"name": f"{name}_{fit.attrs['law']}", "provenance": json.dumps(record)}
    return fit


def test_the_analysis_to_trust_comes_first_and_no_headline_contradicts_a_check(tmp_path):
    published = [with_config(published_fit(law), "published") for law in LAWS[:2]]
    default = with_config(growth_fit(), "default", title="As we would", description="With <b>drift</b>.")
    first, second = soup(cellgrow.report([*published, default], tmp_path / "both.html")).select(".card")
    assert first.strong.text == "As we would" and "With <b>drift</b>." in first.text
    assert "quote this one" in first.text
    assert "The same data as “As we would”, with noise = independent" in second.text
    assert "cannot say which law holds" in second.text and "favour" not in second.text


def test_an_edited_program_is_reported_without_what_only_the_built_in_model_gives(tmp_path):
    fit = published_fit().copy(deep=True)
    for group in ("log_likelihood", "log_prior", "prior", "prior_predictive", "posterior_predictive"):
        del fit[group]
    fit["posterior"]["lag"] = 2 * fit["posterior"]["sigma_k"]
    del fit["posterior"]["mu_a0"]
    fit.attrs["program"] = "mine.stan"
    page = soup(cellgrow.report(fit, tmp_path / "mine.html"))
    assert page.select_one(".headline").text.startswith("Under mine.stan the rate k is 0.006")
    assert not page.select(
        "[data-name=event_browser], [data-name=residuals_by_age], [data-name=prior_curves]"
    )
    assert "“Event browser” is left out. It needs the law's curve, which mine.stan" in page.text
    assert "It needs a parameter that mine.stan does not have." in page.text
    assert "Residuals are not checked" in page.dl.text and "lag" in page.select_one("[data-name=traces]").text
    with pytest.raises(InputError, match=r"mine\.stan, whose law"):
        cellgrow.residuals(fit)


def test_numbers_in_tables_parse_when_copied(whole):
    cells = [
        cell.text for cell in soup(whole).select("td") if re.fullmatch(r"[-−+]?[\d∞][\d.,e+−%-]*", cell.text)
    ]
    assert min(map(float, cells)) < 0 and max(map(float, cells)) > 1000


@pytest.mark.parametrize("verb", ["report", "prior", "shrinkage"])
def test_only_a_page_of_ours_is_replaced_unless_forced(verb, tmp_path):
    def write(out, force):
        given = {"results": egg_fit()} if verb == "report" else {"config": EGGS, "table": egg_table()}
        getattr(cellgrow, verb)(**given, out=out, force=force)

    (table := tmp_path / "data.csv").write_text("food,area\nlow,2100\n")
    (page := tmp_path / "index.html").write_text("<!doctype html><h1>Our lab uses cellgrow</h1>")
    with pytest.raises(InputError, match="not an HTML page"):
        write(table, force=True)
    with pytest.raises(InputError, match="not a page that cellgrow wrote"):
        write(page, force=False)
    assert table.read_text() == "food,area\nlow,2100\n" and "Our lab" in page.read_text()
    if verb == "prior":  # the quickest
        write(page, force=True)
        write(page, force=False)
        assert soup(page).select("figure")


def test_egg_prior_shares_and_pages(tmp_path):
    out = tmp_path / "page.html"
    shares = cellgrow.prior(EGGS, out, egg_table())["share"]
    rng = np.random.default_rng(0)
    sizes = rng.normal(rng.normal(2000, 1200, 10**6), np.abs(rng.normal(0, 300, 10**6)))
    assert list(shares[:2]) == pytest.approx([stats.norm.cdf(0, 2000, 1200), np.mean(sizes < 0)], abs=0.001)
    assert soup(out).select("[data-name=egg_prior_predictive]")
    cellgrow.shrinkage(EGGS, out, egg_table())
    assert soup(out).select("[data-name=shrinkage]") and list(tmp_path.iterdir()) == [out]


def test_growth_prior_shares_and_page(tmp_path):
    tight = {"mu_k": "normal(0, 0.001)", "mu_a0": "normal(1.5, 0.01)", "sigma_a0": "exponential(1000)"}
    config = growth_config({"population": False, "laws": ["exponential"]})
    config["priors"] = tight | {"mu_sigma": "exponential(1000)", "sigma_sigma": "exponential(100)"}
    shares = cellgrow.prior(config, tmp_path / "prior.html", growth_table()).set_index("quantity")["share"]
    assert shares.to_dict() == pytest.approx({"k": 0.5, "a0": 0, "size": 0}, abs=0.03)
    assert len(soup(tmp_path / "prior.html").select("figure")) == 2
    with pytest.raises(InputError, match="shrinkage is for the egg-area model"):
        cellgrow.shrinkage(config, table=growth_table())


def test_the_priors_of_several_laws_are_drawn_before_any_fit(tmp_path):
    laws = ["linear", "exponential"]
    shares = cellgrow.prior(growth_config({"laws": laws}), tmp_path / "prior.html", growth_table())
    assert list(shares["law"].unique()) == laws
    assert len(soup(tmp_path / "prior.html").select("figure")) == 2


def test_intervals_have_the_digits_that_their_width_earns():
    assert interval(0.0061837, 0.00601, 0.00637, "1/min") == "0.00618 per min (0.00601 to 0.00637)"
    assert interval(2097.6, -2056.9, 2138.2, "µm²") == "2,098 µm² (−2,057 to 2,138)"


@pytest.mark.parametrize("first", ["cellgrow.figures", "import cellgrow.figures, cellgrow.reporting.report"])
def test_the_verb_and_the_figures_do_not_hide_each_other(first):
    code = f"""
        import cellgrow
        {first}
        from cellgrow import figures, report
        print(report.__name__, cellgrow.report is report, figures.shrinkage is not cellgrow.shrinkage)
    """
    with python(code) as process:
        assert process.communicate()[0] == "report True True\n"


def test_a_page_is_the_same_on_any_number_of_cores(tmp_path, monkeypatch):
    pages = []
    for cores in (1, 3):
        monkeypatch.setattr(executor, "usable_cores", lambda cores=cores: cores)
        pages.append(cellgrow.report(egg_fit(), tmp_path / f"{cores}.html").read_bytes())
    assert pages[0] == pages[1]


def test_a_slow_report_says_what_it_is_doing(tmp_path, monkeypatch, caplog):
    fit = growth_fit()
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "LOG_EVERY_SECONDS", 0)
    monkeypatch.setattr(progress, "_REDRAW_SECONDS", 0.01)
    monkeypatch.setattr(progress, "_has_screen", lambda: False)  # other tests import a notebook's kernel
    with caplog.at_level(logging.INFO, "cellgrow"):
        cellgrow.report(fit, tmp_path / "report.html")
    assert "working out the answer" in caplog.text
    assert re.search(r"drawing the figures \d+%, about \d+ s left", caplog.text)
