"""The convergence gate, from a result alone."""

import pandas as pd
import xarray as xr

from cellgrow.errors import InputError
from cellgrow.inference.convergence import Check, Place, assess
from cellgrow.results.reader import result_name
from cellgrow.results.store import Result, open_result

_STATS_NEEDED = ("diverging", "energy", "reached_max_treedepth")
_ADVICE = {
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
    tree = open_result(result)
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

    return pd.DataFrame(
        {
            "result": name,
            "check": check.name,
            "value": float(check.value),
            "limit": float(check.limit),
            "passed": check.passed,
            "worst": _worst(check, posterior),
            "advice": "" if check.passed else _ADVICE[check.shortfall],
        }
        for check in assess(_variables(posterior), _variables(stats))
    )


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
