"""The long statistical checks, on simulated data: `.venv/bin/python benchmarks/validate.py [PART]...`.

docs/validation.md has their results. Calibration trials are kept in results/, and resumed.
"""

import sys
from collections import Counter

import numpy as np
from measure import ROOT, show

import cellgrow
from cellgrow.engine.executor import run_jobs
from cellgrow.models.growth.synthetic import synthetic_table

COLUMNS = {"model": "growth", "data": {name: name for name in ("time", "size", "cell", "event")}}
PUBLISHED = {"population": False, "noise": "independent", "noise_scale": "normal"}
DATA_SETS = 50


def calibration():
    """By the default route, on few events and on more."""
    few, many = (
        synthetic_table(events_per_cell=[n] * 3, frames=f, jitter=0.2, gaps=0.05)
        for n, f in ((4, 15), (16, 60))
    )
    models = {
        "default": ({"laws": ["linear", "flexible"]}, few),
        "default_48": ({"laws": ["exponential"]}, many),
        "published": (PUBLISHED | {"laws": ["linear"]}, few),
        "published_48": (PUBLISHED | {"laws": ["exponential"]}, many),
        "shared": (PUBLISHED | {"noise_scale": "shared"}, many),
    }
    out = ROOT / "results" / "validation"
    runs = {"egg": cellgrow.calibrate(ROOT / "configs" / "simulated_eggs.toml", out=out)}
    for name, (growth, table) in models.items():
        config = COLUMNS | {"growth": growth | {"rates": False}, "quality": {"exclude": False}}
        runs[name] = cellgrow.calibrate(config, out=out / name, table=table)
        print(*runs[name].attrs["notes"], sep="\n", flush=True)
    rows = [
        {
            "model": name,
            "law": model.rpartition("_")[2],
            "quantities": len(own) - 1,
            "passed": own["passed"].all(),
        }
        | {"least p": own[["p_uniform", "p_coverage"]].min(axis=None)}
        | dict(
            zip(("least coverage", "mean", "most"), own["coverage"].agg(["min", "mean", "max"]), strict=True)
        )
        for name, tests in runs.items()
        for model, own in tests.groupby("model")
    ]
    show("Calibration, 200 SIMULATED data sets each", rows)


def one_verdict(case):
    law, seed = case
    table = synthetic_table(law, seed=seed, gaps=0.015)
    fits = cellgrow.sample(COLUMNS | {"growth": {"rates": False}, "sampler": {"seed": seed}}, table)
    low, high = np.quantile(fits[law]["posterior"]["k"], [0.025, 0.975], axis=(0, 1))
    true_k = np.array(table.attrs["truth"]["k"])
    covered = np.mean((low < true_k) & (true_k < high)) if len(low) == len(true_k) else np.nan
    return (
        cellgrow.compare(fits).attrs["verdicts"]["all"],
        sum(fit.attrs["converged"] for fit in fits.values()),
        covered,
    )


def laws():
    rows = []
    for offset, law in enumerate(("linear", "exponential")):
        cases = [(law, DATA_SETS * offset + seed) for seed in range(DATA_SETS)]
        verdicts, converged, covered = zip(
            *(outcome for _, outcome in run_jobs(one_verdict, cases)), strict=True
        )
        rows.append(
            {"true law": law, "fits passing the gate": sum(converged), "k covered": np.nanmean(covered)}
            | Counter(verdicts)
        )
    show(f"Verdicts on {DATA_SETS} SIMULATED data sets of the Caulobacter size per law", rows)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("laws", "calibration"):
        {"laws": laws, "calibration": calibration}[part]()
