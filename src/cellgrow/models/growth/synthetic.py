"""Simulated tracking tables, with no real data to copy the design from."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cellgrow.models.growth.model import Model
from cellgrow.models.growth.series import Series
from cellgrow.models.growth.simulate import draw_parameters, draw_sizes
from cellgrow.models.laws import LAWS
from cellgrow.models.parameters import names_at
from cellgrow.models.priors import Prior


def synthetic_table(
    law: str = "exponential",
    events_per_cell: Sequence[int] = (20, 87),
    frames: int = 96,
    seed: int = 0,
    jitter: float = 0.0,
    gaps: float = 0.0,
    **values: float,
) -> pd.DataFrame:
    """Lineages with columns time, size, cell and event, and the true values in `attrs["truth"]`.

    A cycle lasts about 96 time units, in about `frames` frames. Time stamps move by up to `jitter` of an
    interval, and a share `gaps` of the frames is missing. `values` replace the Caulobacter-like defaults.
    """
    rng, growth = np.random.default_rng(seed), LAWS[law]
    rate = 0.0062 if growth.relative else 0.0122
    truth = {
        "pop_a0": 1.45,
        "tau_a0": 0.03,
        "sigma_a0": 0.14,
        "pop_k": rate,
        "tau_k": rate / 50,
        "sigma_k": rate / 14,
    }
    truth |= {"mu_sigma": 0.03, "sigma_sigma": 0.35, "rho": 0.8, "persistence": 0.0, "gamma": 1.0} | values

    cell = np.repeat(np.arange(len(events_per_cell)), events_per_cell)
    planned = np.maximum(np.round(frames * rng.normal(1, 0.08, len(cell))), 2).astype(int)
    event, frame = np.repeat(np.arange(len(cell)), planned), np.arange(planned.sum())
    within = frame - np.repeat(np.cumsum(planned) - planned, planned)
    seen = (rng.random(len(frame)) >= gaps) | (within == 0) | (within == planned[event] - 1)
    interval = 96 / frames
    time = interval * (
        frame - frame[np.searchsorted(cell[event], cell[event])] + rng.uniform(-jitter, jitter, len(frame))
    )
    event, time = event[seen], time[seen]
    age = time - time[np.searchsorted(event, event)]
    series = Series(age, np.zeros_like(age), np.bincount(event), cell, np.ones(len(cell), bool), interval)

    model = Model(growth, dict.fromkeys([*truth, "cut_a0"], Prior("normal", (0, 1))), True, drift_limit=1.0)
    draw = draw_parameters(series, model, 1, rng, truth).take(0)
    size = draw_sizes(series, model, draw, rng)
    number = event - np.searchsorted(cell, cell)[event]
    table = pd.DataFrame({"time": time, "size": size, "cell": cell[event] + 1, "event": number + 1})
    drawn = {name: draw[name].tolist() for name in names_at("cell", "event")}
    table.attrs = {"simulated": True, "truth": truth | drawn}
    return table
