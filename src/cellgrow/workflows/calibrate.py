"""The `calibrate` verb: simulation-based calibration, in parallel and resumable."""

import json
import os
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from cellgrow.config import Config, ConfigLike, load_config
from cellgrow.engine.compile import executables
from cellgrow.engine.executor import run_jobs
from cellgrow.engine.progress import progress
from cellgrow.errors import InputError, SamplingError
from cellgrow.files import origin, replacing, require_writable
from cellgrow.lineages import Tracks
from cellgrow.models.rates.specify import specify_rates
from cellgrow.resources import available_memory
from cellgrow.results.findings import Findings
from cellgrow.workflows.jobs import Job, plan_jobs
from cellgrow.workflows.rate_trials import run_rate_trial
from cellgrow.workflows.trials import RANKED_DRAWS, Trial, run_trial

CALIBRATION_FORMAT = 1
FALSE_ALARMS = 0.01  # the chance that a sound model fails any of its tests
_TESTS_PER_QUANTITY = 3
_COVERAGE = 0.95  # of the central interval whose coverage is tested
_MOST_UNCONVERGED = 0.05
_TRIALS = range(20, 100_001)
_SAVE_EVERY_SECONDS = 20.0


def calibrate(
    config: ConfigLike,
    trials: int = 200,
    out: str | os.PathLike[str] = "results",
    scheduler: str | None = None,
    table: pd.DataFrame | None = None,
    simulate_from: ConfigLike | None = None,
) -> Findings:
    """Fit data simulated from each of the config's models, and test that the truth ranks uniformly.

    Parameters
    ----------
    config : path, dict or Config
        Its data give the design and scale the priors. The models are its laws and its rate model.
    trials : int
        Simulated data sets for each model, from 20 to 100,000.
    out : path
        The folder for <name>_calibration.json. Trials are kept there even if the run is stopped, and are not
        run twice.
    scheduler : str, optional
        A Dask scheduler's address.
    table : DataFrame, optional
        Data to use in place of the config's files.
    simulate_from : path, dict or Config, optional
        Another config for the same data, to show what fitting the wrong law's model costs. The rate model,
        which has no settings, is then left out.

    Returns
    -------
    Findings
        One row per `model` and `quantity`: `p_uniform`, `coverage`, `p_coverage` and `passed`.

    Examples
    --------
    >>> cellgrow.calibrate("mine.toml", trials=200)["passed"].all()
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

    models = {
        job.name: _Model(job.law, job.fingerprint + source.fingerprint, partial(_law_trial, job, source))
        for job, source in zip(jobs, sources, strict=True)
    }
    if isinstance(tracks := jobs[0].data, Tracks) and config.growth.fits_rates and simulate_from is None:
        trial = partial(run_rate_trial, specify_rates(tracks), config.sampler.seed)
        models[f"{config.name}_rates"] = _Model("", jobs[0].fingerprint, trial)
    paths = {name: Path(out) / f"{name}_calibration.json" for name in models}
    records = {name: _resumed(paths[name], name, model, config) for name, model in models.items()}
    pending = [
        (name, number)
        for name, record in records.items()
        for number in range(trials)
        if "ranks" not in record["trials"].get(str(number), {})
    ]
    if pending:
        require_writable(Path(out))
    if pending and not scheduler:
        executables(sorted({program for job in jobs for program in job.programs}))
    at_once = None if scheduler else available_memory() // jobs[0].memory_bytes
    with (
        closing(run_jobs(partial(_run_trial, models), pending, scheduler, at_once)) as outcomes,
        closing(_Checkpoints(records, paths)) as checkpoints,
        progress(f"{config.name}: calibrating", len(pending)) as advance,
    ):
        for index, outcome in outcomes:
            if isinstance(outcome, SamplingError):
                outcome = {"error": str(outcome)}
            elif isinstance(outcome, Exception):
                raise outcome
            checkpoints.add(*pending[index], outcome)
            advance()

    parts = [
        rank_tests(name, [record["trials"][str(n)] for n in range(trials)])
        for name, record in records.items()
    ]
    notes = [
        f"{note} The ranks are in {path}." for (_, note), path in zip(parts, paths.values(), strict=True)
    ]
    return Findings.of([row for rows, _ in parts for row in rows], notes)


@dataclass(frozen=True)
class _Model:
    law: str
    fingerprint: str  # which changes with the data, the config and the code
    trial: Callable[[int], dict[str, Any]]


def _law_trial(job: Job, source: Job, number: int) -> dict[str, Any]:
    return run_trial(Trial(job, source, number))


def _run_trial(models: dict[str, _Model], which: tuple[str, int]) -> dict[str, Any]:
    name, number = which
    return models[name].trial(number)


def _resumed(path: Path, name: str, model: _Model, config: Config) -> dict[str, Any]:
    """The run's record, with the trials that are in `path` if nothing has changed since."""
    own_origin = origin(config.source, path.parent)
    earlier = _read(path) if path.exists() else {}
    unchanged = earlier.get("fingerprint") == model.fingerprint
    if not unchanged and earlier.get("origin", own_origin) != own_origin:
        raise InputError(
            f"{path} was written by another config than {config.where}, and is kept.",
            "Choose another folder with --out, or move that file away.",
        )
    return {
        "cellgrow_calibration": CALIBRATION_FORMAT,
        "name": name,
        "law": model.law,
        "simulated": True,
        "draws": RANKED_DRAWS,
        "fingerprint": model.fingerprint,
        "origin": own_origin,
        "trials": earlier["trials"] if unchanged else {},
    }


class _Checkpoints:
    """Saves the records now and then, and on closing. Saving after each trial would take quadratic time."""

    def __init__(self, records: dict[str, dict[str, Any]], paths: dict[str, Path]) -> None:
        self.records, self.paths = records, paths
        self.unsaved: set[str] = set()
        self.saved_at = time.monotonic()

    def add(self, name: str, number: int, trial: dict[str, Any]) -> None:
        self.records[name]["trials"][str(number)] = trial
        self.unsaved.add(name)
        if time.monotonic() - self.saved_at >= _SAVE_EVERY_SECONDS:
            self.save()

    def save(self) -> None:
        for name in sorted(self.unsaved):
            with replacing(self.paths[name]) as file:
                file.write_text(json.dumps(self.records[name]), encoding="utf-8")
        self.unsaved, self.saved_at = set(), time.monotonic()

    close = save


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


def rank_tests(name: str, trials: list[dict[str, Any]]) -> tuple[list[dict[str, Any]], str]:
    """Three tests a quantity: its ranks for bias, their distance from the middle for width, and coverage."""
    ranks = pd.DataFrame([trial["ranks"] for trial in trials if "ranks" in trial])
    level = FALSE_ALARMS / (_TESTS_PER_QUANTITY * max(ranks.shape[1], 1))  # Bonferroni's correction
    rng, rows = np.random.default_rng(0), []
    for quantity, rank in ranks.items():
        # Jitter makes uniform whole ranks uniform on (0, 1), as the Kolmogorov-Smirnov test needs.
        share = (rank.to_numpy() + rng.random(len(rank))) / (RANKED_DRAWS + 1)
        distance = np.abs(2 * share - 1)
        covered = int((distance < _COVERAGE).sum())
        p_uniform = min(stats.kstest(x, "uniform").pvalue for x in (share, distance))
        p_coverage = stats.binomtest(covered, len(rank), _COVERAGE).pvalue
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
