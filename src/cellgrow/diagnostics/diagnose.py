"""The `diagnose` verb: every check on every result."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
import xarray as xr

from cellgrow.diagnostics.adequacy import model_checks
from cellgrow.diagnostics.gate import convergence
from cellgrow.results.reader import open_results, provenance, result_name
from cellgrow.results.store import Result

_SHORT_CUTS = ("compression", "integration")


def diagnose(results: Result | Iterable[Result]) -> pd.DataFrame:
    """One row per result and check. Only the "convergence" section decides whether a fit can be used."""
    trees, rows = open_results(results), []
    for tree in trees:
        gate = convergence(tree)
        sections = {"convergence": gate.to_dict("records") + _short_cuts(tree)}
        if gate.set_index("check")["passed"]["NaN or constant"]:  # otherwise there is no fit to judge
            sections["model"] = model_checks(tree)
        for section, checks in sections.items():
            rows += [{"result": result_name(tree)} | check | {"section": section} for check in checks]
    frame = pd.DataFrame(rows)
    simulated = [result_name(tree) for tree in trees if tree.attrs["simulated"]]
    frame.attrs["notes"] = [f"Fitted to SIMULATED data: {', '.join(simulated)}."] if simulated else []
    return frame


def _short_cuts(tree: xr.DataTree) -> list[dict[str, Any]]:
    """Chains that mix well are no use if the likelihood that they followed was not the model's."""
    if tree.attrs["model"] != "growth":
        return []
    runs = provenance(tree).runs
    inexact = [
        f"{name}[{condition}]" if len(runs) > 1 else name
        for condition, attempts in runs.items()
        for name in _SHORT_CUTS
        if name in attempts[-1].failed
    ]
    advice = (
        "A short cut in the likelihood erred by more than its bound, so the draws may be biased. Set "
        'events = "sampled" under [sampler]; if it persists, look for extreme events with `cellgrow check`.'
    )
    row = {"check": "inexact short cuts", "value": float(len(inexact)), "limit": 0.0, "passed": not inexact}
    return [row | {"worst": ", ".join(inexact), "advice": advice if inexact else ""}]
