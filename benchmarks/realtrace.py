"""The rate model beside RealTrace (github.com/nimwegenLab/RealTrace), on RealTrace's own example.

Set REALTRACE to a checkout in which bin/RealTrace has been built. Its run takes about five minutes.
RealTrace fits a fluorescence column too, and cellgrow gives a posterior where RealTrace gives a maximum.
"""

import io
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import cpu_seconds, show

from cellgrow.analysis.rates import named_draws
from cellgrow.config import load_config
from cellgrow.inference.effort import Effort
from cellgrow.inference.rates.fit import fit_rates
from cellgrow.inference.rates.quantities import rates_of
from cellgrow.lineages import load_tracks
from cellgrow.models.rates.specify import specify_rates

QUANTITIES = ("mean rate", "fluctuation cv", "memory", "white error")


def ours(example):
    """From reading the table to the rate at every frame."""
    data = {"time": "time_min", "size": "length", "track": "cell_id", "parent": "parent_id"}
    config = load_config({"model": "growth", "data": data | {"path": str(example / "input.csv")}})
    (condition,), rng = specify_rates(load_tracks(config)), np.random.default_rng(1)
    rates = rates_of(condition, fit_rates(condition.model, Effort.first(config.sampler), rng), rng)
    draws = named_draws(rates.draws, {})
    return {name: np.median(draws[name]) for name in QUANTITIES}


def theirs(program, example):
    with tempfile.TemporaryDirectory() as out:
        arguments = ["-i", "input.csv", "-b", "parameter_file.txt", "-c", "csv_config.txt", "-m", "-p"]
        subprocess.run([program, *arguments, "-o", f"{out}/"], cwd=example, check=True, capture_output=True)
        first_table = next(Path(out).glob("*_final.csv")).read_text().split("\n\n")[0]
    found = pd.read_csv(io.StringIO(first_table), index_col=False).set_index("name")["final"]
    sd = np.sqrt(found["var_lambda"] / (2 * found["gamma_lambda"]))
    values = (
        found["mean_lambda"],
        sd / found["mean_lambda"],
        1 / found["gamma_lambda"],
        np.sqrt(found["var_x"]),
    )
    return dict(zip(QUANTITIES, values, strict=True))


def compare():
    if "REALTRACE" not in os.environ:
        print("\nRealTrace is skipped: set REALTRACE to a checkout in which bin/RealTrace has been built.")
        return
    home, rows = Path(os.environ["REALTRACE"]).resolve(), []
    example = home / "example_data_set"
    fits = {
        "cellgrow": lambda: ours(example),
        "RealTrace": lambda: theirs(home / "bin" / "RealTrace", example),
    }
    for name, fit in fits.items():
        started = cpu_seconds()
        estimates = fit()
        rows.append({"program": name, "CPU s": cpu_seconds() - started} | estimates)
    show("RealTrace's example (RealTrace also fits fluorescence)", rows)
    print(f"cellgrow takes 1/{rows[1]['CPU s'] / rows[0]['CPU s']:.0f} of the CPU time.")


if __name__ == "__main__":
    compare()
