"""Wall time and peak memory of every verb, on simulated tables of three sizes; and of the long jobs."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import CELLGROW, ROOT, command, show

from cellgrow.engine.compile import executables
from cellgrow.engine.programs import program
from cellgrow.models.growth.synthetic import synthetic_table

SHAPES = {"short": {"frames": 8, "rho": 0.3}, "long": {"frames": 80, "rho": 0.85, "persistence": 0.4}}
RESULTS = ["results/c_linear.nc", "results/c_exponential.nc"]
# Each verb's command line, and the same call from Python.
VERBS = {
    "init": (["t.csv", "--out", "i.toml", "--force"], "init(['t.csv'], 'i.toml', force=True)"),
    "check": (["c.toml"], "check('c.toml')"),
    "prior": (["c.toml"], "prior('c.toml', 'p.html')"),
    "simulate": (["c.toml"], "simulate('c.toml', 's.csv')"),
    "sample": (["c.toml", "--force"], "sample('c.toml')"),
    "diagnose": (RESULTS, f"diagnose({RESULTS})"),
    "summary": (RESULTS[1:], f"summary({RESULTS[1]!r})"),
    "rates": (RESULTS[1:], f"rates({RESULTS[1]!r})"),
    "compare": (RESULTS, f"compare({RESULTS})"),
    "report": (RESULTS, f"report({RESULTS})"),
    "export": ([*RESULTS, "--out", "paper"], f"export({RESULTS}, 'paper')"),
}


def timed(folder, verb, arguments, call):
    """The call is timed after its imports, as in a notebook."""
    seconds, memory = command([*CELLGROW, verb, *arguments], cwd=folder)
    script = f"import time, cellgrow; cellgrow.{verb}; t = time.perf_counter(); cellgrow.{call}\n"
    command(
        [sys.executable, "-c", script + "open('seconds', 'w').write(str(time.perf_counter() - t))"],
        cwd=folder,
    )
    return f"{seconds:.1f} ({float(Path(folder, 'seconds').read_text()):.1f}) {memory:,.0f}"


def verbs(sizes):
    executables([program("fast/integrated"), program("egg_area")])
    for events in sizes:
        rows = {verb: {"verb": verb} for verb in VERBS}
        for shape, values in SHAPES.items():
            with tempfile.TemporaryDirectory() as folder:
                table = synthetic_table(
                    events_per_cell=[25] * (events // 25), seed=events + 7, jitter=0.2, gaps=0.02, **values
                )
                table.round(5).to_csv(f"{folder}/t.csv", index=False)
                columns = "".join(f'{name} = "{name}"\n' for name in table)
                Path(folder, "c.toml").write_text(
                    f'model = "growth"\n[data]\npath = "t.csv"\nsimulated = true\n{columns}'
                )
                for verb, (arguments, call) in VERBS.items():
                    rows[verb][f"{events:,} {shape}"] = timed(folder, verb, arguments, call)
        show("SIMULATED events, two laws: command line s (Python s) peak MB", rows.values())

    eggs = str(ROOT / "configs" / "simulated_eggs.toml")
    with tempfile.TemporaryDirectory() as folder:
        egg_verbs = {
            "sample": ([eggs], f"sample({eggs!r})"),
            "shrinkage": ([eggs], f"shrinkage({eggs!r}, 's.html')"),
            "calibrate": ([eggs], f"calibrate({eggs!r}, out='other')"),
        }
        show(
            "SIMULATED eggs",
            [{"verb": verb, "101 eggs": timed(folder, verb, *how)} for verb, how in egg_verbs.items()],
        )


def experiment():
    """The E. coli mother machine of Tanouchi et al., from the folder in CELLGROW_REAL_DATA.

    If CELLGROW_BASELINE names the checkout of an earlier release, its `sample` is timed too.
    """
    data = Path(os.environ.get("CELLGROW_REAL_DATA", ""), "ecoli_tanouchi").resolve()
    if not data.is_dir():
        print("\nThe whole experiment is not timed: CELLGROW_REAL_DATA has no ecoli_tanouchi folder.")
        return
    with tempfile.TemporaryDirectory() as folder:
        for name, files in (("c", data / "37C" / "*.txt"), ("one", min((data / "37C").glob("*.txt")))):
            Path(folder, f"{name}.toml").write_text(
                f'model = "growth"\n[data]\npath = {json.dumps(str(files))}\n'
                'time = 1\ndivision = 2\nsize = 3\ncell = "{file}"\n[growth]\nlaws = ["exponential"]\n'
            )

        def compile_programs(**options):
            command([*CELLGROW, "sample", "one.toml"], cwd=folder, **options)
            shutil.rmtree(Path(folder, "results"))

        def row(label, arguments, **options):
            seconds, memory = command([*CELLGROW, *arguments], cwd=folder, **options)
            size = Path(folder, RESULTS[1]).stat().st_size / 1e6
            return {"command": label, "seconds": seconds, "peak MB": memory, "file MB": size}

        compile_programs()
        rows = [row("sample", ["sample", "c.toml"])]
        rows += [row(verb, [verb, RESULTS[1]]) for verb in ("diagnose", "summary", "rates", "report")]
        if baseline := os.environ.get("CELLGROW_BASELINE"):
            earlier = os.environ | {"PYTHONPATH": f"{baseline}/src"}
            compile_programs(env=earlier)
            rows.append(row("the baseline's sample", ["sample", "c.toml"], env=earlier))
    show("Real E. coli at 37 °C, default model, exponential law and the rate model", rows)


def first_run():
    """A fresh clone and a cold compile cache. The downloads are timed apart, being the network's doing."""
    with tempfile.TemporaryDirectory() as folder:
        clone, environment = Path(folder, "clone"), os.environ | {"CELLGROW_CACHE": f"{folder}/cache"}
        subprocess.run([shutil.which("git"), "clone", "-q", ROOT, clone], check=True)
        started = time.perf_counter()
        command(["make", "setup"], cwd=clone, env=environment)
        install = "from cellgrow.engine.toolchain import build_environment; build_environment()"
        command([clone / ".venv" / "bin" / "python", "-c", install], env=environment)
        downloads = time.perf_counter() - started
        # Without ARGS of its own, it would inherit those of `make bench`.
        seconds, memory = command(["make", "sample", "ARGS="], cwd=clone, env=environment)
        again, _ = command(["make", "sample", "ARGS=--force"], cwd=clone, env=environment)
        unchanged, _ = command(["make", "sample", "ARGS="], cwd=clone, env=environment)
    row = {
        "downloads s": downloads,
        "first s": seconds,
        "first MB": memory,
        "refit s": again,
        "unchanged s": unchanged,
    }
    show("`make sample` in a fresh clone", [row])
