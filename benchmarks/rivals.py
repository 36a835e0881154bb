"""Effective samples per CPU-second: cellgrow's routes and PyMC + nutpie, on the same posteriors."""

import json
import subprocess
import sys
import tempfile
import time
import tomllib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from measure import CELLGROW, ROOT, command, cpu_seconds, show

from cellgrow.config import load_config
from cellgrow.engine.compile import executables
from cellgrow.inference.growth.draws import free_parameters
from cellgrow.inference.mixing import mixing
from cellgrow.models.growth.model import through_ends
from cellgrow.models.growth.synthetic import synthetic_table
from cellgrow.workflows.fitting import run_task, tasks_of
from cellgrow.workflows.jobs import plan_jobs

HERE = Path(__file__).parent
REAL = ROOT / "data" / "real" / "caulobacter_growth_events.csv"
CAULOBACTER = REAL if REAL.exists() else ROOT / "data" / "simulated_growth.csv"


@dataclass
class Problem:
    name: str
    config: dict
    table: pd.DataFrame
    law: str
    seeds: tuple = (1, 2, 3)
    rival_chains: int = 2  # a rival's rate does not depend on its number of chains, and two take half as long

    def study(self, seed=1, events="auto"):
        config = self.config | {"sampler": {"seed": seed, "events": events}}
        return plan_jobs(load_config(config), self.table, [self.law])[0]


def problems():
    table, origin = (
        pd.read_csv(CAULOBACTER, comment="#"),
        "Caulobacter" if REAL.exists() else "SIMULATED stand-in",
    )

    def config(name):
        settings = tomllib.loads((ROOT / "configs" / "real" / f"{name}.toml").read_text("utf-8"))
        del settings["data"]["path"]
        return settings | {"quality": {"exclude": False}}

    # The peer has no term for events that start after birth, so here each event is timed from 0.
    aged = table.copy()
    aged["time (min)"] -= aged.groupby(["bacterium", "growth event"])["time (min)"].transform("min")
    large = synthetic_table(
        events_per_cell=[50] * 20, frames=30, seed=1000, jitter=0.2, rho=0.6, persistence=0.3
    )
    large["time"] -= large.groupby(["cell", "event"])["time"].transform("min")
    columns = {"model": "growth", "data": {name: name for name in large}, "quality": {"exclude": False}}
    return {
        "exponential": Problem(
            f"published, exponential, {origin}",
            config("caulobacter_published"),
            table,
            "exponential",
            rival_chains=4,
        ),
        "linear": Problem(
            f"published, linear, {origin}", config("caulobacter_published"), table, "linear", rival_chains=4
        ),
        "default": Problem(f"default, exponential, {origin}", config("caulobacter"), aged, "exponential"),
        "thousand": Problem("default, exponential, 1,000 SIMULATED events", columns, large, "exponential"),
    }


def flat(draws):
    return {name: x.reshape(*x.shape[:2], -1) for name, x in draws.items()}


def scored(draws, stats, cpu, wall):
    ess = min(min(bulk.min(), tail.min()) for _, bulk, tail in map(mixing, flat(draws).values()))
    return {
        "ESS/CPU-s": ess / cpu,
        "ESS": ess,
        "CPU s": cpu,
        "wall s": wall,
        "leapfrogs": stats["n_steps"].mean(),
        "divergences": stats["diverging"].sum(),
        "draws": flat(draws),
    }


def ours(problem, events):
    """From the table in memory to all draws in memory, with every check and retry."""
    for seed in problem.seeds:
        cpu, wall = cpu_seconds(), time.perf_counter()
        job = problem.study(seed, events)
        [task] = tasks_of(job)
        fit, _ = run_task(task)
        cpu, wall = cpu_seconds() - cpu, time.perf_counter() - wall
        yield scored(free_parameters(fit.condition.model, fit.draws, fit.chains), fit.stats, cpu, wall)


def peer_python():
    """An environment of the peer's own, as its numba holds NumPy back."""
    folder, wanted = ROOT / ".venv" / "peer", HERE / "peer-requirements.txt"
    done = folder / wanted.name
    if not done.exists() or done.read_text() != wanted.read_text():
        print("Installing PyMC and nutpie into .venv/peer", flush=True)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin" / "python", "-m", "pip", "install", "-q", "-r", wanted], check=True)
        done.write_text(wanted.read_text())
    return folder / "bin" / "python"


