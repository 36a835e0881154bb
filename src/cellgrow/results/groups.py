"""What the groups of all results have in common."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

type Variables = dict[str, tuple[str | None, np.ndarray]]  # each one's own dimension, and (chain, draw, ...)

PRIOR_DRAWS = 1000


def predictive_draws(n_rows: int) -> int:
    """How many replicate data sets are stored: fewer of a larger one."""
    return int(np.clip(1_000_000 // n_rows, 4, 400))


def draws_group(
    variables: Mapping[str, tuple[str | None, np.ndarray]], coords: Mapping[Any, Any] | None = None
) -> xr.Dataset:
    """Variables given as (their own dimension or None, values of shape (chain, draw, ...))."""
    group = xr.Dataset({name: (("chain", "draw", dim)[: x.ndim], x) for name, (dim, x) in variables.items()})
    labels = {dim: np.arange(group.sizes[dim]) for dim in ("chain", "draw")} | dict(coords or {})
    group.attrs["sample_dims"] = ["chain", "draw"]
    return group.assign_coords({dim: values for dim, values in labels.items() if dim in group.dims})


def with_units(groups: dict[str, xr.Dataset], units: Mapping[str, str]) -> dict[str, xr.Dataset]:
    """The attribute is `unit`, as NetCDF readers would turn values with `units` of time into dates."""
    for group in groups.values():
        for name in group.data_vars.keys() & units.keys():
            group[name].attrs["unit"] = units[str(name)]
    return groups
