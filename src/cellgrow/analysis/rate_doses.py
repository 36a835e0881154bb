"""The effect of a covariate that is the same throughout each fitted unit, such as a dose.

It is a regression of the units' mean rates, with the errors and priors of the second stage in `replicates`.
"""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import softmax

from cellgrow.analysis import replicates
from cellgrow.results.rates import stored_draws
from cellgrow.results.reader import FittedCondition, design, event_columns

ALL_CONDITIONS = "(all)"
_COARSER = 4  # than the second stage's grid of spreads


def dose_rows(tree: xr.DataTree, units: list[FittedCondition], covariates: list[str]) -> list[dict[str, Any]]:
    """Each covariate is taken alone, as units are few."""
    columns, rows = event_columns(tree), []
    days = {unit.label: unit.replicate for unit in design(tree).units}
    means = {unit.name: draws["mean_rate"] for unit in units if (draws := stored_draws(unit)[0])}
    for name in (name for name in covariates if name in columns):
        column = pd.Series(columns[name]).replace("", None)
        values = {unit.name: column[unit.events].dropna() for unit in units if unit.name in means}
        if not all(map(_is_constant, values.values())):
            continue
        dose = pd.Series({label: own.iloc[0] for label, own in values.items() if len(own)})
        if dose.nunique() < 2:
            continue
        terms = dose.to_frame(name)
        if not pd.api.types.is_numeric_dtype(dose):
            first, *others = sorted(dose.unique())
            terms = pd.DataFrame({f"{name} ({level} against {first})": dose == level for level in others})
        on_day = replicates.shared_days([days[label] for label in dose.index])
        draws = regression(np.array([means[label] for label in dose.index]), terms.to_numpy(float), on_day)
        rows += [
            {
                "condition": ALL_CONDITIONS,
                "quantity": f"effect of {term}",
                **replicates.interval(effect),
                "unit": "",
            }
            for term, effect in zip(terms, draws.T, strict=True)
        ]
    return rows


def _is_constant(values: pd.Series) -> bool:
    if values.empty or not pd.api.types.is_numeric_dtype(values):
        return values.nunique() <= 1
    return bool(np.allclose(values, values.iloc[0], rtol=1e-6, atol=0))


def regression(means: np.ndarray, terms: np.ndarray, on_day: np.ndarray) -> np.ndarray:
    """Draws of the terms' effects, as shares of the average rate, from (unit, draw) of mean rates."""
    scale = np.abs(means.mean(axis=1)).mean()
    rate, error = means.mean(axis=1) / scale, means.std(axis=1) / scale
    spread = terms.std(axis=0)
    x = np.column_stack([np.ones(len(rate)), (terms - terms.mean(axis=0)) / spread])
    sds = np.exp(np.log(replicates.SPREADS).reshape(-1, _COARSER).mean(axis=1))

    def grid(prior: tuple[float, float]) -> list[tuple[float, float]]:
        mass = np.exp(replicates.log_prior(*prior)).reshape(-1, _COARSER).sum(axis=1)
        return list(zip(sds, np.log(mass + 1e-300), strict=True))

    centres, roots, log_weights = [], [], []
    day_grid = grid(replicates.DAY_PRIOR) if on_day.size else [(0.0, 0.0)]
    for (residual, residual_prior), (day, day_prior) in product(grid(replicates.RESIDUAL_PRIOR), day_grid):
        root = np.linalg.cholesky(np.diag(error**2 + residual**2) + day**2 * on_day @ on_day.T)
        whitened = np.linalg.solve(root, np.column_stack([x, rate]))
        basis, triangle = np.linalg.qr(whitened[:, :-1])
        projected = basis.T @ whitened[:, -1]
        misfit = np.square(whitened[:, -1] - basis @ projected).sum()
        log_determinant = np.log(root.diagonal()).sum() + np.log(np.abs(triangle.diagonal())).sum()
        roots.append(np.linalg.inv(triangle))
        centres.append(roots[-1] @ projected)
        log_weights.append(residual_prior + day_prior - log_determinant - misfit / 2)
    rng = np.random.default_rng(0)
    chosen = rng.choice(len(roots), replicates.N_DRAWS, p=softmax(log_weights))
    noise = np.array(roots)[chosen] @ rng.normal(size=(len(chosen), x.shape[1], 1))
    return (np.array(centres)[chosen] + noise[..., 0])[:, 1:] / spread
