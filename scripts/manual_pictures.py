"""Draws docs/pictures/ from simulated experiments: `python scripts/manual_pictures.py`. It needs Chromium."""

import shutil
import tempfile
from pathlib import Path

import pandas as pd
import xarray as xr
from playwright.sync_api import sync_playwright

import cellgrow
from cellgrow import figures

FOLDER = Path(__file__).parents[1] / "docs/pictures"
_COLUMNS = {name: name for name in ("time", "size", "cell", "event", "condition")}
_DATA = _COLUMNS | {"time_unit": "min", "size_unit": "µm", "simulated": True}
_FILM = {"lineages": 12, "generations": 12}


def fitted(conditions: dict[str, dict], laws: list[str], title: str = "", **data: str) -> xr.DataTree:
    tables = [
        pd.DataFrame(cellgrow.simulate(seed=seed, values=_FILM | values)).assign(condition=name)
        for seed, (name, values) in enumerate(conditions.items())
    ]
    config = {"model": "growth", "title": title, "data": _DATA | data, "growth": {"laws": laws}}
    return cellgrow.sample(config, pd.concat(tables, ignore_index=True))


def mixed_and_stuck(fits: xr.DataTree) -> pd.DataFrame:
    """One parameter's real traces, and the same with a chain moved aside."""
    good = figures.traces.table(fits, "exponential cells").query(
        "parameter == 'rho' and law == 'exponential'"
    )
    apart = good["value"] + 4 * good["value"].std() * (good["chain"] == 0)
    panels = good.assign(parameter="converged"), good.assign(parameter="not converged", value=apart)
    return pd.concat(panels).assign(condition="all", law="")


def photograph(fits: xr.DataTree) -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 1800}, offline=True)
        page.goto(cellgrow.report(fits, Path(scratch, "report.html")).as_uri())
        page.wait_for_selector(".view[data-drawn]")
        page.wait_for_timeout(1000)
        box = page.locator(".panel").first.bounding_box()
        clip = {"x": 0, "y": 0, "width": 1280, "height": box["y"] + box["height"] + 10}
        page.screenshot(path=FOLDER / "report.png", clip=clip)
        browser.close()


def main() -> None:
    kinds = {"exponential cells": {}, "linear cells": {"law": "linear"}, "lagging cells": {"lag": 0.5}}
    shapes = fitted(kinds, ["linear", "exponential"])
    shift = fitted(
        {"untreated": {}, "treated at 200 min": {"shift": 0.5, "shift_time": 200}}, ["exponential"]
    )
    days = {"replicates": 3, "day_cv": 0.08, "lineages": 10, "generations": 8, "interval": 2}
    rates = {"glycerol": days | {"rate": 0.015, "birth_size": 1.7}, "glucose": days | {"rate": 0.02}}
    media = fitted(rates, ["linear", "exponential"], "Two media on three days", replicate="replicate")

    tracks, cycles = figures.tracks.table(shapes, "lagging cells"), figures.superplots.table(media)
    pictures = {
        "tracks": figures.tracks.svg(tracks[tracks["cell"] == tracks["cell"].iloc[0]]),
        "rate_against_time": figures.rate_against_time.svg(shift, width=120),
        "rate_against_age": figures.rate_against_age.svg(shapes, width=120),
        "residuals_by_age": figures.residuals_by_age.svg(shapes, "exponential cells"),
        "size_control": figures.size_control.svg(shapes, "exponential cells"),
        "superplots": figures.superplots.svg(cycles[cycles["quantity"].isin(["mean rate", "birth size"])]),
        "contrast_ratios": figures.contrast_ratios.svg(media),
        "traces": figures.traces.svg(mixed_and_stuck(shapes)),
    }
    FOLDER.mkdir(exist_ok=True)
    for name, picture in pictures.items():
        (FOLDER / f"{name}.svg").write_text(picture, "utf-8")
    photograph(media)


if __name__ == "__main__":
    main()
