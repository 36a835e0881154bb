"""The `diagnose` verb: every check on every result."""

import os
from collections.abc import Iterable

import pandas as pd
import xarray as xr

from cellgrow.checks.gate import convergence
from cellgrow.errors import InputError
from cellgrow.results.store import Result, open_result


def diagnose(results: Result | Iterable[Result]) -> pd.DataFrame:
    """One row per result and check. Only the "convergence" section decides whether a fit can be used."""
    results = [results] if isinstance(results, str | os.PathLike | xr.DataTree) else list(results)
    if not results:
        raise InputError("There are no results to diagnose.", "Fit some with `cellgrow sample`.")
    sections = [convergence(open_result(result)).assign(section="convergence") for result in results]
    return pd.concat(sections, ignore_index=True)
