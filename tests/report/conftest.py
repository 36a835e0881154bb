import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def visit():
    """Open a page in Chromium. Leaving it checks that it logged no problem and asked for nothing else."""
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        pytest.skip("needs chromium on PATH")

    @contextmanager
    def visit(path, width=1280, **options):
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True, **options)
        problems, requests = [], []
        page.on("console", lambda line: line.type in ("error", "warning") and problems.append(line.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("request", lambda request: requests.append(request.url))
        page.set_default_timeout(60_000)
        page.goto(path.as_uri())
        yield page
        page.close()
        assert problems == []
        assert [url for url in requests if not url.startswith(("data:", "blob:"))] == [path.as_uri()]

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield visit
        browser.close()
