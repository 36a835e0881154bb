"""The manual's commands, notebook, links and generated reference."""

import re
import runpy
import shlex
from pathlib import Path

import nbformat
import pytest
import yaml
from nbclient import NotebookClient

import cellgrow
from cellgrow.cli import main

ROOT = Path(__file__).parents[2]


def test_the_tutorials_commands_reach_its_conclusion(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text("utf-8"), re.DOTALL)
    said = {}
    for _, verb, *arguments in map(shlex.split, "".join(blocks).splitlines()):
        assert main([verb, *arguments]) == 0
        said[verb] = " ".join(capsys.readouterr().out.split())
    assert "kept 107 events" in said["check"] and "than the linear law says" in said["diagnose"]
    assert "favour exponential over linear" in said["compare"]
    rates = cellgrow.rates("fits/growth_exponential.nc").set_index("quantity")
    assert rates.loc["mean rate", "low"] < 0.0062 < rates.loc["mean rate", "high"]
    assert rates.loc["exponent", "estimate"] == pytest.approx(1, abs=0.2)
    assert Path("events.csv").exists() and "favour exponential" in Path("report.html").read_text("utf-8")
    assert Path("paper/growth/figures/rate_against_age.svg").exists()


def test_the_notebook_runs_and_finds_the_true_ratio(tmp_path):
    notebook = nbformat.read(ROOT / "docs/notebook.ipynb", as_version=4)
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": tmp_path}}).execute()
    printed = "".join(output.get("text", "") for cell in notebook.cells for output in cell.get("outputs", []))
    found = re.search(
        r"Over 3 and 3 replicates, the mean rate in rich is \S+ times \((\S+) to (\S+)\)", printed
    )
    assert 1 < float(found[1]) < 1.3 < float(found[2])
    picture = (tmp_path / "rate.svg").read_text("utf-8")
    assert all(word in picture for word in ("day3", "rich", "Simulated data."))


def test_the_reference_is_current():
    script = runpy.run_path(str(ROOT / "scripts/api_reference.py"))
    assert script["PAGE"].read_text("utf-8") == script["reference"](), "Run scripts/api_reference.py."


def test_the_manual_lists_every_figure():
    manual = (ROOT / "docs/report.md").read_text("utf-8")
    assert [name for name in cellgrow.figures.__all__ if f"`{name}`" not in manual] == []


def test_the_map_names_every_package_and_only_files_that_exist():
    source, page = ROOT / "src/cellgrow", (ROOT / "docs/code.md").read_text("utf-8")
    packages = [file.parent.name for file in source.glob("*/__init__.py")]
    assert [name for name in packages if f"`{name}/`" not in page] == []
    named = re.findall(r"`([\w/]+\.py)`", page)
    assert [name for name in named if not (ROOT / name).exists() and not (source / name).exists()] == []


def test_every_link_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
        for file, anchor in re.findall(r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)", prose):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []


def test_the_citation_is_of_this_version():
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text("utf-8"))["version"] == cellgrow.__version__
