"""The page in Chromium: printing, saving, narrow screens, the pointer and the keyboard."""

import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from fits import conditions_fit, conditions_table, egg_fit, published_fit
from PIL import Image
from playwright.sync_api import expect

import cellgrow
from cellgrow.figures.style import law_colour

AWKWARD = ["</script><script>console.error('run')</script>", "$$x^2$$", "<img src=x>", r"\(y\)"]
PLOTS = "view => drawing(view).then(({ plots }) => plots.map(plot => %s))"


def laws():
    return [conditions_fit("linear"), conditions_fit("exponential")]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Two conditions under two laws, a fit that diverged, and one that failed outright."""
    diverged, broken = published_fit().copy(deep=True), egg_fit().copy(deep=True)
    diverged["sample_stats"]["diverging"].values[0, :7] = True
    broken["posterior"]["mu"].values[0, 0] = np.nan
    return cellgrow.report([*laws(), diverged, broken], tmp_path_factory.mktemp("page") / "report.html")


def shown(page, name):
    """The open tab of the first figure of this name, once it is drawn."""
    view = page.locator(f"[data-name={name}] .view:visible").first
    view.evaluate("view => view.scrollIntoView({ block: 'center' })")
    page.wait_for_function("view => view.dataset.drawn", arg=view.element_handle())
    return view


def limits(view):
    return view.evaluate(PLOTS % "[plot.x_range.start, plot.x_range.end]")[0]


def column(view, source, name):
    find = "(view, [s, c]) => drawing(view).then(({ doc }) => [doc.get_model_by_name(s).data[c]].flat())"
    return np.hstack(
        [list(x.values()) if isinstance(x, dict) else x for x in view.evaluate(find, [source, name])]
    )


def pixel(view, series, index=0):
    """Where on the screen the first panel has one of a series' points, and its label."""
    return view.evaluate(
        """async (view, [series, index]) => {
            const { plots: [plot], views } = await drawing(view), { frame, el } = views.get(plot);
            await views.get(plot).ready;
            const { data } = plot.renderers.findLast((each) => each.name === series).data_source;
            const { x, y } = el.getBoundingClientRect();
            const right = frame.x_scale.compute(data.x[index]), down = frame.y_scale.compute(data.y[index]);
            return [x + right, y + down, data.label?.[index]];
        }""",
        [series, index],
    )


def saved(page, view, kind):
    with page.expect_download() as download:
        view.get_by_role("button", name=f"Download {kind}").click()
    return download.value


def texts(svg):
    return [node.text for node in ElementTree.parse(svg).iter("{http://www.w3.org/2000/svg}text")]


def test_a_fresh_page_prints_every_figure_tab_and_table(report, visit, tmp_path):
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext, of poppler-utils")
    with visit(report) as page:
        page.pdf(path=tmp_path / "report.pdf", format="A4")
        views = page.locator(".view").count()
        advice = page.locator("details td:last-child").evaluate_all("cells => cells.map(c => c.textContent)")
        assert not page.locator("details[open]").count()
    printed = subprocess.check_output(["pdftotext", "-raw", tmp_path / "report.pdf", "-"], text=True)
    printed = " ".join(printed.split())
    assert printed.count("Simulated data.") >= views > 40  # a line in each picture
    for tab in ("slow: linear", "slow: exponential", "fast: linear", "fast: exponential"):
        assert printed.count(tab) >= 6
    squeezed = printed.replace(" ", "")
    assert all("".join(cell.split()[-3:]) in squeezed for cell in advice)  # the folded tables' right edges
    assert "The fit failed" in printed and "Reset" not in printed


