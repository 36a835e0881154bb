"""Why cellgrow has its own chain runner, R-hat, ESS and PSIS: each timed against the library's."""

import argparse
import logging
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import arviz as az
import cmdstanpy
import numpy as np
import xarray as xr
from measure import ROOT, cpu_seconds, show
from scipy.signal import lfilter

from cellgrow.analysis.loo import psis_loo
from cellgrow.engine import toolchain
from cellgrow.engine.chains import Nuts, run_chains
from cellgrow.engine.compile import executable
from cellgrow.inference.mixing import mixing
from cellgrow.resources import usable_cores
from cellgrow.results.reader import slabs

CHAINS, DRAWS, WARMUP = 4, 1000, 150
# Independent normals. Any program serves, since both sides run the same executable.
PROGRAM = ROOT / "tests" / "programs" / "toy.stan"


def timed(function, repeats):
    """The last answer, and the least wall and CPU seconds."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter(), cpu_seconds()
        answer = function()
        times.append((time.perf_counter() - started[0], cpu_seconds() - started[1]))
    return answer, np.min(times, axis=0)


def contest(task, ours, theirs, repeats, compare=True):
    (own, own_time), (other, other_time) = timed(ours, repeats), timed(theirs, repeats)
    assert np.shape(own) == np.shape(other)
    return {
        "task": task,
        "cellgrow s": own_time[0],
        "library s": other_time[0],
        "cellgrow CPU-s": own_time[1],
        "library CPU-s": other_time[1],
        "CPU ratio": other_time[1] / own_time[1],
        "largest relative difference": np.abs(np.divide(own, other) - 1).max() if compare else np.nan,
    }


def chain_runner(parameters, repeats):
    """From data in memory to draws in memory."""
    data = {"n": parameters, "funnel": 0, "centre": np.zeros(parameters), "table": np.zeros((2, 3))}
    model = cmdstanpy.CmdStanModel(exe_file=executable(PROGRAM))

    def ours():
        return run_chains(PROGRAM, data, [{}] * CHAINS, Nuts(CHAINS, DRAWS, WARMUP, seed=1)).variables["x"]

    def theirs():
        settings = {"iter_warmup": WARMUP, "iter_sampling": DRAWS, "metric": "unit_e", "seed": 1}
        with tempfile.TemporaryDirectory() as folder:
            fit = model.sample(
                data,
                chains=CHAINS,
                parallel_chains=usable_cores(),
                output_dir=Path(folder),
                show_progress=False,
                **settings,
            )
            return fit.stan_variable("x").reshape(CHAINS, DRAWS, -1)

    return contest(f"chains, {parameters:,} parameters (cmdstanpy)", ours, theirs, repeats, compare=False)


def autocorrelated(count):
    return lfilter([1], [1, -0.3], np.random.default_rng(0).normal(size=(CHAINS, DRAWS, count)), axis=1)


def rhat_and_ess(parameters, repeats):
    draws = autocorrelated(parameters)
    dataset = xr.Dataset({"x": (("chain", "draw", "element"), draws)})

    def theirs():
        tail = az.ess(dataset, method="tail", prob=(0.05, 0.95))
        return [figure["x"].values for figure in (az.rhat(dataset), az.ess(dataset, method="bulk"), tail)]

    return contest(
        f"R-hat and ESS, {parameters:,} parameters (ArviZ)", lambda: mixing(draws), theirs, repeats
    )


def leave_one_out(events, repeats):
    log_likelihood = -5 - autocorrelated(events) ** 2 / 4
    group = xr.Dataset({"size": (("chain", "draw", "event"), log_likelihood)})
    tree = xr.DataTree.from_dict({"posterior": group, "log_likelihood": group})

    def ours():
        return np.hstack([psis_loo(slab, 1.0)[0] for slab in slabs(group["size"])])

    def theirs():
        return az.loo(tree, pointwise=True, reff=1.0).elpd_i.values

    return contest(f"PSIS-LOO, {events:,} events (ArviZ)", ours, theirs, repeats)


def start_up(library, repeats):
    """What each command would pay to import the library, beside what it imports anyway."""

    def importing(*more):
        return subprocess.call(
            [sys.executable, "-c", f"import {', '.join(['xarray', 'scipy.special', *more])}"]
        )

    return contest(f"starting, with {library}", importing, lambda: importing(library), repeats, compare=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="the quickest counts (default: 3)")
    repeats = parser.parse_args().repeats
    os.environ["CMDSTAN"] = str(toolchain.cmdstan_folder())
    logging.getLogger("cmdstanpy").disabled = True
    warnings.simplefilter("ignore")  # ArviZ's, about the made-up draws
    rows = [chain_runner(parameters, repeats) for parameters in (10, 500)]
    rows += [function(2000, repeats) for function in (rhat_and_ess, leave_one_out)]
    rows += [start_up(library, repeats) for library in ("cmdstanpy", "arviz_stats")]
    show(f"cellgrow's own against the libraries, {CHAINS} chains of {DRAWS:,} draws", rows)
