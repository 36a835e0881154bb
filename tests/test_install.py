import ast
import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from toy import python

import cellgrow
from cellgrow.download import FILES

ROOT = Path(__file__).parents[1]


def test_a_wheel_fits_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    site = tmp_path / "my lab" / "µ site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    areas = np.random.default_rng(0).normal(2000, 150, 50)
    (tmp_path / "simulated.csv").write_text("food,area\n" + "".join(f"low,{area}\n" for area in areas))
    config = 'model = "egg_area"\n[data]\npath = "simulated.csv"\nsize = "area"\ngroup = "food"\n'
    (tmp_path / "eggs.toml").write_text(config)
    code = """
        from cellgrow.cli import main
        from cellgrow.engine.programs import program
        print(program("egg_area"))
        assert not main(["example", "try"]) and not main(["check", "try/simulated_growth.toml"])
        sys.exit(main(["sample", "eggs.toml"]) or main(["diagnose", "results/eggs.nc"]))
    """
    with python(code, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}) as process:
        out, err = process.communicate()
    assert process.returncode == 0, out + err
    assert out.startswith(str(site / "cellgrow" / "stan" / "egg_area.stan"))
    mu = cellgrow.open_result(tmp_path / "results" / "eggs.nc")["posterior/mu"]
    assert mu.mean().item() == pytest.approx(areas.mean(), abs=5)

    def stan_files(folder):
        return {file.relative_to(folder) for file in folder.rglob("*.stan")}

    assert stan_files(site / "cellgrow" / "stan") == stan_files(ROOT / "stan")


def test_set_up_goes_on_where_the_disk_has_no_flock(tmp_path):
    (tmp_path / "scripts").mkdir()
    script = shutil.copy(ROOT / "scripts" / "bootstrap.py", tmp_path / "scripts")
    code = f"""
        import errno, fcntl, runpy, subprocess
        def no_flock(*_):
            raise OSError(errno.ENOLCK, "No locks available")
        fcntl.flock = no_flock
        subprocess.run = lambda *_, **__: sys.exit("reached the installation")
        runpy.run_path({str(script)!r}, run_name="__main__")
    """
    with python(code) as process:
        assert process.communicate()[1] == "reached the installation\n"


def test_every_import_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = {
        Requirement(line).name for line in project["dependencies"] + project["optional-dependencies"]["dask"]
    }
    imported = set()
    for file in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    providers = packages_distributions()
    assert not {
        module
        for module in imported - sys.stdlib_module_names - {"cellgrow"}
        if not declared & set(map(canonicalize_name, providers[module]))
    }


def test_make_adds_the_real_configs_only_when_their_data_are_complete(tmp_path):
    shutil.copy(ROOT / "Makefile", tmp_path)
    for folder in ("configs/real", "data/real", ".venv/bin"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "configs" / "a µ.toml").touch()
    (tmp_path / "configs" / "real" / "b.toml").touch()
    (tmp_path / ".venv" / "bin" / "cellgrow").write_text('#!/bin/sh\nprintf "%s|" "$@"\n')
    (tmp_path / ".venv" / "bin" / "cellgrow").chmod(0o755)

    def make_sample():
        command = ["make", "-s", "-j", "sample", "PYTHON=true", "ARGS="]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout

    for remote in FILES:
        assert make_sample() == "sample|configs/a µ.toml|"
        (tmp_path / "data" / "real" / Path(remote).name).touch()
    assert make_sample() == "sample|configs/a µ.toml|configs/real/b.toml|"