def test_a_saved_figure_is_whole(report, visit):
    with visit(report) as page:
        view = shown(page, "rate_by_age")
        svg, png, csv = (saved(page, view, kind) for kind in ("SVG", "PNG", "CSV"))
        assert (svg.suggested_filename, csv.suggested_filename) == ("rate_by_age-fast.svg", "rate_by_age.csv")
        words = {"fast", "linear", "exponential", "measured", "Simulated data."}
        assert {*words, "relative rate (1/min)", "absolute rate (µm²/min)"} <= set(texts(svg.path()))
        image = Image.open(png.path()).convert("RGB")
        assert image.width == pytest.approx(600 * 180 / 25.4, abs=5)
        for half in np.array_split(np.asarray(image)[image.height // 4 :], 2, axis=1):
            for law in ("linear", "exponential"):
                assert (half == list(bytes.fromhex(law_colour(law)[1:]))).all(axis=2).sum() > 2000
        expected = cellgrow.figures.rate_by_age.table(laws())["estimate"]
        assert pd.read_csv(csv.path())["estimate"].to_numpy() == pytest.approx(expected, rel=1e-6)


def test_a_phone_gets_stacked_panels_and_scrolls_by_a_swipe(report, visit):
    with visit(report, 390, is_mobile=True, has_touch=True) as page:
        for name in ("event_browser", "superplots", "rate_by_age"):
            view = shown(page, name)
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        widths = page.locator(".panel:visible").evaluate_all("panels => panels.map(p => p.offsetWidth)")
        assert min(widths) > 340
        page.wait_for_function(
            f"view => ({PLOTS % 'plot.inner_width'})(view).then(w => w[0] > 250)", arg=view.element_handle()
        )
        box, before, top = view.locator(".panel").first.bounding_box(), limits(view), page.evaluate("scrollY")
        touch = page.context.new_cdp_session(page)
        for kind, up in (("touchStart", 0), *(("touchMove", up) for up in range(20, 140, 20))):
            point = {"x": 200, "y": box["y"] + 220 - up}
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        page.wait_for_function(f"scrollY > {top} + 50")
        assert limits(view) == before


def test_the_pointer_pans_zooms_hides_and_names(report, visit):
    with visit(report) as page:
        view = shown(page, "rate_by_age")
        x, y, _ = pixel(view, "measured", 4)
        page.mouse.move(x, y, steps=2)
        expect(page.locator(".bk-tooltip-content")).to_contain_text("measured")

        def dragged():
            page.mouse.move(x, y)
            page.mouse.down()
            page.mouse.move(x + 80, y + 40, steps=4)
            page.mouse.up()
            return limits(view)

        start, end = dragged()
        assert start < -0.1 and end - start == pytest.approx(1)
        view.get_by_role("button", name="Reset").click()
        assert limits(view) == [0, 1]
        view.get_by_role("button", name="Zoom").click()
        start, end = dragged()
        assert 0 < start < end < 0.8
        view.get_by_role("button", name="linear").click()
        hidden = view.evaluate(PLOTS % "plot.renderers.filter(r => !r.visible).map(r => r.name)")
        assert hidden == [["linear", "linear"]] * 2


def test_the_keyboard_reaches_every_figure_and_works_it(report, visit):
    with visit(report) as page:
        assert page.locator("figure .panels[tabindex='0']:visible").count() == page.locator("figure").count()
        figure = page.locator("[data-name=ranks]").first
        open_tabs = figure.locator("[aria-selected=true]:visible")
        expect(open_tabs).to_have_text(["fast", "linear"])  # each condition opens on its own winner
        open_tabs.first.focus()
        page.keyboard.press("ArrowRight")
        expect(open_tabs).to_have_text(["slow", "exponential"])
        view = shown(page, "ranks")
        assert view.get_attribute("data-file") == "ranks-slow-exponential"
        for _ in range(1 + view.get_by_role("button").count() + 1):
            page.keyboard.press("Tab")
        expect(view.locator(".panels")).to_be_focused()
        before = limits(view)
        page.keyboard.press("+")
        page.keyboard.press("ArrowRight")
        assert np.diff(limits(view)) == pytest.approx(0.8 * np.diff(before)) and limits(view)[0] > 0.1
        page.keyboard.press("0")
        assert limits(view) == before


def test_resizing_redraws_only_what_is_near(report, visit):
    with visit(report) as page:
        assert not page.locator("[data-name=funnels] canvas").count()  # not until it is scrolled to
        far, near = shown(page, "superplots"), shown(page, "rate_by_age")
        before = far.evaluate(PLOTS % "plot.outer_width")
        page.set_viewport_size({"width": 1000, "height": 800})
        page.wait_for_function(
            "view => view.querySelector('.panel').offsetWidth < 400", arg=near.element_handle()
        )
        assert far.evaluate("view => view.querySelector('.panel').offsetWidth") == pytest.approx(
            before[0], abs=1
        )
        assert page.evaluate("document.documentElement.scrollWidth") <= 1000
        shown(page, "superplots")
        page.wait_for_function(
            "view => view.querySelector('.panel').offsetWidth < 260", arg=far.element_handle()
        )


def test_the_event_browser_finds_the_events_that_decide_the_law(report, visit):
    fit, frames = laws()[1], cellgrow.residuals(laws()[1])
    linear, exponential = (cellgrow.pointwise_loo(each).set_index("event") for each in laws())
    gains = (exponential["elpd"] - linear["elpd"]).where(linear["condition"] == "slow", lambda gain: -gain)
    with visit(report) as page:
        x, y, clicked = pixel(shown(page, "event_comparison"), "favours linear")
        page.mouse.click(x, y)
        browser = page.locator("[data-name=event_browser] .view").first
        expect(browser.get_by_text(f"Event {clicked}, condition fast")).to_be_in_viewport()

        browser.get_by_label("Order").select_option("most against it")
        browser.get_by_text(f"Event {gains.idxmin()},").wait_for()
        browser.get_by_label("Cell").select_option(index=5)
        cell = fit["constant_data"]["event_cell"].values == 4
        browser.get_by_text(f"Event {gains[cell].idxmin()},").wait_for()
        browser.get_by_role("button", name="Next").click()
        event = gains[cell].sort_values().index[1]
        browser.get_by_text(f"Event {event},").wait_for()

        rows, posterior = frames[frames["event"] == event], fit["posterior"].dataset.sel(event=event)
        assert column(browser, "linear points", "y") == pytest.approx(rows["size"].to_numpy())
        assert column(browser, "exponential residuals", "ys") == pytest.approx(rows["residual"], abs=0.003)
        a0, k = (posterior[name].values.reshape(-1, 1) for name in ("a0", "k"))
        curves = a0 * np.exp(k * column(browser, "exponential curve", "xs"))
        low, high = np.split(column(browser, "exponential band 1", "ys"), 2)
        errors = [low, high[::-1]] - np.quantile(curves, [0.025, 0.975], axis=0)
        assert np.abs(errors / curves.std(axis=0)).max() < 0.3
        assert column(browser, "exponential k", "x").mean() == pytest.approx(k.mean(), abs=0.3 * k.std())
        words = {f"exponential: event {event}", "Simulated data.", "measured"}
        assert words <= set(texts(saved(page, browser, "SVG").path()))

        tracks = shown(page, "tracks")
        tracks.get_by_label("Cell").select_option(index=5)
        drawn = pd.read_csv(saved(page, tracks, "CSV").path()).drop_duplicates("x").sort_values("x")
        assert drawn["y"].to_numpy() == pytest.approx(conditions_table().query("cell == 3")["size"], rel=1e-5)
        assert drawn["simulated"].all() and Image.open(saved(page, tracks, "PNG").path()).width > 4000


def test_every_figure_draws_and_labels_stay_text(tmp_path, visit):
    fit = conditions_fit().copy(deep=True)
    for node in fit.children.values():
        sizes = {dim: node.sizes[dim] for dim in ("condition", "cell", "event") if dim in node.coords}
        labels = {dim: [AWKWARD[i % 4] + " " * (i // 4) for i in range(n)] for dim, n in sizes.items()}
        node.dataset = node.to_dataset().assign_coords(labels)
    fit["constant_data"]["condition_name"] = xr.DataArray(AWKWARD[:2], dims="condition")
    fit.attrs |= {"name": AWKWARD[0], "size_unit": AWKWARD[2]}
    with visit(cellgrow.report([fit, egg_fit()], tmp_path / "labels.html")) as page:
        for name in dict.fromkeys(page.locator("figure").evaluate_all("all => all.map(f => f.dataset.name)")):
            assert shown(page, name).locator(".panel canvas, .panel svg").count()
        assert page.locator("article h1").filter(has_text=AWKWARD[0]).count() == 1
        assert page.get_by_text(f"Event {AWKWARD[0]}, condition {AWKWARD[0]}").count() == 1
        assert not page.locator("img").count()
