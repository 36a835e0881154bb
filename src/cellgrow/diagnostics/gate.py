"""The convergence gate, from a result alone."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cellgrow.errors import InputError
from cellgrow.inference.convergence import Check, Place, assess
from cellgrow.inference.rates.checks import MAX_ERROR, assess_rates
from cellgrow.results import rates
from cellgrow.results.reader import provenance, result_name
from cellgrow.results.store import Result, open_result

_STATS_NEEDED = ("diverging", "energy", "reached_max_treedepth")
_RATE_MODEL = "rate model: "
_ADVICE = {
    "surrogate": "An approximation of the likelihood erred by more than its bound, so the draws may be "
    'biased. Try another seed under [sampler]; or set events = "exact" there and rates = true under '
    "[growth], which is slow.",
    "chains": "Chains can be checked only against each other. Set chains = 4 under [sampler].",
    "nan": "These never moved, are not finite, or have under four draws. Fit again; if it recurs, look at "
    "their data with `cellgrow check`.",
    "divergences": "The sampler missed part of the posterior, so estimates may be biased. This usually "
    "means that the data say little about a spread: give it a firmer prior under [priors], or add data.",
    "rhat": "The chains disagree. Raise draws under [sampler]; if it persists, look at these parameters' "
    "data for a false division or a tracking error.",
    "ess": "Too few independent draws for reliable intervals. Raise draws under [sampler].",
    "tree_depth": "The sampler's steps were cut short. Check that any [priors] are in the data's units.",
    "bfmi": "The sampler explores the spreads poorly. Give them firmer priors under [priors], or add data.",
}


def convergence(result: Result) -> pd.DataFrame:
    """One row per check: result, check, value, limit, passed, the worst parameters, and advice."""
    return gate_checks(open_result(result)).drop(columns="shortfall")


def gate_checks(tree: xr.DataTree) -> pd.DataFrame:
    """`convergence`, with each check's key in `shortfall`."""
    name = result_name(tree)
    posterior, stats = (
        tree[group].to_dataset() if group in tree.children else xr.Dataset()
        for group in ("posterior", "sample_stats")
    )
    missing = [f"sample_stats/{stat}" for stat in _STATS_NEEDED if stat not in stats]
    if not any(values.size for values in posterior.values()):
        missing.insert(0, "posterior draws")
    if missing:
        raise InputError(f"{name} has no {', '.join(missing)}.", "Fit it again with `cellgrow sample`.")

    posterior = _without_absent(posterior)
    rows = [
        _row(check, _worst(check, posterior)) for check in assess(_variables(posterior), _variables(stats))
    ]
    if rates.has_rates(tree):
        rows += [row | {"check": _RATE_MODEL + row["check"]} for row in _rate_rows(tree)]
    return pd.DataFrame({"result": name} | row for row in rows)


def _row(check: Check, worst: str) -> dict[str, Any]:
    return {
        "check": check.name,
        "shortfall": check.shortfall,
        "value": float(check.value),
        "limit": float(check.limit),
        "passed": check.passed,
        "worst": worst,
        "advice": "" if check.passed else _ADVICE[check.shortfall],
    }


def _rate_rows(tree: xr.DataTree) -> list[dict[str, Any]]:
    posterior = _without_absent(tree[rates.POSTERIOR].to_dataset())
    stats = _without_absent(tree[rates.STATS].to_dataset()) if rates.STATS in tree.children else xr.Dataset()
    rows = [
        _row(check, _worst(check, posterior))
        for check in assess_rates(_variables(posterior), _variables(stats))
    ]
    errors = {name: runs[-1].surrogate_error or 0.0 for name, runs in provenance(tree).rate_runs.items()}
    worst = max(errors, key=errors.__getitem__)
    check = Check("approximation error", "surrogate", errors[worst], MAX_ERROR, errors[worst] <= MAX_ERROR)
    return [*rows, _row(check, worst if len(errors) > 1 else "")]


def _without_absent(group: xr.Dataset) -> xr.Dataset:
    """A parameter that some conditions lack is stored there as a constant, which is no stuck chain."""
    group = group.copy()
    for name, values in list(group.items()):
        if "absent" in values.attrs:
            present = values.drop_isel(condition=np.atleast_1d(values.attrs["absent"]))
            group[name] = present.rename(condition=f"condition of {name}")
    return group


def _variables(group: xr.Dataset) -> dict[str, xr.Variable]:
    return {str(name): values.variable for name, values in group.items()}


def _worst(check: Check, posterior: xr.Dataset) -> str:
    named = ", ".join(_label(place, posterior) for place in check.worst)
    unnamed = check.failing - len(check.worst)
    return f"{named} and {unnamed:,} more" if unnamed > 0 else named


def _label(place: Place, posterior: xr.Dataset) -> str:
    name, index = place
    labels = [str(posterior[dim].values[i]) for dim, i in zip(posterior[name].dims[2:], index, strict=True)]
    return f"{name}[{', '.join(labels)}]" if labels else name