def peer(problem, posterior):
    """Its runs, and its whole script's wall seconds for one seed. It is told which levels to noncentre."""
    [condition] = problem.study().model.conditions
    series, model, start = (
        condition.series,
        condition.model,
        through_ends(condition.series, condition.model.law, 1),
    )
    assert series.born.all()
    spreads = {"a0": "sigma_a0", "k": "sigma_k", "mu_a0": "tau_a0", "mu_k": "tau_k"}
    noncentred = [
        name
        for name, spread in spreads.items()
        if spread in posterior
        and posterior[name].std((0, 1)).mean() > 0.7 * np.quantile(posterior[spread], 0.25)
    ]
    about = {
        "law": problem.law,
        "seeds": problem.seeds,
        "chains": problem.rival_chains,
        "noncentred": noncentred,
    }
    about |= {
        "priors": {name: [p.family, *p.arguments] for name, p in model.priors.items()},
        "drift_limit": model.drift_limit,
    }
    rows = {
        "age": series.age,
        "size": series.size,
        "event": series.event,
        "lag": series.lag,
        "frame": np.arange(len(series.age)) - series.first[series.event],
    }
    with tempfile.TemporaryDirectory() as folder:
        np.savez(
            f"{folder}/problem.npz",
            about=json.dumps(about),
            cell=series.cell,
            a0=start[0],
            k=start[1],
            **rows,
        )
        whole, _ = command([peer_python(), HERE / "peer.py", f"{folder}/problem.npz", folder])
        runs = []
        for seed in problem.seeds:
            draws = dict(np.load(f"{folder}/{seed}.npz"))
            stats, seconds = (
                {name: draws.pop(name) for name in ("n_steps", "diverging")},
                draws.pop("seconds"),
            )
            runs.append(scored(draws, stats, *seconds))
    walls = [run["wall s"] for run in runs]
    return runs, whole - sum(walls) + np.median(walls)


def disagreement(these, those):
    """The largest difference between posterior means, over all parameters, in posterior sds."""
    gaps = [np.abs(these[name].mean((0, 1)) - x.mean((0, 1))) / x.std((0, 1)) for name, x in those.items()]
    return max(gap.max() for gap in gaps)


def compare(name):
    """Prints one problem's table, and returns the wall seconds of the peer's script."""
    problem = problems()[name]
    routes = {"cellgrow": "auto", "events sampled": "sampled"}
    if name in ("exponential", "linear"):
        routes["plain program"] = "exact"
    executables([program for events in routes.values() for program in problem.study(1, events).programs])
    runs = {label: list(ours(problem, events)) for label, events in routes.items()}
    reference = runs["cellgrow"][0]["draws"]
    runs["PyMC + nutpie"], script_seconds = peer(problem, reference)
    rows = []
    for sampler, own in runs.items():
        medians = pd.DataFrame(own).drop(columns="draws").median().to_dict()
        rows.append(
            {"sampler": sampler} | medians | {"off by (sd)": disagreement(reference, own[-1]["draws"])}
        )
    rows = [
        {"sampler": row["sampler"], "× peer": row["ESS/CPU-s"] / rows[-1]["ESS/CPU-s"]} | row for row in rows
    ]
    show(f"{problem.name} (median of {len(problem.seeds)})", rows)
    return script_seconds


def whole_command(peer_seconds):
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "published.toml")
        text = (ROOT / "configs" / "real" / "caulobacter_published.toml").read_text("utf-8")
        config.write_text(
            text.replace(f'"../../data/real/{REAL.name}"', json.dumps(str(CAULOBACTER))).replace(
                '"exact"', '"auto"'
            ),
            "utf-8",
        )
        seconds, memory = np.median(
            [command([*CELLGROW, "sample", config, "--out", folder, "--force"]) for _ in range(3)], axis=0
        )
    row = {
        "cellgrow s": seconds,
        "cellgrow MB": memory,
        "peer s": peer_seconds,
        "share": seconds / peer_seconds,
    }
    show("The whole warm command, published model by the default route, both laws", [row])
