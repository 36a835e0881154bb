"""A Stan program's log density at given points, to full precision."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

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
    with tempfile.TemporaryDirectory() as name:
        folder, numbers = Path(name), range(1, len(inits) + 2)
        write_json(folder / "data.json", data)
        # A chain for each point. One is spare, as a single chain's files would be named otherwise.
        for number, init in zip(numbers, [*inits, inits[0]], strict=True):
            write_json(folder / f"init_{number}.json", init)
        arguments = f"""sample algorithm=fixed_param num_samples=1 num_warmup=0 adapt engaged=0
                        num_chains={len(numbers)}
                        init=init.json data file=data.json output file=out.csv sig_figs=18"""
        run = subprocess.run([executable(program), *arguments.split()], cwd=folder, capture_output=True)
        assert run.returncode == 0, run.stderr.decode()
        texts = [(folder / f"out_{number}.csv").read_text().splitlines() for number in numbers[:-1]]
    headers, rows = zip(
        *([line.split(",") for line in text if line[:1] not in "#"] for text in texts), strict=True
    )
    table, columns = np.array(rows, float)[None], headers[0]
    names = np.array([column.partition(".")[0] for column in columns])
    return {
        name: table[..., columns.index(name) if name in columns else names == name]
        for name in map(str, names)
    }
