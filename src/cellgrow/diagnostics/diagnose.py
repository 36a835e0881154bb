"""The `diagnose` verb: every check on every result."""

from collections.abc import Iterable
from typing import Any

import xarray as xr

from cellgrow.diagnostics.adequacy import checks_left_out, model_checks
from cellgrow.diagnostics.gate import gate_checks
from cellgrow.engine.progress import progress
from cellgrow.inference.growth.route import APPROXIMATIONS
from cellgrow.results.findings import Findings
from cellgrow.results.reader import open_results, provenance, result_name
from cellgrow.results.store import Result


@progress("checking the fits")
def diagnose(results: Result | Iterable[Result]) -> Findings:
    """Whether each fit converged, and whether its model suits the data.

    Parameters
    ----------
    results : paths or DataTrees
        One or more results, or what `sample` returns.

    Returns
    -------
    Findings
        One row per result and check: its `value`, `limit`, whether it `passed`, where it is `worst`, and
        `advice` if it failed. Only the `section` "convergence" decides whether a fit can be used; "model"
        informs. `condition` names the fitted unit of a check of residuals.

    Examples
    --------
    >>> cellgrow.diagnose("results/cells_exponential.nc").query("not passed")
    """
    trees, rows, notes, broken = open_results(results), [], [], []
    if simulated := [result_name(tree) for tree in trees if tree.attrs["simulated"]]:
        notes.append(f"Fitted to SIMULATED data: {', '.join(simulated)}.")
    for tree in trees:
        gate = gate_checks(tree)
        sections = {
            "convergence": gate.drop(columns="shortfall").to_dict("records") + _approximation_error(tree)
        }
        if not gate.loc[gate["shortfall"] == "nan", "passed"].all():
            broken.append(result_name(tree))  # there is no fit to judge
        else:
            sections["model"] = model_checks(tree)
            notes += [f"{result_name(tree)}: {reason}" for reason in checks_left_out(tree)]
        for section, checks in sections.items():
            rows += [
                {"result": result_name(tree)}
                | check
                | {"section": section, "condition": check.get("condition", "")}
                for check in checks
            ]
    return Findings.of(rows, notes, broken=broken, simulated=bool(simulated))


def _approximation_error(tree: xr.DataTree) -> list[dict[str, Any]]:
    """Chains that mix well are no use if the likelihood that they followed was not the model's."""
    if tree.attrs["model"] != "growth":
        return []
    runs = provenance(tree).runs
    exceeded = [
        f"{name}[{condition}]" if len(runs) > 1 else name
        for condition, attempts in runs.items()
        for name in APPROXIMATIONS
        if name in attempts[-1].failed
    ]
    advice = (
        "An approximation of the likelihood erred by more than its bound, so the draws may be biased. Set "
        'events = "exact" under [sampler], which approximates nothing.'
    )
    row = {
        "check": "approximation error",
        "value": float(len(exceeded)),
        "limit": 0.0,
        "passed": not exceeded,
    }
    return [row | {"worst": ", ".join(exceeded), "advice": advice if exceeded else ""}]
