"""What a growth fit leaves unexplained, row by row."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import xarray as xr

from cellgrow.errors import InputError
from cellgrow.models.growth.model import curves
from cellgrow.models.growth.noise import Whitening, log_innovation
from cellgrow.models.laws import LAWS
from cellgrow.results.findings import Findings
from cellgrow.results.reader import (
    FittedCondition,
    cautions,
    fitted_conditions,
    is_simulated,
    one_result,
    result_name,
    slabs,
)
from cellgrow.results.store import Result

type Reduction = Callable[[np.ndarray], np.ndarray]  # of the last axis, which runs over draws


def residuals(result: Result) -> Findings:
    """What a growth law leaves unexplained in each fitted frame, at the posterior mean.

    Parameters
    ----------
    result : path or DataTree
        One growth result.

    Returns
    -------
    Findings
        One row per frame. `residual` is size − fitted. `standardised` is that over the event's noise sd,
        and `whitened` has the fitted correlation taken out too. `relative_age` runs from 0 to 1 over the
        event's frames, so it is the cell's age only where `complete`.
        `event` and `condition` are categorical.

    Examples
    --------
    >>> cellgrow.residuals("results/cells_linear.nc").plot.scatter("relative_age", "residual")
    """
    tree = one_result(result, "growth curves")
    if program := tree.attrs.get("program"):
        raise InputError(
            f"{result_name(tree)} was fitted with {program}, whose law cellgrow does not know, so it has no "
            "residuals.",
            "Compute them in that program's generated quantities.",
        )
    constant, parts = tree["constant_data"].dataset, []
    for condition in fitted_conditions(tree):
        series = condition.series
        (columns,) = residuals_at(condition, lambda draws: draws.mean(-1, dtype=float, keepdims=True))
        rows = {"age": series.age, "relative_age": relative_age(condition), "size": series.size}
        parts.append(pd.DataFrame(rows | columns))
    frame, event = pd.concat(parts, ignore_index=True), constant["obs_event"].values
    frame.insert(0, "time", constant["time"].values)
    frame.insert(0, "complete", (constant["born"].values & constant["divided"].values)[event])
    for level, codes in (("event", event), ("condition", constant["event_condition"].values[event])):
        frame.insert(0, level, pd.Categorical(constant[level].values).take(codes))
    return Findings.of(frame, cautions(tree), simulated=is_simulated(tree))


def relative_age(condition: FittedCondition) -> np.ndarray:
    return condition.series.age / condition.series.duration[condition.series.event]


def residuals_at(condition: FittedCondition, reduce: Reduction) -> list[dict[str, np.ndarray]]:
    """The rows' columns at each set of parameter values that `reduce` makes of the draws."""
    series, law = condition.series, LAWS[condition.tree.attrs["law"]]
    a0, k, sigma = (_of_events(condition, name, reduce) for name in ("a0", "k", "sigma"))
    gamma, rho, persistence = (reduce(condition.draws(name)) for name in ("gamma", "rho", "persistence"))
    every = []
    for i, noise in enumerate(zip(rho, persistence, strict=True)):
        fitted = curves(series, law, a0[:, i], k[:, i], gamma[i])
        residual = series.size - fitted
        standardised = residual / sigma[series.event, i]
        whitened = Whitening(series, *noise)(standardised[None])[0] / np.exp(log_innovation(*noise))
        every.append(
            {"fitted": fitted, "residual": residual, "standardised": standardised, "whitened": whitened}
        )
    return every


def _of_events(condition: FittedCondition, name: str, reduce: Reduction) -> np.ndarray:
    values: xr.DataArray = condition.tree["posterior"].dataset[name]
    if "event" not in values.dims:
        return np.tile(reduce(condition.draws(name)), (condition.series.n_events, 1))
    return np.vstack([reduce(slab) for slab in slabs(values[..., condition.events])]).astype(float)
