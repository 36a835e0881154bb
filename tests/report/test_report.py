"""The page and the verbs that write one."""

import json
import re

import numpy as np
import pytest
from bs4 import BeautifulSoup
from cellgrow.reporting.study import studies
from fits import conditions_fit, egg_fit, egg_table, growth_config, growth_fit, growth_table, published_fit
from scipy import stats
from toy import python

import cellgrow
from cellgrow.errors import InputError
from cellgrow.models.growth.synthetic import synthetic_table
from cellgrow.reporting.answer import interval

LAWS = ("linear", "exponential", "flexible")
AWKWARD = ["</script><script>console.error('run')</script>", "$$x^2$$", "<img src=x>", r"\(y\)"]
EGGS = {
    "model": "egg_area",
    "data": {"size": "area", "group": "food", "size_unit": "µm²"},
    "priors": {"mu": "normal(2000, 1200)", "sigma": "normal(0, 300)"},
}


def soup(path):
    return BeautifulSoup(path.read_text("utf-8"), "html.parser")


def draw_all(page):
    for figure in page.locator("figure").all():
        figure.scroll_into_view_if_needed()
        page.wait_for_function("figure => figure.dataset.drawn", arg=figure.element_handle())
        assert figure.locator("canvas").count()


def column(page, source, name):
    find = "([s, c]) => [...Bokeh.documents.map(d => d.get_model_by_name(s)).find(Boolean).data[c]]"
    return np.array(page.evaluate(find, [source, name]))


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
    assert headline.startswith("The data favour exponential over linear growth")
    rate, low, high = map(float, re.search(r"is (\S+) per min \((\S+) to (\S+)\)", headline).groups())
    draws = growth_fit()["posterior"]["pop_k"].values
    assert [rate, low, high] == pytest.approx([draws.mean(), *np.quantile(draws, [0.025, 0.975])], rel=0.01)
    assert [badge.text for badge in growth.select(".badge")] == ["Simulated data", "Converged"]
    methods = growth.select("section")[-1].text
    assert f"{len(growth_table()):,} size measurements in 60 growth events of 4 cells" in methods
    assert "correlated in time" in methods and "mu ~ normal(4000, 1200)" in eggs.select("section")[-1].text


def test_every_public_figure_is_in_the_report_with_a_caption(whole):
    figures = soup(whole).select("figure")
    assert {figure["data-name"] for figure in figures} == set(cellgrow.figures.__all__) - {"condition_means"}
    assert all(len(figure.select_one(".reading").text) > 40 for figure in figures)
    assert whole.stat().st_size < 8e6


def test_one_cell_that_does_not_grow_in_a_few_short_events_without_units(tmp_path):
    table = synthetic_table("linear", (4,), frames=5, seed=3, pop_k=0, tau_k=0, sigma_k=1e-5)
    config = growth_config({"laws": ["linear", "exponential"]}, time_unit=None, size_unit=None)
    config["data"] = {key: value for key, value in config["data"].items() if value}
    page = soup(cellgrow.report(cellgrow.sample(config, table), tmp_path / "still.html"))
    headline = page.select_one(".headline").text
    assert "cannot decide between linear and exponential" in headline and "may never double" in headline
    assert not re.search(r"\b(nan|inf|None)\b", " ".join(each.text for each in page.select("p, td")))


def test_the_page_draws_offline_and_the_event_browser_responds(whole, visit):
    fit, event = growth_fit("flexible"), 22
    with visit(whole) as page:
        assert not page.locator("[data-name=funnels] canvas").count()  # not until it is scrolled to
        draw_all(page)
        browser, labels = page.locator("[data-name=event_browser]"), fit["constant_data"]["event"].values
        browser.get_by_text(f"Event {labels[0]}:").wait_for()
        browser.locator("select").select_option(label=labels[event - 1])
        browser.get_by_role("button", name="Next").click()
        browser.get_by_text(f"Event {labels[event]}:").wait_for()

        rows = cellgrow.residuals(fit).query("event == @labels[@event]")
        assert column(page, "event points", "size") == pytest.approx(rows["size"].to_numpy())
        assert column(page, "flexible residuals", "residual") == pytest.approx(rows["residual"], abs=0.003)
        posterior = fit["posterior"].dataset.isel(event=event, condition=0)
        a0, k, gamma = (posterior[name].values.reshape(-1, 1) for name in ("a0", "k", "gamma"))
        curves = a0 * (1 + np.expm1(gamma * k * column(page, "flexible band", "age")) / gamma)
        for name, share in (("low", 0.025), ("high", 0.975)):
            error = column(page, "flexible band", name) - np.quantile(curves, share, axis=0)
            assert np.abs(error / curves.std(axis=0)).max() < 0.3
        assert column(page, "flexible draws", "k").mean() == pytest.approx(k.mean(), abs=0.3 * k.std())

        page.locator("[data-name=tracks] select").select_option(label="cell 3")
        sizes = column(page, "track", "size").astype(float)
        assert sizes[~np.isnan(sizes)] == pytest.approx(growth_table().query("cell == 3")["size"].to_numpy())


def test_labels_stay_text(tmp_path, visit):
    fit = conditions_fit().copy(deep=True)
    for node in fit.children.values():
        sizes = {dim: node.sizes[dim] for dim in ("condition", "cell", "event") if dim in node.coords}
        labels = {dim: [AWKWARD[i % 4] + " " * (i // 4) for i in range(n)] for dim, n in sizes.items()}
        node.dataset = node.to_dataset().assign_coords(labels)
    fit.attrs |= {"name": AWKWARD[0], "size_unit": AWKWARD[2]}
    with visit(cellgrow.report(fit, tmp_path / "labels.html")) as page:
        draw_all(page)
        assert page.locator("h1").inner_text().startswith(AWKWARD[0])
        assert page.get_by_text(f"Event {AWKWARD[0]}, condition {AWKWARD[0]}").count() == 1
        assert page.locator("[data-name=condition_means] canvas").count() and not page.locator("img").count()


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


@pytest.mark.parametrize("verb", ["report", "prior", "shrinkage"])
def test_only_a_page_is_overwritten(verb, tmp_path):
    (kept := tmp_path / "data.html").write_text("food,area\nlow,2100\n")
    with pytest.raises(InputError, match="not an HTML page"):
        getattr(cellgrow, verb)(egg_fit() if verb == "report" else EGGS, out=kept)
    assert kept.read_text() == "food,area\nlow,2100\n"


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
