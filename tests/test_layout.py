"""Data flow one way through the package, and results stored by earlier releases open in every reader."""

import ast
from pathlib import Path

import arviz as az
import pytest
import xarray as xr

import cellgrow
from cellgrow.workflows import jobs

PACKAGE = Path(cellgrow.__file__).parent
ORDER = """errors resources files config readers lineages models engine inference results diagnostics analysis
           workflows figures reporting cli download __main__""".split()  # noqa: SIM905


def imported_parts(file):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in names if name.startswith("cellgrow."))


def test_nothing_imports_from_a_later_stage():
    backward = [
        f"{file.relative_to(PACKAGE)} imports {part}"
        for file in PACKAGE.rglob("*.py")
        if (own := file.relative_to(PACKAGE).parts[0].removesuffix(".py")) != "__init__"
        for part in imported_parts(file)
        if part in ORDER and ORDER.index(part) > ORDER.index(own)
    ]
    assert backward == []


def test_the_refit_fingerprint_leaves_out_only_code_that_fitting_never_imports():
    shaping = ["readers", "lineages", "models", "engine", "inference", "results"]
    files = [file for part in shaping for file in (PACKAGE / part).rglob("*.py")]
    files += [PACKAGE / "workflows" / name for name in ("jobs.py", "fitting.py")]
    assert not {part for file in files for part in imported_parts(file)} & set(jobs._READ_ONLY)


@pytest.mark.parametrize("name", ["cells_exponential", "cells_linear", "eggs"])
def test_a_result_of_format_1_opens_whole(real_data, tmp_path, name):
    path = real_data / "results_format1" / f"{name}.nc"
    xr.testing.assert_equal(cellgrow.open_result(path), az.from_netcdf(path))
    assert cellgrow.diagnose(path).query("section == 'convergence'")["passed"].all()
    assert cellgrow.summary(path)["estimate"].notna().all()
    if name != "eggs":
        events = cellgrow.open_result(path)["posterior"].sizes["event"]
        assert len(cellgrow.event_table(path)) == len(cellgrow.pointwise_loo(path)) == events
        assert cellgrow.residuals(path)["residual"].notna().all() and len(cellgrow.physiology(path))


def test_results_of_format_1_are_compared_and_reported(real_data, tmp_path):
    results = sorted((real_data / "results_format1").glob("*.nc"))
    assert set(cellgrow.compare(results[:2])["law"]) == {"linear", "exponential"}
    assert "favour" in cellgrow.report(results, tmp_path / "report.html").read_text("utf-8")
