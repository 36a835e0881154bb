"""The rate against age, size or time, as points with intervals for each named condition."""

import numpy as np
import pandas as pd
import xarray as xr

from cellgrow.analysis.rate_words import Observed
from cellgrow.analysis.replicates import interval, pool
from cellgrow.inference.rates.quantities import CURVE_DRAWS, Curve, Rates
from cellgrow.results.rates import read_rates
from cellgrow.results.reader import FittedCondition, design

_MOST_BINS, _FRAMES_PER_BIN = 20, 10


def curve_rows(tree: xr.DataTree, units: list[FittedCondition], by: str) -> pd.DataFrame:
    """At each point, the replicates that reach it are pooled."""
    layout, rows = design(tree), []
    curves = {unit.name: curve for unit in units if len((curve := _curve(unit, by)).positions) > 1}
    for name in layout.conditions:
        own = {unit.label: curves[unit.label] for unit in layout.of(name) if unit.label in curves}
        if not own:
            continue
        every = np.concatenate([curve.positions for curve in own.values()])
        most = max(len(curve.positions) for curve in own.values())
        grid = every if len(own) == 1 else np.linspace(every.min(), every.max(), most)
        values = {label: curve.at(grid) for label, curve in own.items()}
        for i, x in enumerate(grid):
            reaching = [
                label for label, curve in own.items() if curve.positions[0] <= x <= curve.positions[-1]
            ]
            if reaching:
                pooled = pool(layout, {label: values[label][:, i] for label in reaching}).draws[name]
                rows.append({"condition": name, by: float(x), **interval(pooled)})
    return pd.DataFrame(rows, columns=["condition", by, "estimate", "low", "high"])


def _curve(unit: FittedCondition, by: str) -> Curve:
    rates = read_rates(unit)
    if by == "age" or not rates.draws:
        return rates.profile
    if by == "time" and len(rates.trend.positions):
        return rates.trend
    return _binned(rates, getattr(Observed.of(unit), by), unit.series.event)


def _binned(rates: Rates, x: np.ndarray, cycle: np.ndarray) -> Curve:
    """The frames' rates, averaged in bins of x that hold as many frames each.

    The error is that of the mean rate, and that of sampling the bin's cycles, each with its own uncertainty.
    """
    frames = pd.DataFrame(
        {"x": x, "cycle": cycle, "rate": rates.frame_rate[0], "sd": rates.frame_rate[1]}
    ).dropna()
    count = int(np.clip(len(frames) // _FRAMES_PER_BIN, 2, _MOST_BINS))
    frames["bin"] = np.searchsorted(frames["x"].quantile(np.arange(1, count) / count), frames["x"])
    bins = frames.groupby("bin")
    frames["deviation"] = frames["rate"] - bins["rate"].transform("mean")
    by_cycle = frames.groupby(["bin", "cycle"])[["deviation", "sd"]].sum()
    error = np.sqrt((by_cycle**2).sum(axis=1).groupby("bin").sum()) / bins.size()

    rng, mean = np.random.default_rng(0), rates.draws["mean_rate"]
    shared = mean[np.linspace(0, len(mean) - 1, CURVE_DRAWS).astype(int), None] - mean.mean()
    own = rng.normal(bins["rate"].mean(), error, (CURVE_DRAWS, len(error)))
    return Curve(bins["x"].mean().to_numpy(), own + shared)
