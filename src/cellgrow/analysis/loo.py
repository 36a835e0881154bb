"""PSIS-LOO (Vehtari et al. 2024, JMLR 25:72) for all events at once. ArviZ's loop gives the same, slowly."""

import numpy as np
import pandas as pd
import xarray as xr

from cellgrow.analysis.reuse import reused
from cellgrow.errors import InputError
from cellgrow.inference.mixing import mixing
from cellgrow.results.reader import one_result, result_name, slabs
from cellgrow.results.store import Result

_ELEMENTS_FOR_EFFICIENCY = 32  # of each variable; the efficiency only sets the tail's length


def pointwise_loo(result: Result) -> pd.DataFrame:
    """How well each event is predicted when it is left out of the fit.

    Parameters
    ----------
    result : path or DataTree
        One growth result.

    Returns
    -------
    DataFrame
        Per event: `condition` (with its replicate), `elpd`, `pareto_k`, and whether that k is `reliable`.

    Examples
    --------
    >>> cellgrow.pointwise_loo("results/cells_linear.nc").nsmallest(5, "elpd")
    """
    return _pointwise_loo(one_result(result, "growth events to leave out"))


@reused
def _pointwise_loo(tree: xr.DataTree) -> pd.DataFrame:
    if "log_likelihood" not in tree.children:
        problem = f"{result_name(tree)} has no log likelihood for each event: its program gives none."
        raise InputError(problem, "Leaving events out needs a result of a built-in law.")
    constant, log_likelihood = tree["constant_data"].dataset, tree["log_likelihood"].dataset["size"]
    efficiency = relative_efficiency(tree)
    elpd, pareto_k = np.hstack([psis_loo(slab, efficiency) for slab in slabs(log_likelihood)])
    limit = min(1 - 1 / np.log10(log_likelihood.shape[0] * log_likelihood.shape[1]), 0.7)
    return pd.DataFrame(
        {
            "event": constant["event"].values,
            "condition": constant["condition"].values[constant["event_condition"].values],
            "elpd": elpd,
            "pareto_k": pareto_k,
            "reliable": pareto_k <= limit,
        }
    )


def relative_efficiency(tree: xr.DataTree) -> float:
    """The parameters' mean effective sample size per draw."""
    posterior = tree["posterior"].dataset
    n_draws = posterior.sizes["chain"] * posterior.sizes["draw"]
    ess, counts = [], []
    for values in posterior.data_vars.values():
        if values.ndim > 3:  # a matrix that a user's own program adds
            continue
        some = values.values[..., None] if values.ndim == 2 else values[..., :_ELEMENTS_FOR_EFFICIENCY].values
        ess.append(np.nan_to_num(mixing(some)[1], nan=n_draws).mean())
        counts.append(values.size)
    return float(np.average(ess, weights=counts)) / n_draws


def psis_loo(log_likelihood: np.ndarray, efficiency: float) -> np.ndarray:
    """The elpd and Pareto k (rows) of each unit, from its log likelihood as (unit, draw)."""
    n_draws = log_likelihood.shape[1]
    n_tail = int(3 * np.sqrt(n_draws / efficiency) if n_draws * efficiency > 225 else max(n_draws / 5, 2))
    ranked = np.sort(-log_likelihood, axis=1).astype(float)
    largest = ranked[:, -1]
    # Floored, so that a ratio of weights stays finite.
    weights = np.exp(np.maximum(ranked - largest[:, None], -600))
    body, tail = weights[:, :-n_tail], weights[:, -n_tail:]
    with np.errstate(all="ignore"):  # a tail of ties has no fit, and is left as it is
        shape, scale = _fit_pareto(tail - body[:, -1:])
        survival = np.log1p(-(np.arange(n_tail) + 0.5) / n_tail)
        smooth = body[:, -1:] + (scale / shape)[:, None] * np.expm1(-shape[:, None] * survival)
    smooth = np.where(np.isfinite(smooth), np.minimum(smooth, 1), tail)
    # A raw weight times its likelihood is the same for every draw.
    elpd = np.log((n_draws - n_tail + (smooth / tail).sum(1)) / (body.sum(1) + smooth.sum(1))) - largest
    return np.stack([elpd, np.where(np.isnan(shape), np.inf, shape)])


def _fit_pareto(excess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The Zhang-Stephens shape and scale for each sorted row, with PSIS's weak prior on shape."""
    n = excess.shape[1]
    n_grid = 30 + int(np.sqrt(n))
    steps = 1 - np.sqrt(n_grid / (np.arange(n_grid) + 0.5))
    grid = 1 / excess[:, -1] + steps[:, None] / (3 * excess[:, max(int(n / 4 - 0.5), 0)])
    shapes = np.array([np.log1p(-theta[:, None] * excess).mean(1) for theta in grid])
    profile = n * (np.log(-grid / shapes) - shapes - 1)
    weight = np.exp(profile - profile.max(0))
    theta = (grid * weight).sum(0) / weight.sum(0)
    shape = np.log1p(-theta[:, None] * excess).mean(1)
    return (n * shape + 5) / (n + 10), -shape / theta
