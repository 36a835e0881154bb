import os
from pathlib import Path

import pytest
from hypothesis import settings

# Before NumPy loads: on small matrices its threads only spin, and fight Stan for the cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


@pytest.fixture(scope="session")
def real_data():
    """The folder of third-party data sets, which cannot be shipped."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("CELLGROW_REAL_DATA") or default).resolve()
    if not folder.is_dir():
        pytest.skip("needs the real data: set CELLGROW_REAL_DATA to their folder")
    return folder


def _forbid_skip(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CELLGROW_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"CELLGROW_NO_SKIPS is set. {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _forbid_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _forbid_skip((yield))
