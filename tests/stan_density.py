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
