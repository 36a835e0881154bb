"""How long a report takes to build, open, resize and export: `python benchmarks/page.py RESULT...`.

It needs Playwright, and Chromium on PATH.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

import cellgrow

_TWO_FRAMES = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


def busy_seconds(page: Page, width: int) -> float:
    """The CPU time of the page's own thread, from a resize until it has been quiet for a second."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    page.set_viewport_size({"width": width, "height": 800})
    page.evaluate(_TWO_FRAMES)
    page.wait_for_timeout(1000)
    return next(
        m["value"] for m in session.send("Performance.getMetrics")["metrics"] if m["name"] == "TaskDuration"
    )


def measure(results: list[str], folder: Path) -> dict[str, float]:
    start = time.process_time()
    report = cellgrow.report(results, folder / "report.html")
    found = {"build (CPU-s)": time.process_time() - start, "page (MB)": report.stat().st_size / 1e6}
    start = time.process_time()
    found["files exported"] = len(cellgrow.export(results, folder / "export"))
    found["export (CPU-s)"] = time.process_time() - start

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 800}, offline=True)
        start = time.perf_counter()
        page.goto(report.as_uri())
        page.evaluate(_TWO_FRAMES)
        found["open (s)"] = time.perf_counter() - start
        for view in page.locator(".view:visible").all():
            view.evaluate("view => view.scrollIntoView()")
            page.wait_for_function("view => view.dataset.drawn", arg=view.element_handle())
        page.locator("[data-name=traces]").first.evaluate("figure => figure.scrollIntoView()")
        page.wait_for_timeout(1000)
        found["resize at the traces, with every figure drawn (CPU-s)"] = busy_seconds(page, 1100)
        browser.close()
    return found


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name, value in measure(sys.argv[1:], Path(scratch)).items():
            print(f"{name}: {value:.3g}")
