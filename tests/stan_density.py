"""A Stan program's log density at given points, to full precision."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from cellgrow.engine.chains import write_json
from cellgrow.engine.compile import executable


def log_density(program, data, unconstrained, jacobian=True):
    """One value per row of `unconstrained`, without the constants that `~` statements drop."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_json(folder / "data.json", data)
        write_json(folder / "points.json", {"params_r": unconstrained})
        arguments = f"""log_prob unconstrained_params=points.json jacobian={int(jacobian)}
                        data file=data.json output file=out.csv sig_figs=18"""
        run = subprocess.run([executable(program), *arguments.split()], cwd=folder, capture_output=True)
        assert run.returncode == 0, run.stderr.decode()
        return np.loadtxt(folder / "out.csv", delimiter=",", comments=("#", "lp_"), usecols=0, ndmin=1)


def constrained(program, data, inits):
    """All that the program writes at each of these points, which name its parameters; as (1, point, ...)."""
    outputs = []
    for init in inits:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_json(folder / "data.json", data)
            write_json(folder / "init.json", init)
            arguments = """sample algorithm=fixed_param num_samples=1 num_warmup=0 adapt engaged=0
                           init=init.json data file=data.json output file=out.csv sig_figs=18"""
            run = subprocess.run([executable(program), *arguments.split()], cwd=folder, capture_output=True)
            assert run.returncode == 0, run.stderr.decode()
            outputs.append(pd.read_csv(folder / "out.csv", comment="#", float_precision="round_trip"))
    table = pd.concat(outputs)
    names = table.columns.str.partition(".").get_level_values(0)
    return {
        name: table[name].to_numpy()[None] if name in table else table.loc[:, names == name].to_numpy()[None]
        for name in names.unique()
    }
