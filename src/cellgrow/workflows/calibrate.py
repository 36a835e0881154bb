"""The `calibrate` verb: simulation-based calibration, in parallel and resumable."""

import hashlib
import json
import logging
import os
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from cellgrow.config import ConfigLike, load_config
from cellgrow.engine.compile import executables
from cellgrow.engine.executor import run_jobs
from cellgrow.errors import InputError, SamplingError
from cellgrow.files import replacing
from cellgrow.resources import available_memory
from cellgrow.workflows.jobs import plan_jobs
from cellgrow.workflows.trials import RANKED_DRAWS, Trial, run_trial

log = logging.getLogger("cellgrow")

CALIBRATION_FORMAT = 1
FALSE_ALARMS = 0.01  # the chance that a sound model fails any of its tests
_MOST_UNCONVERGED = 0.05
_TRIALS = range(20, 100_001)


def calibrate(
    config: ConfigLike,
    trials: int = 200,
    out: str | os.PathLike[str] = "results",
    scheduler: str | None = None,
    table: pd.DataFrame | None = None,
    simulate_from: ConfigLike | None = None,
) -> pd.DataFrame:
    """Fit data simulated from each of the config's models, and test that the truth ranks uniformly.

    Trials are kept in `out`/<name>_calibration.json as they finish, and are not run twice. With
    `simulate_from`, another config for the same data, this shows what fitting the wrong model costs.
    """
    if trials not in _TRIALS:
        raise InputError(
            f"Cannot calibrate with {trials} trials.", f"Ask for {_TRIALS[0]} to {_TRIALS[-1]:,}."
        )
    config = load_config(config)
    jobs = plan_jobs(config, table)
    laws = [job.law for job in jobs if job.law]
    sources = jobs if simulate_from is None else plan_jobs(load_config(simulate_from), table, laws)
    if not sources[0].data.rows.equals(jobs[0].data.rows):
        raise InputError(
            "simulate_from reads other rows than the config.", "Give both the same [data] and [quality]."
        )

    paths = {job.name: Path(out) / f"{job.name}_calibration.json" for job in jobs}
    records: dict[str, dict[str, Any]] = {}
    pending = []
    own_code = (Path(__file__).with_name(name).read_bytes() for name in ("simulate.py", "trials.py"))
    code = hashlib.sha256(b"".join(own_code)).hexdigest()
    for job, source in zip(jobs, sources, strict=True):
        header = {
            "cellgrow_calibration": CALIBRATION_FORMAT,
            "name": job.name,
            "law": job.law,
            "simulated": True,
        }
        header |= {"draws": RANKED_DRAWS, "fingerprint": job.fingerprint + source.fingerprint + code}
        earlier = _read(paths[job.name]) if paths[job.name].exists() else {}
        done = earlier["trials"] if earlier.get("fingerprint") == header["fingerprint"] else {}
        records[job.name] = header | {"trials": done}
        pending += [Trial(job, source, n) for n in range(trials) if "ranks" not in done.get(str(n), {})]

    if pending and not scheduler:
        executables(sorted({program for job in jobs for program in job.programs}))
    at_once = None if scheduler else available_memory() // jobs[0].memory_bytes
    with closing(run_jobs(run_trial, pending, scheduler, at_once)) as outcomes:
        for count, (index, outcome) in enumerate(outcomes, 1):
            if isinstance(outcome, Exception) and not isinstance(outcome, SamplingError):
                raise outcome
            name, number = pending[index].fitted.name, pending[index].number
            records[name]["trials"][str(number)] = (
                {"error": str(outcome)} if isinstance(outcome, Exception) else outcome
            )
            with replacing(paths[name]) as partial:
                partial.write_text(json.dumps(records[name]), encoding="utf-8")
            if count % max(len(pending) // 10, 1) == 0:
                log.info("%d of %d trials done", count, len(pending))

    parts = [
        _tests(name, [record["trials"][str(n)] for n in range(trials)]) for name, record in records.items()
    ]
    frame = pd.DataFrame([row for rows, _ in parts for row in rows])
    frame.attrs["notes"] = [
        f"{note} The ranks are in {path}." for (_, note), path in zip(parts, paths.values(), strict=True)
    ]
    return frame


def read_calibration(path: str | os.PathLike[str]) -> pd.DataFrame:
    """A run's ranks, a row per trial and a column per quantity; `attrs` has its name, law and draws."""
    record = _read(Path(path))
    ranks = pd.DataFrame([trial["ranks"] for trial in record["trials"].values() if "ranks" in trial])
    ranks.attrs = {key: record[key] for key in ("name", "law", "draws")}
    return ranks


def _read(path: Path) -> dict[str, Any]:
    remedy = (
        "Calibration runs are the files that `cellgrow calibrate` writes. To write one here, move this away."
    )
    try:
        record = json.loads(path.read_bytes())
        version = record["cellgrow_calibration"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} cannot be read as a calibration run ({error!r}).", remedy) from None
    if version != CALIBRATION_FORMAT:
        raise InputError(f"{path} is in calibration format {version}.", "Upgrade cellgrow.")
    return record


def _tests(name: str, trials: list[dict[str, Any]]) -> tuple[list[dict[str, Any]], str]:
    """Three tests a quantity: its ranks for bias, their distance from the middle for width, and coverage."""
    ranks = pd.DataFrame([trial["ranks"] for trial in trials if "ranks" in trial])
    level, rng, rows = FALSE_ALARMS / (3 * max(ranks.shape[1], 1)), np.random.default_rng(0), []
    for quantity, rank in ranks.items():
        share = (rank.to_numpy() + rng.random(len(rank))) / (RANKED_DRAWS + 1)  # uniform, where ranks are
        distance = np.abs(2 * share - 1)
        covered = int((distance < 0.95).sum())
        p_uniform = min(stats.kstest(x, "uniform").pvalue for x in (share, distance))
        p_coverage = stats.binomtest(covered, len(rank), 0.95).pvalue
        rows.append(
            {"model": name, "quantity": quantity, "p_uniform": p_uniform, "coverage": covered / len(rank)}
            | {"p_coverage": p_coverage, "passed": bool(min(p_uniform, p_coverage) > level)}
        )
    errors = len(trials) - len(ranks)
    unconverged = sum(not trial.get("converged", True) for trial in trials)
    rows.append(
        {
            "model": name,
            "quantity": "fits",
            "passed": not errors and unconverged <= _MOST_UNCONVERGED * len(trials),
        }
    )
    verdict = "is calibrated" if all(row["passed"] for row in rows) else "is NOT calibrated"
    note = f"{name} {verdict} over {len(trials)} simulated data sets (a test fails below p = {level:.1g}); "
    return rows, note + f"{unconverged} fits did not converge, and {errors} ended in an error."
