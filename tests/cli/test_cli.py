"""The command line's own work: options, printing and exit status. The verbs are tested where they live."""

import json
import os
import pkgutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from toy import python

import cellgrow
from cellgrow.cli import main


@pytest.fixture
def answer(monkeypatch):
    """Make a public function return a given value, and record how it is called."""

    def answer(name, value):
        calls = []
        monkeypatch.setitem(vars(cellgrow), name, lambda *a, **k: calls.append((a, k)) or value)
        return calls

    return answer


def test_help_imports_no_numeric_stack():
    code = """
        from cellgrow.cli import main
        try:
            main(["--help"])
        finally:
            print({"numpy", "pandas", "xarray", "pydantic", "scipy"} & set(sys.modules))
    """
    with python(code) as process:
        out = process.communicate()[0]
    assert process.returncode == 0 and "calibrate" in out and out.endswith("set()\n")


def test_no_public_function_is_hidden_by_a_module_of_the_same_name():
    for module in pkgutil.iter_modules(cellgrow.__path__):
        if module.name in cellgrow.__all__:
            __import__(f"cellgrow.{module.name}")
    hidden = [name for name in cellgrow.__all__ if getattr(cellgrow, name) is not cellgrow.__getattr__(name)]
    assert hidden == []


@pytest.mark.parametrize(
    ("status", "converged", "expected"), [("unchanged", True, 0), ("fitted", False, 1), ("failed", False, 2)]
)
def test_sample_status(answer, capsys, status, converged, expected):
    rows = [("a.nc", "fitted", True, 1.0, ""), ("b.nc", status, converged, 0.0, "Cause.\nRemedy.")]
    calls = answer(
        "sample_files", pd.DataFrame(rows, columns=["result", "status", "converged", "seconds", "message"])
    )
    assert main(["sample", "a.toml", "b.toml", "--force"]) == expected
    options = {"out": Path("results"), "force": True, "scheduler": None}
    assert calls == [(([Path("a.toml"), Path("b.toml")],), options)]
    assert capsys.readouterr().out.endswith("\n      Cause.\n      Remedy.\n")


@pytest.mark.parametrize(("failing", "expected", "shown"), [("model", 0, "note"), ("convergence", 1, "FAIL")])
def test_only_convergence_sets_the_status_of_diagnose(answer, capsys, failing, expected, shown):
    rows = [
        {"result": "a.nc", "section": name, "check": name, "passed": name != failing, "advice": None}
        for name in ("convergence", "model")
    ]
    answer("diagnose", pd.DataFrame(rows))
    assert main(["diagnose", "a.nc"]) == expected
    out = capsys.readouterr().out
    assert f"{shown}  {failing}" in out and " ok " not in out
    assert ("NOT CONVERGED" in out) == bool(expected)


def test_diagnose_gives_a_healthy_fit_one_line_unless_asked_for_all(answer, capsys):
    row = {"section": "convergence", "check": "R-hat", "passed": True, "value": 1.0012}
    answer("diagnose", pd.DataFrame([row | {"result": name} for name in ("a.nc", "b.nc")]))
    main(["diagnose", "a.nc", "b.nc"])
    assert capsys.readouterr().out == "a.nc: converged\nb.nc: converged\n"
    main(["diagnose", "a.nc", "b.nc", "--all"])
    assert capsys.readouterr().out.count("ok  R-hat  1.0012") == 2


def test_calibrate_fails_if_any_row_does(answer):
    answer("calibrate", pd.DataFrame({"passed": [True, False]}))
    assert main(["calibrate", "a.toml"]) == 1


def test_summary_of_several_results_says_to_name_one(capsys):
    assert main(["summary", "a.nc", "b.nc"]) == 2
    assert "2 files were given.\nName one, such as a.nc" in capsys.readouterr().err


def test_tables_notes_and_strict_json(answer, capsys):
    label = "µ\x1b[2J\nx"
    frame = pd.DataFrame(
        {"label": [label, None], "mean": [1.23456789e-12, np.nan], "n": pd.array([12345, None])}
    )
    frame.attrs = {"tables": {"More": [{"ratio": np.float32("inf"), "n": np.int64(3)}]}, "notes": ["So."]}
    answer("summary", frame)
    assert main(["summary", "a.nc"]) == 0
    assert capsys.readouterr().out.splitlines() == [
        "label             mean      n",
        r"µ\x1b[2J\nx  1.235e-12  12345",
        *("", "", "More", "n", "3", "", "So."),
    ]
    main(["summary", "a.nc", "--json"])
    assert json.loads(capsys.readouterr().out, parse_constant=pytest.fail) == {
        "rows": [{"label": label, "mean": 1.23456789e-12, "n": 12345}, dict.fromkeys(["label", "mean", "n"])],
        "tables": {"More": [{"ratio": None, "n": 3}]},
        "notes": ["So."],
    }


def test_simulate_passes_its_options_and_prints_no_rows(answer, capsys):
    rows = pd.DataFrame({"size": [1.5]})
    rows.attrs["notes"] = ["Simulated."]
    calls = answer("simulate", rows)
    assert main(["simulate", "lab/a.toml", "--set", "rho=0.5", "--set", "pop_k=-1e-2", "--seed", "0"]) == 0
    options = calls[0][1]
    assert (options["out"], options["seed"]) == (Path("results/a_simulated.csv"), 0)
    assert options["values"] == {"rho": 0.5, "pop_k": -0.01}
    assert capsys.readouterr().out == "Simulated.\n"


@pytest.mark.parametrize(
    "line", ["", "fit a", "sample", "simulate a --set rho", "simulate a --seed -1", "calibrate a --trials 0"]
)
def test_bad_usage(line, capsys):
    with pytest.raises(SystemExit) as caught:
        main(line.split())
    assert caught.value.code == 2 and "usage: cellgrow" in capsys.readouterr().err


def test_errors_are_one_message(tmp_path, answer, capsys):
    answer("init", tmp_path / "gone.toml")
    for line in (["diagnose", str(tmp_path / "gone.nc")], ["init", "a.csv"]):
        assert main(line) == 2
        out, err = capsys.readouterr()
        assert not out and err.startswith("cellgrow: ") and "No such file" in err and err.count("\n") <= 2


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    with python(
        "from cellgrow.cli import run; sys.exit(run(lambda: print('row')))", stdout=writer
    ) as process:
        assert (process.communicate()[1], process.returncode) == ("", 141)
    os.close(writer)
