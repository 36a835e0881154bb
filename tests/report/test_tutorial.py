import re
import shlex
import shutil
from pathlib import Path

import cellgrow
from cellgrow.cli import main

ROOT = Path(__file__).parents[2]


def test_the_tutorials_commands_reach_its_conclusion(tmp_path, monkeypatch, capsys):
    (tmp_path / "data").mkdir()
    shutil.copy(ROOT / "data/simulated_growth.csv", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text("utf-8"), re.DOTALL)
    said = {}
    for _, verb, *arguments in map(shlex.split, "".join(blocks).splitlines()):
        assert main([verb, *arguments]) == 0
        said[verb] = " ".join(capsys.readouterr().out.split())
    assert list(said) == ["init", "check", "sample", "diagnose", "compare", "summary", "report"]
    assert "kept 107 events" in said["check"] and "than the linear law says" in said["diagnose"]
    assert "favour exponential over linear" in said["compare"]
    rate = cellgrow.summary("fits/growth_exponential.nc").iloc[0]
    assert rate["low"] < 0.0062 < rate["high"]
    assert Path("events.csv").exists() and "favour exponential" in Path("report.html").read_text("utf-8")


def test_the_manual_lists_every_figure():
    manual = (ROOT / "docs/report.md").read_text("utf-8")
    assert [name for name in cellgrow.figures.__all__ if f"`{name}`" not in manual] == []
